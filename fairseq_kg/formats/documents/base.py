"""The interface between a document format and the translator."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class CodeRole(Enum):
    OPEN = auto()  # starts an element whose content is translated, such as <b> or a link
    CLOSE = auto()  # ends the element that the OPEN code with the same index started
    VALUE = auto()  # stands for a noun or a number, such as inline code or a variable
    EMPTY = auto()  # has no grammatical role, such as a bookmark or a footnote mark
    BREAK = auto()  # separates words, such as a line break or a tab
    # A directive precedes the text. It instructs the translator, and stands for no markup.
    COUNT = auto()  # the message is a plural form, and the code's number is a count that selects that form
    UNSPLIT = auto()  # the message is not to be split into sentences


PAIRED_ROLES = CodeRole.OPEN, CodeRole.CLOSE
_DIRECTIVE_ROLES = CodeRole.COUNT, CodeRole.UNSPLIT


class InlineCode(NamedTuple):
    """Markup inside a message. The format keeps the markup itself, and the translator sees only this."""

    number: int  # identifies the code within its message
    role: CodeRole


# Plain text without escapes, and well-nested codes. It has no empty or adjacent strings.
type Message = tuple[str | InlineCode, ...]


def build_message(parts: Iterable[str | InlineCode]) -> Message:
    """Return `parts` with adjacent strings joined and empty strings removed."""
    message: list[str | InlineCode] = []
    for part in filter(None, parts):
        if isinstance(part, str) and message and isinstance(message[-1], str):
            message[-1] += part
        else:
            message.append(part)
    return tuple(message)


def split_values(text: str, pattern: re.Pattern[str]) -> Message:
    """Return `text` with VALUE code number n for the nth match of `pattern`, which is one capturing group."""
    parts = enumerate(pattern.split(text))
    return build_message(
        InlineCode(index // 2, CodeRole.VALUE) if index % 2 else part for index, part in parts
    )


def add_count(message: Message, count: int | None) -> Message:
    """Return `message` as the plural form for `count`, or unchanged if that is None."""
    return message if count is None else (InlineCode(count, CodeRole.COUNT), *message)


def split_directives(message: Message) -> tuple[tuple[InlineCode, ...], Message]:
    """Return the directives of `message`, and the rest of it."""
    directives = tuple(
        part for part in message if isinstance(part, InlineCode) and part.role in _DIRECTIVE_ROLES
    )
    return directives, message[len(directives) :]


def get_plain_text(message: Message) -> str:
    return "".join(part for part in message if isinstance(part, str))


class SourceMessage(NamedTuple):
    message: Message
    location: str  # for warnings, such as "line 12", "cell B7" or a key


@dataclass(frozen=True)
class DocumentOptions:
    source_lang: str
    target_lang: str
    path: Path | None = None  # named in errors, and never opened
    encoding: str | None = None  # for a text format that does not declare its own
    columns: tuple[str, ...] = ()  # the columns of a table to translate
    has_header: bool = True  # whether a table's first row names its columns


class Document(ABC):
    """A parsed file. A subclass's constructor raises `InputError` for invalid `data`, and sets `messages`."""

    messages: list[SourceMessage]

    @abstractmethod
    def __init__(self, data: bytes, options: DocumentOptions): ...

    @abstractmethod
    def render_output(self, translations: Sequence[Message]) -> bytes:
        """Return the file with one of `translations` for each of `messages`. It is called at most once.

        A translation starts with the directives of its source, and has each other code once. The codes are
        well nested, but their order may differ. Its strings are arbitrary text, which the format must escape.
        """
