"""The models that a site has received, and which of them it serves."""
