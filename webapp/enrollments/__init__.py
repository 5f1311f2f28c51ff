"""A site's part in each run."""
