"""Splitting of lines that are too long to translate as one segment."""

import re
from collections.abc import Sequence
from itertools import pairwise

from fairseq_kg.annotation.english import is_function_word
from fairseq_kg.annotation.spans import Segment, Span

_CLOSING_MARKS = r"""(?:["'”“’‘»«)\]]|[ \xa0\u202f]»(?!\w))*+"""  # French puts a space before "»"
_SENTENCE_END = re.compile(
    rf"(?<![\w.])([\w.]*?)([.!?]){_CLOSING_MARKS} +(?=(?:«\s|[^\w\s]{{0,2}})(\w))"
    # Devanagari, Arabic, Urdu, Armenian, Ethiopic, Burmese and Khmer; then Chinese and Japanese.
    rf"|(?:[।॥؟۔։።፧။។]++{_CLOSING_MARKS} *+|[。！？]++[」』”）]*+)(?=(.))"
)
_UNIT_END = re.compile(r"(?<=°[A-Z]\.)|(?<=\d [ALVW]\.)(?<!\d{4} .\.)")
_NEXT_WORD = re.compile(r"\w\w+(?= [a-z])")
_ABBREVIATION_LIST = """
    adm apr aug ave brig bros capt cf co col corp dec dept dr feb fig fr ft gen gov hon inc jan jr lt ltd maj
    mr mrs ms mt no nos nov oct pp pres prof rep rev sen sep sept sgt sr st vol vs
    abs bzw ca hr nr mio mrd str mme mlle sra sig dott
"""
_ABBREVIATIONS = frozenset(_ABBREVIATION_LIST.split())
_UNSPACED_TARGET_LANGUAGES = ("ja", "zh")


def split_sentences(line: str, spans: Sequence[Span], language: str) -> list[str]:
    """Split `line` at sentence boundaries outside `spans`. The parts concatenate to `line`."""

    def is_boundary(match: re.Match[str]) -> bool:
        word, punctuation, next_character = match[1], match[2], match[3] or match[4]
        if next_character.islower():
            return False
        if word is None or punctuation != ".":
            return True
        is_ordinal = word.isdigit() and len(word) < 3 and language != "en"  # "am 3. Oktober"
        is_initial = word[-1:].isalpha() and (len(word) == 1 or word[-2] == ".")
        if is_initial and len(word) == 1:  # "vitamin C. Then" and "30 °C. Wait" have no initial
            next_word = _NEXT_WORD.match(line, match.end())
            is_opener = language == "en" and next_word and is_function_word(next_word[0])
            is_initial = not (is_opener or _UNIT_END.match(line, match.end(2)))
        return not (is_ordinal or is_initial or word.lower() in _ABBREVIATIONS)

    protected_offsets = _get_interior_offsets(spans)
    offsets = [
        match.end()
        for match in _SENTENCE_END.finditer(line)
        if match.end() not in protected_offsets and is_boundary(match)
    ]
    return [line[start:end] for start, end in zip([0, *offsets], [*offsets, len(line)], strict=True)]


def split_in_half(line: str, spans: Sequence[Span]) -> list[str]:
    """Split near the middle, outside `spans`: preferably after punctuation, otherwise at a space."""
    middle, protected_offsets = len(line) // 2, _get_interior_offsets(spans)

    def compute_cost(offset: int) -> tuple[bool, bool, bool, int]:
        follows_punctuation = line[offset - 1] in ".,;:"
        return offset in protected_offsets, line[offset] != " ", not follows_punctuation, abs(offset - middle)

    offset = min(range(max(1, middle // 2), middle + middle // 2 + 1), key=compute_cost)
    if offset in protected_offsets:  # one span covers the middle half
        span = next(span for span in spans if span.start < offset < span.end)
        offset = span.start or span.end
    return list(filter(None, (line[:offset], line[offset:])))


def split_unit(unit: Segment, parts: list[str], target_language: str) -> list[Segment]:
    """Split `unit` into `parts`, with the spaces and commas between them as separate segments."""
    offsets, offset, mask = list[int](), 0, unit.mask_spans(unit.spans)
    for part, next_part in pairwise(parts):
        end, offset = offset + len(part.rstrip()), offset + len(part)
        offsets += end - (mask[end - 1] in ",;"), end, offset + len(next_part) - len(next_part.lstrip())
    segments, is_unspaced = list[Segment](), target_language in _UNSPACED_TARGET_LANGUAGES
    for segment in unit.split(offsets):
        if not is_unspaced and segments and segment.text[0].isalnum() and segments[-1].text[-1].strip():
            segments.append(Segment(" "))
        if not (is_unspaced and segment.text == " "):
            segments.append(segment)
    return segments


def _get_interior_offsets(spans: Sequence[Span]) -> set[int]:
    return {offset for span in spans for offset in range(span.start + 1, span.end)}
