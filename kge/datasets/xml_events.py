"""Incremental XML parsing that reads no other file or URL, and bounds entity expansion."""

from collections.abc import Iterator
from typing import Any

from kge.errors import InputError
from kge.utils.files import open_input
from kge.utils.table_file import TableFile


def iter_xml_events(file: TableFile) -> Iterator[tuple[str, Any]]:
    """Yield ("start", element) and ("end", element). Call `release_element` to bound memory use."""
    from lxml import etree

    with open_input(file, binary=True) as stream:
        try:
            # Without `huge_tree`, libxml2 limits the nesting depth, text size and entity amplification.
            yield from etree.iterparse(
                stream,
                ("start", "end"),
                encoding=file.encoding,
                resolve_entities="internal",
                load_dtd=False,
                no_network=True,
                huge_tree=False,
                remove_comments=True,
                remove_pis=True,
            )
        except etree.XMLSyntaxError as error:
            hint = "correct it or export it again"
            if error.code == etree.ErrorTypes.ERR_INVALID_ENCODING:
                hint = 'pass its encoding, such as `encoding="cp1252"`'
            elif "entity" in error.msg.lower():
                hint = "external entities are not read and expansion is limited, so write the text in full"
            raise InputError(
                f"the XML cannot be read ({error.msg}); {hint}", file, error.lineno or None
            ) from None
        except LookupError:
            raise InputError(f"`encoding` {file.encoding!r} is not supported for XML", file) from None


def read_root_name(file: TableFile) -> str:
    """Return the local name of the root element."""
    return get_local_name(next(iter_xml_events(file))[1])


def get_local_name(element: Any) -> str:
    return element.tag.rpartition("}")[2]


def release_element(element: Any) -> None:
    """Free the content of `element`, after its "end" event, and its already released previous sibling."""
    element.clear()
    previous = element.getprevious()
    if previous is not None and not (len(previous) or previous.attrib):
        element.getparent().remove(previous)
