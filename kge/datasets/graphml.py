"""Reader for GraphML, as written by networkx, Gephi, yEd, igraph, Neo4j and TinkerPop."""

import sys
from typing import Any

from kge.datasets.property_graph import Attributes, Edge, add_property_graph
from kge.datasets.xml_events import get_local_name, iter_xml_events, release_element
from kge.errors import InputError
from kge.triples.builder import GraphBuilder
from kge.utils.table_file import TableFile


def add_graphml(builder: GraphBuilder, split: str, file: TableFile) -> None:
    """Add the nodes and edges of every graph in `file`, including nested graphs."""
    key_names: dict[str, str] = {}
    defaults: dict[str, dict[str, str]] = {"node": {}, "edge": {}}
    nodes: dict[str, Attributes] = {}
    edges: list[Edge] = []
    for event, element in iter_xml_events(file):
        if event == "start":
            continue
        tag = get_local_name(element)
        if tag == "key":
            name = key_names[element.get("id")] = element.get("attr.name") or element.get("id")
            for domain, values in defaults.items():
                if element.get("for", "all") in (domain, "all") and (value := element.findtext("{*}default")):
                    values[name] = value
        elif tag == "hyperedge":
            builder.skipped["hyperedges"] += 1
        elif tag in defaults and _is_in_graph(element):
            attributes = defaults[tag] | _read_attributes(element, key_names)
            if tag == "node":
                nodes[_get_required(element, "id", file)] = attributes
            else:
                source, target = (_get_required(element, name, file) for name in ("source", "target"))
                edges.append(Edge(source, target, attributes, _is_directed(element)))
            release_element(element)
    add_property_graph(builder, split, nodes, edges, file)


def _is_in_graph(element: Any) -> bool:
    return element.getparent() is not None and get_local_name(element.getparent()) == "graph"


def _is_directed(edge: Any) -> bool:
    if directed := edge.get("directed"):
        return directed in ("true", "1")
    return edge.getparent().get("edgedefault") != "undirected"


def _get_required(element: Any, name: str, file: TableFile) -> str:
    if (value := element.get(name)) is None:
        message = f"the <{get_local_name(element)}> has no {name} attribute; add it, or remove the element"
        raise InputError(message, file, element.sourceline)
    return sys.intern(value)


def _read_attributes(element: Any, key_names: dict[str, str]) -> dict[str, str]:
    attributes = {name: element.get(name) for name in ("label", "labels") if element.get(name)}  # Neo4j
    for data in element.iterchildren("{*}data"):
        if len(data):  # yEd stores the label inside the graphics
            texts = (label.text or "" for label in data.iter("{*}NodeLabel", "{*}EdgeLabel"))
            if text := next(filter(str.strip, texts), None):
                attributes.setdefault("label", " ".join(text.split()))
        elif data.text and (key := data.get("key")):
            attributes[key_names.get(key, key)] = data.text
    return attributes
