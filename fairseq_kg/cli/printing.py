"""Formatting of translation scores as tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kge.utils.console import print_table

SCORE_COLUMNS = (
    "BLEU",
    "chrF",
    "p (BLEU)",
    "names",
    "differing names",
    "distinct names",
    "unseen names",
    "forced",
)


def format_accuracy(group: Mapping[str, Any]) -> str:
    return f"{100 * group['accuracy']:.1f}% of {group['cases']}" if group["cases"] else "-"


def format_score_row(scores: Mapping[str, Any]) -> list[str]:
    """Format the result of `score` as one cell for each of `SCORE_COLUMNS`."""
    p_value = f"{scores['p_values']['bleu']:.3f}" if "p_values" in scores else "-"
    return [
        f"{scores['bleu']:.1f}",
        f"{scores['chrf']:.1f}",
        p_value,
        *map(format_accuracy, scores["names"].values()),
        str(scores["names"]["all"]["forced"]),
    ]


def format_leak_note(scores: Mapping[str, Any]) -> str:
    """Format the "without_leaked" entry of a result of `score`. Return "" if there is none."""
    if "without_leaked" not in scores:
        return ""
    if not (metrics := scores["without_leaked"]):
        return "every line is in the training text"
    return f"BLEU {metrics['bleu']:.1f} and chrF {metrics['chrf']:.1f} without lines of the training text"


def print_results(results: dict[str, Any], output_directory: Path) -> None:
    rows = []
    for test_name, test in results["tests"].items():
        for method, scores in test["methods"].items():
            same_as = results["same_as"].get(method)
            notes = filter(None, (same_as and f"same system as {same_as}", format_leak_note(scores)))
            rows.append((test_name, method, *format_score_row(scores), scores["precision"], "; ".join(notes)))
    print_table([("test set", "method", *SCORE_COLUMNS, "precision", "notes"), *rows])
    print(f"Report: {output_directory / 'report.html'}")
