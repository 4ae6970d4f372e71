"""What JSON and YAML catalogues share: the choice of values to translate, and their locale."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from fairseq_kg.formats.documents.base import (
    Document,
    DocumentOptions,
    Message,
    SourceMessage,
    add_count,
    split_directives,
    split_values,
)
from fairseq_kg.formats.documents.catalog_scalars import (
    REFERENCE,
    KeyPath,
    Scalar,
    iter_plural_groups,
    select_texts,
)
from fairseq_kg.formats.documents.language_marks import is_same_language
from fairseq_kg.formats.documents.source_text import Edit, SourceText, apply_edits
from fairseq_kg.formats.documents.values import replace_stripped
from fairseq_kg.formats.plurals import PluralRules

MAX_DEPTH = 100
_MAX_LOCATION_KEYS, _MAX_LOCATION_KEY_LENGTH = 8, 80
_LOCALE = re.compile(r":?[a-z]{2,3}(?:[-_](?:[A-Za-z]{2}|[A-Za-z]{4}|\d{3}))*")
_LOCALE_KEYS = frozenset(("@@locale", "locale", "@locale", "lang", "language"))
_PLURAL_RANGE = r"(?:\{[\d,]+\}|[][][-\w*]+, ?[-+\w*]+[][]) ?"  # of Laravel and Symfony, such as "[2,*] "
_PLURAL_SEPARATOR = re.compile(
    rf"(\A{_PLURAL_RANGE}(?=[^|]*\|{_PLURAL_RANGE})| \| |\|{_PLURAL_RANGE}|(?<=[\w.!?])\|(?=[\w:%{{]))"
)


class StringCatalog(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        self._source, self._options = SourceText(data, options), options
        scalars = list(self._iter_scalars())
        if edits := list(self._iter_plural_edits(scalars)):
            self._source.text = apply_edits(self._source.text, edits, 0, len(self._source.text))
            scalars = list(self._iter_scalars())
        self._locale_scalars = self._find_locale_scalars(scalars)
        self._scalars = [scalar for scalar in select_texts(scalars) if scalar not in self._locale_scalars]
        counts = {
            scalar: self._get_plural_rules(prefix).select_count(category, _get_forms(group))
            for prefix, group in iter_plural_groups(scalars)
            for category, scalar in group.items()
        }
        self.messages = [
            SourceMessage(
                add_count(split_values(variant.strip(), REFERENCE), counts.get(scalar, count)),
                _format_location(scalar.path),
            )
            for scalar in self._scalars
            for variant, count in _iter_variants(scalar.value)
        ]

    @abstractmethod
    def _iter_scalars(self) -> Iterator[Scalar]:
        """Yield the keys and the string values. Raise `InputError` if the syntax is invalid."""

    @abstractmethod
    def _replace_scalar(self, scalar: Scalar, value: str) -> Edit: ...

    def _check_depth(self, depth: int, offset: int) -> None:
        if depth > MAX_DEPTH:
            raise self._source.create_error(f"values are nested more than {MAX_DEPTH} levels deep", offset)

    def _get_plural_rules(self, key_prefix: str) -> PluralRules:
        return PluralRules(
            self._options.source_lang, self._options.target_lang, key_prefix.endswith("_ordinal_")
        )

    def _iter_plural_edits(self, scalars: list[Scalar]) -> Iterator[Edit]:
        """Copy the form "other" of each plural message to the categories that the target language needs."""
        keys = {scalar.path: scalar for scalar in scalars if scalar.is_key}
        for prefix, group in iter_plural_groups(scalars):
            other, key = group["other"], keys[group["other"].path]
            for category in self._get_plural_rules(prefix).find_missing_categories(_get_forms(group)):
                if category in group:
                    yield self._replace_scalar(group[category], other.value)
                    continue
                inline = replace(other, style='"') if other.style in ("|", ">") else other
                edits = (
                    self._replace_scalar(key, prefix + category),
                    self._replace_scalar(inline, other.value),
                )
                entry = ": ".join(str(edit.replacement) for edit in edits)
                if key.is_in_flow:
                    separator = "," + self._source.get_indentation(key.start)
                else:  # the key may follow the dash of a sequence
                    separator = self._source.newline + " " * (
                        key.start - self._source.text.rfind("\n", 0, key.start) - 1
                    )
                yield Edit(key.start, key.start, entry + separator)

    def _find_locale_scalars(self, scalars: list[Scalar]) -> list[Scalar]:
        """Return the root key, as in Rails, or the top-level values that name the source language."""
        root_keys = [scalar for scalar in scalars if scalar.is_key and len(scalar.path) == 1]
        parents = {scalar.path[0] for scalar in scalars if len(scalar.path) > 1}
        locale_keys = [key for key in root_keys if key.value in parents and _LOCALE.fullmatch(key.value)]
        if source_keys := [key for key in locale_keys if self._is_source_locale(key.value)]:
            other_keys = [key for key in locale_keys if key.value != source_keys[0].value]
            if not other_keys:
                return source_keys
            if len(locale_keys) == len(root_keys):
                message = f"the file has several locales; remove all but {source_keys[0].value!r}"
                raise self._source.create_error(message, other_keys[0].start)
        return [
            scalar
            for scalar in scalars
            if len(scalar.path) == 1
            and scalar.path[0] in _LOCALE_KEYS
            and self._is_source_locale(scalar.value)
        ]

    def _is_source_locale(self, text: str) -> bool:
        return bool(_LOCALE.fullmatch(text)) and is_same_language(text.lstrip(":"), self._options.source_lang)

    def render_output(self, translations: Sequence[Message]) -> bytes:
        values, remaining = {}, iter(translations)
        for scalar in self._locale_scalars:
            locale = ":" * scalar.value.startswith(":") + self._options.target_lang  # a Ruby symbol
            values[scalar] = locale.replace("-", "_") if scalar.path == ("@@locale",) else locale
        for scalar in self._scalars:
            parts = _split_variants(scalar.value)
            parts[::2] = map(_render_message, parts[::2], islice(remaining, len(parts[::2])), strict=True)
            values[scalar] = "".join(parts)
        return self._source.encode(
            self._replace_scalar(scalar, value) for scalar, value in values.items() if value != scalar.value
        )


def _format_location(path: KeyPath) -> str:
    """Join the innermost keys. The limits keep the total size linear in that of the file."""
    return ".".join(str(key)[:_MAX_LOCATION_KEY_LENGTH] for key in path[-_MAX_LOCATION_KEYS:])


def _split_variants(value: str) -> list[str]:
    """Return the plural variants of "one car | {n} cars", alternating with their separators."""
    parts = _PLURAL_SEPARATOR.split(value)
    is_balanced = all(
        part.count(left) == part.count(right)
        for part in parts[::2]
        for left, right in ("{}", "[]", "()", "<>")
    )
    return parts if is_balanced and all(map(str.strip, parts[1:])) and "\n" not in value else [value]


def _iter_variants(value: str) -> Iterator[tuple[str, int | None]]:
    """Yield each plural variant with the count 1 if it is the singular, and else with None."""
    parts = _split_variants(value)
    has_ranges = any(separator.strip(" |") for separator in parts[1::2])
    for index in range(0, len(parts), 2):
        is_singular = index and "{1}" in parts[index - 1] if has_ranges else index == len(parts) - 3
        yield parts[index], 1 if is_singular else None


def _get_forms(group: dict[str, Scalar]) -> dict[str, str]:
    return {category: scalar.value for category, scalar in group.items()}


def _render_message(source: str, translation: Message) -> str:
    references = REFERENCE.findall(source.strip())
    text = "".join(
        part if isinstance(part, str) else references[part.number]
        for part in split_directives(translation)[1]
    )
    return replace_stripped(source, text)
