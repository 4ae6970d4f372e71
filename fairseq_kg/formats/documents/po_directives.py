"""The format directives of gettext messages, which `msgfmt --check` compares with the source's."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class _Syntax(NamedTuple):
    languages: frozenset[str]  # as in the flag "c-format"
    directive: re.Pattern[str]
    reserved_characters: str  # each is escaped by doubling
    positional: re.Pattern[str]  # matches a directive that takes the next argument


_SYNTAXES = (
    _Syntax(
        frozenset(
            (
                "c",
                "objc",
                "python",
                "php",
                "perl",
                "javascript",
                "java-printf",
                "awk",
                "ruby",
                "lua",
                "go",
                "tcl",
            )
        ),
        re.compile(
            r"%(?:\d+\$|\([^()]*\)|<[a-z]\w*>)?[-+ #0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
            r"(?:<PRI\w+>|\{\w+\}|(?:hh?|ll?|[jztL])?[A-Za-z@])"
        ),
        "%",
        re.compile(r"%(?!\d+\$|[({]|<[a-z])"),
    ),
    _Syntax(
        frozenset(("python-brace", "csharp", "rust", "c++")),
        re.compile(r"\{(?:[^{}]|\{[^{}]*\})*\}"),
        "{}",
        re.compile(r"\{[:!}]"),
    ),
    _Syntax(frozenset(("java",)), re.compile(r"\{\d[^{}]*\}|'[{}][^']*'"), "'", re.compile("(?!)")),
)


def _select_syntaxes(flags: Sequence[str]) -> list[_Syntax]:
    return [syntax for syntax in _SYNTAXES if any(f"{name}-format" in flags for name in syntax.languages)]


def _compile_tokens(syntax: _Syntax, directive_pattern: str) -> re.Pattern[str]:
    escapes = "|".join(re.escape(character * 2) for character in syntax.reserved_characters)
    return re.compile(rf"{escapes}|({directive_pattern})|([{syntax.reserved_characters}])")


def _find_directives(text: str, syntax: _Syntax) -> list[str]:
    """Return the positional directives in their order, and then the others, sorted."""
    tokens = _compile_tokens(syntax, syntax.directive.pattern).finditer(text)
    directives = [token[1] for token in tokens if token[1]]
    named = {directive for directive in directives if not syntax.positional.match(directive)}
    return [directive for directive in directives if directive not in named] + sorted(named)


def has_same_directives(text: str, other_text: str, flags: Sequence[str]) -> bool:
    return all(
        _find_directives(text, syntax) == _find_directives(other_text, syntax)
        for syntax in _select_syntaxes(flags)
    )


def escape_reserved_characters(translation: str, source: str, flags: Sequence[str]) -> str:
    """Double each reserved character of `translation` that is not part of one of `source`'s directives."""
    for syntax in _select_syntaxes(flags):
        directives = sorted(set(_find_directives(source, syntax)), key=len, reverse=True)
        tokens = _compile_tokens(syntax, "|".join(map(re.escape, directives)) or "(?!)")
        translation = tokens.sub(lambda token: token[0] * (2 if token[2] else 1), translation)
    return translation
