import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fairseq_kg.formats.documents.base import DocumentOptions
from fairseq_kg.formats.documents.json import JsonDocument
from fixtures.catalogs import (
    ENCODINGS,
    HOSTILE_TEXTS,
    NEWLINES,
    SOURCE_TEXTS,
    get_counts,
    get_texts,
    translate,
)
from kge.errors import InputError

TREES = st.dictionaries(
    SOURCE_TEXTS,
    st.recursive(
        SOURCE_TEXTS | st.none() | st.integers(),
        lambda nodes: st.lists(nodes, max_size=3) | st.dictionaries(SOURCE_TEXTS, nodes, max_size=3),
        max_leaves=4,
    ),
    max_size=3,
)
YAML_STYLES = """\
plain: &anchor Some text  # a comment
single: 'Some text'
double: !!str "Some text"
flow: [Some text, {key: Some text}]
literal: |  # a comment
    Some text

folded: >-
  Some
  text
indented:
  - >2+
      Some text

alias: *anchor
"""


def replace_text(node, text):
    return json.loads(json.dumps(node).replace("Some text", json.dumps(text)[1:-1]))


@given(TREES, st.sampled_from([None, 2, "\t"]), st.booleans(), ENCODINGS)
def test_json_identity_keeps_every_byte(tree, indent, ensure_ascii, encoding):
    data = json.dumps(tree, indent=indent, ensure_ascii=ensure_ascii).encode(encoding)
    assert translate(data, "json") == data


@given(TREES, st.sampled_from([None, "'", '"', "|", ">"]), st.booleans(), NEWLINES)
def test_yaml_changes_only_translated_values(tree, style, is_flow, newline):
    source = yaml.safe_dump(
        tree,
        default_style=style,
        default_flow_style=is_flow,
        line_break=newline,
        allow_unicode=True,
        width=20,
    )
    assert translate(source, "yaml") == source
    expected = json.loads(translate(json.dumps(tree), "json", str.upper))
    assert yaml.safe_load(translate(source, "yaml", str.upper)) == expected


@given(HOSTILE_TEXTS.filter(str.strip))
def test_translation_stays_one_string(text):
    assert json.loads(translate('{"a": ["Some text"]}', "json", lambda _: text)) == {"a": [text.strip()]}
    output = yaml.safe_load(translate(YAML_STYLES, "yaml", lambda _: text))
    expected = replace_text(yaml.safe_load(YAML_STYLES), text.strip())
    if not text.replace("\n", "").replace("\t", "").isprintable():  # a block scalar has no escapes
        expected |= {key: output[key] for key in ("literal", "folded", "indented")}
    assert output == expected


def test_yaml_keeps_styles_and_comments():
    expected = YAML_STYLES.replace("Some\n  text", "Some text").replace("Some text", "Größe")
    assert translate(YAML_STYLES, "yaml", lambda _: "Größe") == expected


def test_rails_locale_key_and_booleans():
    source = "en:\n  enabled: on\n  no: No\n  order:\n  - :day\n  format: '%Y-%m-%d'\n  path: !ruby/sym x\n"
    expected = source.replace("en:", '"no":', 1).replace(" No", ' "off"')
    assert translate(source, "yaml", lambda _: "off", target_lang="no") == expected


@pytest.mark.parametrize(
    ("catalog", "expected"),
    [
        ({"hi": "Hello", "@hi": {"description": "A greeting"}, "@@author": "Ann Lee"}, ["Hello"]),
        (
            {"hi": {"message": "Hi $A$", "description": "Note", "placeholders": {"a": {"example": "Al"}}}},
            ["Hi $A$"],
        ),
        ({"error": {"title": "Oh", "message": "Failed", "description": "Retry"}}, ["Oh", "Failed", "Retry"]),
        ({"hi": {"defaultMessage": "Hello", "description": "A greeting"}}, ["Hello"]),
        (
            {"a": "See $t(common.help) or @:faq.title", "b": "one car | {n} cars"},
            ["See  or ", "one car", "{n} cars"],
        ),
        ({"type": "button", "color": "Color", "labels": {"type": "type"}}, ["Color", "type"]),
        (
            ["https://a.org/b", "#fa0", "SKU-12B", "user_name", "logo.png", "MMM D, YYYY", "true", "OK"],
            ["OK"],
        ),
    ],
)
def test_only_text_values_are_messages(catalog, expected):
    assert get_texts(json.dumps(catalog), "json") == expected


def test_json_keeps_comments_numbers_and_references():
    template = '{{ // a "note"\n"@@locale": "{}", "n": 1.50E3, /* b */ "a": " {} $t(b.c)\\n"}}'
    output = translate(template.format("en", "see"), "json", str.upper, target_lang="pt-BR")
    assert output == template.format("pt_BR", "SEE")


@pytest.mark.parametrize(
    ("text", "format_name", "message"),
    [
        ('{\n"a": }', "json", ":2: this is not valid JSON"),
        ("[" * 100_000, "json", "nested more than"),
        ("a: b\n c: [", "yaml", ":2: this is not valid YAML"),
        ("- " * 200, "yaml", "nested more than"),
        ("en: {a: Yes sir}\nde: {a: Jawohl}", "yaml", ":2: the file has several locales"),
    ],
    ids=range(5),
)
def test_invalid_catalog_is_refused(text, format_name, message):
    with pytest.raises(InputError, match=message):
        translate(text, format_name)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("one apple|many apples", ["one apple", "many apples"]),
        ("{0} none|[1,19] some|]19,Inf[ many", ["none", "some", "many"]),
        ("{0} apples", ["{0} apples"]),
        ("Hi *|NAME|*, type [yes|no]", ["Hi *|NAME|*, type [yes|no]"]),
    ],
)
def test_plural_variants_are_separate_messages(value, expected):
    data = json.dumps({"key": value}).encode()
    document = JsonDocument(data, DocumentOptions("en", "de"))
    messages = [source.message for source in document.messages]
    assert list(filter(None, get_texts(data, "json"))) == expected
    assert document.render_output(messages) == data


def test_date_order_of_rails_is_data():
    assert get_texts("en:\n  date:\n    order: [year, month]\n    name: Date\n", "yaml") == ["Date"]


@pytest.mark.parametrize(
    ("catalog", "expected"),
    [
        ({"day_one": "{{count}} day", "day_other": "{{count}} days"}, [1, 32]),
        ({"day": {"one": "%{count} day", "other": "%{count} days"}}, [1, 32]),
        ({"day": "no days | {n} day | {n} days"}, [None, 1, None]),
        ({"day": "{1} :count day|[2,*] :count days"}, [None, 1, None]),
        ({"one": "First", "other": "Other", "title": "Title"}, [None] * 3),
    ],
)
def test_plural_forms_have_a_count_of_their_category(catalog, expected):
    assert [count for _, count in get_counts(json.dumps(catalog), "json")] == expected


@pytest.mark.parametrize("options", [{}, {"default_flow_style": True}, {"default_style": "|"}, None])
def test_plural_categories_of_target_language_are_added(options):
    catalog = [{"one": "a day", "other": "%{count} days"}, {"a_one": "{n} car", "a_other": "{n} cars"}]
    if options is None:
        output = json.loads(translate(json.dumps(catalog, indent=2), "json", str.upper, target_lang="ru"))
    else:
        output = yaml.safe_load(
            translate(yaml.safe_dump(catalog, **options), "yaml", str.upper, target_lang="ru")
        )
    assert output == [
        dict.fromkeys(("one", "few", "many", "other"), "%{COUNT} DAYS"),
        {"a_one": "{N} CAR", **dict.fromkeys(("a_few", "a_many", "a_other"), "{N} CARS")},
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("shared: &a\n  b: Hi\nen:\n  <<: *a\n", "shared: &a\n  b: HI\nde:\n  <<: *a\n"),
        (":en:\n  a: Hi\n", ":de:\n  a: HI\n"),
        ("en-us:\n  a: Hi\n", "de:\n  a: HI\n"),
        ("confirm: Yes\nenabled: yes\n", 'confirm: "YES"\nenabled: yes\n'),
        ('a: "Hi \\ud83d\\ude00"\n', 'a: "HI \\U0001F600"\n'),
    ],
)
def test_yaml_locale_keys_labels_and_escapes(source, expected):
    assert translate(source, "yaml", str.upper) == expected
