"""`wardround upload`: finding the studies in folders, and sending them to a site."""
