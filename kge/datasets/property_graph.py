"""Converts nodes and edges with attributes, from GraphML or networkx, to triples, labels and types."""

import logging
import math
import sys
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from kge.datasets.edge_table import DEFAULT_RELATION
from kge.datasets.node_table import NAME_WORDS, TYPE_WORDS, extract_labels, extract_types, find_attribute
from kge.errors import InputError
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import DUPLICATES
from kge.utils.table_file import TableFile
from kge.utils.tables import normalize_cells

_RELATION_WORDS = (
    *("relation", "predicate", "relationship", "rel", "relation type", "relationship type", "edge type"),
    *("labelE", "type", "interaction", "edge label", "label", "kind", "key"),
)
_DIRECTION_VALUES = {"directed", "undirected", "mutual", "mixed"}  # Gephi's Type attribute

logger = logging.getLogger(__name__)

Attributes = Mapping[str, str]


class Edge(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    is_directed: bool


def add_property_graph(
    builder: GraphBuilder, split: str, nodes: Mapping[str, Attributes], edges: list[Edge], file: TableFile
) -> None:
    """Add `edges` to `split`, and the names and types of `nodes`. `file.columns` can select the relation."""
    node_attributes = _list_attributes(nodes.values())
    name_key = find_attribute(node_attributes, NAME_WORDS)
    type_key = find_attribute(node_attributes, ("labelV", *TYPE_WORDS))
    relation_key = _find_relation_attribute(edges, file)
    node_table = _create_table(
        id=nodes,
        name=(attributes.get(name_key or "") for attributes in nodes.values()),
        type=(attributes.get(type_key or "") for attributes in nodes.values()),
    ).drop_nulls("id")
    builder.labels += extract_labels(node_table)
    builder.add_types(extract_types(node_table))

    table = _create_table(
        head=(edge.source for edge in edges),
        relation=(edge.attributes.get(relation_key or "") for edge in edges),
        tail=(edge.target for edge in edges),
    ).with_columns(
        pl.col("relation").fill_null(DEFAULT_RELATION),
        is_directed=pl.Series([edge.is_directed for edge in edges], dtype=pl.Boolean),
    )
    named_table = table.drop_nulls()
    endpoints = pl.struct(
        "relation",
        "is_directed",
        first=pl.min_horizontal("head", "tail"),
        second=pl.max_horizontal("head", "tail"),
    )
    triples = named_table.filter(pl.col("is_directed") | endpoints.is_first_distinct())
    builder.skipped["empty names"] += len(table) - len(named_table)
    builder.skipped[DUPLICATES] += len(named_table) - len(triples)
    builder.add_triples(split, triples.select(TRIPLE_FIELDS))
    keys = {"relation": relation_key, "name": name_key, "type": type_key}
    summary = ", ".join(f"{role}={key}" if key else f"no {role} attribute" for role, key in keys.items())
    logger.info("%s: %s nodes, %s edges; %s", file, f"{len(nodes):,}", f"{len(edges):,}", summary)


def is_networkx_graph(source: object) -> bool:
    """Test the type of `source` without importing networkx."""
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def add_networkx_graph(builder: GraphBuilder, graph: Any, options: TableFile) -> None:
    """Add a networkx graph of any class. A multigraph's string keys are the attribute "key"."""
    nodes = {str(node): _convert_attributes(attributes) for node, attributes in graph.nodes(data=True)}
    if len(nodes) < len(graph):
        raise InputError("two nodes have the same text, such as 1 and '1'; rename one of them", options)
    rows = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    edges = []
    for source, target, *keys, attributes in rows:
        key_attribute = {"key": keys[0]} if keys and isinstance(keys[0], str) else {}
        attributes = _convert_attributes(key_attribute | attributes)
        edges.append(Edge(str(source), str(target), attributes, graph.is_directed()))
    add_property_graph(builder, "train", nodes, edges, options)


def _convert_attributes(attributes: Mapping[Any, Any]) -> Attributes:
    return {
        str(key): ";".join(map(str, value))
        if isinstance(value, list | tuple | set | frozenset)
        else str(value)
        for key, value in attributes.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def _list_attributes(elements: Iterable[Attributes]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(elements)))


def _create_table(**columns: Iterable[str | None]) -> pl.DataFrame:
    return pl.DataFrame(
        {name: normalize_cells(pl.Series(list(values), dtype=pl.String)) for name, values in columns.items()}
    )


def _find_relation_attribute(edges: list[Edge], file: TableFile) -> str | None:
    keys = _list_attributes(edge.attributes for edge in edges)
    if file.columns:
        match file.columns:
            case ("source", "target"):
                return None
            case ("source", str(key), "target") if key in keys:
                return key
        message = f"`columns` must be source, an edge attribute ({', '.join(keys)}) and target"
        raise InputError(f"{message}, or source and target alone", file)
    values = {key: {edge.attributes.get(key, "") for edge in edges} - {""} for key in keys}
    keys = [key for key in keys if not set(map(str.casefold, values[key])) <= _DIRECTION_VALUES]
    # An attribute that differs on nearly every edge is an identifier or a caption.
    keys = [key for key in keys if len(values[key]) < max(20, 0.9 * len(edges))]
    if relation_key := find_attribute(keys, _RELATION_WORDS):
        return relation_key
    if text_keys := [key for key in keys if all(value[0].isalpha() for value in values[key])]:
        message = "%s: every edge has the relation %s; if an attribute holds it, pass `columns=%s`"
        logger.warning(message, file, DEFAULT_RELATION, ["source", text_keys[0], "target"])
    return None
