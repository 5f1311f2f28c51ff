"""Turning a label table and its studies into examples to train on."""
