"""Parses each RDF syntax into a stream of pyoxigraph quads.

Parsing is lenient, because public dumps contain IRIs that are not strictly valid.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any
from xml.sax.saxutils import quoteattr

from kge.datasets.xml_events import get_local_name, iter_xml_events, release_element
from kge.errors import InputError
from kge.utils.files import open_input
from kge.utils.table_file import TableFile

MALFORMED_STATEMENTS = "malformed statements"  # a key of `Graph.skipped`
RDF_NAMESPACE = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_N3_FORMULAS = "N3 formula statements"
_LOG_NAMESPACE = "http://www.w3.org/2000/10/swap/log#"
_XML_NAMESPACE = "{http://www.w3.org/XML/1998/namespace}"
_JSON_NON_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^][{}"]+', re.DOTALL)
_MAX_JSON_DEPTH = 256  # libxml2's limit for XML
_CHUNK_SIZE = 1 << 15
_MAX_LINE_LENGTH = 1 << 24  # the size of pyoxigraph's buffer
_MIN_MALFORMED_COUNT_FOR_EARLY_ERROR = 1000

logger = logging.getLogger(__name__)


class MissingBaseError(InputError):
    """The file declares a relative prefix, such as `@prefix : <#> .`, and has no base IRI."""


def iter_quads(file: TableFile, syntax: str, base_iri: str | None, skipped: Counter[str]) -> Iterator[Any]:
    """Yield the statements of `file`.

    Args:
        file: The RDF file.
        syntax: The standard file extension of its syntax, such as "ttl".
        base_iri: Resolves relative IRIs in Turtle, TriG and N3. If None, they stay as written.
        skipped: Updated with the counts of statements that are not yielded.
    """
    from pyoxigraph import RdfFormat, parse

    rdf_format = RdfFormat.from_extension(syntax)
    assert rdf_format is not None
    try:
        if syntax in ("nt", "nq"):
            yield from chain.from_iterable(_iter_line_chunks(file, rdf_format, skipped))
        elif syntax == "rdf":
            for document in _iter_xml_documents(file):
                yield from parse(document, rdf_format, lenient=True)
        elif syntax == "jsonld":
            yield from parse(_read_json_text(file), rdf_format, lenient=True)
        else:
            with open_input(file) as stream:
                quads = parse(stream, rdf_format, base_iri=base_iri, lenient=True)
                yield from _drop_formulas(quads, skipped) if syntax == "n3" else quads
    except SyntaxError as error:
        raise _convert_syntax_error(error, file, rdf_format.name) from None
    except MemoryError:
        message = "a name or literal exceeds the limit of 16 MB; close its quote, or remove the statement"
        raise InputError(message, file) from None


def _convert_syntax_error(error: SyntaxError, file: TableFile, format_name: str) -> InputError:
    if re.search("remote context|LoadDocumentCallback", error.msg, re.IGNORECASE):
        message = (
            "the JSON-LD refers to a remote context, which is never fetched; replace the URL in @context "
            'with the context itself, such as {"@vocab": "https://schema.org/"}'
        )
        return InputError(message, file)
    error_class = MissingBaseError if "No scheme found" in error.msg else InputError
    message = f"this is not valid {format_name} ({error.msg}); correct or remove the statement"
    return error_class(message, file, error.lineno)


def _iter_line_chunks(file: TableFile, rdf_format: Any, skipped: Counter[str]) -> Iterator[list[Any]]:
    """Yield lists of quads, and skip malformed lines unless they are the majority.

    The parser's own error recovery is not used: after an unclosed quote it merges the following lines.
    """
    from pyoxigraph import parse

    valid_count = malformed_count = first_malformed_line = 0
    first_error, start_line = "", 1
    with open_input(file) as stream:
        while text := stream.read(_CHUNK_SIZE) + stream.readline(_MAX_LINE_LENGTH):
            if len(text) >= _CHUNK_SIZE + _MAX_LINE_LENGTH:
                raise MemoryError
            try:
                quads = list(parse(text, rdf_format, lenient=True))
            except SyntaxError:
                quads = []
                for line_number, line in enumerate(text.split("\n"), start_line):
                    try:
                        # Concatenated files contain byte-order marks.
                        quads += list(parse(line.removeprefix("\ufeff"), rdf_format, lenient=True))
                    except SyntaxError as error:
                        malformed_count += 1
                        first_malformed_line = first_malformed_line or line_number
                        first_error = first_error or error.msg.partition(": ")[2].removesuffix(" (line 1)")
            valid_count += len(quads)
            start_line += text.count("\n")
            if malformed_count > max(valid_count, _MIN_MALFORMED_COUNT_FOR_EARLY_ERROR):
                break
            yield quads
    if malformed_count > valid_count:
        message = (
            f"this is not valid {rdf_format.name} ({first_error}), and most lines are malformed; "
            "use the suffix of its syntax, such as .ttl for Turtle or .nq for N-Quads"
        )
        raise InputError(message, file, first_malformed_line)
    if malformed_count:
        skipped[MALFORMED_STATEMENTS] += malformed_count
        message = "%s: skipped %d malformed statements, the first on line %d (%s)"
        logger.warning(message, file, malformed_count, first_malformed_line, first_error)


def _iter_xml_documents(file: TableFile) -> Iterator[bytes]:
    """Split RDF/XML into small UTF-8 documents that have no DTD.

    pyoxigraph alone would expand entities without bound, accept a truncated file, and read only UTF-8.
    """
    from lxml import etree

    events = iter_xml_events(file)
    _, root = next(events)
    if root.tag != f"{{{RDF_NAMESPACE}}}RDF":  # optional around a single node element
        if get_local_name(root) == "Ontology" or RDF_NAMESPACE not in root.nsmap.values():
            message = f"the root element is <{get_local_name(root)}>, not <rdf:RDF> or <graphml>"
            raise InputError(f"{message}; save the file as RDF/XML, Turtle or GraphML", file)
        yield from (etree.tostring(root) for _, element in events if element is root)
        return
    attributes = "".join(
        f" xml:{name}={quoteattr(value)}"
        for name in ("base", "lang")
        if (value := root.get(_XML_NAMESPACE + name))
    )
    start_tag, content = f'<rdf:RDF xmlns:rdf="{RDF_NAMESPACE}"{attributes}>'.encode(), bytearray()
    for event, element in events:
        if event == "end" and element.getparent() is root:
            content += etree.tostring(element, with_tail=False)
            release_element(element)
        if element is root or len(content) >= _CHUNK_SIZE:
            yield start_tag + content + b"</rdf:RDF>"
            content.clear()


def _read_json_text(file: TableFile) -> str:
    """Limit the nesting depth, because the time that pyoxigraph takes grows faster than it."""
    with open_input(file) as stream:
        text = stream.read()
    brackets = _JSON_NON_BRACKETS.sub("", text)
    if max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > _MAX_JSON_DEPTH:
        raise InputError(f"the JSON is nested more than {_MAX_JSON_DEPTH} levels deep; flatten it", file)
    return text


def _drop_formulas(quads: Iterator[Any], skipped: Counter[str]) -> Iterator[Any]:
    """Yield the asserted statements of N3: not its rules, quoted formulas or statements with variables."""
    from pyoxigraph import DefaultGraph

    formulas = set()
    while True:
        try:
            quad = next(quads)
        except StopIteration:
            return
        except SyntaxError as error:
            if "regular RDF" not in error.msg:  # valid N3 that has no RDF equivalent
                raise
            skipped[_N3_FORMULAS] += 1
            continue
        if is_quoted := not isinstance(quad.graph_name, DefaultGraph):
            formulas.add(quad.graph_name)
        is_rule = quad.predicate.value in (f"{_LOG_NAMESPACE}implies", f"{_LOG_NAMESPACE}isImpliedBy")
        if is_quoted or is_rule or quad.subject in formulas or quad.object in formulas:
            skipped[_N3_FORMULAS] += 1
        else:
            yield quad
