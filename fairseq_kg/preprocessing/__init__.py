"""Conversion of raw text and graphs to data-bin directories."""
