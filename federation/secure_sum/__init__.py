"""The one way that a site's numbers leave it: secure aggregation by double masking (Bonawitz et al., CCS 2017).

`steps` has the messages, `site` the Flower mod that enforces a site's rules, and `coordinator` the sum function.
"""
