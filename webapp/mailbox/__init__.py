"""The coordinator's signed endpoints, which sites call."""
