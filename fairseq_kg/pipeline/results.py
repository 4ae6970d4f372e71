"""Translation of a run's test sets, and scoring of every system on the same name cases."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from fairseq_kg.annotation.methods import PlainMethod
from fairseq_kg.config import Device, Inputs, Method
from fairseq_kg.formats.parallel import get_corpus_name
from fairseq_kg.inference.translator import Translator
from fairseq_kg.linking import Linker, compute_coverage
from fairseq_kg.pipeline.stages import FORMAT
from fairseq_kg.preprocessing.pairs import iter_pairs, read_sides
from fairseq_kg.scoring.metrics import find_leaked_lines, score
from fairseq_kg.scoring.name_accuracy import name_cases
from kge.utils.console import track_progress
from kge.utils.storage import read_json, write_file_atomically, write_json

_LINES_PER_WORKER = 5000  # a worker takes seconds to start


class System(NamedTuple):
    method: Method
    shuffled: bool = False  # a control, whose vectors are permuted among the entities or tokens

    @property
    def name(self) -> str:
        return self.method + "-shuffled" * self.shuffled

    @property
    def baseline(self) -> System:
        """The system to test significance against: plain or, for a control, its unshuffled method."""
        return System(self.method if self.shuffled else PlainMethod.name)


Outputs = Mapping[System, Mapping[str, Path]]  # each system's file for each test set


def get_test_sets(inputs: Inputs) -> dict[str, Path]:
    """Return the test corpora by name. Duplicate names get a numeric suffix."""
    names = list(map(get_corpus_name, inputs.test))
    return {
        f"{name}-{index + 1}" if names.count(name) > 1 else name: corpus
        for index, (name, corpus) in enumerate(zip(names, inputs.test, strict=True))
    }


def translate_lines(
    model_directory: Path, lines: list[str], device: Device | None, output_path: Path
) -> None:
    """Translate at the default precision of `translate`. Write JSON, and the text alone as a .txt file."""
    translations = []
    with track_progress(f"translating {output_path.stem}", len(lines)) as report_progress:
        translator = Translator(model_directory, device=device)
        for translation in translator.stream(lines, buffer=250):
            translations.append(translation)
            report_progress(len(translations), "")
    texts = [translation.text for translation in translations]
    with write_file_atomically(output_path.with_suffix(".txt")) as temporary_path:
        temporary_path.write_bytes("".join(f"{text}\n" for text in texts).encode())
    forced = [translation.forced for translation in translations]
    write_json(
        output_path, {"format": FORMAT, "lines": texts, "forced": forced, "precision": translator.precision}
    )


def compare_systems(inputs: Inputs, outputs: Outputs, index_directory: Path | None) -> dict[str, Any]:
    """Return each test set's link coverage, name cases, leaked line count and scores by system."""
    test_sets = get_test_sets(inputs)
    line_count = len(outputs) * sum(len(read_sides(inputs, corpus)[0]) for corpus in test_sets.values())
    worker_count = max(1, min(joblib.cpu_count(), len(test_sets), line_count // _LINES_PER_WORKER))
    results = joblib.Parallel(worker_count)(
        joblib.delayed(_score_test_set)(
            inputs, corpus, {system: paths[name] for system, paths in outputs.items()}, index_directory
        )
        for name, corpus in test_sets.items()
    )
    return dict(zip(test_sets, results, strict=True))


def _score_test_set(
    inputs: Inputs, corpus: Path, paths: Mapping[System, Path], index_directory: Path | None
) -> dict[str, Any]:
    linker = Linker(index_directory, ner=inputs.ner) if index_directory else None
    sources, references = read_sides(inputs, corpus)
    cases = name_cases(linker, sources, references, _iter_training_sources(inputs)) if linker else []
    leaked = find_leaked_lines(sources, _iter_training_sources(inputs))
    outputs = {system: read_json(path, FORMAT) for system, path in paths.items()}
    scores = {}
    for system, output in outputs.items():
        baseline = system.baseline
        baseline_lines = outputs[baseline]["lines"] if baseline != system and baseline in outputs else None
        metrics = score(
            output["lines"], references, cases, output["forced"], inputs.target_lang, baseline_lines, leaked
        )
        metrics["precision"] = output["precision"]
        scores[system.name] = metrics | {"against": baseline.name} if baseline_lines else metrics
    coverage = linker and compute_coverage(linker, sources)
    return {"coverage": coverage, "cases": cases, "leaked": len(leaked), "methods": scores}


def _iter_training_sources(inputs: Inputs) -> Iterator[str]:
    return (source for source, _ in iter_pairs(inputs, "train"))
