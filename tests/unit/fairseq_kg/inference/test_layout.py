from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment
from fairseq_kg.inference.layout import restore_spacing, split_layout


def test_markup_before_a_sentence_separates_it():
    text = "You have none. {% if a %}Create one."
    pieces = split_layout(Segment(text, tuple(find_syntax_spans(text))))
    assert [piece.segment.text for piece in pieces if not piece.is_copied] == [
        "You have none.",
        "Create one.",
    ]


def test_space_before_the_final_period_is_removed():
    assert restore_spacing(Segment("See the tokens."), "Siehe Tokens .") == "Siehe Tokens."


def test_inline_value_before_a_plural_noun_forms_no_compound():
    source = Segment("{v1} files", tuple(find_syntax_spans("{v1} files")))
    assert restore_spacing(source, "{v1}-Dateien") == "{v1} Dateien"
