"""Corpus-level translation metrics and paired significance tests."""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import Any, cast

from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from fairseq_kg.formats.languages import get_primary_language
from fairseq_kg.scoring.name_accuracy import NameCase, check_line_count, compute_name_accuracy
from fairseq_kg.scoring.term_use import TermCase, compute_term_use

BOOTSTRAP_SAMPLES = 1000

log = logging.getLogger(__name__)


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    cases: Sequence[NameCase] = (),
    forced: Sequence[Sequence[str]] | None = None,
    target_lang: str = "",
    baseline: Sequence[str] | None = None,
    leaked: Collection[int] = (),
    term_cases: Sequence[TermCase] | None = None,
) -> dict[str, Any]:
    """Compute BLEU and chrF (0 to 100) with their signatures, and name accuracy (0 to 1).

    Args:
        hypotheses: The system's translations.
        references: One reference translation for each hypothesis.
        cases: The result of `name_cases`, for name accuracy.
        forced: The names that were appended to each hypothesis. They do not count as correct.
        target_lang: The target language, which selects the BLEU tokenizer.
        baseline: Another system's translations. Adds "p_values" from sacreBLEU's paired bootstrap test,
            which has a fixed seed.
        leaked: The zero-based indices of the lines that occur in the training text. Adds "without_leaked",
            with BLEU and chrF of the other lines, or None if there are none.
        term_cases: The result of `find_term_cases`. Adds "terms", with the term use (0 to 1).
    """
    check_line_count(references, hypotheses, "output")
    result: dict[str, Any] = {}
    p_values: dict[str, Any] = {}
    for key, metric in _build_metrics(target_lang, references).items():
        if baseline is None:
            result[key] = metric.corpus_score(hypotheses, None).score
        else:
            check_line_count(references, baseline, "baseline")
            result[key], p_values[key], p_values[f"{key}_signature"] = _run_paired_test(
                metric, baseline, hypotheses
            )
        result[f"{key}_signature"] = str(metric.get_signature())
    result["names"] = compute_name_accuracy(cases, hypotheses, forced)
    if term_cases is not None:
        result["terms"] = compute_term_use(term_cases, hypotheses)
    if leaked:
        result["without_leaked"] = _score_other_lines(hypotheses, references, set(leaked), target_lang)
    return result | {"p_values": p_values} if p_values else result


def find_leaked_lines(sources: Sequence[str], training: Iterable[str]) -> list[int]:
    """Return the indices of the non-blank `sources` that occur in `training`, ignoring case and spacing."""
    keys = list(map(_normalize_line, sources))
    leaked_keys = set(filter(None, keys)).intersection(map(_normalize_line, training))
    return [index for index, key in enumerate(keys) if key in leaked_keys]


def warn_about_leaked_lines(test_name: str, leaked_count: int) -> None:
    if leaked_count:
        log.warning(
            "%d source lines of %s occur in the training text; BLEU and chrF are also given without them",
            leaked_count,
            test_name,
        )


def _normalize_line(line: str) -> str:
    return "".join(line.split()).casefold()


def _score_other_lines(
    hypotheses: Sequence[str], references: Sequence[str], excluded: set[int], target_lang: str
) -> dict[str, float] | None:
    if not (indices := [index for index in range(len(references)) if index not in excluded]):
        return None
    metrics = _build_metrics(target_lang, [references[index] for index in indices])
    lines = [hypotheses[index] for index in indices]
    return {key: metric.corpus_score(lines, None).score for key, metric in metrics.items()}


def significance(
    baseline: Sequence[str], hypotheses: Sequence[str], references: Sequence[str], target_lang: str = ""
) -> dict[str, Any]:
    """Return the "p_values" of `score`, with the keys "bleu" and "chrf". See `score` for the parameters."""
    return score(hypotheses, references, target_lang=target_lang, baseline=baseline)["p_values"]


def _run_paired_test(
    metric: BLEU | CHRF, baseline: Sequence[str], hypotheses: Sequence[str]
) -> tuple[float, float, str]:
    """Return the score of `hypotheses`, the p-value and the test's signature."""
    systems = [("baseline", baseline), ("system", hypotheses)]
    signatures, results = PairedTest(systems, {"": metric}, None, "bs", BOOTSTRAP_SAMPLES)()
    ((name, signature),) = signatures.items()
    baseline_result, system_result = cast(list[Any], results[name])
    # sacreBLEU counts the samples whose difference exceeds the observed one, so a tie would be significant.
    return (
        system_result.score,
        1.0 if baseline_result.score == system_result.score else system_result.p_value,
        str(signature),
    )


def _build_metrics(target_lang: str, references: Sequence[str]) -> dict[str, BLEU | CHRF]:
    # sacreBLEU's default tokenizers for Japanese and Korean require MeCab.
    tokenizer = {"zh": "zh", "ja": "char", "ko": "char"}.get(get_primary_language(target_lang), "13a")
    return {"bleu": BLEU(tokenize=tokenizer, references=[references]), "chrf": CHRF(references=[references])}
