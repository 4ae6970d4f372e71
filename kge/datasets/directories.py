"""Reader for a directory of splits, or of one edges file and its nodes files."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from kge.datasets.annotations import add_annotations
from kge.datasets.betae import add_betae, is_betae
from kge.datasets.formats import GRAPH_SUFFIXES, add_file
from kge.datasets.labels import read_labels_and_types
from kge.datasets.openke import add_openke
from kge.errors import InputError
from kge.triples.builder import GraphBuilder
from kge.utils.files import COMPRESSION_SUFFIXES
from kge.utils.table_file import TableFile

SPLIT_STEMS = {"train": "train", "valid": "valid|validation|dev|val", "test": "test"}
# The word may have a prefix or a suffix, as in "air-routes-edges" and "edges_v2", but not "metaedges".
EDGES_STEM, NODES_STEM = (
    rf"([^.].*[\W_])?({words})([-_ ][^.]*)?"
    for words in ("edges|edgelist|relationships|triples", "nodes|nodelist|vertices")
)
# Of several files for one input, such as train.txt and train.xlsx, one with such a name is read.
_PREFERRED_NAME = re.compile(r"(?!val\b)\w+(\.(txt|tsv|csv|parquet|nt|ttl))?(\.(gz|bz2|xz))?", re.IGNORECASE)

logger = logging.getLogger(__name__)


def matches_stem(name: str, stem_pattern: str) -> bool:
    """Whether the filename `name` is `stem_pattern` with an optional format and compression suffix."""
    formats, compressions = (
        "|".join(map(re.escape, group)) for group in (GRAPH_SUFFIXES, COMPRESSION_SUFFIXES)
    )
    return bool(re.fullmatch(f"({stem_pattern})({formats})?({compressions})?", name, re.IGNORECASE))


def add_directory(
    builder: GraphBuilder, directory: TableFile, check_layout: bool = True, is_openke: bool = False
) -> None:
    """Add the graph in `directory`, whose table options apply to each split or to the edges file."""
    if not is_openke and is_betae(directory.path):
        add_betae(builder, directory.path)
        return
    is_openke = is_openke or bool(_list_files(directory, "train2id") and not _list_files(directory, "train"))
    splits = {
        split: file
        for split, stem_pattern in SPLIT_STEMS.items()
        if (file := _find_file(directory, f"({stem_pattern})2id" if is_openke else stem_pattern))
    }
    builder.presplit |= bool(splits)
    splits = splits or _find_edges_file(directory)
    if "train" not in splits:
        raise InputError(
            "the directory has no training file, such as train.txt, and no edges file, such as edges.csv; "
            "add one, or pass a triples file",
            directory,
        )
    initial_count = builder.count_triples("train")
    if is_openke:
        add_openke_splits(builder, splits)
    else:
        for split, file in splits.items():
            add_file(builder, split, file, check_layout)
    if builder.count_triples("train") == initial_count:
        raise InputError("the training file contains no triples", splits["train"])
    _add_label_files(builder, directory, splits["train"])
    add_annotations(builder, directory.path)


def add_openke_splits(builder: GraphBuilder, splits: dict[str, TableFile]) -> None:
    directory = splits["train"].with_path(splits["train"].path.parent)
    add_openke(builder, splits, _find_file(directory, "entity2id"), _find_file(directory, "relation2id"))


def _add_label_files(builder: GraphBuilder, directory: TableFile, train_file: TableFile) -> None:
    """A nodes file that cannot be used is only reported, since that name has other uses too."""
    labels_file = _find_file(directory, "labels")
    paths = [labels_file.path] if labels_file else []
    paths += (path for path in _list_files(directory, NODES_STEM) if path != train_file.path)
    if not paths:
        return
    graph_names = builder.collect_names()
    for path in paths:
        try:
            labels, types = read_labels_and_types(TableFile(path, encoding=directory.encoding), graph_names)
        except InputError as error:
            if labels_file and path == labels_file.path:
                raise
            logger.warning("Ignoring the nodes file %s", error)
        else:
            builder.labels += labels
            builder.add_types(types)


def _find_edges_file(directory: TableFile) -> dict[str, TableFile]:
    paths = _list_files(directory, EDGES_STEM)
    if len(paths) > 1:
        message = f"the directory has several edges files ({_join_names(paths)}); pass one of them"
        raise InputError(message, directory)
    return {"train": directory.with_path(paths[0])} if paths else {}


def _list_files(directory: TableFile, stem_pattern: str) -> list[Path]:
    try:
        paths = sorted(directory.path.iterdir())
    except OSError as error:
        raise InputError(error.strerror or str(error), directory) from None
    return [path for path in paths if matches_stem(path.name, stem_pattern) and not path.is_dir()]


def _find_file(directory: TableFile, stem_pattern: str) -> TableFile | None:
    paths = _list_files(directory, stem_pattern)
    matches = [path for path in paths if _PREFERRED_NAME.fullmatch(path.name)] or paths
    if len(matches) > 1:
        raise InputError(
            f"{matches[0].name} and {matches[1].name} are alternatives for the same input; keep only one",
            directory,
        )
    if others := [path for path in paths if path not in matches]:
        logger.warning("Reading %s and ignoring %s", matches[0], _join_names(others))
    return directory.with_path(matches[0]) if matches else None


def _join_names(paths: Iterable[Path]) -> str:
    return ", ".join(path.name for path in paths)
