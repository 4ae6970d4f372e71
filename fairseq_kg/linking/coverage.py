"""Linking coverage of a text. With NER, this is table 2 of Sakai, Watanabe and Fujita."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from fairseq_kg.linking.linker import LinkedLine, Linker


class Coverage:
    """Accumulates coverage counts, for a caller that also needs each line's mentions."""

    def __init__(self, linker: Linker):
        self._has_ner = linker.ner is not None
        self._counts: Counter[str] = Counter()
        self._entities: set[str] = set()

    def add_line(self, line: LinkedLine) -> None:
        self._entities.update(mention.entity for mention in line.mentions)
        self._counts.update(
            sentences=1,
            sentences_with_link=int(bool(line.mentions)),
            links=len(line.mentions),
            ner_mentions=len(line.ner_spans),
            ner_mentions_in_graph=sum(mention.row >= 0 for mention in line.mentions),
        )

    def get_summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {
            key: self._counts[key] for key in ("sentences", "sentences_with_link", "links")
        }
        summary["entities"] = len(self._entities)
        if self._has_ner:
            ner_count, in_graph_count = self._counts["ner_mentions"], self._counts["ner_mentions_in_graph"]
            summary |= {
                "ner_mentions": ner_count,
                "ner_mentions_in_graph": in_graph_count,
                "ner_share_in_graph": in_graph_count / ner_count if ner_count else None,
            }
        return summary


def compute_coverage(linker: Linker, lines: Iterable[str]) -> dict[str, Any]:
    """Link `lines`, and count the sentences, links and distinct entities."""
    coverage = Coverage(linker)
    for line in linker.analyze_lines(lines):
        coverage.add_line(line)
    return coverage.get_summary()
