"""Readers for plain text and parallel corpora, and language codes."""
