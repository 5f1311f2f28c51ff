"""The commands of `wardround`. Each is imported only when it is run."""
