"""Remakes the files that preprocessing ships: `python -m inference.preprocessing.tuning DATA_FOLDER`."""
