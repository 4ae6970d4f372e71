"""The `kge` command. Each subcommand wraps a function of the `kge` package."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence

from kge.cli import evaluation, inference, queries, splitting, training
from kge.utils.console import create_app, run_command

_COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train_model,
    "tune": training.tune_hyperparameters,
    "evaluate": evaluation.evaluate_model,
    "plot": evaluation.plot_model,
    "stats": training.print_statistics,
    "split": splitting.split_graph,
    "predict": inference.predict_links,
    "explain": inference.explain_triple,
    "rules": inference.list_rules,
    "query": queries.answer_query,
    "sample-queries": queries.sample_queries,
    "score": inference.score_triples,
    "nearest": inference.find_neighbors,
    "vector": inference.print_vector,
    "export": inference.export_vectors,
}

app = create_app("kge", "Train knowledge graph embeddings, predict links and answer logical queries.")
for name, command in _COMMANDS.items():
    app.command(command, name=name)


def _skip_final_collection() -> None:
    """Collecting every module's objects at exit takes a fifth of the time of a prediction."""
    if "torch" not in sys.modules:  # Triton, which torch may import, reports uncollected objects as leaks
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(_skip_final_collection)
    run_command(app, arguments)
