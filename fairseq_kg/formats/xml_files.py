"""Streaming of the records of multilingual XML files: TMX and TBX."""

from collections.abc import Collection, Iterator
from os import PathLike
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from fairseq_kg.formats.languages import find_language_variants
from kge.errors import InputError
from kge.utils.files import open_input

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def iter_elements(path: str | PathLike[str], names: Collection[str]) -> Iterator[Element]:
    """Yield each complete element whose local name is in `names`, and then free it."""
    ancestors: list[Element] = []
    with open_input(path, binary=True) as file:
        try:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                if event == "start":
                    ancestors.append(element)
                    continue
                ancestors.pop()
                if get_local_name(element) in names and ancestors:
                    yield element
                    ancestors[-1].remove(element)
        except InputError:
            raise
        except ElementTree.ParseError as error:
            raise InputError(f"this is not well-formed XML: {error}", path) from None
        except LookupError, ValueError:
            raise InputError("the encoding is not supported; save it as UTF-8 or UTF-16", path) from None


def get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def get_language(element: Element) -> str:
    return (element.get(_XML_LANG) or element.get("lang", "")).lower().replace("_", "-")


def select_language(tags: Collection[str], language: str, path: str | PathLike[str]) -> str | None:
    """Return the one of `tags` that best matches `language`, or None. A tie raises `InputError`."""
    variants = find_language_variants(language, tags)
    if len(variants) > 1:
        raise InputError(
            f"{language} could be {' or '.join(variants)}; set `source_lang` or `target_lang` to one", path
        )
    return variants[0] if variants else None
