"""Logical queries: the tree, its parser, sampler, datasets and executors."""
