"""The inline codes of a text as one tree of elements for each separately translated piece."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fairseq_kg.annotation.spans import Segment
from fairseq_kg.annotation.stripped_message import PositionedCode
from fairseq_kg.formats.documents.base import CodeRole, InlineCode


@dataclass(eq=False)
class Element:
    """The source characters from `start` to `end`. A code is None if it belongs to another piece."""

    start: int
    end: int
    open_code: InlineCode | None = None
    close_code: InlineCode | None = None
    children: list[Element] = field(default_factory=list)

    @property
    def is_point(self) -> bool:
        return self.start == self.end


def distribute_codes(
    codes: Sequence[PositionedCode], pieces: Sequence[Segment]
) -> list[list[PositionedCode]]:
    """Return the `codes` of each of the consecutive `pieces`, with offsets in that piece."""
    groups: list[list[PositionedCode]] = [[] for _ in pieces]
    index = start = 0
    for offset, code in codes:
        is_opening = code.role is CodeRole.OPEN
        while index + 1 < len(pieces) and offset + is_opening > start + len(pieces[index].text):
            index, start = index + 1, start + len(pieces[index].text)
        groups[index].append(PositionedCode(offset - start, code))
    return groups


def build_tree(codes: Sequence[PositionedCode], length: int) -> Element:
    stack = [Element(0, length)]
    for offset, code in codes:
        if code.role is CodeRole.OPEN:
            stack[-1].children.append(element := Element(offset, length, code))
            stack.append(element)
        elif code.role is not CodeRole.CLOSE:
            stack[-1].children.append(Element(offset, offset, code))
        elif stack[1:]:
            element = stack.pop()
            element.end, element.close_code = offset, code
        else:  # it was opened in an earlier piece
            stack[0].children = [Element(0, offset, None, code, stack[0].children)]
    return stack[0]


def keeps_outer_codes(children: list[Element], ranges: Mapping[Element, tuple[int, int]]) -> bool:
    """Whether the elements that continue in other pieces are still the first and the last."""
    ordered = sorted(children, key=ranges.__getitem__)
    return all(
        (child.open_code or child is ordered[0])
        and (
            child.close_code
            or child is ordered[-1]
            or not (child.open_code and child.open_code.role is CodeRole.OPEN)
        )
        for child in children
    )
