import json

import pytest

import fairseq_kg

GLOSSARY = {"drip tray": "Tropfschale", "tray": "Schale", "page": "Seite", "space": "Bereich"}
SOURCES = ["Rinse both drip trays.", "Open the homepage.", "Add a space.", "Space and space"]
REFERENCES = [
    "Beide Tropfschalen spülen.",
    "Startseite öffnen.",
    "Leerzeichen einfügen.",
    "Bereich und Bereich",
]
HYPOTHESES = ["Tropfschalen spülen.", "Homepage öffnen.", "Bereich einfügen.", "Raum und Raum"]
EXPECTED = {"cases": 3, "matched": 2, "right": 1, "accuracy": 1 / 3}


def test_required_terms_count_whether_matched_or_not():
    cases = fairseq_kg.find_term_cases(fairseq_kg.read_glossary(GLOSSARY, "en", "de"), SOURCES, REFERENCES)
    assert [(case.line, case.source, case.is_matched) for case in cases] == [
        (0, "drip tray", True),
        (1, "page", False),
        (3, "space", True),
    ]
    assert fairseq_kg.score(HYPOTHESES, REFERENCES, term_cases=cases)["terms"] == EXPECTED
    assert fairseq_kg.score(REFERENCES, REFERENCES, term_cases=cases)["terms"]["accuracy"] == 1


@pytest.mark.slow
def test_score_command_reports_term_use(command, tmp_path):
    files = {
        "out": HYPOTHESES,
        "reference": REFERENCES,
        "source": SOURCES,
        "glossary": map("\t".join, GLOSSARY.items()),
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
    flags = [word for name in ("reference", "source", "glossary") for word in (f"--{name}", tmp_path / name)]
    result = command("fairseq-kg", "score", tmp_path / "out", *flags, "-t", "de", "--json")
    assert json.loads(result.stdout)["terms"] == EXPECTED
