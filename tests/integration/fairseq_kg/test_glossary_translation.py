"""Terms, protected spans and checks with t5-small."""

import io
import json
import re
import signal
import subprocess
import sys
from functools import partial

import pytest

import fairseq_kg
from fairseq_kg.formats.documents.base import CodeRole, InlineCode
from fairseq_kg.linking import name_tables

MODEL, EN_DE = "google-t5/t5-small", {"source_lang": "en", "target_lang": "de"}
GLOSSARY = {
    "drip tray": "Tropfschale",
    "space": "Bereich",
    "Dashboard": "Übersicht",
    "Quick Start": "Schnellstart",
    "grinder": "Mahlwerk",
    "reset": "zurücksetzen",
    "warranty": "Herstellergarantie",
    "filter": "Filtereinsatz",
    "Smart Lock™": None,
    "Tokyo": "東京",
    "Word": None,
    "hopper": "<i>Trichter</i>",
}
CLAUSES = {
    **{"open the lid": "Deckel", "rinse the basket": "Korb", "check the seal": "Siegel|Dichtung"},
    **{
        "fill the tank": "Tank",
        "close the door": "Tür",
        "wait a minute": "Minute",
        "lift the lever": "Hebel",
    },
    **{"pull the plug": "Stecker", "wash your hands": "Hände", "and never touch the boiler": "Kessel|Boiler"},
}
EXPECTED_PATTERNS = {
    "Rinse both drip trays.": "beide Tropfschalen",
    "Drip Tray Care": "^Tropfschalenpflege$",
    "Delete the space.": "den Bereich",
    "Open the dashboard.": "die Übersicht",
    "Read the Quick Start Guide.": "Schnellstart",
    "Reset the grinder after a firmware update.": r"^Setzen Sie das Mahlwerk .* zurück\.$",
    "The warranty has expired.": "^Die Herstellergarantie",
    "Buy the Smart Lock™ in Tokyo.": "Smart Lock™ in 東京",
    "Use the --filter option.": "^(?!.*Filtereinsatz).*--filter",
    "malformed --author parameter": "--author(?!-)",
    "Set {filter}.": r"Sie \{filter\}",
    '<div class="filter">': '^<div class="filter">$',
    "Your {product} arrives on {date}.": r"^Ihr \{product\} .* \{date\}",
    "cannot open '%s': %s\n": r"'%s' nicht öffnen: %s\n\Z",
    "{n, plural, one {# file} other {# files}}": r"^\{n, plural, one \{# Datei\} other \{# Dateien\}\}$",
    "{n, plural, one {# day ago} other {# days ago}}": r"one \{Vor # Tag\} other \{Vor # Tagen\}",
    "{n, plural, =1 {{n} hour} other {{n} hours}}": r"=1 \{\{n\} Stunde\} other \{\{n\} Stunden\}",
    "It ends in {n, plural, one {# day} other {# days}}.": r"in # Tag\.\} other \{.* in # Tagen\.\}\}$",
    '<a href="/door" title="Red door"><img alt="The house"></a>': '/door" title="Rote Tür".*"Das Haus">',
    '{g, select, other {<img alt="The house">}}': 'alt="Das Haus"',
    "Health &amp; Beauty": "^Gesundheit (und|&amp;) Schönheit$",
    "She works at Procter &amp; Gamble.": "Procter &amp; Gamble",
    "Use &amp; to join the values.": "&amp;",
    "Read the [guide](https://example.com/en/help) first.": r" \[\w+\]\(https://example.com/en/help\)",
    "Click <b>Save</b> to continue.": " <b>Speichern</b>",
    "You must <b>close</b> the door of the <a href='x'>old house</a>.": (
        "die Tür des <a href='x'>alten Hauses</a> <b>schließen</b>"
    ),
    "Paris<sup>1</sup> is <i>big. It</i> is old.": r"^Paris<sup>1</sup> ist <i>groß\. \w+</i> ist alt",
    "<a>Contact</a><a>Prices</a>": "^<a>Kontakt</a><a>Preise</a>$",
    "Open the <b>drip</b> tray.": "die <b>Tropfschale</b>",
    "Shipping &amp; Returns": r"^Versand &amp; \w+$",
    "Show hidden _files": " _Dateien",
    "Pre_ferences": "^Prä_ferenzen$",
    "<Enter your name>": "^<Geben Sie Ihren Namen",
    "Hello [name], you have :count messages.": r"^Hallo \[name\].* :count Nachrichten",
    "%s files deleted": "^%s Dateien",
    "CLOSE THE USB DOOR OF %s.": "^[^a-z]*USB-TÜR[^a-z]* %s[^a-z]*$",
    "See the file LICENSE for more details.": r"LICENSE\.$",
    "Close the <b>hopper</b> now.": "<b><i>Trichter</i></b>",
    'Remove the "warranty" first.': "die .Herstellergarantie",
    "Loading...": "^Lad",
    "Open Word and type a word.": "Sie Word .* ein Wort",
    "Filter by date": "^(?!Filtereinsatz)",
    "Select the space that you want to delete.": "den Bereich, den Sie",
    "10⁶ cycles": "^10⁶ Zyklen$",
    "The room has 20 m².": "20 m²",
    "  Price\tColour: ": "^  Preis\tFarbe: $",
    "Save your changes.": "Änderungen",
    "Open the door.": "Öffne",
    "Type <unk> or </s> or ▁ or ￨ here.": "<unk> oder </s> oder ▁ oder ￨",
    ", ".join(CLAUSES).capitalize() + ".": ".*".join(f"(?:{noun})" for noun in CLAUSES.values()),
}


@pytest.fixture(scope="module")
def translator():
    return fairseq_kg.Translator(MODEL, glossary=GLOSSARY, **EN_DE)


@pytest.fixture(scope="module")
def translations(translator):
    return dict(zip(EXPECTED_PATTERNS, translator.stream(EXPECTED_PATTERNS), strict=True))


@pytest.mark.parametrize("line", EXPECTED_PATTERNS)
def test_translation_matches_expected_pattern(translations, line):
    assert re.search(EXPECTED_PATTERNS[line], translations[line].text)
    assert translations[line].warnings == []


def test_catalog_has_singular_forms_and_translated_attributes(translator):
    catalog = {
        "age_one": "{{count}} year",
        "age_other": "{{count}} years",
        "link": '<a href=":url" title="Red door">',
    }
    result = translator.translate_file(io.BytesIO(json.dumps(catalog).encode()), format="json")
    assert list(json.loads(result.data).values()) == [
        "{{count}} Jahr",
        "{{count}} Jahre",
        '<a href=":url" title="Rote Tür">',
    ]


def test_unsplit_message_is_one_sentence_unless_that_loses_text(translator):
    lines = "The price is approx. Twenty euros per box.", "No. It is not ready. Sorry."
    results = translator.stream_messages([(InlineCode(0, CodeRole.UNSPLIT), line) for line in lines])
    price, apology = (result.translation.text for result in results)
    assert "Euro" in price and "Zwanzig" not in price and "Entschuldig" in apology


def test_soft_name_replaces_no_adjective_and_no_given_name(monkeypatch):
    monkeypatch.setattr(name_tables, "MAX_HARD_CONSTRAINT_ENTITIES", 0)
    names = [("a", "Athena", "Athene"), ("c", "California", "Kalifornien"), ("g", "Germany", "Deutschland")]
    lines = ["Our probe is called Athena.", "A California startup", "He met a California judge."]
    expected = fairseq_kg.Translator(MODEL, **EN_DE).translate(lines)
    assert fairseq_kg.Translator(MODEL, names, **EN_DE).translate(lines) == expected


def test_name_keeps_a_symbol_that_the_model_would_normalize():
    translator = fairseq_kg.Translator(MODEL, [("q", "Smart Lock™", "Smart Lock™")], beam=1, **EN_DE)
    [translation] = translator.stream(["The Smart Lock™ is new."])
    assert "Smart Lock™" in translation.text and [name.entity for name in translation.entities] == ["q"]


def test_strict_fails_after_writing_output_and_report(tmp_path):
    (tmp_path / "terms.csv").write_text("English,German\nspace,Bereich\n")
    untranslatable = "WHENCE thither whither hither yonder"
    flags = "--glossary", tmp_path / "terms.csv", "--report", tmp_path / "report.jsonl", "--json-lines"
    arguments = [sys.executable, "-m", "fairseq_kg", "translate", MODEL, "-s", "en", "-t", "de", *flags]
    result = subprocess.run(
        [*arguments, "--strict"],
        input=f"Delete the space.\n{untranslatable}\n",
        capture_output=True,
        text=True,
    )
    first, second = map(json.loads, result.stdout.splitlines())
    assert "Bereich" in first["text"] and first["warnings"] == first["forced"] == []
    assert result.returncode == 1 and "line 2: untranslated" in result.stderr
    record = json.loads((tmp_path / "report.jsonl").read_text())
    assert (record["line"], record["source"], record["warnings"]) == (2, untranslatable, second["warnings"])


def test_interrupt_keeps_finished_lines(tmp_path):
    lines = ["Yes.\n"] * 2000 + [f"We sold {number} cars.\n" for number in range(500)]
    (tmp_path / "input.txt").write_text("".join(lines))
    arguments = [sys.executable, "-m", "fairseq_kg", "translate", MODEL, "-s", "en", "-t", "de"]
    # A background job inherits an ignored SIGINT.
    options = {"preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL), "text": True}
    with (
        (tmp_path / "input.txt").open() as file,
        subprocess.Popen(arguments, stdin=file, stdout=subprocess.PIPE, **options) as process,
    ):
        outputs = [process.stdout.readline()]
        process.send_signal(signal.SIGINT)
        outputs += process.stdout
    assert process.returncode == 130 and outputs[0] == "Ja.\n" and len(outputs) < len(lines)
