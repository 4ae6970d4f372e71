"""kge-annotations.json: the parts of a graph besides its triples, which `kge split` writes.

A labels table cannot hold them all, since it has no column for `same_as` or for `Label.preferred`.
"""

from pathlib import Path
from typing import TypedDict

from kge.triples.builder import GraphBuilder
from kge.triples.graph import Graph, Label
from kge.utils.storage import read_json, write_json
from kge.utils.validation import parse_document

ANNOTATIONS_FILE = "kge-annotations.json"
FORMAT = 1


class _AnnotationsDocument(TypedDict):
    format: int
    labels: list[Label]
    same_as: list[tuple[str, str]]
    types: dict[str, list[str]]


def write_annotations(graph: Graph, directory: Path) -> None:
    """Write the annotations of `graph` to `directory`, if it has any."""
    if graph.labels or graph.same_as or graph.types:
        document = _AnnotationsDocument(
            format=FORMAT, labels=graph.labels, same_as=graph.same_as, types=graph.types
        )
        write_json(directory / ANNOTATIONS_FILE, document)


def add_annotations(builder: GraphBuilder, directory: Path) -> None:
    """Add the annotations in `directory`, if it has any."""
    if (path := directory / ANNOTATIONS_FILE).is_file():
        document = parse_document(_AnnotationsDocument, read_json(path, FORMAT), path)
        builder.labels += document["labels"]
        builder.same_as += document["same_as"]
        builder.add_types(document["types"])
