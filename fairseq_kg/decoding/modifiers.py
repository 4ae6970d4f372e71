"""Detection of a name that the translation renders as an adjective, which a bare noun must not replace."""

import re

from fairseq_kg.annotation.english import is_used_as_modifier
from fairseq_kg.annotation.hints import Hint
from fairseq_kg.decoding.postprocessing import AnnotatedSource, RestoredHypothesis
from fairseq_kg.decoding.spelling import REPLACEMENT_CHARACTER
from fairseq_kg.linking.glossary import contains_term
from fairseq_kg.linking.surface_forms import find_name

# German and French adjectives of origin. Only a lowercase word has a French ending.
_ADJECTIVE = re.compile(r"\b\w{3,}(?:sche[mnrs]?|\wer)\b|\b[a-zé]\w+(?:ien|ain|ais|ois)(?:n?e)?s?\b")
_STEM_LENGTH = 4


def find_reworded_names(source: AnnotatedSource, restored: RestoredHypothesis) -> set[str]:
    """Return the missing soft targets that `restored` has as an adjective, or with inflected adjectives."""
    return {
        constraint.target
        for hint, constraint in zip(source.hints, source.constraints, strict=True)
        if not constraint.span.is_hard
        and constraint.target in restored.missing
        and (
            _is_rendered_as_modifier(source, hint, restored.text)
            or (" " in hint.name and contains_term(restored.text, hint.name, source.language))
        )
    }


def _is_rendered_as_modifier(source: AnnotatedSource, hint: Hint, translation: str) -> bool:
    """Return whether `translation` has its own wording for a name that modifies a noun in the source.

    That is the case for "Germany's economy" or "a California startup", unless the model copied the mention.
    """
    if find_name(translation, hint.mention) or REPLACEMENT_CHARACTER in translation:
        return False
    if hint.name.endswith("isch"):  # the name of a language, for what is usually an adjective
        return True
    before = source.tokenizer.decode(source.original_tokens[: hint.start])
    after = source.tokenizer.decode_bytes(source.original_tokens[hint.end :]).decode(errors="ignore")
    adjectives = _ADJECTIVE.findall(translation)
    stem = hint.name[:_STEM_LENGTH].lower()
    if any(word.lower().startswith(stem) for word in adjectives) and " " not in hint.name:
        return True
    return is_used_as_modifier(before, after) and any(
        not word.endswith("er") or "sch" in word for word in adjectives
    )
