"""The rules for which text and attributes of HTML are translated, and where sentences end."""

import re
from collections.abc import Callable

from fairseq_kg.formats.documents.base import CodeRole, DocumentOptions
from fairseq_kg.formats.documents.html_attributes import is_marked_untranslatable, is_text_attribute
from fairseq_kg.formats.documents.html_parser import BLOCK_ELEMENTS, SCOPE_NAME, split_names
from fairseq_kg.formats.documents.language_marks import (
    format_language_tag,
    is_right_to_left,
    is_same_language,
)
from fairseq_kg.formats.documents.markup_segmenter import Context, Segmenter
from fairseq_kg.formats.documents.markup_tree import (
    WHITESPACE,
    Code,
    Element,
    Node,
    Text,
    create_attribute_edit,
)
from fairseq_kg.formats.documents.markup_units import add_attribute_message
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.templates import MASKED_TAG
from fairseq_kg.formats.letters import LETTER

_BOUNDARY_NAMES = BLOCK_ELEMENTS | {SCOPE_NAME}
_CODE_ELEMENTS = split_names("code kbd listing math pre samp tt var")
# Their content is not HTML, or is a form's data, so not even translate="yes" applies to it.
_RAW_TEXT_ELEMENTS = split_names("iframe noembed noframes plaintext script style textarea xmp")
_EMBEDDED_ELEMENTS = split_names("audio canvas datalist noscript object rp rt svg template video")
# Each of these is one code in the sentence around it, and any content is translated separately.
_CODE_ROLES = {
    **dict.fromkeys(_EMBEDDED_ELEMENTS | _RAW_TEXT_ELEMENTS, CodeRole.EMPTY),
    **dict.fromkeys(("button", "select"), CodeRole.VALUE),
    "br": CodeRole.BREAK,
}
_FORMATTING_ELEMENTS = _CODE_ELEMENTS - {"pre"} | split_names(
    "abbr b bdi bdo big cite del dfn em font i ins mark q s small span strike strong sub sup time tspan u"
)
_PRESERVED_SPACE_STYLE = re.compile(r"white-space\s*:\s*(?:pre|break-spaces)", re.IGNORECASE)
_ICON_CLASS = re.compile(r"(?<!\S)material-(?:icons|symbols)\b")
_GRAPHIC_START = re.compile(r"<(?:img|input|mat-icon|svg)[\s>]|<i\s[^<>]*>\w*</i>|!\[", re.IGNORECASE)
_SPACES = re.compile(f"[{WHITESPACE}]+")


class HtmlSegmenter(Segmenter):
    """It also registers the attributes to translate, and the edits of `lang` and `dir`, with `source`."""

    def __init__(self, source: SourceFile, options: DocumentOptions):
        super().__init__(source)
        self._options = options

    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        """Links and custom elements are blocks unless they are among prose, so a menu is not a sentence."""
        is_inline = len(parent.children) == 1 or any(map(_is_prose, parent.children))
        return lambda child: child.name in _BOUNDARY_NAMES or not (is_inline or _is_prose(child))

    def create_code(self, element: Element) -> Code | None:
        role = CodeRole.EMPTY if _is_ligature_icon(element) else _CODE_ROLES.get(element.name)
        return role and Code(element.start, element.end, role)

    def protect_ranges(self, tokens: list[Text | Code]) -> list[Text | Code]:
        """An image, an icon or a field between the words of a sentence is a noun, as in "Press <img> now"."""
        for word, space, token, following in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False):
            if (
                isinstance(token, Code)
                and token.role is CodeRole.EMPTY
                and _GRAPHIC_START.match(self.source.syntax_text, token.start)
                and isinstance(word, Text)
                and isinstance(space, Text)
                and isinstance(following, Text)
                and word.value[-1:].isalpha()
                and space.value.isspace()
                and (following.value.startswith((".", ",")) or following is not tokens[-1])
            ):
                token.role = CodeRole.VALUE
        return tokens

    def normalize_space(self, text: str) -> str:
        return _SPACES.sub(" ", text)

    def enter_element(self, element: Element, context: Context) -> Context:
        is_translated = self._is_translated(element, context.is_translated)
        if is_translated:
            self._update_language(element)
            for name in element.attributes:
                if is_text_attribute(element.name, element.attributes, name):
                    add_attribute_message(self.source, element, name)
            if element.name == "option" and "value" not in element.attributes:
                # Without a value, a form submits the option's text.
                if MASKED_TAG.search(self.source.syntax_text, element.content_start, element.content_end):
                    return Context(is_translated=False)
                self._set_attribute(element, "value", self.normalize_space(element.get_text()).strip(" "))
        has_style = bool(_PRESERVED_SPACE_STYLE.search(element.attributes.get("style", "")))
        return Context(
            is_translated and element.name not in _RAW_TEXT_ELEMENTS,
            context.preserves_space or element.name == "pre" or has_style,
        )

    def _is_translated(self, element: Element, is_parent_translated: bool) -> bool:
        attributes = element.attributes
        if attributes.get("translate", "inherit").lower() in ("", "yes"):
            return True
        if (
            element.name in _CODE_ELEMENTS
            or is_marked_untranslatable(attributes)
            or _is_ligature_icon(element)
        ):
            return False
        # Templates often leave a wrong language on the whole page, but a quotation's is deliberate.
        language = "" if element.name in ("html", "body") else attributes.get("lang")
        return is_parent_translated and (
            not language
            or bool(MASKED_TAG.search(language))
            or is_same_language(language, self._options.source_lang)
        )

    def _update_language(self, element: Element) -> None:
        names = [name for name in ("lang", "xml:lang") if element.attributes.get(name)]
        if element.name == "html" and "lang" not in names:
            names.append("lang")
        for name in names:
            self._set_attribute(element, name, format_language_tag(self._options.target_lang))
        direction = element.attributes.get("dir", "").lower()
        if direction in ("ltr", "rtl") or (names and not direction):
            is_target_rtl = is_right_to_left(self._options.target_lang)
            if is_target_rtl != is_right_to_left(self._options.source_lang):
                self._set_attribute(element, "dir", "rtl" if is_target_rtl else "ltr")

    def _set_attribute(self, element: Element, name: str, value: str) -> None:
        old_value = element.attributes.get(name)
        if old_value != value and not MASKED_TAG.search(old_value or ""):
            self.source.edits.append(create_attribute_edit(self.source.syntax_text, element, name, value))


def _is_ligature_icon(element: Element) -> bool:
    """Whether the text of `element` is the name of a glyph in an icon font."""
    return element.name == "mat-icon" or bool(_ICON_CLASS.search(element.attributes.get("class", "")))


def _is_prose(node: Node) -> bool:
    if isinstance(node, Text):
        return bool(LETTER.search(node.value))
    return isinstance(node, Element) and node.name in _FORMATTING_ELEMENTS and bool(node.children)
