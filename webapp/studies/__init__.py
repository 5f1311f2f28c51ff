"""A site's studies and their analyses."""
