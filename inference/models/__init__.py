"""Pretrained backbones, the trained parts on top of them, and the model file."""
