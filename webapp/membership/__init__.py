"""A site's membership of a federation."""
