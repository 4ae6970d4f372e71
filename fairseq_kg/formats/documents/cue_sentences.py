"""Grouping of the fragments of subtitle cues into sentences, and distribution of a translation over them."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from fairseq_kg.formats.documents.base import Message, get_plain_text
from fairseq_kg.formats.documents.cue_text import Fragment
from fairseq_kg.formats.documents.line_filling import distribute_message

_VOICE = re.compile(r"<v[\s.][^<>]*>")
_MAX_PAUSE_SECONDS, _MAX_SENTENCE_FRAGMENTS = 3, 12


class Cue(NamedTuple):
    offset: int  # in the file
    start_seconds: float
    end_seconds: float


class Slot(NamedTuple):
    """A fragment, with its text and its position in the file."""

    cue: Cue
    line: re.Match[str]  # group 1 is the line without its terminator
    fragment: Fragment
    prefix: str  # what is between the previous fragment of the line, or its start, and this one
    message: Message

    @property
    def is_capitalized(self) -> bool:
        """False for "I" and for text in capitals, which also continue a sentence."""
        text = get_plain_text(self.message)
        return text[:1].isupper() and text[1:2].islower()


def group_sentences(slots: list[Slot]) -> list[list[Slot]]:
    """A sentence ends at its punctuation, a pause, or a change of speaker."""
    # Lyrics and chapter titles have little punctuation, so a capital is what starts their sentences.
    endings = [previous.fragment.ends_sentence for previous, slot in pairwise(slots) if slot.is_capitalized]
    is_punctuated = 3 * sum(endings) >= 2 * len(endings)
    sentences: list[list[Slot]] = []
    voice = None
    for slot in slots:
        previous_voice, voice = voice, (_VOICE.findall(slot.prefix) or [voice])[-1]
        if not (
            sentences and voice == previous_voice and _continues_sentence(sentences[-1], slot, is_punctuated)
        ):
            sentences.append([])
        sentences[-1].append(slot)
    return sentences


def _continues_sentence(sentence: list[Slot], slot: Slot, is_punctuated: bool) -> bool:
    previous = sentence[-1]
    if (
        previous.fragment.ends_sentence
        or slot.fragment.starts_sentence
        or len(sentence) == _MAX_SENTENCE_FRAGMENTS
    ):
        return False
    has_new_style = slot.line is not previous.line and slot.prefix.strip() not in (
        "",
        previous.prefix.strip(),
    )
    if slot.is_capitalized and has_new_style:  # a colour often identifies a speaker
        return False
    is_adjacent = abs(slot.cue.start_seconds - previous.cue.end_seconds) <= _MAX_PAUSE_SECONDS
    return slot.cue == previous.cue or (is_adjacent and (is_punctuated or not slot.is_capitalized))


def fill_slots(slots: list[Slot], translation: Message) -> Iterator[tuple[Slot, Message]]:
    """Distribute over cues, and then lines. If the words run out, a cue repeats the previous one's."""
    cues = [list(group) for _, group in groupby(slots, lambda slot: slot.cue)]
    weights = [[len(get_plain_text(slot.message)) + 1 for slot in cue] for cue in cues]
    messages = distribute_message(translation, list(map(sum, weights)))
    message: Message = ()
    for cue, slot_weights, cue_message in zip(cues, weights, messages, strict=True):
        if message := cue_message or message:
            yield from zip(cue, distribute_message(message, slot_weights), strict=True)
