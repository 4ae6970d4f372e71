"""gettext catalogues and templates. Each untranslated entry is filled and marked as fuzzy."""

import gettext
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from babel.messages.plurals import DEFAULT_PLURAL, PLURALS
from babel.messages.pofile import normalize

from fairseq_kg.formats.documents.base import (
    Document,
    DocumentOptions,
    Message,
    SourceMessage,
    add_count,
    build_message,
    get_plain_text,
)
from fairseq_kg.formats.documents.language_marks import is_same_language
from fairseq_kg.formats.documents.po_directives import escape_reserved_characters, has_same_directives
from fairseq_kg.formats.documents.po_entries import PoEntry, decode_field, iter_entries
from fairseq_kg.formats.documents.source_text import Edit, SourceText
from fairseq_kg.formats.documents.values import replace_stripped
from fairseq_kg.formats.languages import find_language_variants, get_primary_language
from fairseq_kg.formats.plurals import SAMPLE_COUNTS, omits_count

_CHARSET = re.compile(
    rb'^(?:msgstr )?"[^\r\n]*Content-Type:[^\r\n]*?charset=(?!CHARSET)([\w.:-]+)', re.MULTILINE
)
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z\d]+)*(?=[.@]|\Z)")
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)")
_CREDITS = frozenset(("translator-credits", "translator_credits"))  # a prompt for the translators' names
_FORBIDDEN_CHARACTERS = re.compile("[\0\x04]")  # they separate the strings of a compiled catalogue

log = logging.getLogger(__name__)


class PoDocument(Document):
    def __init__(self, data: bytes, options: DocumentOptions):
        if not options.encoding and (charset := _CHARSET.search(data)) and b"ascii" not in charset[1].lower():
            options = replace(options, encoding=charset[1].decode())
        self._source = SourceText(data, options)
        entries = list(iter_entries(self._source))
        self._header_entry = next((entry for entry in entries if entry.is_header), None)
        self._header = decode_field(self._header_entry.fields[-1]) if self._header_entry else ""
        entries = [entry for entry in entries if not entry.is_header]
        self._update_header(options, any(entry.is_translated for entry in entries))
        self._form_counts = self._parse_plural_forms()
        self._entries = [
            entry
            for entry in entries
            if not entry.is_translated and entry.sources[0].strip() and entry.sources[0] not in _CREDITS
        ]
        self.messages = [
            SourceMessage(
                add_count(build_message([text.strip()]), count),
                self._source.format_location(entry.fields[0].start()),
            )
            for entry in self._entries
            for text, count in self._list_forms(entry)
        ]

    def _get_header_field(self, name: str) -> str:
        return match[1].strip() if (match := re.search(rf"(?im)^{name}:(.*)", self._header)) else ""

    def _set_header_field(self, name: str, value: str) -> None:
        self._header, count = re.subn(rf"(?im)^{name}:.*", lambda _: f"{name}: {value}", self._header)
        if not count:
            self._header = f"{self._header.rstrip('\n')}\n{name}: {value}\n".lstrip("\n")

    def _update_header(self, options: DocumentOptions, has_translations: bool) -> None:
        """Declare the target language and UTF-8. An untranslated source-language file is a template."""
        language = match[0] if (match := _LANGUAGE_TAG.match(self._get_header_field("Language"))) else ""
        is_target = bool(language and find_language_variants(options.target_lang, [language]))
        is_source = is_same_language(language, options.source_lang)
        if language and not is_target and (has_translations or not is_source):
            raise self._source.create_error(
                f"the catalogue's Language is {language}, but the target language is {options.target_lang}; "
                "translate its template (.pot) instead",
                self._source.text.find("Language:"),
            )
        locale = options.target_lang.replace("-", "_")
        if not is_target:
            self._set_header_field("Language", locale)
        has_plural_forms = _PLURAL_FORMS.match(self._get_header_field("Plural-Forms"))
        if not (has_plural_forms and (is_target or has_translations)):
            plural_forms = PLURALS.get(locale) or PLURALS.get(get_primary_language(locale), DEFAULT_PLURAL)
            self._set_header_field("Plural-Forms", "nplurals={}; plural={};".format(*plural_forms))
        if not self._get_header_field("Content-Type").lower().endswith("charset=utf-8"):
            self._set_header_field("Content-Type", "text/plain; charset=UTF-8")

    def _parse_plural_forms(self) -> list[list[int]]:
        """Return the sample counts that select each plural form."""
        plural_forms = _PLURAL_FORMS.match(self._get_header_field("Plural-Forms"))
        assert plural_forms
        try:
            select_form = gettext.c2py(plural_forms[2].strip())
            return [
                [count for count in SAMPLE_COUNTS if select_form(count) == index]
                for index in range(int(plural_forms[1]))
            ]
        except ValueError, ZeroDivisionError:
            offset = self._source.text.find("Plural-Forms:")
            raise self._source.create_error("the Plural-Forms expression is invalid", offset) from None

    def _list_forms(self, entry: PoEntry) -> list[tuple[str, int | None]]:
        """Return the source text and a count for each string to fill.

        The singular is not used for a form that also serves 21 or 0, if it omits the count.
        """
        if len(entry.sources) == 1:
            return [(entry.sources[0], None)]
        singular, plural = entry.sources
        has_count = has_same_directives(singular, plural, entry.flags) and not omits_count(singular, plural)
        return [
            (singular, 1)
            if counts == [1] or (has_count and 1 in counts and len(self._form_counts) > 1)
            else (plural, next((count for count in counts if count != 1), None))
            for counts in self._form_counts
        ]

    def render_output(self, translations: Sequence[Message]) -> bytes:
        remaining = map(get_plain_text, translations)
        edits = list(self._render_header())
        for entry in self._entries:
            sources = [text for text, _ in self._list_forms(entry)]
            edits += self._render_entry(entry, sources, list(islice(remaining, len(sources))))
        return self._source.encode(edits)

    def _render_header(self) -> Iterator[Edit]:
        text = self._format_field("msgstr", self._header, width=0)
        if not self._header_entry:
            newline = self._source.newline
            yield Edit(0, 0, f'msgid ""{newline}{text}{newline}{newline}')
        elif self._header != decode_field(field := self._header_entry.fields[-1]):
            yield Edit(*field.span(), text)

    def _render_entry(self, entry: PoEntry, sources: list[str], translations: list[str]) -> Iterator[Edit]:
        flags, fields = entry.flags, entry.translation_fields
        texts = [
            replace_stripped(
                source, escape_reserved_characters(_FORBIDDEN_CHARACTERS.sub("", text), source, flags)
            )
            for source, text in zip(sources, translations, strict=True)
        ]
        if not all(has_same_directives(*pair, flags) for pair in zip(sources, texts, strict=True)):
            location = self._source.format_location(entry.fields[0].start())
            log.warning(
                "%s: the translation changed a format directive, so the source text is used", location
            )
            texts = sources
        keywords = [f"msgstr[{index}]" if entry.sources[1:] else "msgstr" for index in range(len(texts))]
        text = self._source.newline.join(map(self._format_field, keywords, texts, strict=True))
        yield Edit(fields[0].start(), fields[-1].end(), text)
        if "fuzzy" not in flags:
            yield self._add_fuzzy_flag(entry)

    def _add_fuzzy_flag(self, entry: PoEntry) -> Edit:
        if entry.flag_comments:
            offset = entry.flag_comments[-1].start() + len("#,")
            return Edit(offset, offset, " fuzzy,")
        previous_sources = [comment for comment in entry.comments if comment[0].startswith("#|")]
        offset = (previous_sources or entry.fields)[0].start()
        return Edit(offset, offset, "#, fuzzy" + self._source.newline)

    def _format_field(self, keyword: str, text: str, width: int = 76) -> str:
        return f"{keyword} {normalize(text, width=width)}".replace("\n", self._source.newline)
