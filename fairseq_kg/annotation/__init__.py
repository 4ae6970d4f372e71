"""The translation methods, which annotate linked mentions in a sentence."""
