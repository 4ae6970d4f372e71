"""Context rules that guess the word class of a term or a name in English source text."""

import re

_CONTEXT_LENGTH = 40
_DETERMINERS = "the|an?|your|my|our|their|its|this|these|those|each|every|any|all"
_FUNCTION_WORD = re.compile(
    rf"{_DETERMINERS}|about|after|and|are|as|at|be|been|before|between|but|by|can|could|did|do|does|for|from|had"
    "|has|have|if|in|into|is|it|may|might|more|must|no|not|of|on|or|per|said|says|should|since|than|that|then"
    "|to|via|was|we|were|when|where|which|while|who|will|with|within|without|would|you",
    re.IGNORECASE,
)
_BEFORE_FINITE_VERB = re.compile(
    r"(?:\b(?:can(?:not)?|could|must|should|would|will|may|please|we|they|do not|\w+n['’]t)"
    r"|(?:^|, |\b(?:if|when|that|which|once|where|as|after|before) )you)(?: also)? $",
    re.IGNORECASE,
)
_BEFORE_IMPERATIVE = re.compile(r"(?:^|[.!?:] |\b(?:to|then) )$", re.IGNORECASE)
_OBJECT = re.compile(rf" (?:{_DETERMINERS}|whether|if|it|them|us|me|him|now|again|here|new|existing)\b")
# "Contact support." is a command and "Filter by date" is a label, but "Filter replacement" is a noun phrase.
_REST_OF_COMMAND = re.compile(r"(?: (?!is |are |was |were )[a-z]+(?<!ed))+[.!]$| by ")
_MAX_COMMAND_WORD_COUNT = 3
_BEFORE_NOUN = re.compile(r"\b(?:the|an?|your|my|our|their|its|each|every|of|for|new) $", re.IGNORECASE)
_POSSESSIVE = re.compile(r"['’]s?(?!\w)")
_ENDS_WITH_DETERMINER = re.compile(rf"\b(?:{_DETERMINERS}|his|her|several|many)(?: [a-z]+)?$", re.IGNORECASE)
_NEXT_LOWERCASE_WORD = re.compile(r"[ -]([a-z]+)")


def is_function_word(word: str) -> bool:
    return bool(_FUNCTION_WORD.fullmatch(word))


def is_used_as_verb(text: str, start: int, end: int) -> bool:
    """Return whether the uninflected word `text[start:end]` is clearly a verb, as in "Check the oil"."""
    window_start = max(0, start - _CONTEXT_LENGTH)
    if _BEFORE_IMPERATIVE.search(text, window_start, start):
        is_label = not start and text.count(" ") < _MAX_COMMAND_WORD_COUNT
        return bool(_OBJECT.match(text, end) or (is_label and _REST_OF_COMMAND.match(text, end)))
    return text[start].islower() and bool(_BEFORE_FINITE_VERB.search(text, window_start, start))


def is_used_as_modifier(before: str, after: str) -> bool:
    """Return whether a name between the texts `before` and `after` is a possessive or an attribute."""
    next_word = _NEXT_LOWERCASE_WORD.match(after)
    is_attribute = next_word and not is_function_word(next_word[1]) and _ENDS_WITH_DETERMINER.search(before)
    return bool(is_attribute or _POSSESSIVE.match(after))


def is_used_as_noun(text: str, start: int, end: int) -> bool:
    """Return whether the word `text[start:end]` is clearly a noun, as in "an update"."""
    is_participle = text[start:end].endswith(("ed", "ing"))
    return not is_participle and bool(_BEFORE_NOUN.search(text, max(0, start - _CONTEXT_LENGTH), start))
