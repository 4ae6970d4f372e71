"""Reader for the labels and types of entities and relations, from a table, an RDF file or GraphML."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from os import PathLike

import polars as pl

from kge.datasets.formats import TABLE, add_file, detect_format
from kge.datasets.node_table import NodeSchema, NodeTypeSchema, extract_labels, extract_types, get_id_space
from kge.errors import InputError
from kge.triples.builder import GraphBuilder
from kge.triples.graph import EntityTypes, Graph, Label, merge_types
from kge.utils.table_file import TableFile
from kge.utils.tables import Table


def attach_labels(graph: Graph, path: str | PathLike[str], base_graph: Graph | None = None) -> Graph:
    """Return `graph` with the labels and types in `path`. Those labels take precedence over its own.

    Args:
        graph: The graph that `path` describes.
        path: A labels file, which may be a `TableFile`.
        base_graph: A graph that `graph` extends. `path` may describe that one instead.
    """
    labels, types = read_labels_and_types(TableFile(path), _collect_names(graph, base_graph))
    if not labels and not types:
        raise InputError("the file contains no labels or types; expected the columns id, name", path)
    return replace(graph, labels=labels + graph.labels, types=merge_types(types, graph.types))


def attach_types(graph: Graph, path: str | PathLike[str], base_graph: Graph | None = None) -> Graph:
    """Return `graph` with the types in `path` added to its own. The arguments are as for `attach_labels`."""
    _, types = read_labels_and_types(TableFile(path), _collect_names(graph, base_graph), NodeTypeSchema)
    if not types:
        raise InputError("the file contains no types; expected the columns id, type", path)
    return replace(graph, types=merge_types(types, graph.types))


def _collect_names(*graphs: Graph | None) -> pl.Series:
    names = [name for graph in filter(None, graphs) for name in chain(graph.entities, graph.relations)]
    return pl.Series(names, dtype=pl.String)


def read_labels_and_types(
    file: TableFile, graph_names: pl.Series, schema_class: type[NodeSchema] = NodeSchema
) -> tuple[list[Label], EntityTypes]:
    """Read `file`. Reject it if none of its IDs is in `graph_names`, as when its columns are swapped."""
    if detect_format(file) == TABLE:
        table = Table(file, schema_class())
        nodes = pl.concat(table.iter_batches())
        # `add_edge_table` prefixes the IDs with their Neo4j ID space if two spaces overlap.
        if (space := get_id_space(table.layout.header)) and _has_any(graph_names, f"{space}:" + nodes["id"]):
            nodes = nodes.with_columns(id=f"{space}:" + pl.col("id"))
        labels, types = extract_labels(nodes), extract_types(nodes)
    else:
        builder = GraphBuilder()
        add_file(builder, "train", file)
        graph = builder.build_graph()
        labels, types = graph.labels, graph.types
    identifiers = [*(label.id for label in labels), *chain.from_iterable(types.values())]
    if identifiers and not _has_any(graph_names, identifiers):
        columns = ", ".join(schema_class().get_positional_names(2))
        message = (
            f"no id in this file is in the graph (its first is {identifiers[0]!r}); "
            f"expected the columns {columns} in that order, with each id written as in the graph"
        )
        raise InputError(message, file)
    return labels, types


def _has_any(names: pl.Series, candidates: Iterable[str]) -> bool:
    return names.is_in(pl.Series(candidates, dtype=pl.String).implode()).any()
