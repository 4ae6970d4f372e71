"""A fairseq plugin that uses a knowledge graph to translate entity names correctly."""

import sys
from importlib import import_module
from pathlib import Path

# Lazy, so that `--help` and translating import neither torch nor fairseq.
lazy from fairseq_kg.config import Budget, GraphInputs, Inputs
lazy from fairseq_kg.conversion.graph_model import export_graph_model
lazy from fairseq_kg.conversion.translation_model import export
lazy from fairseq_kg.inference.translator import Translator
lazy from fairseq_kg.link_prediction.predictor import LinkPredictor
lazy from fairseq_kg.linking import Glossary, Linker, build_index, read_glossary
lazy from fairseq_kg.linking.from_files import linker_for
lazy from fairseq_kg.pipeline.graph_run import train_graph_model
lazy from fairseq_kg.pipeline.run import run
lazy from fairseq_kg.preprocessing.graph_preparation import prepare_graph
lazy from fairseq_kg.preprocessing.preparation import prepare
lazy from fairseq_kg.scoring.metrics import score, significance
lazy from fairseq_kg.scoring.name_accuracy import name_cases
lazy from fairseq_kg.scoring.term_use import find_term_cases
lazy from fairseq_kg.server.options import ServerOptions
lazy from fairseq_kg.server.run import serve

__all__ = [
    "USER_DIR",
    "Budget",
    "Glossary",
    "GraphInputs",
    "Inputs",
    "LinkPredictor",
    "Linker",
    "ServerOptions",
    "Translator",
    "build_index",
    "export",
    "export_graph_model",
    "find_term_cases",
    "linker_for",
    "name_cases",
    "prepare",
    "prepare_graph",
    "read_glossary",
    "register",
    "run",
    "score",
    "serve",
    "significance",
    "train_graph_model",
]

USER_DIR: Path = Path(__file__).resolve().parent


def __dir__() -> list[str]:
    return __all__


def register() -> None:
    """Register the tasks and models with fairseq, as `--user-dir fairseq_kg` does."""
    import_module("fairseq_kg.tasks.kg_translation")
    import_module("fairseq_kg.tasks.kg_seq2seq")
    import_module("fairseq_kg.models.kg_transformer")
    import_module("fairseq_kg.models.kg_pretrained")


class _UserDirPath(list[str]):
    """Makes `--user-dir` work when this package was imported first.

    fairseq then imports nothing, and only tests whether the --user-dir string is in `__path__`. That
    membership test is the only hook for registering the plugin.
    """

    def __contains__(self, path: object) -> bool:
        is_user_dir = Path(str(path)).resolve() == USER_DIR
        if is_user_dir and "fairseq" in sys.modules:
            register()
        return is_user_dir


__path__ = _UserDirPath(__path__)
