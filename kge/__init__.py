"""Knowledge-graph embeddings: training, link prediction and logical queries."""

# Lazy, so that `kge --help` does not import torch.
lazy from kge.config import Options, QueryOptions
lazy from kge.datasets.formats import is_rdf_file
lazy from kge.datasets.loading import read_graph
lazy from kge.datasets.split_writer import write_splits
lazy from kge.errors import InputError, KGError, LockHeldError, NonFiniteError, WorkerError
lazy from kge.evaluation.ranking import rank_summary
lazy from kge.hpo.tuning import tune
lazy from kge.inference.embeddings import Embeddings, load
lazy from kge.inference.evaluation import evaluate
lazy from kge.inference.export import export
lazy from kge.inference.query_evaluation import evaluate_queries
lazy from kge.parallel.process_group import distributed
lazy from kge.pipeline.plotting import plot
lazy from kge.pipeline.run import fit
lazy from kge.queries.datasets import is_query_set, sample_queries
lazy from kge.triples.graph import Graph, Label
lazy from kge.triples.index import TripleIndex
lazy from kge.triples.splitting import with_splits
lazy from kge.triples.statistics import stats
lazy from kge.triples.vocabulary import Vocabulary
lazy from kge.utils.table_file import TableFile

__all__ = [
    "Embeddings",
    "Graph",
    "InputError",
    "KGError",
    "Label",
    "LockHeldError",
    "NonFiniteError",
    "Options",
    "QueryOptions",
    "TableFile",
    "TripleIndex",
    "Vocabulary",
    "WorkerError",
    "distributed",
    "evaluate",
    "evaluate_queries",
    "export",
    "fit",
    "is_query_set",
    "is_rdf_file",
    "load",
    "plot",
    "rank_summary",
    "read_graph",
    "sample_queries",
    "stats",
    "tune",
    "with_splits",
    "write_splits",
]


def __dir__() -> list[str]:
    return __all__
