"""Selects the reader for one graph file."""

import re
from os import PathLike
from pathlib import Path

from kge.datasets.edge_table import add_edge_table
from kge.datasets.graphml import add_graphml
from kge.datasets.rdf import add_rdf
from kge.datasets.xml_events import read_root_name
from kge.errors import InputError
from kge.triples.builder import GraphBuilder
from kge.utils.files import get_format_suffix, open_input
from kge.utils.table_file import TableFile
from kge.utils.tables import TABLE_SUFFIXES

TABLE, GRAPHML = "table", "graphml"  # the other formats are the standard extensions of RDF syntaxes
_FORMAT_BY_SUFFIX = {
    **{f".{syntax}": syntax for syntax in ("nt", "nq", "ttl", "trig", "n3", "jsonld")},
    ".ntriples": "nt",
    ".nquads": "nq",
    ".turtle": "ttl",
    ".graphml": GRAPHML,
}
_XML_SUFFIXES = (".rdf", ".rdfs", ".owl", ".xml")
GRAPH_SUFFIXES = (".txt", ".sif", *TABLE_SUFFIXES, *_FORMAT_BY_SUFFIX, *_XML_SUFFIXES)
_UNSUPPORTED_FORMAT_HINTS = {
    **dict.fromkeys((".gexf", ".gml", ".gephi"), "export the graph as GraphML"),
    **dict.fromkeys((".obo", ".owx", ".ofn", ".omn", ".hdt"), "convert it to Turtle or RDF/XML"),
}
_SAMPLE_BYTES = 1 << 16
_TURTLE_START = re.compile(rb"\s*(?:[@#]|(?i:prefix|base)\s|<(?![!?])[^\s>]*[:#][^\s>]*>)")
_OWL_TEXT_SYNTAX_START = re.compile(rb"\s*(?:Prefix|Ontology)[(:]")


def detect_format(file: TableFile) -> str:
    """Return `TABLE`, `GRAPHML` or an RDF syntax. The content decides for suffixes that formats share."""
    suffix = get_format_suffix(file)
    if hint := _UNSUPPORTED_FORMAT_HINTS.get(suffix):
        raise InputError(f"{suffix} files are not supported; {hint}", file)
    if suffix not in (".json", *_XML_SUFFIXES):
        return _FORMAT_BY_SUFFIX.get(suffix, TABLE)
    with open_input(file, binary=True) as stream:
        sample = stream.read(_SAMPLE_BYTES).removeprefix("\ufeff".encode())
    if suffix == ".json":
        return "jsonld" if re.search(rb'"@(context|id|graph)"', sample) else TABLE
    if _OWL_TEXT_SYNTAX_START.match(sample):
        message = "OWL's functional and Manchester syntaxes are not supported; save it as Turtle or RDF/XML"
        raise InputError(message, file)
    if _TURTLE_START.match(sample):  # ontology editors use .owl for every syntax
        return "ttl"
    return GRAPHML if read_root_name(file) == "graphml" else "rdf"


def is_rdf_file(path: str | PathLike[str]) -> bool:
    """Whether `path` is a file in one of the RDF syntaxes."""
    return Path(path).expanduser().is_file() and detect_format(TableFile(path)) not in (TABLE, GRAPHML)


def add_file(builder: GraphBuilder, split: str, file: TableFile, check_layout: bool = True) -> None:
    """Add the content of `file` to `split`. `check_layout` is passed to `add_edge_table`."""
    file_format = detect_format(file)
    if file_format == TABLE:
        add_edge_table(builder, split, file, check_layout)
    elif file_format == GRAPHML:
        add_graphml(builder, split, file)
    else:
        add_rdf(builder, split, file, file_format)
