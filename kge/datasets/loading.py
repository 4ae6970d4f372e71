"""Builds one `Graph` from files, directories, archives, benchmark names and in-memory objects."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

import polars as pl

from kge.datasets.archives import extract_archive
from kge.datasets.benchmarks import BENCHMARKS, fetch_benchmark, find_benchmark
from kge.datasets.directories import add_directory, add_openke_splits, matches_stem
from kge.datasets.edge_table import add_edge_table
from kge.datasets.formats import add_file
from kge.datasets.property_graph import add_networkx_graph, is_networkx_graph
from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import BLANK_NODE_PREFIX, SPLITS, Graph
from kge.utils.files import get_format_suffix
from kge.utils.listings import read_listing, verify_directory
from kge.utils.table_file import TableFile
from kge.utils.tables import TableSource

Source = TableSource | Graph


def read_graph(
    *sources: Source,
    columns: Sequence[str | int] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    check_layout: bool = True,
    require_triples: bool = True,
) -> Graph:
    """Read `sources` and merge them into one graph.

    Args:
        *sources: Each is a table, RDF or GraphML file; a directory or ZIP archive of splits, or of edges and
            nodes; a BetaE or OpenKE directory; a benchmark name; a data frame; a list of
            (head, relation, tail); a networkx graph; or a `Graph`. A path may be a `TableFile`. Triples from
            a source without splits go to train.
        columns: The header names or 1-based positions of the head, relation and tail columns, or of the
            head and tail columns of an edge list.
        header: Whether a table has a header row. By default a recognized header is used.
        encoding: The text encoding, such as "cp1252". The default is UTF-8.
        check_layout: Refuse a table whose data suggest an unknown header or another column order.
        require_triples: Refuse sources without a training triple. If False, labels alone are enough.
    """
    if len(sources) == 1 and isinstance(sources[0], Graph):
        return sources[0]
    builder = GraphBuilder()
    for source in sources:
        if isinstance(source, Graph):
            _add_graph(builder, source)
        elif isinstance(source, str | PathLike):
            file = TableFile(source, columns, header, encoding)
            _add_path(builder, _resolve_path(file, fspath(source)), check_layout)
        elif is_networkx_graph(source):
            add_networkx_graph(builder, source, TableFile("networkx graph", columns))
        else:
            add_edge_table(builder, "train", source, check_layout, columns=columns, header=header)
    if not builder.count_triples("train") and (require_triples or not builder.labels):
        files = ", ".join(str(source) for source in sources if isinstance(source, str | PathLike))
        raise InputError("there are no triples that link two entities; pass a triples file", files or None)
    return builder.build_graph()


def _resolve_path(file: TableFile, name: str) -> TableFile:
    """Return `file` if it exists, or else the benchmark called `name`, whose layout needs no options."""
    path = Path(name).expanduser()
    if name and path.exists():
        return file.with_path(path)
    if (benchmark := find_benchmark(name)) is None:
        raise InputError(f"no such file, directory or benchmark ({', '.join(BENCHMARKS)})", name)
    return TableFile(fetch_benchmark(benchmark))


def _add_path(builder: GraphBuilder, file: TableFile, check_layout: bool) -> None:
    path = file.path
    if path.is_dir():
        if read_listing(path).kind == "query set":  # its tables must match its queries; others may be edited
            verify_directory(path)
        add_directory(builder, file, check_layout)
    elif path.suffix.lower() == get_format_suffix(path) == ".zip":
        with extract_archive(path) as extracted_path:
            if extracted_path.is_dir():
                add_directory(builder, file.with_path(extracted_path), check_layout)
            else:
                _add_unsplit_file(builder, file.with_path(extracted_path), check_layout)
    elif matches_stem(path.name, "train2id"):
        add_directory(builder, file.with_path(path.parent), is_openke=True)
    elif matches_stem(path.name, "(valid|test)2id"):
        add_openke_splits(builder, {"train": file})
    else:
        _add_unsplit_file(builder, file, check_layout)


def _add_unsplit_file(builder: GraphBuilder, file: TableFile, check_layout: bool) -> None:
    initial_count = builder.count_statements()
    add_file(builder, "train", file, check_layout)
    if builder.count_statements() == initial_count:
        raise InputError("the file contains no triples; expected head, relation and tail on each line", file)


def _add_graph(builder: GraphBuilder, graph: Graph) -> None:
    blank_node_names = {
        name: builder.create_blank_node() for name in graph.entities if name.startswith(BLANK_NODE_PREFIX)
    }

    def rename_node(name: str) -> str:
        return blank_node_names.get(name, name)

    entities = pl.Series(list(map(rename_node, graph.entities)), dtype=pl.Categorical)
    relations = pl.Series(graph.relations, dtype=pl.Categorical)
    for split in SPLITS:
        head, relation, tail = getattr(graph, split).T
        columns = entities.gather(head), relations.gather(relation), entities.gather(tail)
        builder.add_triples(split, pl.DataFrame(dict(zip(TRIPLE_FIELDS, columns, strict=True))))
    builder.labels += (label._replace(id=rename_node(label.id)) for label in graph.labels)
    builder.same_as += ((rename_node(left), rename_node(right)) for left, right in graph.same_as)
    builder.add_types({name: map(rename_node, members) for name, members in graph.types.items()})
    builder.skipped.update(graph.skipped)
    builder.presplit |= graph.presplit
