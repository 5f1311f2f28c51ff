"""A run under differential privacy: what a site answers, and the course that the coordinator follows."""
