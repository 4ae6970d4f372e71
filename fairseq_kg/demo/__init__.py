"""A small end-to-end example that requires no download."""
