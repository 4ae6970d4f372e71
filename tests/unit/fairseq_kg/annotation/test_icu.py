import pytest

from fairseq_kg.annotation.icu import expand_icu_arguments, iter_icu_branches, replace_icu_branches
from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import Segment
from fairseq_kg.formats.plurals import PluralRules


def create_segment(text):
    return Segment(text, tuple(find_syntax_spans(text)))


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (
            "de",
            " In {n, plural, one {# day} other {# days}}.\n",
            " {n, plural, one {In # day.} other {In # days.}}\n",
        ),
        (
            "ro",
            "{n, plural, one {# day} other {# days}}",
            "{n, plural, one {# day} few {# days} other {# days}}",
        ),
        (
            "de",
            "{g, select, a {She} other {He}} has {n, plural, other {# days}}",
            "{g, select, a {{n, plural, other {She has # days}}} other {{n, plural, other {He has # days}}}}",
        ),
        ("ru", "Write `{n, plural, other {# days}}`", None),
        ("de", "{n, select, a {x} b {y} other {z}} and " * 3, None),
        ("de", "Item # has {n, plural, other {# days}}", None),
        ("de", "Type '{n, plural, other {# days}}'", None),
        ("ru", "In {n, plural, one {# day} other {# days}", None),
        ("ru", "In {n, plural, other {# days} other {# days}}", None),
        ("de", "Type } in {n, plural, other {# days}}", None),
        ("de", "Type } or { in {n, plural, other {# days}}", None),
        ("de", "{n, plural, other {# dogs}} of the owners' ", None),
    ],
)
def test_expansion_gives_whole_sentences_in_the_target_categories(language, text, expected):
    assert expand_icu_arguments((text,), PluralRules("en", language)) == (expected or text,)


def test_branch_count_subtracts_the_offset():
    segment = create_segment("{n, plural, offset:1 =3 {a} one {b} other {c}}")
    branches = iter_icu_branches(segment, PluralRules("en", "de"), None)
    assert [(text, count.value) for text, count in branches] == [("a", 2), ("b", 1), ("c", 32)]


def test_new_apostrophe_does_not_quote_syntax():
    segment = replace_icu_branches(create_segment("{n, plural, other {of {name}}}"), iter(["l'an d'{name}"]))
    assert segment.substitute_targets() == "{n, plural, other {l'an d’{name}}}"


def test_combination_limit_includes_added_categories():
    (text,) = expand_icu_arguments(
        ("Start " + "{n, plural, one {days} other {days}} " * 3,), PluralRules("en", "ar")
    )
    assert text.count("Start") == 1 and text.count("days") == 3 * 6


@pytest.mark.parametrize("selector", ["", "=" + "9" * 5000], ids=["empty", "long"])
def test_invalid_selector_has_no_count(selector):
    segment = create_segment(f"{{n, plural, {selector} {{a}}}}")
    assert list(iter_icu_branches(segment, PluralRules("en", "de"), None)) == [("a", None)]


def test_new_syntax_characters_stay_text():
    segment = create_segment("{n, plural, one {first} other {# of {name}}}")
    segment = replace_icu_branches(segment, iter(["#1 }", "# von {name}"]))
    assert segment.substitute_targets() == "{n, plural, one {＃1 ｝} other {# von {name}}}"
