"""Similarities, sparse embeddings, polynomials, optimizers and losses."""

# Lazy, so that a model with NumPy weights does not import torch.
lazy from kge.nn.autograd import ComplexProduct, PairScores
lazy from kge.nn.embedding import SparseEmbedding
lazy from kge.nn.sharded_embedding import ShardedEmbedding

__all__ = ["ComplexProduct", "PairScores", "ShardedEmbedding", "SparseEmbedding"]
