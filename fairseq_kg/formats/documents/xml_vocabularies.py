"""The elements of common XML vocabularies that contain notes for translators, or data."""

import re
from collections.abc import Iterator
from itertools import pairwise

from fairseq_kg.formats.documents.markup_tree import Element

# Windows Forms stores the metadata of its controls, and properties that a program reads, as strings.
_RESX_DATA_NAME = re.compile(r">>.*|.*\.(?:\w*ImageKey|DefaultExt|\w*Mask|CustomFormat|\w*Member)")
_RESX_CHILD_NAMES = frozenset(("assembly", "data", "metadata", "schema"))
_RESX_LOCK = "{Locked}"  # in a comment, it forbids translation
_PLIST_DATA_KEY = re.compile(r"NSStringFormat\w+|CF(?!BundleDisplayName|BundleTypeName)\w+")
_EXCLUDED_NAMES = {
    "plist": ("key", "data", "date"),
    "properties": ("comment",),
    "svg": ("metadata", "script", "style"),
}


def iter_excluded_elements(root: Element) -> Iterator[Element]:
    """Yield the elements not to translate. `root` is the parent of the top-level nodes."""
    for top in root.iter_children():
        if _is_resx(top):
            yield from _iter_resx_exclusions(top)
        elif names := _EXCLUDED_NAMES.get(top.name):
            for element in top.iter_elements():
                if element.name in names:
                    yield element
                elif element.name == "dict":
                    pairs = pairwise(element.iter_children())
                    yield from (
                        value
                        for key, value in pairs
                        if key.name == "key" and _PLIST_DATA_KEY.fullmatch(key.get_text())
                    )


def _is_resx(root: Element) -> bool:
    """Other vocabularies also have a <root> with named <data> elements, next to elements with text."""
    names = {child.local_name for child in root.iter_children()}
    return root.name == "root" and ("resheader" in names or ("data" in names and names <= _RESX_CHILD_NAMES))


def _iter_resx_exclusions(root: Element) -> Iterator[Element]:
    for child in root.iter_children():
        comments = list(child.iter_children("comment"))
        is_text = (
            child.name == "data"
            and "mimetype" not in child.attributes
            and child.attributes.get("type", "System.String").partition(",")[0] == "System.String"
            and not _RESX_DATA_NAME.fullmatch(child.attributes.get("name", ""))
            and not any(_RESX_LOCK in comment.get_text() for comment in comments)
        )
        yield from comments if is_text else [child]
