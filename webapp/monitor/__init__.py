"""How the served models fare in daily use: refusals, drift of scores, and clinicians' agreement."""
