"""A whole federation on one machine, driven through its REST API."""
