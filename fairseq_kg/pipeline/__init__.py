"""`fairseq-kg run`: every stage, from raw files to scored models."""
