"""Differential privacy for each patient, as docs/differential-privacy.md describes it.

A site turns each patient into one vector (`summary`, `head`, `tally`, `descent`). `noise` clips and adds the vectors,
and noises their sum by as much as `accounting` says. Only `accounting`, `descent` and `local` need torch.
"""
