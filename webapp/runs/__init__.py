"""The coordinator's runs and their rounds."""
