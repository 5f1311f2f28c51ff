"""The one way that a site's numbers leave it: secure aggregation by double masking (Bonawitz et al., CCS 2017).

A site's function answers through `contributions`. `site` is the Flower mod that masks the answer and enforces the
site's rules, `coordinator` the sum function, and `steps` the messages between the two.
"""
