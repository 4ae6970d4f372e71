"""The CLDR plural categories of a message in its source and its target language."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from fairseq_kg.formats.languages import get_primary_language

PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# In order of preference. A model tends to spell out a small number, or to read it as a day of the month.
SAMPLE_COUNTS = (1, *range(32, 100), *range(31, 1, -1), 0, *range(100, 120))
EXACT_SELECTOR = re.compile(r"=(\d{1,9})")
_PLACEHOLDER_START = re.compile(r"[#%{]|:\w")


class PluralRules(NamedTuple):
    """The methods take `forms`, which maps each category, or an exact count such as "=0", to its text."""

    source_lang: str
    target_lang: str
    is_ordinal: bool = False

    def find_missing_categories(self, forms: Mapping[str, str]) -> list[str]:
        """Return the target language's categories that need a translation of the form "other".

        They include a "one" that omits the count, if the target language also uses it for 0 or 21.
        """
        if "other" not in forms:
            return []
        missing = []
        for category in PLURAL_CATEGORIES[:-1]:
            counts = set(self._list_counts(category, forms)) - set(self._list_source_counts(category))
            if category == "one" and "zero" in forms:
                counts.discard(0)
            if category in forms:
                is_missing = category == "one" and counts and omits_count(forms["one"], forms["other"])
            else:
                is_missing = counts and (category == "zero" or counts != {0})
            missing += [category] * bool(is_missing)
        return missing

    def select_count(self, category: str, forms: Mapping[str, str]) -> int | None:
        """Return a count that selects `category` in the target language, and agrees with its source text."""
        if exact := EXACT_SELECTOR.fullmatch(category):
            return int(exact[1])
        has_own_text = category in forms and forms[category] != forms.get("other")
        source_counts = self._list_source_counts(category if has_own_text else "other")
        # The target language never selects a category that it lacks.
        counts = self._list_counts(category, forms) or self._list_source_counts(category)
        return next(iter([count for count in counts if count and count in source_counts] or counts), None)

    def _list_counts(self, category: str, selectors: Collection[str]) -> list[int]:
        counts = _group_counts(self.target_lang, self.is_ordinal).get(category, [])
        return [count for count in counts if f"={count}" not in selectors]

    def _list_source_counts(self, category: str) -> list[int]:
        return _group_counts(self.source_lang, self.is_ordinal).get(category, [])


def omits_count(text: str, other_text: str) -> bool:
    """Whether the plural form `text` has fewer placeholders than `other_text`, as "One file" does."""
    return len(_PLACEHOLDER_START.findall(text)) < len(_PLACEHOLDER_START.findall(other_text))


@cache
def _group_counts(language: str, is_ordinal: bool) -> dict[str, list[int]]:
    """Return `SAMPLE_COUNTS` by category. A language that CLDR lacks gets the rules of English."""
    from babel import Locale, localedata

    language = get_primary_language(language)
    locale = Locale(language if localedata.exists(language) else "en")
    groups: dict[str, list[int]] = {}
    for count in SAMPLE_COUNTS:
        groups.setdefault((locale.ordinal_form if is_ordinal else locale.plural_form)(count), []).append(
            count
        )
    return groups
