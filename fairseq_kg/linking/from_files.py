"""A linker over a temporary index, built directly from graph and names files."""

import shutil
import weakref
from collections.abc import Iterable
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import kge
from fairseq_kg.config import to_table_sources
from fairseq_kg.linking.index import build_index
from fairseq_kg.linking.linker import Linker
from kge.errors import InputError


def linker_for(
    graph: Any = (),
    names: Any = (),
    source_lang: str = "en",
    target_lang: str | None = None,
    text: Iterable[str] = (),
    ner: str | None = None,
) -> Linker:
    """Build a `Linker` whose index is deleted when the linker is garbage-collected.

    Args:
        graph: Graph files or tables.
        names: Names files or tables.
        source_lang: The language of the text to link.
        target_lang: The language of the target names.
        text: Source-language lines from which to learn the common words.
        ner: The name or directory of a spaCy pipeline. Only the spans that it recognizes are linked.
    """
    graph, names = to_table_sources(graph), to_table_sources(names)
    if not graph and not names:
        raise InputError("linking requires `graph` or `names`")
    loaded_graph = kge.read_graph(*graph, require_triples=False) if graph else None
    directory = Path(mkdtemp())
    try:
        build_index(directory / "index", loaded_graph, names, source_lang, target_lang, text)
        linker = Linker(directory / "index", ner=ner)
    except BaseException:
        shutil.rmtree(directory)
        raise
    weakref.finalize(linker, shutil.rmtree, directory, ignore_errors=True)
    return linker
