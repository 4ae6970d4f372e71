import pytest

from fairseq_kg.annotation.protected_syntax import find_syntax_spans
from fairseq_kg.annotation.spans import SpanKind


@pytest.mark.parametrize(
    "template",
    [
        "Your ⟦{product}⟧ costs ⟦%.1f⟧ for ⟦%(user)s⟧, ⟦%2$s⟧ or ⟦{{count}}⟧ and ⟦{0:>{width}}⟧.",
        "Set ⟦$HOME⟧, ⟦${PATH}⟧, ⟦$(pwd)⟧ and ⟦%TEMP%⟧ to ⟦'%s'⟧.",
        "Go to ⟦https://example.com/en/help?a=(b)⟧, ⟦www.example.com⟧ or ⟦a.b@example.com⟧.",
        r"Edit ⟦/etc/hosts⟧, ⟦~/.config/app⟧, ⟦C:\Users\me⟧, ⟦src/main.py⟧ and ⟦.gitignore⟧.",
        "Run ⟦`git add file`⟧ with ⟦--filter=all⟧ or ⟦-v⟧, and call ⟦read_file()⟧ or ⟦getName⟧.",
        'See ⟦<a href="x y">⟧this⟦</a>⟧⟦<br/>⟧, ⟦<code>print it</code>⟧ and ⟦&amp;⟧.',
        r"Copy ⟦C:\Program Files (x86)\My App\a.ini⟧ to ⟦D:\backup⟧ or ⟦E:\old⟧ for ⟦[[name]]⟧.",
        r"Hi ⟦%user%⟧, ⟦*|FNAME|*⟧, ⟦%#@files@⟧, 100⟦%s⟧, ⟦%d⟧x⟦%d⟧, ⟦%ld⟧⟦%%⟧ and ⟦\u00e9⟧.",
        'Use ⟦<b translate="no">Quick Notes</b>⟧ ⟦{% set a = {"b": 1} %}⟧ or ⟦{{else}}⟧.',
        "Don`t press it, it`s hot.",
        "Read the ⟦[⟧guide⟦](https://example.com)⟧ and ⟦**⟧stop⟦**⟧.",
        "You have ⟦{n, plural, one {# file} other {# files of {user}}}⟧ left.",
        "It costs $5.50 or $3 million, i.e. 50% of it, and/or 3/4 - a so-called U.S. deal (see No. 2).",
    ],
)
def test_syntax_spans_are_the_bracketed_parts(template):
    text = template.replace("⟦", "").replace("⟧", "")
    for span in reversed(find_syntax_spans(text)):
        text = f"{text[: span.start]}⟦{span.target}⟧{text[span.end :]}"
    assert text == template


def test_only_sequential_placeholders_and_markup_are_ordered():
    spans = find_syntax_spans("%s %d {} <b> %1$s %(a)s {0} {name}")
    assert [span.is_ordered for span in spans] == [True] * 4 + [False] * 4


def test_count_placeholders_are_numbers():
    spans = find_syntax_spans("{howMany} {numPersons} {itemsCount1} {name} {{else}}")
    assert [span.kind for span in spans] == [SpanKind.NUMBER] * 3 + [SpanKind.VALUE, SpanKind.MARKUP]
