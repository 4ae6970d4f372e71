"""The in-memory graph: its builder, index, vocabulary, splits and statistics."""
