"""Converts OWL's existential restrictions to edges: `A subClassOf (p some B)` becomes (A, p, B)."""

from collections import defaultdict
from collections.abc import Iterator, Set

import polars as pl

from kge.datasets.rdf_syntaxes import RDF_NAMESPACE
from kge.triples.builder import TRIPLE_FIELDS, GraphBuilder
from kge.triples.graph import BLANK_NODE_PREFIX, RDF_TYPE

OWL_NAMESPACE = "http://www.w3.org/2002/07/owl#"
CARDINALITY_PREDICATES = {f"{OWL_NAMESPACE}qualifiedCardinality", f"{OWL_NAMESPACE}minQualifiedCardinality"}
CLASS_EXPRESSIONS = "OWL class expressions"  # a key of `Graph.skipped`
_ON_PROPERTY, _INTERSECTION_OF = f"{OWL_NAMESPACE}onProperty", f"{OWL_NAMESPACE}intersectionOf"
_FIRST, _REST = f"{RDF_NAMESPACE}first", f"{RDF_NAMESPACE}rest"
_SUBCLASS_OF = "http://www.w3.org/2000/01/rdf-schema#subClassOf"
_EXPRESSION_PREDICATES = {
    OWL_NAMESPACE + name for name in ("onProperty", "intersectionOf", "unionOf", "complementOf", "oneOf")
}
# These link a blank node, or a property, to a list or to an annotated statement.
_AXIOM_PREDICATES = {
    OWL_NAMESPACE + name
    for name in (
        "members",
        "distinctMembers",
        "annotatedSource",
        "propertyChainAxiom",
        "hasKey",
        "disjointUnionOf",
    )
}
# For each predicate that may link a name to an expression, the relation to a named operand of it.
_RELATION_BY_PREDICATE = {
    _SUBCLASS_OF: _SUBCLASS_OF,
    f"{OWL_NAMESPACE}equivalentClass": _SUBCLASS_OF,
    RDF_TYPE: RDF_TYPE,
}

Properties = dict[str, dict[str, str]]  # the object of each predicate of each blank node


def project_restrictions(builder: GraphBuilder, nonempty_restrictions: Set[str]) -> None:
    """Replace the anonymous class expressions in the train split, if it has a restriction, with edges.

    An expression that implies no edge between two names is counted as skipped.

    Args:
        builder: The statements of one file.
        nonempty_restrictions: The restrictions whose qualified cardinality is at least 1.
    """
    frames = builder.triples["train"]
    if not any((frame["relation"] == _ON_PROPERTY).any() for frame in frames):
        return
    table = pl.concat(frames).cast(pl.String)
    properties: Properties = defaultdict(dict)
    for head, relation, tail in table.filter(pl.col("head").str.starts_with(BLANK_NODE_PREFIX)).iter_rows():
        properties[head][relation] = tail
    operand_lists = table.filter(pl.col("relation").is_in([*_EXPRESSION_PREDICATES, *_AXIOM_PREDICATES]))[
        "tail"
    ]
    nodes = _find_expression_nodes(properties, set(operand_lists))
    is_inside, is_reference = (pl.col(column).is_in(list(nodes)) for column in ("head", "tail"))
    edges = []
    for head, predicate, expression in table.filter(~is_inside & is_reference).iter_rows():
        if predicate == _INTERSECTION_OF:  # OWL 1 defines a named class without `equivalentClass`
            predicate, operands = _SUBCLASS_OF, list(_iter_list_items(expression, properties))
        else:
            operands = [expression]
        if predicate not in _RELATION_BY_PREDICATE:
            builder.skipped[CLASS_EXPRESSIONS] += 1
            continue
        for operand in _iter_conjuncts(operands, properties):
            if operand in nodes:
                relation, tail = _get_restriction_edge(properties[operand], operand in nonempty_restrictions)
            else:
                relation, tail = _RELATION_BY_PREDICATE[predicate], operand
            if relation and tail and relation not in properties and tail not in nodes:
                edges.append((head, relation, tail))
            else:
                builder.skipped[CLASS_EXPRESSIONS] += 1
    # A general class axiom has an expression as its subject.
    is_axiom = is_inside & pl.col("relation").is_in(list(_RELATION_BY_PREDICATE.keys() - {RDF_TYPE}))
    is_axiom |= is_inside & pl.col("relation").is_in(list(_AXIOM_PREDICATES))
    builder.skipped[CLASS_EXPRESSIONS] += len(table.filter(is_axiom))
    frames.clear()
    builder.add_triples("train", table.filter(~is_inside & ~is_reference))
    builder.add_triples("train", pl.DataFrame(edges, dict.fromkeys(TRIPLE_FIELDS, pl.String), orient="row"))


def _find_expression_nodes(properties: Properties, operand_lists: Set[str]) -> set[str]:
    """Return the blank nodes of class expressions, of axioms and of their operands, including list cells."""
    nodes = {
        node
        for node, values in properties.items()
        if node in operand_lists or values.keys() & (_EXPRESSION_PREDICATES | _AXIOM_PREDICATES)
    }
    pending = list(nodes)
    while pending:
        children = {child for child in properties[pending.pop()].values() if child in properties} - nodes
        nodes |= children
        pending += children
    return nodes


def _iter_list_items(cell: str | None, properties: Properties) -> Iterator[str]:
    visited = set()
    while cell is not None and cell in properties and cell not in visited:
        visited.add(cell)
        if item := properties[cell].get(_FIRST):
            yield item
        cell = properties[cell].get(_REST)


def _iter_conjuncts(operands: list[str], properties: Properties) -> Iterator[str]:
    """Yield `operands`, with nested intersections flattened."""
    pending, visited = list(operands), set()
    while pending:
        if (node := pending.pop()) in visited:
            continue
        visited.add(node)
        if cell := properties.get(node, {}).get(_INTERSECTION_OF):
            pending += _iter_list_items(cell, properties)
        else:
            yield node


def _get_restriction_edge(values: dict[str, str], is_nonempty: bool) -> tuple[str | None, str | None]:
    """Return the property and the filler. `allValuesFrom` has none, since it asserts no link."""
    names = ["someValuesFrom", "hasValue", *["onClass"] * is_nonempty]
    fillers = (values.get(OWL_NAMESPACE + name) for name in names)
    return values.get(_ON_PROPERTY), next(filter(None, fillers), None)
