"""BLEU, chrF, name accuracy and significance."""
