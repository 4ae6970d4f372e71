import numpy as np

from fairseq_kg.annotation.spans import Segment, Span, SpanKind
from fairseq_kg.annotation.stripped_message import PositionedCode
from fairseq_kg.decoding.alignment import sum_ranges
from fairseq_kg.formats.documents.base import CodeRole, InlineCode
from fairseq_kg.inference.code_placement import CodePlacement


def place_element(source, start, end, target, word_scores):
    """Return `target` with the element from `start` to `end` of `source` between angle brackets."""
    codes = [
        PositionedCode(start, InlineCode(0, CodeRole.OPEN)),
        PositionedCode(end, InlineCode(0, CodeRole.CLOSE)),
    ]
    placement = CodePlacement(source, target, codes, "de")
    scores = dict.fromkeys(placement.requests.values(), sum_ranges(np.array(word_scores)))
    marks = {CodeRole.OPEN: "<", CodeRole.CLOSE: ">"}
    return "".join(
        part if isinstance(part, str) else marks[part.role] for part in placement.insert_codes(scores)
    )


def test_element_does_not_split_quotation_marks():
    output = place_element(Segment('See "Writing" now'), 4, 13, 'Siehe "Schreiben" jetzt', [-5, 2, 5, -1, -5])
    assert output == 'Siehe <"Schreiben"> jetzt'


def test_code_follows_an_icu_argument_whose_length_changed():
    text = "See {n, plural, other {files}}{unit}"
    target = "{n, plural, other {Dateien}}{unit}"
    source = Segment(text, (Span(4, len(text), SpanKind.VALUE, target),))
    output = place_element(source, 4, text.index("{unit}"), f"Siehe {target}", [-5, 5])
    assert output == "Siehe <{n, plural, other {Dateien}}>{unit}"
