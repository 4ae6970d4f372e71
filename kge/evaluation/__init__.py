"""Filtered ranks and metrics."""
