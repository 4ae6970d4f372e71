"""Measures term use, chrF and CPU time with and without a glossary.

    python benchmarks/terminology.py google-t5/t5-small wmt25-ende.jsonl iate-ende.jsonl --out DIR

The files and their glossaries are those of term_matching.py. The translations are written to --out.
"""

import json
import time
from collections import Counter
from pathlib import Path

import fairseq_kg
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.linking.glossary import contains_term
from measuring import create_parser, print_header, print_row


def build_glossary(records: list[dict]) -> dict[str, str]:
    """Map each annotated term to its commonest target."""
    term_counts = Counter(term for record in records for term in record["terms"].items())
    return dict(term for term, _ in reversed(term_counts.most_common()))


def format_scores(records: list[dict], outputs: list[str]) -> list[str]:
    """Return the cells for term use, BLEU and chrF."""
    glossary = build_glossary(records)
    outcomes = [
        contains_term(output, target, "de")
        for record, output in zip(records, outputs, strict=True)
        for source, target in record["terms"].items()
        if glossary[source] == target
    ]
    scores = fairseq_kg.score(outputs, [record["de"] for record in records])
    term_use = f"{sum(outcomes) / len(outcomes):.1%} of {len(outcomes)}"
    return [term_use, f"{scores['bleu']:.1f}", f"{scores['chrf']:.1f}"]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    print_header(
        "test set", "glossary", "term use", "BLEU", "chrF", "lines with a warning", "CPU seconds", left=2
    )
    for path in args.files:
        records = list(map(json.loads, read_lines(path)))
        for system, glossary in (("without", ()), ("with", build_glossary(records))):
            translator = fairseq_kg.Translator(args.model, source_lang="en", target_lang="de")
            start_time = time.process_time()
            translations = list(translator.stream([record["en"] for record in records], glossary=glossary))
            seconds = time.process_time() - start_time
            outputs = [translation.text for translation in translations]
            (args.out / f"{path.stem}.{system}.json").write_text(json.dumps(outputs))
            warning_count = sum(bool(translation.warnings) for translation in translations)
            print_row(path.stem, system, *format_scores(records, outputs), warning_count, f"{seconds:.0f}")


if __name__ == "__main__":
    main()
