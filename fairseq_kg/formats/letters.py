"""Patterns for the letters of any script."""

import re

LETTER = re.compile(r"[^\W\d_]")
WORD = re.compile(f"{LETTER.pattern}+")
