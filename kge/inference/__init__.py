"""A loaded model: prediction, queries, evaluation and export by name."""

# Lazy, because logical queries import torch and predictions need not.
lazy from kge.inference.query_engine import QueryEngine
lazy from kge.inference.querying import QueryAnswer, answer_query

__all__ = ["QueryAnswer", "QueryEngine", "answer_query"]
