"""What runs in a process that a task supervises: all that needs torch or Flower, or parses an upload."""
