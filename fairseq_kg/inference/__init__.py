"""Translation of raw text. This package imports neither fairseq nor torch."""
