"""report.html: one self-contained page that compares the systems of a run."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from fairseq_kg.config import Inputs
from fairseq_kg.linking.surface_forms import find_name
from fairseq_kg.pipeline.results import Outputs, get_test_sets
from fairseq_kg.pipeline.stages import FORMAT
from fairseq_kg.preprocessing.pairs import read_sides
from fairseq_kg.scoring.metrics import BOOTSTRAP_SAMPLES
from fairseq_kg.scoring.name_accuracy import NameCase
from kge.utils.storage import read_json, write_file_atomically

_SIGNIFICANCE_LEVEL = 0.05
_MAX_NAME_EXAMPLES, _MAX_EXAMPLES = 8, 12
_MAX_CURVE_POINTS = 60

MarkedText = list[tuple[str, bool]]  # the segments of a line, and whether each is a name


def write_report(inputs: Inputs, results: dict[str, Any], outputs: Outputs, path: Path) -> None:
    """Render `results`, the contents of results.json, with example sentences from `outputs`."""
    examples = {}
    for name, corpus in get_test_sets(inputs).items():
        sources, references = read_sides(inputs, corpus)
        systems = {system.name: read_json(files[name], FORMAT)["lines"] for system, files in outputs.items()}
        cases = [NameCase(*case) for case in results["tests"][name]["cases"]]
        examples[name] = _select_examples(sources, references, systems, cases)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairseq_kg.pipeline", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    precisions = {
        scores["precision"] for test in results["tests"].values() for scores in test["methods"].values()
    }
    page = environment.get_template("report.html").render(
        inputs=inputs,
        systems=list(outputs),
        examples=examples,
        precisions=sorted(precisions),
        plot=_plot_curves(results["curves"]),
        significance_level=_SIGNIFICANCE_LEVEL,
        resamples=BOOTSTRAP_SAMPLES,
        **results,
    )
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")


def _select_examples(
    sources: Sequence[str],
    references: Sequence[str],
    systems: Mapping[str, Sequence[str]],
    cases: Iterable[NameCase],
) -> list[dict[str, MarkedText]]:
    """Select the first lines where systems differ on a name, correct or not, then others that differ."""
    names: dict[int, list[NameCase]] = defaultdict(list)
    for case in cases:
        names[case.line].append(case)
    outputs = list(zip(*systems.values(), strict=True))
    mismatches = [line for line, texts in enumerate(outputs) if len(set(texts)) > 1 or len(systems) == 1]
    name_mismatches = [
        line
        for line in mismatches
        if any(
            len({bool(find_name(text, case.target)) for text in outputs[line]}) > 1 for case in names[line]
        )
    ]
    examples = []
    for line in list(dict.fromkeys(name_mismatches[:_MAX_NAME_EXAMPLES] + mismatches))[:_MAX_EXAMPLES]:
        texts = {"reference": references[line], **dict(zip(systems, outputs[line], strict=True))}
        targets = [case.target for case in names[line]]
        source = _mark_names(sources[line], [case.source for case in names[line]])
        examples.append(
            {"source": source} | {label: _mark_names(text, targets) for label, text in texts.items()}
        )
    return examples


def _mark_names(text: str, names: Iterable[str]) -> MarkedText:
    segments, offset = [], 0
    spans = (span for name in names for span in find_name(text, name))
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= offset:
            segments += [(text[offset:start], False), (text[start:end], True)]
            offset = end
    return [*segments, (text[offset:], False)]


def _plot_curves(curves: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> str:
    """Return the learning curves as a base64-encoded SVG image."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3.6), layout="constrained")
    train, valid = figure.subplots(1, 2)
    for system, curve in curves.items():
        style = "--" if system.endswith("shuffled") else "-"
        points = np.reshape(curve["train"], (-1, 2))
        windows = np.array_split(points, min(_MAX_CURVE_POINTS, len(points))) if len(points) else []
        train.plot(*np.reshape([window.mean(0) for window in windows], (-1, 2)).T, style, linewidth=1)
        valid.plot(*np.reshape(curve["valid"], (-1, 2)).T, style, marker=".", linewidth=1, label=system)
    for axes, title in ((train, "training"), (valid, "validation")):
        axes.set(title=title, xlabel="updates", ylabel="bits per token")
        axes.grid(alpha=0.3)
    valid.legend()
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return base64.b64encode(image.getvalue()).decode()
