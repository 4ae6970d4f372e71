"""Detection of a target term in a translation, in any case, with any ending, or inside a compound."""

from collections.abc import Iterator

from fairseq_kg.linking.inflection import MIN_STEM_LENGTH, Lemmatizer, get_lemmatizer
from fairseq_kg.linking.surface_forms import fold_case
from fairseq_kg.linking.term_words import find_words, iter_separated_verbs, split_words

_COMPOUNDING_LANGUAGES = frozenset(
    ("af", "da", "de", "et", "fi", "hu", "is", "lb", "nb", "nl", "nn", "no", "sv")
)
_MIN_DISTINCTIVE_LENGTH = 6  # a shorter word often occurs by chance, like "Art" in "Start"


def contains_term(text: str, target: str, language: str) -> bool:
    """Return whether `text` has the term `target` in any case, with any ending, or inside a compound."""
    term_words, words = split_words(fold_case(target)), split_words(fold_case(text))
    # An uninflected occurrence is the common case, and needs no dictionary.
    if f" {' '.join(term_words)} " in f" {' '.join(words)} ":
        return True
    return bool(find_term_spans(text, target, language))


def find_term_spans(text: str, target: str, language: str) -> list[tuple[int, int]]:
    """Return the (start, end) spans of the whole words that `contains_term` accepts, from left to right."""
    lemmatizer, term_words, matches = get_lemmatizer(language), split_words(target), find_words(text)
    if not term_words:
        return []
    words, last = [match[0] for match in matches], len(term_words) - 1
    indices = {
        index
        for index in range(len(words) - last)
        if all(
            _is_form_of(words[index + offset], term_word, lemmatizer, is_in_phrase=last > 0)
            or _is_compound_of(words[index + offset], term_word, lemmatizer, offset == 0, offset == last)
            for offset, term_word in enumerate(term_words)
        )
    }
    if target.islower():
        indices |= {index for index, verb in iter_separated_verbs(words, lemmatizer) if verb == target}
    return [(matches[index].start(), matches[index + last].end()) for index in sorted(indices)]


def _is_form_of(word: str, term_word: str, lemmatizer: Lemmatizer, is_in_phrase: bool) -> bool:
    if (folded := fold_case(term_word)) == fold_case(word):
        return True
    base_forms = lemmatizer.get_base_forms(word)
    if folded in base_forms or word == f"{term_word}s":
        return True
    # The term itself may be inflected: an adjective that agrees with its noun, a plural or a participle.
    lemma = lemmatizer.get_lemma(term_word)
    return lemma in base_forms and (is_in_phrase or folded.startswith(lemma))


def _is_compound_of(
    word: str, term_word: str, lemmatizer: Lemmatizer, allows_prefix: bool, allows_suffix: bool
) -> bool:
    if lemmatizer.language not in _COMPOUNDING_LANGUAGES or len(word) <= len(term_word):
        return False
    part = fold_case(term_word)

    def is_constituent(text: str) -> bool:
        """Allow for a linking element, as in "Auftragsart"."""
        return len(part) >= _MIN_DISTINCTIVE_LENGTH or any(
            len(stem) > MIN_STEM_LENGTH
            and (lemmatizer.is_known_word(stem) or lemmatizer.is_known_word(stem.title()))
            for stem in (text, text.removeprefix("s"), text.removeprefix("n"), text.removesuffix("s"))
        )

    return any(
        (not prefix or (allows_prefix and is_constituent(prefix)))
        and (not suffix or (allows_suffix and is_constituent(suffix)))
        for form in lemmatizer.get_base_forms(word)
        for prefix, suffix in _iter_contexts(form, part)
    )


def _iter_contexts(word: str, part: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each occurrence of `part` in `word`."""
    index = word.find(part)
    while index >= 0:
        yield word[:index], word[index + len(part) :]
        index = word.find(part, index + 1)
