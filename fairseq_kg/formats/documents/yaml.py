"""YAML string catalogues. Only parser events are used, so no object is constructed and no alias expanded."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from fairseq_kg.formats.documents.catalog_scalars import Scalar
from fairseq_kg.formats.documents.source_text import LINE_BREAK, Edit
from fairseq_kg.formats.documents.string_catalogs import StringCatalog

_STRING_TAG = "tag:yaml.org,2002:str"
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+(?:#[^\r\n]*\s+)*)*")  # an anchor and a tag
_BOOLEAN_WORDS = frozenset(("yes", "no", "on", "off"))
_AMBIGUOUS_PLAIN = re.compile(r"[yYnN]|[-+.\d]\S*|:.*")  # other parsers read a boolean, a number or a symbol
_BLOCK_CONTENT = re.compile(r"[^\r\n]*\s*?[\r\n]([^\S\r\n]*)(\S.*\S|\S)", re.DOTALL)
_NOT_IN_BLOCK = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_MIN_FOLD_WIDTH = 60


@dataclass
class _Collection:
    is_mapping: bool
    is_flow: bool
    is_excluded: bool  # it is a key, has an application's tag, or is inside such a collection
    key: str | int = ""
    node_count: int = 0


class YamlDocument(StringCatalog):
    def _iter_events(self) -> Iterator[yaml.Event]:
        try:
            yield from yaml.parse(self._source.text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            offset = error.problem_mark.index if error.problem_mark else 0
            raise self._source.create_error(f"this is not valid YAML: {error.problem}", offset) from None
        except yaml.reader.ReaderError as error:
            raise self._source.create_error(
                f"this is not valid YAML: {error.reason}", error.position
            ) from None
        except ValueError, OverflowError:
            raise self._source.create_error("this is not valid YAML: an escape is out of range", 0) from None

    def _iter_scalars(self) -> Iterator[Scalar]:
        stack: list[_Collection] = []
        for event in self._iter_events():
            if isinstance(event, yaml.CollectionEndEvent):
                stack.pop()
            if not isinstance(event, yaml.NodeEvent):
                continue
            is_key = is_excluded = False
            if stack:
                parent = stack[-1]
                is_key, is_excluded = parent.is_mapping and parent.node_count % 2 == 0, parent.is_excluded
                if is_key or not parent.is_mapping:
                    parent.key = getattr(event, "value", "") if is_key else parent.node_count
                parent.node_count += 1
            if isinstance(event, yaml.CollectionStartEvent):
                is_mapping = isinstance(event, yaml.MappingStartEvent)
                has_custom_tag = bool(event.tag and event.tag.startswith("!"))
                stack.append(
                    _Collection(is_mapping, bool(event.flow_style), is_excluded or is_key or has_custom_tag)
                )
                self._check_depth(len(stack), _get_span(event)[0])
            elif (
                isinstance(event, yaml.ScalarEvent)
                and stack
                and not is_excluded
                and (is_key or _is_string(event, str(stack[-1].key)))
            ):
                yield self._create_scalar(event, stack, is_key)

    def _create_scalar(self, event: yaml.ScalarEvent, stack: list[_Collection], is_key: bool) -> Scalar:
        start, end = _get_span(event)
        properties = _PROPERTIES.match(self._source.text, start, end)
        start = properties.end() if properties else start
        path = tuple(collection.key for collection in stack)
        # PyYAML leaves the escaped surrogate pair of an emoji as two characters.
        value = event.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return Scalar(path, value, start, end, is_key, event.style or "", stack[-1].is_flow)

    def _replace_scalar(self, scalar: Scalar, value: str) -> Edit:
        """Keep the scalar's style if it can represent `value`, and otherwise use double quotes."""
        if scalar.style in ("|", ">"):
            return self._replace_block(scalar, value)
        if scalar.is_key and not scalar.style and value.startswith(":"):  # a Ruby symbol
            return Edit(scalar.start, scalar.end, value)
        analysis = yaml.emitter.Emitter(io.StringIO(), allow_unicode=True).analyze_scalar(value)
        allows_plain = analysis.allow_flow_plain if scalar.is_in_flow else analysis.allow_block_plain
        if (
            not scalar.style
            and allows_plain
            and _is_plain_string(value)
            and not _AMBIGUOUS_PLAIN.fullmatch(value)
        ):
            text = value
        else:
            style = "'" if scalar.style == "'" and not analysis.multiline else '"'
            text = yaml.safe_dump(value, default_style=style, allow_unicode=True, width=math.inf).rstrip("\n")
        return Edit(scalar.start, scalar.end, text)

    def _replace_block(self, scalar: Scalar, value: str) -> Edit:
        """Replace the text from the first to the last visible character, which keeps the chomping."""
        content = _BLOCK_CONTENT.match(self._source.text, scalar.start, scalar.end)
        assert content
        # With an indentation indicator, the first line's spaces may be part of the value.
        leading_spaces = value[: len(value) - len(value.lstrip())].rpartition("\n")[2]
        indentation = content[1].removesuffix(leading_spaces)
        lines = (leading_spaces + _NOT_IN_BLOCK.sub(" ", value).strip()).split("\n")
        if scalar.style == ">":
            width = max(_MIN_FOLD_WIDTH, *map(len, map(str.strip, LINE_BREAK.split(content[2]))))
            lines = list(_fold_lines(lines, width))
        text = self._source.newline.join(line and indentation + line for line in lines)
        return Edit(*content.span(2), text.lstrip())


def _get_span(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark and event.end_mark
    return event.start_mark.index, event.end_mark.index


def _is_plain_string(value: str) -> bool:
    return yaml.resolver.Resolver().resolve(yaml.ScalarNode, value, (True, False)) == _STRING_TAG


def _is_string(event: yaml.ScalarEvent, key: str) -> bool:
    """An unquoted yes or off is a boolean in YAML 1.1, unless it is a label, as in `no: no` or `a: No`."""
    if event.tag not in (None, "!"):
        return event.tag == _STRING_TAG
    word = event.value.lower()
    is_label = word in _BOOLEAN_WORDS and (
        event.value.istitle() or re.split(r"[-_. ]", key.lower())[-1] == word
    )
    return bool(event.style) or is_label or _is_plain_string(event.value)


def _fold_lines(lines: list[str], width: int) -> Iterator[str]:
    """Yield the lines of a folded scalar, in which a line break between unindented lines is a space."""
    follows_unindented_line = False
    for line in lines:
        if not line or line[0] in " \t":
            follows_unindented_line = follows_unindented_line and not line
            yield line
            continue
        if follows_unindented_line:
            yield ""
        follows_unindented_line = True
        current, *words = re.split(r"(?<=\S) (?=\S)", line)
        for word in words:
            if len(current) + len(word) >= width:
                yield current
                current = word
            else:
                current += " " + word
        yield current
