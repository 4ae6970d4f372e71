"""Name accuracy: the fraction of linked mentions whose target name occurs in the hypothesis."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, Literal, NamedTuple

from fairseq_kg.linking import Linker
from fairseq_kg.linking.surface_forms import find_name
from kge.errors import InputError

_SEARCH_BATCH_SIZE = 20_000

type _Outcome = Literal["correct", "forced", "incorrect"]


class NameCase(NamedTuple):
    """A linked mention whose target name occurs in the reference."""

    line: int  # zero-based
    entity: str
    source: str
    target: str
    unseen: bool = False  # `source` does not occur in the training text

    @property
    def differing(self) -> bool:
        return self.source != self.target


def name_cases(
    linker: Linker, sources: Sequence[str], references: Sequence[str], training: Iterable[str] | None = None
) -> list[NameCase]:
    """Collect the mentions on which `score` measures name accuracy. They are the same for every system.

    Args:
        linker: The linker that finds the mentions.
        sources: The source lines.
        references: One reference translation for each source line.
        training: The source side of the training text. Without it, no case is marked `unseen`.
    """
    check_line_count(references, sources, "source")
    cases = []
    for line_index, mentions in enumerate(linker.link_all(sources)):
        for mention in mentions:
            source = sources[line_index][mention.start : mention.end]
            target = mention.target or source
            if find_name(references[line_index], target):
                cases.append(NameCase(line_index, mention.entity, source, target))
    if training is None:
        return cases
    unseen_names = _find_unseen_names({case.source for case in cases}, training)
    return [case._replace(unseen=case.source in unseen_names) for case in cases]


def compute_name_accuracy(
    cases: Sequence[NameCase], hypotheses: Sequence[str], forced: Sequence[Sequence[str]] | None
) -> dict[str, Any]:
    """Return the counts and the accuracy of each group of cases. The parameters are those of `score`."""
    outcomes = list(zip(cases, _iter_outcomes(cases, hypotheses, forced), strict=True))
    first_outcomes = {case.target: outcome for case, outcome in reversed(outcomes) if case.differing}
    return {
        "all": _summarize_outcomes(outcome for _, outcome in outcomes),
        "differing": _summarize_outcomes(outcome for case, outcome in outcomes if case.differing),
        "distinct": _summarize_outcomes(first_outcomes.values()),
        "unseen": _summarize_outcomes(outcome for case, outcome in outcomes if case.unseen),
    }


def _iter_outcomes(
    cases: Sequence[NameCase], hypotheses: Sequence[str], forced: Sequence[Sequence[str]] | None
) -> Iterator[_Outcome]:
    forced_case_counts: Counter[tuple[int, str]] = Counter()
    for case in cases:
        occurrence_count = len(find_name(hypotheses[case.line], case.target))
        appended_count = sum(len(find_name(name, case.target)) for name in forced[case.line]) if forced else 0
        if not occurrence_count:
            yield "incorrect"
        elif (
            occurrence_count <= appended_count or forced_case_counts[case.line, case.target] < appended_count
        ):
            forced_case_counts[case.line, case.target] += 1
            yield "forced"
        else:
            yield "correct"


def _summarize_outcomes(outcomes: Iterable[_Outcome]) -> dict[str, Any]:
    counts = Counter(outcomes)
    case_count = counts.total()
    return {
        "cases": case_count,
        "right": counts["correct"],
        "forced": counts["forced"],
        "accuracy": counts["correct"] / case_count if case_count else None,
    }


def _find_unseen_names(names: set[str], lines: Iterable[str]) -> set[str]:
    """Return the `names` that never occur in `lines` as whole words."""
    import polars as pl  # slow to import, and not needed for BLEU

    for batch in batched(lines, _SEARCH_BATCH_SIZE, strict=False):
        if not names:
            break
        matches = pl.Series(batch).str.extract_many(sorted(names), overlapping=True).to_list()
        names = names - {
            name
            for line, substrings in zip(batch, matches, strict=True)
            for name in substrings
            if find_name(line, name)
        }
    return names


def check_line_count(references: Sequence[str], lines: Sequence[str], description: str) -> None:
    """Raise `InputError` unless `lines` and `references` have the same non-zero length."""
    if len(lines) != len(references):
        raise InputError(f"the {description} has {len(lines)} lines but the reference has {len(references)}")
    if not references:
        raise InputError("there are no lines to score")
