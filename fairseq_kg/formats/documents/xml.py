"""XML of any vocabulary, including fragments that have no single root element."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from fairseq_kg.formats.documents.android import add_android_messages, is_android_resources
from fairseq_kg.formats.documents.base import CodeRole, Document, DocumentOptions, Message
from fairseq_kg.formats.documents.language_marks import format_language_tag, is_same_language
from fairseq_kg.formats.documents.markup_segmenter import Context, Segmenter
from fairseq_kg.formats.documents.markup_tree import Code, Element, Text, create_attribute_edit, escape_text
from fairseq_kg.formats.documents.source_file import SourceFile
from fairseq_kg.formats.documents.xml_parser import read_xml
from fairseq_kg.formats.documents.xml_vocabularies import iter_excluded_elements
from fairseq_kg.formats.plurals import PluralRules

_LINE_BREAK_NAMES = ("br", "lb")


class XmlDocument(Document):
    """The keyword options are those of DeepL's API, and name elements as the file does, with any prefix.

    The content of `ignore_tags` is not translated. `splitting_tags` always end a sentence, and
    `non_splitting_tags` never do. With `outline_detection`, so does any other element that is neither next
    to text nor inside a sentence.
    """

    def __init__(
        self,
        data: bytes,
        options: DocumentOptions,
        *,
        ignore_tags: Collection[str] = (),
        splitting_tags: Collection[str] = (),
        non_splitting_tags: Collection[str] = (),
        outline_detection: bool = True,
    ):
        self._source, root = read_xml(data, options, is_fragment=True)
        if is_android_resources(root) and not (ignore_tags or splitting_tags or non_splitting_tags):
            add_android_messages(self._source, root, PluralRules(options.source_lang, options.target_lang))
        else:
            ignored = {
                *iter_excluded_elements(root),
                *(item for item in root.iter_elements() if item.name in ignore_tags),
            }
            segmenter = _XmlSegmenter(
                self._source, options, ignored, splitting_tags, non_splitting_tags, outline_detection
            )
            for unit in segmenter.find_units(root, Context()):
                if unit.has_text:
                    self._source.add_message(
                        unit.message, unit.start, unit.end, partial(unit.render_output, escape_text)
                    )
        self.messages = self._source.messages

    def render_output(self, translations: Sequence[Message]) -> bytes:
        return self._source.render_output(translations)


class _XmlSegmenter(Segmenter):
    def __init__(
        self,
        source: SourceFile,
        options: DocumentOptions,
        ignored_elements: Collection[Element],
        splitting_tags: Collection[str],
        non_splitting_tags: Collection[str],
        outline_detection: bool,
    ):
        super().__init__(source)
        self._options = options
        self._ignored_elements = ignored_elements
        self._splitting_tags = frozenset(splitting_tags)
        self._non_splitting_tags = frozenset(non_splitting_tags)
        self._outline_detection = outline_detection
        self._inline_elements: set[Element] = set()

    def create_block_test(self, parent: Element) -> Callable[[Element], bool]:
        has_inline_content = (
            not self._outline_detection
            or parent in self._inline_elements
            or any(isinstance(child, Text) and child.value.strip() for child in parent.children)
        )

        def is_block(child: Element) -> bool:
            if child.name in self._splitting_tags:
                return True
            if has_inline_content or child.name in self._non_splitting_tags:
                self._inline_elements.add(child)
                return False
            return True

        return is_block

    def create_code(self, element: Element) -> Code | None:
        if element.children:
            return None
        role = CodeRole.BREAK if element.local_name in _LINE_BREAK_NAMES else CodeRole.VALUE
        return Code(element.start, element.end, role)

    def enter_element(self, element: Element, context: Context) -> Context:
        context = super().enter_element(element, context)
        if element in self._ignored_elements:
            return context._replace(is_translated=False)
        language = element.attributes.get("xml:lang", "")
        if context.is_translated and language and is_same_language(language, self._options.source_lang):
            tag = format_language_tag(self._options.target_lang)
            self.source.edits.append(create_attribute_edit(self.source.text, element, "xml:lang", tag))
        return context
