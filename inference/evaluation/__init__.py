"""How good a model is, from sums over patients. Needs no torch, as the web process reads model cards.

A site sends a `census.Census` of its training patients and a `tally.Tally` of held-out ones, each as a vector that
adds up across sites. `fitting.fit_calibration` makes a `calibration.Calibration` from the validation tally, and
`figures.evaluate` makes the reported figures from the test tally.
"""
