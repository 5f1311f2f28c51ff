"""The steps from an empty installation to a site that takes part in a run."""
