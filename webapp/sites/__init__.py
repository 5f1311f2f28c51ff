"""The coordinator's sites and their invitations."""
