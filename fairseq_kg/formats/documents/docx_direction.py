"""The direction of a Word paragraph and its runs, when it differs between the two languages."""

import re

from fairseq_kg.formats.documents.docx_runs import render_word_run
from fairseq_kg.formats.documents.markup_tree import Element
from fairseq_kg.formats.documents.source_text import Edit

# The schema fixes the order of properties. These are the ones that follow <bidi> and <rtl>.
_AFTER_BIDI = re.compile(
    "adjustRightInd|snapToGrid|spacing|ind|contextualSpacing|mirrorIndents|suppressOverlap|jc|textDirection"
    "|textAlignment|textboxTightWrap|outlineLvl|divId|cnfStyle|rPr|sectPr|pPrChange"
)
_AFTER_RTL = "cs|em|lang|eastAsianLayout|specVanish|oMath|rPrChange"
_LTR_LETTER, _RTL_CHARACTER = "[A-Za-zÀ-ÖØ-öø-\u052f]", "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
# Latin, Greek or Cyrillic words, with the digits and the punctuation between them.
_LEFT_TO_RIGHT_TEXT = re.compile(rf"({_LTR_LETTER}(?:[^{_RTL_CHARACTER}]*(?:{_LTR_LETTER}|[0-9]))?)")


def create_direction_edit(paragraph: Element, is_right_to_left: bool) -> Edit:
    prefix = paragraph.prefix
    mark = f'<{prefix}bidi {prefix}val="{int(is_right_to_left)}"/>'
    properties = paragraph.find_child(f"{prefix}pPr")
    if not properties or not properties.children:
        start, end = (properties.start, properties.end) if properties else (paragraph.content_start,) * 2
        return Edit(start, end, f"<{prefix}pPr>{mark}</{prefix}pPr>")
    if old_mark := properties.find_child(f"{prefix}bidi"):
        return Edit(old_mark.start, old_mark.end, mark)
    offsets = (child.start for child in properties.iter_children() if _AFTER_BIDI.fullmatch(child.local_name))
    offset = next(offsets, properties.content_end)
    return Edit(offset, offset, mark)


def render_directed_runs(prefix: str, is_right_to_left: bool, properties: str, text: str) -> str:
    """Word takes the direction of a run from its properties, so each script needs a run of its own."""
    name = re.escape(prefix)
    properties = re.sub(rf"<{name}rtl\b[^<>]*/>", "", properties)
    if not is_right_to_left:
        return render_word_run(prefix, properties, text)
    marked = properties if properties.endswith(f"</{prefix}rPr>") else f"<{prefix}rPr></{prefix}rPr>"
    marked = re.sub(rf"(?=<{name}(?:{_AFTER_RTL})\b|<w14:|</{name}rPr>)", f"<{prefix}rtl/>", marked, count=1)
    for style in ("b", "i", "sz"):  # right-to-left text uses their variants for complex scripts
        if f"<{prefix}{style}Cs" not in marked:
            marked = re.sub(rf"(<{name}{style})((?:\s[^<>]*)?/>)", r"\g<0>\1Cs\2", marked)
    pieces = enumerate(_LEFT_TO_RIGHT_TEXT.split(text))
    return "".join(
        render_word_run(prefix, properties if index % 2 else marked, piece)
        for index, piece in pieces
        if piece
    )
