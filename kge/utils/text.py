"""The normal form in which names are stored and looked up."""

import unicodedata

# Unicode spaces, the zero-width space, and the byte-order marks left inside concatenated files.
STRIPPED_CHARACTERS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\u200b\ufeff"
NO_BREAK_SPACES = "\u00a0\u2007\u202f"
_SPACE_TRANSLATION = dict.fromkeys(map(ord, NO_BREAK_SPACES), " ")


def normalize_name(name: str) -> str:
    """Strip `name`, convert it to NFC, and replace no-break spaces. See also `tables.normalize_cells`."""
    name = name.strip(STRIPPED_CHARACTERS)
    return name if name.isascii() else unicodedata.normalize("NFC", name).translate(_SPACE_TRANSLATION)
