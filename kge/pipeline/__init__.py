"""A complete training run and the files in its output directory."""
