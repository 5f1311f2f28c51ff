"""A site's labeled datasets."""
