"""Reranking an embedding's candidates with mined rules, which also gives probabilities and explanations."""
