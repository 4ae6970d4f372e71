"""Rules of German grammar that a model does not apply to a term that it only copies."""

import re

from fairseq_kg.annotation.term_forms import (
    get_german_genitive,
    get_plural,
    has_feminine_suffix,
    is_german_infinitive,
    split_german_compound,
)
from fairseq_kg.decoding.agreement import FEMININE, MASCULINE, NEUTER, find_noun_phrase
from fairseq_kg.linking.inflection import get_lemmatizer

_SEPARABLE_VERB = re.compile(
    "(zurück|zusammen|herunter|heraus|hinzu|weiter|bereit|fest|fort|frei|hoch|nach|auf|aus|ein|mit|vor|weg"
    "|ab|an|zu)([a-zäöüß]{4,})"
)
_CLAUSE_END = re.compile(r",|[.!?:;]?$| (?:und|oder) (?=[a-zäöü]+n Sie)")
_ADJECTIVE_SUFFIX = re.compile("(?:lich|ig|isch|bar|end|iert|iv|al|ell|los|sam|haft)$")
_OBLIQUE_WORD = re.compile(
    r"de[mnrs]|[aiz]u?m|vom|zur|(?:[kms]?ein|dies|jed|ihr)e[mnrs]|\w+(?:lich|ig|isch|ell|t)en"
)
_MASCULINE_SUFFIX = re.compile("(?:or|ling|ismus|ant|eur|pace|vice)$")
_NEUTER_SUFFIX = re.compile("(?:[^a]um|[^aeiou]chen|lein|ment|ramm|(?<!l)ing|nis|il|ript|[oü])$")
_DATIVE_OR_GENITIVE_CONTEXT = re.compile(
    r"(?:\b(?i:aus|bei|mit|nach|seit|von|zu|in|an|auf|unter|vor|neben|zwischen|während|wegen|innerhalb|gemäß)"
    r"|\b(?!Sie )[A-ZÄÖÜ][\w-]+(?<!^Wenn)) $"
)
_ACCUSATIVE_CONTEXT = re.compile(
    r"(?:\b(?i:für|durch|gegen|ohne|um|auf|in|an|über)"
    r"|^\w+n Sie|\b(?:können|müssen) Sie|\bSie (?:können|müssen)) $"
)
_PRECEDING_NOUN = re.compile(r"(?<![\w-])(?!Sie |Ihr)([A-ZÄÖÜ][\w-]+) $")
_BEFORE_DATIVE_PLURAL = re.compile(
    r"\b(?i:aus|bei|mit|nach|seit|von|zu|den|diesen|ihren|allen)(?: [a-zäöüß]+en)* $"
)
_PLURAL_ARTICLES = {"das": "die", "den": "die", "dem": "den", "des": "der"}
_ENDS_WITH_PREPOSITION = re.compile(r"\b(?i:aus|bei|mit|nach|seit|von|zu|in|an|auf|unter|vor|zwischen) $")
_PREVIOUS_WORD = re.compile(r"(\w+) $")
_DATIVE_PREPOSITIONS = frozenset(("aus", "bei", "mit", "nach", "von", "zu", "in"))
_FOLLOWING_NOUN = re.compile(r"[ -](?!Sie\b|Ihr)([A-ZÄÖÜ][a-zäöüß]+)")
_COMMON_HEADS = ("art", "form", "größe", "name", "nummer", "liste", "plan", "system", "wert", "zahl", "zeit")
# The word after a relative pronoun is not a noun or an adjective, which would make it an article.
_RELATIVE_PRONOUN = re.compile(
    r", (?:(in|an|auf|aus|bei|mit|von|zu|für|durch|über|unter) )?(der|die|das|den|dem)"
    r"(?= (?:Sie\b|[a-zäöü]+\b(?<!e)(?<!en)(?! zu )))"
)
_RELATIVE_PRONOUNS = {
    MASCULINE: ("der", "den", "dem"),
    FEMININE: ("die", "die", "der"),
    NEUTER: ("das", "das", "dem"),
}
_SUBJECT_PRONOUN = re.compile(r" (?:Sie|ich|du|er|wir|man)\b")
_NOMINATIVE_MASCULINE = re.compile(r"(?:der|(?:dies|jed|welch)er|[kmds]?ein|ihr|unser)\b", re.IGNORECASE)


def conjugate_imperative(text: str, infinitive: str) -> str:
    """Correct a command that starts with the copied `infinitive`.

    "zurücksetzen das Gerät." becomes "Setzen Sie das Gerät zurück."; a label gets the infinitive at its end.
    """
    first_word, _, rest = text.partition(" ")
    if first_word.lower() != infinitive or not rest or re.match(r"(?:von|der|des|eines|einer|und)\b", rest):
        return text
    is_command = rest.startswith("Sie ") or text.endswith((".", "!"))
    rest = rest.removeprefix("Sie ")
    end = match.start() if (match := _CLAUSE_END.search(rest)) else len(rest)
    if not is_command:
        return f"{rest[:end]} {infinitive}{rest[end:]}"
    parts = _SEPARABLE_VERB.fullmatch(infinitive)
    if parts and get_lemmatizer("de").is_known_word(parts[2]):
        return f"{parts[2].capitalize()} Sie {rest[:end].removesuffix(f' {parts[1]}')} {parts[1]}{rest[end:]}"
    return f"{infinitive.capitalize()} Sie {rest}"


def join_next_noun(text: str, start: int, end: int) -> str:
    """Make the noun `text[start:end]` the modifier of a compound, if a noun follows it."""
    if not (head := _FOLLOWING_NOUN.match(text, end)):
        return text
    return text[:start] + _join_nouns(text[start:end], head[1]) + text[head.end() :]


def join_previous_noun(text: str, start: int, end: int) -> str:
    """Make the noun `text[start:end]` the head of a compound, if a noun precedes it."""
    modifier = _PRECEDING_NOUN.search(text, 0, start)
    if not modifier or (not modifier.start() and get_lemmatizer("de").is_known_word(modifier[1].lower())):
        return text  # any word has a capital at the start of a sentence
    return text[: modifier.start()] + _join_nouns(modifier[1], text[start:end]) + text[end:]


def insert_linking_elements(text: str, noun: str) -> str:
    """Correct the compounds in which `noun` is the modifier but lacks its link, as in "Tabellegröße"."""
    is_known_word = get_lemmatizer("de").is_known_word

    def correct_compound(match: re.Match[str]) -> str:
        is_unlinked = not is_known_word(match[0]) and is_known_word(head := match[1].capitalize())
        return compound if is_unlinked and "-" not in (compound := _join_nouns(noun, head)) else match[0]

    return re.sub(rf"\b{re.escape(noun)}([a-zäöüß]{{4,}})", correct_compound, text)


def _join_nouns(modifier: str, head: str) -> str:
    """Use a hyphen, which keeps a term recognizable, unless the modifier has a linking element."""
    is_known_word = get_lemmatizer("de").is_known_word
    if not (head.isalpha() and head[1:].islower()):
        return f"{modifier}-{head}"
    for link in ("", "s", "n", "en"):
        if is_known_word(compound := modifier + link + head.lower()):
            return compound
    link = _find_linking_element(split_german_compound(modifier)[1])
    return modifier + link + head.lower() if link else f"{modifier}-{head}"


def _find_linking_element(noun: str) -> str:
    """Return the linking element that the suffix of `noun`, or its compounds in the dictionary, suggest."""
    if has_feminine_suffix(noun):
        return "" if noun.endswith("z") else "s"
    is_known_word = get_lemmatizer("de").is_known_word
    counts = {
        link: sum(is_known_word(noun + link + head) for head in _COMMON_HEADS)
        for link in ("", "s", "n", "en")
    }
    is_weak = noun.endswith("e") and get_plural(noun, "de") == f"{noun}n"
    return max(counts, key=counts.__getitem__) if any(counts.values()) else "n" * is_weak


def correct_relative_pronoun(text: str, noun_end: int, gender: int) -> str:
    """Give `gender` to a relative pronoun that directly follows the noun that ends at `noun_end`."""
    if not (match := _RELATIVE_PRONOUN.match(text, noun_end)):
        return text
    preposition, pronoun = match.groups()
    is_dative = pronoun == "dem" or (preposition and pronoun == "der")
    is_accusative = preposition or pronoun == "den" or _SUBJECT_PRONOUN.match(text, match.end())
    pronoun = _RELATIVE_PRONOUNS[gender][2 if is_dative else 1 if is_accusative else 0]
    return text[: match.start(2)] + pronoun + text[match.end() :]


def inflect_plural_phrase(text: str, start: int, end: int) -> str:
    """Give the plural `text[start:end]` a plural article, and its -n if that makes it a dative."""
    before, noun = text[:start], text[start:end]
    if (phrase := find_noun_phrase(text, start, "de")) and phrase.determiner in _PLURAL_ARTICLES:
        is_dative = phrase.determiner == "den" and _ENDS_WITH_PREPOSITION.search(text, 0, phrase.start)
        article = "den" if is_dative else _PLURAL_ARTICLES[phrase.determiner]
        before = text[: phrase.start] + " ".join(
            [article, *(f"{stem}en" for stem in phrase.adjective_stems), ""]
        )
    needs_ending = noun.endswith(("e", "er", "el")) and _BEFORE_DATIVE_PLURAL.search(before)
    return before + noun + "n" * bool(needs_ending) + text[end:]


def inflect_adjective(text: str, start: int, end: int) -> str:
    """Give the uninflected adjective `text[start:end]` the ending that the previous word suggests."""
    adjective = text[start:end]
    is_adjective = _ADJECTIVE_SUFFIX.search(adjective) or get_lemmatizer("de").is_known_word(f"{adjective}em")
    if not (is_adjective and text.startswith(" ", end) and _FOLLOWING_NOUN.match(text, end)):
        return text
    previous = match[1].lower() if (match := _PREVIOUS_WORD.search(text, 0, start)) else ""
    is_oblique = previous in _DATIVE_PREPOSITIONS or _OBLIQUE_WORD.fullmatch(previous)
    is_subject = previous == "der" and start == len("der ")
    return text[:end] + ("en" if is_oblique and not is_subject else "e") + text[end:]


def list_possible_genders(noun: str) -> list[int]:
    """Return the genders that the suffix of `noun` and its forms in the dictionary allow."""
    if has_feminine_suffix(noun) or noun.endswith(("ie", "ei")):
        return [FEMININE]
    if _NEUTER_SUFFIX.search(noun) or is_german_infinitive(noun.lower()):
        return [NEUTER]
    if _MASCULINE_SUFFIX.search(noun):
        return [MASCULINE]
    if get_german_genitive(noun):
        return [MASCULINE, NEUTER]
    return [MASCULINE, FEMININE, NEUTER]


def is_genitive_determiner(determiner: str, gender: int) -> bool:
    is_ambiguous = gender == NEUTER and determiner.lower() in ("dieses", "jedes", "welches")
    return gender != FEMININE and determiner.endswith("es") and not is_ambiguous


def filter_by_context(wordings: list[str], before: str, determiner: str, gender: int) -> list[str]:
    """Keep those of `wordings` whose grammatical case can follow the text `before`, to save scoring them."""
    unchanged = [wording for wording in wordings if f"{wording} ".startswith(f"{determiner} ")]
    if not before:  # a sentence usually starts with its subject, and the nominative comes first
        return wordings[:1]
    if unchanged and (gender != FEMININE or _DATIVE_OR_GENITIVE_CONTEXT.search(before)):
        return unchanged[-1:] if gender == FEMININE else unchanged[:1]
    if gender == MASCULINE and _ACCUSATIVE_CONTEXT.search(before) and not determiner.endswith("er"):
        return [wording for wording in wordings if not _NOMINATIVE_MASCULINE.match(wording)] or wordings
    return wordings
