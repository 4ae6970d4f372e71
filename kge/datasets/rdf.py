"""Streaming reader for RDF: links between nodes, labels and owl:sameAs statements."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched

import polars as pl

from kge.datasets.owl import CARDINALITY_PREDICATES, OWL_NAMESPACE, project_restrictions
from kge.datasets.rdf_syntaxes import MissingBaseError, iter_quads
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import Label
from kge.utils.table_file import TableFile
from kge.utils.tables import BATCH_ROWS, normalize_cells

SAME_AS = f"{OWL_NAMESPACE}sameAs"
_IS_PREFERRED_BY_PREDICATE = {
    "http://www.w3.org/2000/01/rdf-schema#label": True,
    "http://www.w3.org/2004/02/skos/core#prefLabel": True,
    "http://www.w3.org/2004/02/skos/core#altLabel": False,
    "http://schema.org/name": True,
    "https://schema.org/name": True,
    "http://schema.org/alternateName": False,
    "https://schema.org/alternateName": False,
}
# It is removed after parsing, so that names do not depend on the location of the file.
_PLACEHOLDER_BASE_IRI = "kge-base:///"


def add_rdf(builder: GraphBuilder, split: str, file: TableFile, syntax: str) -> None:
    """Add the statements of all graphs in `file`, whose `syntax` is a standard extension such as "ttl"."""
    try:
        content = _read_statements(file, syntax, None, builder.blank_node_count)
    except MissingBaseError:  # a base is not the default, since it would also rewrite `<../a>` and `</a>`
        content = _read_statements(file, syntax, _PLACEHOLDER_BASE_IRI, builder.blank_node_count)
    builder.triples[split] += content.triples["train"]
    builder.labels += content.labels
    builder.same_as += content.same_as
    builder.skipped.update(content.skipped)
    builder.blank_node_count = content.blank_node_count


def _read_statements(
    file: TableFile, syntax: str, base_iri: str | None, blank_node_count: int
) -> GraphBuilder:
    builder = GraphBuilder(blank_node_count=blank_node_count)
    nonempty_restrictions: set[str] = set()
    quads = iter_quads(file, syntax, base_iri, builder.skipped)
    for batch in batched(_iter_rows(builder, quads, nonempty_restrictions), BATCH_ROWS, strict=False):
        raw_table = pl.DataFrame(batch, dict.fromkeys((*TRIPLE_FIELDS, "language"), pl.String), orient="row")
        if base_iri:
            raw_table = raw_table.with_columns(pl.col(TRIPLE_FIELDS).str.strip_prefix(base_iri))
        table = raw_table.with_columns(
            normalize_cells(raw_table[column]) for column in TRIPLE_FIELDS
        ).drop_nulls(TRIPLE_FIELDS)
        builder.skipped["empty names"] += len(raw_table) - len(table)
        is_label, is_same_as = pl.col("language").is_not_null(), pl.col("relation") == SAME_AS
        builder.labels += (
            Label(node, text, language, _IS_PREFERRED_BY_PREDICATE[relation])
            for node, relation, text, language in table.filter(is_label).iter_rows()
        )
        builder.same_as += table.filter(is_same_as).select("head", "tail").iter_rows()
        builder.add_triples("train", table.filter(~is_label & ~is_same_as))
    if builder.blank_node_count > blank_node_count:
        project_restrictions(builder, nonempty_restrictions)
    return builder


def _iter_rows(
    builder: GraphBuilder, quads: Iterator, nonempty_restrictions: set[str]
) -> Iterator[tuple[str, str, str, str | None]]:
    """Yield (head, relation, tail, language). The language is None unless the tail is a label.

    Nodes with a positive minimum cardinality, which is a literal, are added to `nonempty_restrictions`.
    """
    from pyoxigraph import BlankNode, Literal, NamedNode

    # Rename blank nodes: the parser names Turtle's [] randomly, and `_:b` is scoped to one file.
    blank_names: dict[str, str] = defaultdict(builder.create_blank_node)
    node_types, literal_count = (NamedNode, BlankNode), 0

    def get_node_name(node: NamedNode | BlankNode) -> str:
        return blank_names[node.value] if type(node) is BlankNode else node.value

    for quad in quads:
        head, relation, tail = quad.subject, quad.predicate.value, quad.object
        if type(head) not in node_types:
            builder.skipped["triple terms"] += 1
        elif type(tail) in node_types:
            yield get_node_name(head), relation, get_node_name(tail), None
        elif type(tail) is not Literal:
            builder.skipped["triple terms"] += 1
        elif relation in _IS_PREFERRED_BY_PREDICATE:
            yield get_node_name(head), relation, tail.value, (tail.language or "").lower()
        else:
            literal_count += 1
            if relation in CARDINALITY_PREDICATES and tail.value.strip("+0 "):
                nonempty_restrictions.add(get_node_name(head))
    builder.skipped["literals"] += literal_count
