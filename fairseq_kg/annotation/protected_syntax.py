"""Detection of placeholders, addresses, code and markup, which a translation must not change."""

import re

from fairseq_kg.annotation.icu import iter_icu_arguments
from fairseq_kg.annotation.spans import Span, SpanKind

_PRINTF_FLAGS = r"(?:\d+\$|\([\w. -]+\))?[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?"
_ADDRESS_TAIL = r"""(?:[^\s<>"“”„«»`()\[\]]|\([^\s()]*\)|\[[^\s\[\]]*\])*(?<![.,;:!?'’*])"""
_PATH_PART = r"[\w.@%+~*${}-]*[\w*}]"
_FILE_EXTENSION = r"[a-z][a-z0-9]{1,4}|[ch]|7z"
_MARKUP = r"""
    <!--.{0,2000}?-->
  | </?(?:[A-Za-z][\w:.-]*|\d+)(?:\s+[\w:.@-]+(?:\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+))?)*\s*/?>
  | !?\[(?=[^\[\]]*\]\([^\s()]) | \]\((?:[^\s()]|\([^\s()]*\))+(?:\ "[^"]*")?\)  # a Markdown link
  | \[/?(?:b|i|u|url|code|quote|color)(?:=[^\]\s]+)?\]
  | \{\{(?:[\#/^]|else\b)[^{}]*\}\} | \{%(?:[^{}]|\{(?!%)[^{}]*\})*%\}  # template blocks
  | \{\\[^{}]*\}  # subtitle styles
  | (?<![\w*])\*{1,3}(?=[^\W_][^*]{0,500}(?<!\s)\*) | (?<=[^\s*])\*{1,3}(?![\w*]) | ~~
  | (?<!\w)_{1,2}(?=[^\W_][^_]{0,500}(?<!\s)_{1,2}(?!\w)) | (?<=[^\s_])_{1,2}(?!\w)
  | \\[nrt] | \\u[\dA-Fa-f]{4} | \x1b\[[\d;]*m
"""
_NUMBER = rf"%{_PRINTF_FLAGS}(?:hh?|ll?|[jztL])?[diufg]"
_NAMED_PERCENT = r"%(?:[A-Z_][A-Z_\d]+%|[a-z_][\w.]{2,}%(?![\w%(]))"  # of Windows and Symfony
_VALUE = rf"""
    ```.+?``` | ``.+?`` | (?<![A-Za-z])(?:`[^`\n']+' (?![^`\n]*`(?!\w)) | `[^`\n]+`)
  | \[\[[\w.]+\]\] | \b__[a-z]+__\b | (?<![^\s(]):[a-z]\w+
  | \[(?!(?:the|and|was|are|his|her|she|they|that|for|url|code|quote|color)\])[A-Za-z_][\w.]{{2,}}\](?![(\[])
  | <(?P<element>code|kbd|samp|var|tt|pre|script|style)\b[^<>]*>.{{0,2000}}?</(?P=element)>
  | <(?P<excluded>\w++)(?=\s[^<>]*?(?:translate=["']?no\b|\bnotranslate\b))[^<>]*+>
    .{{0,2000}}?</(?P=excluded)>
  | <%.{{1,200}}?%> | <(?!/)[^\s<>]*[@/|][^\s<>]+>
  | \{{\{{\{{?(?![\#/^]|else\b)[^{{}}]*\}}\}}\}}?
  | [$%\#]?\{{(?![%\\]|\{{(?:[\#/^]|else\b))(?:[^{{}}\n]|\{{[^{{}}]*\}})*\}}
  | \$\([^()\n]*\) | (?<!\w)\$[A-Za-z_]\w*\$? | \$[@*?\#]
  | \$\d(?!\w|[.,]\d|\ (?:[mb]|tr)illion)
  | {_NAMED_PERCENT} | %\#@\w+@ | \*\|[A-Z][\w:]*\|\* | (?<=\d)%[sd]\b
  | %% | (?<!\d)%(?:{_PRINTF_FLAGS}(?:hh?|ll?|[jztL])?[A-Za-z@]|L?\d+)
  | &(?:[A-Za-z]+\d*|\#\d+|\#x[\dA-Fa-f]+);
  | (?<![\w.+-])(?:[a-z][a-z\d+.-]*://|www\.|mailto:){_ADDRESS_TAIL}
  | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+
  | (?<![\w/<])(?:~|\.{{1,2}})?(?:/{_PATH_PART})+/?
  | (?:\b[A-Za-z]:|\\)(?:\\{_PATH_PART}(?:(?:\ {_PATH_PART}|\ \(x86\)){{1,3}}(?=\\))?)+\\?
  | (?<![\w./\\-])[\w-]+(?:[/\\][\w-]+)*(?:\.[\w-]+)*(?<=\w\w)\.(?:{_FILE_EXTENSION})\b(?:/{_ADDRESS_TAIL})?
  | (?<![\w.)\]"'”’])\*?\.[a-z][a-z\d]+\b(?:[./][\w-]+)*  # a file extension or a hidden file
  | (?<![^\s(\[|,'"`‘“/])--?[A-Za-z][\w-]*(?:\[?=[\w<>.:/-]*[\w>]\]?)?  # a command-line option
  | (?<!\w)[@\#][A-Za-z]\w+
  | (?<![\w.])[A-Za-z_][\w.]*\(\) | \b[A-Za-z]\w*(?:::\w+)+ | \b(?=\w*[^\W_]_+[^\W_])\w+
  | \b[a-z]{{2,}}(?:[A-Z][a-z\d]+)+\b
  | (?<![!-~])[!-~]{{80,}}  # a key or a hash
"""
_SYNTAX = re.compile(
    rf"(?P<NUMBER>(?<!\d)(?!{_NAMED_PERCENT}){_NUMBER})|(?P<VALUE>{_VALUE})|(?P<MARKUP>{_MARKUP})",
    re.VERBOSE | re.DOTALL,
)
# Most prose has none of these characters, and skips the expensive pattern.
_SYNTAX_TRIGGER = re.compile(
    r"[`<{$%&@/\\#_*~\[\x1b]|\.[a-z7]|(?<!\w)-[A-Za-z]|\(\)|:[:a-z]|[a-z][A-Z]|\S{80}"
)
_COUNT_PLACEHOLDER = re.compile(
    r"\W+(?:n|num[A-Z_]\w*|\w*(?i:count|num|number|total|amount|howmany|quantity)\d*)\b.*"
    r"|\{\w*:[,.\d]*[df]\}"
)
_POSITIONAL_PLACEHOLDER = re.compile(r"%(?![%(]|\d+\$|L?\d+$)|\{(?:[:!][^{}]*)?\}")
_QUOTE_PAIRS = frozenset(("''", '""', "‘’", "“”", "«»", "„“"))
_ORDINAL_NUMBER_SIGN = re.compile(r"#[a-z]{1,3}")  # such as "#th", which is otherwise a hashtag
_NUMBER_SIGN = re.compile(r"#(?!\d)")


def find_syntax_spans(text: str, is_icu_message: bool = False) -> list[Span]:
    """Return the protected spans of `text` from left to right. In an ICU message, "#" is a number."""
    if not _SYNTAX_TRIGGER.search(text):
        return []
    spans, offset = [], 0
    for start, end in (*(argument[:2] for argument in iter_icu_arguments(text)), (len(text), len(text))):
        for match in _SYNTAX.finditer(text, offset, start):
            if is_icu_message and _ORDINAL_NUMBER_SIGN.fullmatch(match[0]):
                continue
            spans += _find_number_signs(text, offset, match.start()) if is_icu_message else []
            spans.append(_create_span(match, offset, start))
            offset = spans[-1].end
        spans += _find_number_signs(text, offset, start) if is_icu_message else []
        spans += [Span(start, end, SpanKind.VALUE, text[start:end])] * (start < end)
        offset = end
    return spans


def _find_number_signs(text: str, start: int, end: int) -> list[Span]:
    return [Span(*match.span(), SpanKind.NUMBER, "#") for match in _NUMBER_SIGN.finditer(text, start, end)]


def _create_span(match: re.Match[str], min_start: int, max_end: int) -> Span:
    """Include the quotation marks that directly enclose a value, since a model often drops one."""
    text, (start, end), kind = match.string, match.span(), SpanKind[match.lastgroup or ""]
    if kind is SpanKind.VALUE and _COUNT_PLACEHOLDER.fullmatch(match[0]):
        kind = SpanKind.NUMBER
    is_ordered = kind is SpanKind.MARKUP or bool(_POSITIONAL_PLACEHOLDER.match(match[0]))
    is_quoted = min_start < start and end < max_end and text[start - 1] + text[end] in _QUOTE_PAIRS
    if is_quoted and kind is not SpanKind.MARKUP:
        start, end, kind = start - 1, end + 1, SpanKind.VALUE
    return Span(start, end, kind, text[start:end], is_ordered=is_ordered)
