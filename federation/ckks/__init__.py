"""Adding updates under CKKS, with TenSEAL. The steps and rules of `secure_sum` carry it, and statistics stay masked.

What is encrypted is the whole numbers that masking would have hidden. CKKS's noise is far below one, so rounding a
decryption gives their exact sum. That says nothing of the key, and lets a site check whose sum it is.
"""
