"""Turning labeled studies into examples to train on: listing them, examining each, and splitting them by patient."""
