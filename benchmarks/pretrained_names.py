"""What a names file does for a pretrained translator, and what its wrong rows and links cost.

    python benchmarks/pretrained_names.py google-t5/t5-small --names FILE --test PREFIX... --out DIR

"replaced" is the baseline that substitutes each target name for its mention, with no check. Only lines with
a name that differs in the target language are translated. Finished translations are kept in --out.
"""

import argparse
import json
from pathlib import Path

import fairseq_kg
from fairseq_kg.annotation.hints import count_name_occurrences
from fairseq_kg.formats.lines import read_lines
from fairseq_kg.linking import Mention
from fairseq_kg.linking.surface_forms import find_name
from measuring import create_parser


def list_differing_names(line: str, mentions: list[Mention]) -> list[str]:
    return [
        mention.target
        for mention in mentions
        if mention.target and mention.target != line[mention.start : mention.end]
    ]


def substitute_names(line: str, mentions: list[Mention]) -> str:
    for mention in reversed(mentions):
        line = line[: mention.start] + mention.get_target_name(line) + line[mention.end :]
    return line


def translate_cached(args: argparse.Namespace, file: str, lines: list[str], names: list[Path]) -> list[str]:
    if not (path := args.out / f"{file}.json").exists():
        languages = {"source_lang": args.source_lang, "target_lang": args.target_lang}
        path.write_text(json.dumps(fairseq_kg.Translator(args.model, names, **languages).translate(lines)))
    return json.loads(path.read_text())


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("--names", nargs="+", type=Path, required=True)
    parser.add_argument("--test", nargs="+", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("-s", "--source-lang", default="en")
    parser.add_argument("-t", "--target-lang", default="de")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    linker = fairseq_kg.linker_for((), args.names, args.source_lang, args.target_lang)
    pairs = [
        (line.strip(), reference)
        for prefix in args.test
        for line, reference in zip(
            *(read_lines(Path(f"{prefix}.{lang}")) for lang in (args.source_lang, args.target_lang)),
            strict=True,
        )
    ]
    rows = [
        (line, reference, substitute_names(line, mentions))
        for (line, reference), mentions in zip(
            pairs, linker.link_all([line for line, _ in pairs]), strict=True
        )
        if list_differing_names(line, mentions)
    ]
    sources, references, replaced = map(list, zip(*rows, strict=True))
    systems = {
        "without": translate_cached(args, "without", sources, []),
        "replaced": translate_cached(args, "replaced", replaced, []),
        "`--names`": translate_cached(args, "names", sources, args.names),
    }
    cases = fairseq_kg.name_cases(linker, sources, references)
    first_cases = {case.target: case for case in reversed(cases) if case.differing}.values()
    in_reference = [
        [bool(find_name(reference, name)) for name in list_differing_names(line, mentions)]
        for line, reference, mentions in zip(sources, references, linker.link_all(sources), strict=True)
    ]
    groups = {
        "with a differing name": range(len(sources)),
        "first with each distinct name": sorted({case.line for case in first_cases}),
        "the reference has it": [index for index, flags in enumerate(in_reference) if any(flags)],
        "the reference lacks it": [index for index, flags in enumerate(in_reference) if not any(flags)],
    }
    print("| BLEU / chrF (changed) | sentences |", " | ".join(systems), "| p |\n|---|--:|--:|--:|--:|--:|")
    for group, indices in groups.items():
        truth, *texts = ([lines[index] for index in indices] for lines in (references, *systems.values()))
        cells = []
        for lines in texts:
            scores, changed = (
                fairseq_kg.score(lines, truth),
                sum(map(str.__ne__, lines, texts[0], strict=True)),
            )
            cells.append(f"{scores['bleu']:.2f} / {scores['chrf']:.2f}" + f" ({changed})" * bool(changed))
        p_value = fairseq_kg.significance(texts[0], texts[-1], truth)["bleu"]
        print(f"| {group} | {len(indices):,} |", " | ".join(cells), f"| {p_value:.3f} |")

    tallies = [fairseq_kg.score(lines, references, cases)["names"] for lines in systems.values()]
    print("\n| names right | cases |", " | ".join(systems), "|\n|---|--:|--:|--:|--:|")
    for group in ("differing", "distinct"):
        accuracies = (f"{tally[group]['accuracy']:.1%}" for tally in tallies)
        print(f"| {group} | {tallies[0][group]['cases']:,} |", " | ".join(accuracies), "|")
    used = (
        [count_name_occurrences(lines[case.line], case.target, case.source) > 0 for case in first_cases]
        for lines in systems.values()
    )
    accuracies = (f"{sum(flags) / len(flags):.1%}" for flags in used)
    print(f"| distinct, with any ending | {len(first_cases):,} |", " | ".join(accuracies), "|")


if __name__ == "__main__":
    main()
