import pytest

from fairseq_kg.formats.tbx import read_tbx_terms
from kge import InputError

# For each dialect: the document, an entry, a language section, and a term with its status.
DIALECTS = {
    "TBX 2": (
        "<martif><text><body>{}</body></text></martif>",
        "<termEntry>{}</termEntry>",
        '<langSet xml:lang="{}">{}</langSet>',
        '<ntig><termGrp><term>{}</term><termNote type="administrativeStatus">{}Term-admn-sts</termNote>'
        "</termGrp></ntig>",
    ),
    "TBX 3 DCT": (
        '<tbx xmlns="urn:iso:std:iso:30042:ed-2" xmlns:min="x:min"><text><body>{}</body></text></tbx>',
        "<conceptEntry>{}</conceptEntry>",
        '<langSec xml:lang="{}">{}</langSec>',
        "<termSec><term>{}</term><min:administrativeStatus>{}</min:administrativeStatus></termSec>",
    ),
    "MultiTerm": (
        "<mtf>{}</mtf>",
        "<conceptGrp>{}</conceptGrp>",
        '<languageGrp><language lang="{}"/>{}</languageGrp>',
        '<termGrp><term>{}</term><descripGrp><descrip type="Status">{}</descrip></descripGrp></termGrp>',
    ),
}
ENTRIES = [
    {
        "EN-US": [("drip <hi>tray</hi>", "preferred"), ("drip pan", "deprecated")],
        "de": [("Blech", "deprecated"), ("Schale", "admitted"), ("Tropfschale", "preferred")],
        "fr": [("bac", "")],
    },
    {"en": [("lid", "")]},
]


def write_termbase(path, dialect, encoding="utf-8"):
    document, entry, section, term = DIALECTS[dialect]

    def format_entry(languages):
        return entry.format(
            "".join(
                section.format(tag, "".join(term.format(*row) for row in rows))
                for tag, rows in languages.items()
            )
        )

    path.write_text(document.format("".join(map(format_entry, ENTRIES))), encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_synonyms_map_to_allowed_targets_preferred_first(tmp_path, dialect, encoding):
    assert list(read_tbx_terms(write_termbase(tmp_path / "t.tbx", dialect, encoding), "en", "de-AT")) == [
        ("drip tray", "Tropfschale"),
        ("drip tray", "Schale"),
        ("drip pan", "Tropfschale"),
        ("drip pan", "Schale"),
        ("lid", None),
    ]


def test_weblate_flags_mark_untranslatable_and_forbidden_entries(tmp_path):
    sections = "".join(
        f'<langSet xml:lang="{tag}"><tig><term>{text}</term></tig></langSet>'
        for tag, text in (("en", "Voltrix"), ("de", "Blitz"))
    )
    entries = (
        f'<termEntry weblate-flags="{flags}">{sections}</termEntry>'
        for flags in ("forbidden", "terminology, read-only")
    )
    (tmp_path / "t.tbx").write_text(f"<martif>{''.join(entries)}</martif>")
    assert list(read_tbx_terms(tmp_path / "t.tbx", "en", "de")) == [("Voltrix", "Voltrix")]


def test_missing_language_and_malformed_xml_are_rejected(tmp_path):
    path = write_termbase(tmp_path / "t.tbx", "TBX 2")
    with pytest.raises(InputError, match="its languages are: de, en, en-us, fr"):
        list(read_tbx_terms(path, "en", "it"))
    path.write_text("<martif>")
    with pytest.raises(InputError, match="not well-formed XML"):
        list(read_tbx_terms(path, "en", "de"))
