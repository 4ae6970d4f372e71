import io
import re

import pytest
from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po
from hypothesis import given
from hypothesis import strategies as st

from fixtures.catalogs import HOSTILE_TEXTS, NEWLINES, SOURCE_TEXTS, get_counts, get_texts, translate
from kge.errors import InputError

TEMPLATE = r"""# A comment.
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: main.c:7
#, c-format
msgctxt "menu"
msgid "\nOpen %s "
"for %d days\n"
msgstr ""

#, fuzzy
#~ msgid "Old"
#~ msgstr "Alt"

#| msgid "Leave"
msgid "Quit"
msgstr ""

msgid   "Save"
msgstr  "Sichern"

#, python-format
msgid "One file"
msgid_plural "%(count)d files"
msgstr[0] ""
msgstr[1] ""
"""


def read_catalog(text):
    return read_po(io.BytesIO(text.encode()), abort_invalid=True)


@given(st.lists(SOURCE_TEXTS.filter(str.strip), unique=True, max_size=4), NEWLINES)
def test_identity_copies_each_msgid(texts, newline):
    template, file = Catalog(), io.BytesIO()
    for text in texts:
        template.add(text, context="a context", auto_comments=["a comment"]).flags.clear()
    write_po(file, template, width=20)
    output = translate(file.getvalue().decode().replace("\n", newline), "po")
    assert [(entry.id, entry.string, entry.fuzzy) for entry in read_catalog(output) if entry.id] == [
        (text, text, True) for text in texts
    ]
    assert output.count("\n") == output.count(newline)


@given(HOSTILE_TEXTS, st.booleans())
def test_translation_keeps_entries_and_directives(text, keeps_source):
    catalog = read_catalog(translate(TEMPLATE, "po", lambda source: text + source * keeps_source + text))
    assert len(catalog) == 4 and not list(catalog.check())
    string = catalog.get("\nOpen %s for %d days\n", "menu").string
    assert string[0] == string[-1] == "\n" and re.findall("%.?", string.replace("%%", "")) == ["%s", "%d"]


def test_only_header_and_untranslated_entries_change():
    output = translate(
        TEMPLATE, "po", lambda text: text.replace("Open", "100% offen").replace("Quit", "Ende")
    )
    assert '"Language: de\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n' in output
    assert "#, fuzzy, c-format\n" in output and "100%% offen %s for %d days" in output
    assert '#~ msgstr "Alt"\n\n#, fuzzy\n#| msgid "Leave"\nmsgid "Quit"\nmsgstr "Ende"\n' in output
    assert '\n\nmsgid   "Save"\nmsgstr  "Sichern"\n' in output and get_texts(output, "po") == []


@pytest.mark.parametrize(
    ("language", "expected"),
    [("de", "sp"), ("ja", "p"), ("pl", "spp"), ("ru", "ppp"), ("ar", "pspppp")],
)
def test_singular_fills_only_the_form_for_one(language, expected):
    forms = re.findall(r'msgstr\[\d\] "(.*)"', translate(TEMPLATE, "po", target_lang=language))
    assert forms == [{"s": "One file", "p": "%(count)d files"}[letter] for letter in expected]


@pytest.mark.parametrize(
    ("flag", "expected"), [("python-brace", "l'{0} {{ 5%"), ("java", "l''{0} { 5%"), ("c", "l'{0} { 5%%")]
)
def test_reserved_characters_are_escaped(flag, expected):
    template = f'#, {flag}-format\nmsgid "the {{0}}"\nmsgstr ""\n'
    assert f'msgstr "{expected}"' in translate(template, "po", lambda _: "l'{0} { 5%")


def test_declared_charset_is_converted():
    data = TEMPLATE.replace("CHARSET", "ISO-8859-1").replace("Sichern", "Öffnen").encode("latin-1")
    assert read_catalog(translate(data, "po").decode())["Save"].string == "Öffnen"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEMPLATE.replace("Language: ", "Language: fr_FR"), ":4: .*Language is fr_FR"),
        ('msgid "a\nmsgstr ""', ":1: this is not valid PO"),
        ('msgid "a"\nmsgid "b"\nmsgstr ""', "expected msgid and msgstr"),
        (TEMPLATE.replace("INTEGER", "2"), "Plural-Forms expression"),
    ],
)
def test_invalid_catalog_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        translate(text, "po")


@pytest.mark.parametrize(("language", "counts"), [("de", [1, 32]), ("ru", [1, 32, 35]), ("ja", [32])])
def test_each_plural_form_has_a_count_that_selects_it(language, counts):
    template = 'msgid "%d day"\nmsgid_plural "%d days"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    expected = [("%d day" if count == 1 else "%d days", count) for count in counts]
    assert get_counts(template, "po", target_lang=language) == expected
