"""Term use: the fraction of required glossary terms whose target occurs in the hypothesis."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fairseq_kg.linking.glossary import Glossary, Term, contains_term
from fairseq_kg.linking.surface_forms import fold_case, strip_qualifier
from fairseq_kg.scoring.name_accuracy import check_line_count

_MIN_EMBEDDED_TERM_LENGTH = 4  # a shorter term often occurs inside a word by chance


class TermCase(NamedTuple):
    """A glossary term that the translation of a line must contain."""

    line: int  # zero-based
    source: str
    targets: tuple[str, ...]  # any of them is right
    language: str  # of `targets`
    is_matched: bool  # `Glossary.find_terms` finds it, so the translator is asked to use it


def find_term_cases(glossary: Glossary, sources: Sequence[str], references: Sequence[str]) -> list[TermCase]:
    """Collect the terms on which `score` measures term use. They are the same for every system.

    A term is required if the source line has it and the reference has its target. This includes a term that
    the matcher misses, such as one inside a longer word, so that matching less cannot raise the score.

    Args:
        glossary: The result of `read_glossary`.
        sources: The source lines.
        references: One reference translation for each source line.
    """
    check_line_count(references, sources, "source")
    terms_by_source: dict[str, list[Term]] = {}
    for source, target in glossary.terms:
        term = Term(strip_qualifier(source), strip_qualifier(target))
        terms_by_source.setdefault(fold_case(term.source), []).append(term)
    lengths = sorted({len(key) for key in terms_by_source if len(key) >= _MIN_EMBEDDED_TERM_LENGTH})

    def iter_candidates(index: int, line: str) -> Iterator[TermCase]:
        folded_line, matches = fold_case(line), glossary.find_terms(line)
        for match in matches:
            yield TermCase(
                index, match.source, (match.target, *match.alternatives), glossary.target_language, True
            )
        # A part of a longer matched term is not required by itself.
        for start, end in zip(
            [0, *(match.end for match in matches)],
            [*(match.start for match in matches), len(line)],
            strict=True,
        ):
            for offset in range(start, end):
                keys = (folded_line[offset : offset + length] for length in lengths if offset + length <= end)
                for terms in filter(None, map(terms_by_source.get, keys)):
                    yield TermCase(
                        index,
                        terms[0].source,
                        tuple(term.target for term in terms),
                        glossary.target_language,
                        False,
                    )

    cases: dict[tuple[int, str], TermCase] = {}
    for index, (line, reference) in enumerate(zip(sources, references, strict=True)):
        for case in iter_candidates(index, line):
            if _contains_target(reference, case):
                cases.setdefault((index, fold_case(case.source)), case)
    return list(cases.values())


def compute_term_use(cases: Sequence[TermCase], hypotheses: Sequence[str]) -> dict[str, Any]:
    """Return the numbers of required, matched and used terms, and the fraction that is used."""
    used_count = sum(_contains_target(hypotheses[case.line], case) for case in cases)
    return {
        "cases": len(cases),
        "matched": sum(case.is_matched for case in cases),
        "right": used_count,
        "accuracy": used_count / len(cases) if cases else None,
    }


def _contains_target(text: str, case: TermCase) -> bool:
    return any(contains_term(text, target, case.language) for target in case.targets)
