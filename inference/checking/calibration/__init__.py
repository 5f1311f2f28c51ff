"""Making and measuring the reference that the input check compares scans with."""
