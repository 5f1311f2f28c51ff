"""Template filters for what a run shows."""
