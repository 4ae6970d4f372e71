import pytest
from babel import Locale

from fairseq_kg.formats.plurals import PluralRules

FORMS = {"one": "# day", "other": "# days"}


@pytest.mark.parametrize(
    ("language", "forms", "expected"),
    [
        ("de", FORMS, []),
        ("fr", FORMS, []),
        ("ja", FORMS, []),
        ("pl", FORMS, ["few", "many"]),
        ("ar", FORMS, ["zero", "two", "few", "many"]),
        ("de", {**FORMS, "one": "a day"}, []),
        ("fr", {**FORMS, "one": "a day"}, ["one"]),
        ("fr", {**FORMS, "one": "a day", "=0": "no days"}, []),
        ("ru", {"=1": "a day", "other": "# days"}, ["one", "few", "many"]),
    ],
)
def test_missing_categories(language, forms, expected):
    assert PluralRules("en", language).find_missing_categories(forms) == expected


@pytest.mark.parametrize("language", ["de", "fr", "ru", "pl", "ar", "ro"])
def test_count_selects_its_category_and_agrees_with_the_source_text(language):
    rules = PluralRules("en", language)
    for category in ("one", *rules.find_missing_categories(FORMS)):
        count = rules.select_count(category, FORMS)
        assert Locale(language).plural_form(count) == category and (count == 1) == (category == "one")
