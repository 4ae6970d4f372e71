"""Normalization of names, and whole-word search for them in text."""

import re
import unicodedata

_QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$|(?<=\S) ?（[^（）]*）$")
# Scripts without word separators: Thai, Lao, Burmese, Khmer, kana, Han, and Hangul (attached particles).
_UNSPACED_SCRIPTS = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
    "\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff"
)
_DIACRITICS = (
    "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"  # combining, Hebrew, Arabic, Indic
)
WORD_PART = rf"(?:[^\W_{_UNSPACED_SCRIPTS}]|[{_DIACRITICS}])"
_INSIDE_WORD = re.compile(f"(?<={WORD_PART}){WORD_PART}")
_CHARACTER_VARIANTS = str.maketrans("’‘ʼ“”‐‑–İς", "'''\"\"---Iσ")


def normalize_characters(text: str) -> str:
    """Replace typographic quotes and dashes, and the two letters that break per-character case folding."""
    return text if text.isascii() else text.translate(_CHARACTER_VARIANTS)


def fold_case(text: str) -> str:
    """Return the dictionary key of `text`. It has the same length, so offsets remain valid."""
    return text.lower() if text.isascii() else normalize_characters(normalize_characters(text).lower())


def find_name(text: str, name: str) -> list[tuple[int, int]]:
    """Return the non-overlapping (start, end) spans of `name` as whole words in `text`, in order."""
    spans = []
    start = text.find(name) if name else -1
    while start >= 0:
        end = start + len(name)
        is_whole_word = not _INSIDE_WORD.match(text, start) and not _INSIDE_WORD.match(text, end)
        if is_whole_word:
            spans.append((start, end))
        start = text.find(name, end if is_whole_word else start + 1)
    return spans


def normalize_whitespace(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def strip_qualifier(name: str) -> str:
    """Normalize `name`, and remove a trailing parenthesized qualifier, as in "Paris (Texas)"."""
    name = normalize_whitespace(name)
    return _QUALIFIER.sub("", name) if name.endswith((")", "）")) else name
