"""Conversion of checkpoints and pretrained models to model directories."""
