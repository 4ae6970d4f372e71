"""Domain-independent utilities that `kge` and `fairseq_kg` share."""
