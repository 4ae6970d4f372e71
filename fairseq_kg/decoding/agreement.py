"""Gender agreement between a noun and the words before it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASCULINE, FEMININE, NEUTER = range(3)


class Paradigm(NamedTuple):
    """The singular determiners of a language."""

    rows: list[list[str]]  # each has one determiner for each gender, with ":ending" for a following adjective
    probes: list[list[str]]  # the translations of "the" and of "a new" for each gender
    feminine_ending: str = ""  # a pattern; nouns with this ending are usually feminine, and others masculine


def _parse_rows(text: str) -> list[list[str]]:
    return [row.strip().split("/") for row in re.split("[,\n]", text) if row.strip()]


def _build_german_rows() -> str:
    rows = ["der:e/die:e/das:e, den:en/die:e/das:e, dem:en/der:en/dem:en, des:en/der:en/des:en"]
    rows += ["zum:en/zur:en/zum:en, in den:en/in die:e/ins:e"]
    rows += [f"{short}:en/{full} der:en/{short}:en" for short, full in _GERMAN_CONTRACTIONS.items()]
    oblique = "{0}em:en/{0}er:en/{0}em:en, {0}es:en/{0}er:en/{0}es:en"
    for stem in ("dies", "jed", "welch"):
        rows.append(("{0}er:e/{0}e:e/{0}es:e, {0}en:en/{0}e:e/{0}es:e, " + oblique).format(stem))
    for stem in ("ein", "kein", "mein", "dein", "sein", "ihr", "unser"):
        rows.append(("{0}:er/{0}e:e/{0}:es, {0}en:en/{0}e:e/{0}:es, " + oblique).format(stem))
    return "\n".join(rows)


_GERMAN_CONTRACTIONS = {"im": "in", "am": "an", "vom": "von", "beim": "bei"}
PARADIGMS = {
    "de": Paradigm(
        _parse_rows(_build_german_rows()), _parse_rows("der/die/das, ein neuer/eine neue/ein neues")
    ),
    "fr": Paradigm(
        _parse_rows("le/la, un/une, du/de la, au/à la, ce/cette, aucun/aucune, quel/quelle"),
        _parse_rows("le/la, un nouveau/une nouvelle"),
        "(?<!ag|èg|èm|sm|cl|tr|bl)e|ion|té|ison",
    ),
    "es": Paradigm(
        _parse_rows("el/la, un/una, del/de la, al/a la, este/esta, ese/esa, ningún/ninguna"),
        _parse_rows("el/la, un nuevo/una nueva"),
        "(?<!m)a|[cs]ión|[dt]ad",
    ),
    "pt": Paradigm(
        _parse_rows("o/a, um/uma, do/da, no/na, ao/à, pelo/pela, este/esta, seu/sua"),
        _parse_rows("o/a, um novo/uma nova"),
        "(?<!m)a|ção|dade|gem",
    ),
}
_ADJECTIVE = re.compile(r"([a-zäöüß-]{3,}?)e[mnrs]?")
_MAX_ADJECTIVE_COUNT = 2
_WORD_BEFORE = re.compile(r"(?<![\w-])([\w-]+) $")


class NounPhrase(NamedTuple):
    """The determiner at `text[start:]`, and the adjectives between it and a noun."""

    start: int
    determiner: str
    adjective_stems: list[str]


def find_noun_phrase(text: str, noun_start: int, language: str) -> NounPhrase | None:
    """Return the words that agree with the noun at `noun_start`, or None if it has no singular determiner."""
    determiners = {cell.partition(":")[0] for row in PARADIGMS[language].rows for cell in row}
    offset, stems = noun_start, list[str]()
    while len(stems) <= _MAX_ADJECTIVE_COUNT and (word := _find_previous_word(text, offset)):
        if word[1].lower() in determiners:
            previous = _find_previous_word(text, word.start())
            if previous and f"{previous[1]} {word[1]}".lower() in determiners:
                return NounPhrase(previous.start(), f"{previous[1]} {word[1]}", stems)
            return NounPhrase(word.start(), word[1], stems)
        if language != "de" or not (adjective := _ADJECTIVE.fullmatch(word[1])):
            break
        offset, stems = word.start(), [adjective[1], *stems]
    return None


def iter_agreeing_phrases(phrase: NounPhrase, gender: int, language: str) -> Iterator[str]:
    """Yield `phrase` in `gender`, once for each grammatical case that its determiner can express."""
    for row in PARADIGMS[language].rows:
        if any(cell.partition(":")[0] == phrase.determiner.lower() for cell in row):
            determiner, _, ending = row[gender].partition(":")
            determiner = determiner.capitalize() if phrase.determiner[0].isupper() else determiner
            yield " ".join([determiner, *(stem + ending for stem in phrase.adjective_stems)])


def _find_previous_word(text: str, offset: int) -> re.Match[str] | None:
    return _WORD_BEFORE.search(text, max(0, offset - 60), offset)
