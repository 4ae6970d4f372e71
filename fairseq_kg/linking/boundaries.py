"""The offsets in a line at which a name may start and end."""

import re
from collections.abc import Iterator

from fairseq_kg.linking.surface_forms import WORD_PART

_ELIDING_LANGUAGES = {"ca", "fr", "it"}  # "l'Allemagne" contains a name; "O'Brien" does not
# Group 1 matches a word or a symbol. A URL, hashtag or handle is skipped as a whole.
_START = rf"[@#]\w+|(?:\b\w+://|www\.)\S+|({WORD_PART}+(?:(?:@|\.(?=[a-z]|[A-Z]\b)){WORD_PART}+%s)*|\S)"
_WITH_ELISION, _WITHOUT_ELISION = re.compile(_START % ""), re.compile(_START % r"|'[^\W\da-z]\w*")
_WORD_CONTINUATION = re.compile(
    rf"(?<={WORD_PART})(?:{WORD_PART}|\.[a-z]|@|'t\b|'[A-Z]\w)|(?<=\b[A-Z])\.[A-Z]\b"
)


def iter_name_starts(text: str, language: str) -> Iterator[int]:
    pattern = _WITH_ELISION if language in _ELIDING_LANGUAGES else _WITHOUT_ELISION
    return (match.start() for match in pattern.finditer(text) if match.lastindex)


def is_name_end(text: str, end: int) -> bool:
    """Return False inside a word, and after "Don" in "Don't" or "Amazon" in "Amazon.com"."""
    return not _WORD_CONTINUATION.match(text, end)
