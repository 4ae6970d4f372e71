"""The distinction between text and data among the strings of catalogues and tables."""

import re

_DATA = re.compile(
    r"""
    (?:[a-z][a-z\d+.-]*://|www\.|mailto:|tel:|data:|\.{0,2}/|\#)\S+  # an address, a path or a colour
  | [\w.+-]+@[\w.-]+
  | (?:rgb|hsl)a?\([^()]*\)
  | [\w/-]+(?:\.[\w-]+)*\.[a-z]\w+ | \w*[^\W_]_[\w.-]+ | [a-z]{2,}(?:[A-Z][a-z\d]+)+  # a file, an identifier
  | (?=[^\d]*\d)(?![^\s]*[g-zG-Z][a-z]{2})[A-Za-z\d.:+_-]+  # a code with digits, such as SKU-12B or 12px
  | true | false | null | TRUE | FALSE | NULL | NA | NaN | ltr | rtl | [a-z]{2}[-_][A-Z]{2}
  | (?=.*(?:YY|yy|MM|DD|dd|mm))(?:(?:[YyMDdHhmsEL]++o?|[aA]\b)[\s,./:-]*+)++  # a date pattern
    """,
    re.VERBOSE | re.ASCII,
)
_MAX_DATA_LENGTH = 2000
_PLACEHOLDER = re.compile(r"%[-\d]*[A-Za-z]|\{[\w.]*\}")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def is_text(value: str) -> bool:
    """Whether `value` has words, and is not an address, a colour, an identifier or a date pattern."""
    value = value.strip()
    has_letter = any(map(str.isalpha, _PLACEHOLDER.sub("", value)))
    return has_letter and not (_NOT_TEXT.search(value) or _DATA.fullmatch(value[:_MAX_DATA_LENGTH]))


def replace_stripped(value: str, translation: str) -> str:
    """Put `translation` between the leading and trailing whitespace of `value`. A blank one keeps `value`."""
    if not translation.strip():
        return value
    return value[: len(value) - len(value.lstrip())] + translation.strip() + value[len(value.rstrip()) :]
