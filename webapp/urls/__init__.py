"""The routes of each role. An installation has only those of its own."""
