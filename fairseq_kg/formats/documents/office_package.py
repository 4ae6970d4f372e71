"""The XML parts of an Office document, their relationships and their messages."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from fairseq_kg.formats.documents.archives import ZipPackage
from fairseq_kg.formats.documents.base import DocumentOptions, Message, SourceMessage
from fairseq_kg.formats.documents.markup_tree import Element
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.xml_parser import read_xml

_CONTENT_TYPES_NAME = "[Content_Types].xml"


class Part(NamedTuple):
    name: str
    source: SourceFile
    root: Element


class Relationship(NamedTuple):
    identifier: str
    kind: str  # the last segment of its type, such as "sharedStrings"
    target_name: str


class OfficePackage:
    """Parts are parsed on first use. `parent` is the package that embeds this one."""

    def __init__(self, data: bytes, options: DocumentOptions, parent: OfficePackage | None = None):
        self.options = options
        self.archive: ZipPackage = ZipPackage(data, options.path, parent.archive if parent else None)
        self._names = {_normalize_name(name): name for name in self.archive.members}
        self._parts: dict[str, Part] = {}

    def read_part(self, name: str) -> Part:
        if name not in self._parts:
            self._parts[name] = Part(name, *read_xml(self.archive.members[name], self._get_options(name)))
        return self._parts[name]

    def read_package(self, name: str) -> OfficePackage:
        return OfficePackage(self.archive.members[name], self._get_options(name), self)

    def _get_options(self, name: str) -> DocumentOptions:
        return replace(self.options, path=Path(f"{self.options.path or '<input>'}/{name}"), encoding=None)

    def find_parts(self, content_type: re.Pattern[str]) -> list[Part]:
        return [
            self.read_part(name)
            for name, value in self.content_types.items()
            if content_type.fullmatch(value)
        ]

    @cached_property
    def content_types(self) -> dict[str, str]:
        """The content type of each member by its name."""
        if _CONTENT_TYPES_NAME not in self.archive.members:
            return {}
        types = {}  # by name or by extension
        for entry in self.read_part(_CONTENT_TYPES_NAME).root.iter_children():
            key = entry.attributes.get("PartName") or entry.attributes.get("Extension", "")
            types[_normalize_name(key)] = entry.attributes.get("ContentType", "")
        return {
            name: types.get(key) or types.get(key.rpartition(".")[2], "")
            for key, name in self._names.items()
            if name != _CONTENT_TYPES_NAME
        }

    def iter_relationships(self, name: str) -> Iterator[Relationship]:
        """Yield the relationships of the part `name`, or of the package for "", whose targets it contains."""
        directory, file_name = posixpath.split(name.replace("\\", "/"))
        if not (list_name := self._find_name(directory, "_rels", f"{file_name}.rels")):
            return
        for attributes in (element.attributes for element in self.read_part(list_name).root.iter_children()):
            if target_name := self._find_name(directory, attributes.get("Target", "")):
                kind = attributes.get("Type", "").rpartition("/")[2]
                yield Relationship(attributes.get("Id", ""), kind, target_name)

    def find_target_names(self, name: str, kind: str) -> list[str]:
        """Return each target of the relationships of the part `name` that are of `kind`, once."""
        return list(
            dict.fromkeys(item.target_name for item in self.iter_relationships(name) if item.kind == kind)
        )

    def _find_name(self, *segments: str) -> str | None:
        return self._names.get(_normalize_name(posixpath.normpath(posixpath.join(*segments))))

    def list_messages(self) -> list[SourceMessage]:
        """Return the messages that were added to the parts."""
        return [
            message._replace(location=f"{name}, passage {number}")
            for name, part in self._parts.items()
            for number, message in enumerate(part.source.messages, 1)
        ]

    def render_output(self, translations: Sequence[Message], members: Mapping[str, bytes]) -> bytes:
        """Return the archive with one of `translations` for each of `list_messages`, and with `members`."""
        remaining = iter(translations)
        parts = {
            name: source.render_output(list(islice(remaining, len(source.messages))))
            for name, source, _ in self._parts.values()
            if source.messages or source.edits
        }
        return self.archive.render_output({**parts, **members})


def _normalize_name(name: str) -> str:
    """Part names are case-insensitive, and may be percent-encoded."""
    return unquote(name).lower().replace("\\", "/").lstrip("/")
