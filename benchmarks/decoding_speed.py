"""`translate` beside fairseq-generate, as whole processes; and linking, with an index of a million names.

    python benchmarks/decoding_speed.py decode RUN/METHOD --text PREFIX
    python benchmarks/decoding_speed.py link --graph FILE --names FILE --text PREFIX

RUN/METHOD is a directory of `fairseq-kg run`, and PREFIX the text of its --split. fairseq-generate reads that
text ready linked and binarized, while `translate` starts from the raw lines.
"""

import argparse
import random
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import fairseq_kg
from fairseq_kg.formats.parallel import read_pairs
from measuring import create_parser, measure_process

BUILD = "import sys, fairseq_kg as f; f.build_index(sys.argv[1], None, sys.argv[2], 'en', 'de')"
OPEN = "import sys, fairseq_kg as f; assert f.Linker(sys.argv[1]).link(sys.argv[2])"


def time_decoding(args: argparse.Namespace, sources: list[str], references: list[str]) -> None:
    flags = f"""
        --task kg_translation --beam 5 --gen-subset {args.split} --max-tokens {args.max_tokens}
        --path {args.method / "checkpoints/checkpoint_best.pt"} --num-workers 0
    """
    plugin = "--user-dir", fairseq_kg.USER_DIR
    seconds, peak, output, _ = measure_process(
        "fairseq-generate", args.method / "data-bin", *plugin, *flags.split()
    )
    output_by_id = dict(re.findall(r"^D-(\d+)\t\S+\t(.*)$", output, re.MULTILINE))
    fairseq_lines = [output_by_id[str(index)] for index in range(len(sources))]
    rows = {"`fairseq-generate`": (seconds, peak, fairseq_lines)}
    for precision in ("float32", "int8"):
        flags = "translate", args.method / "model", "--beam", 5, "--precision", precision
        *figures, output, _ = measure_process("fairseq-kg", *flags, stdin="\n".join(sources))
        rows[f"`translate`, {precision}"] = *figures, output.split("\n")[:-1]
    print(f"| {len(sources):,} lines | seconds | ratio | peak GB | BLEU | the same output |")
    print("|---|--:|--:|--:|--:|--:|")
    for title, (elapsed, peak, lines) in rows.items():
        bleu, agreement = (
            fairseq_kg.score(lines, references)["bleu"],
            sum(map(str.__eq__, lines, fairseq_lines, strict=True)) / len(lines),
        )
        print(
            f"| {title} | {elapsed:.1f} | {seconds / elapsed:.1f}x | "
            f"{peak:.2f} | {bleu:.2f} | {agreement:.1%} |"
        )


def time_linking(args: argparse.Namespace, sources: list[str], references: list[str]) -> None:
    def measure_throughput(linker: fairseq_kg.Linker) -> str:
        start_time = time.perf_counter()
        links = sum(map(len, linker.link_all(sources)))
        return f"{len(sources) / (time.perf_counter() - start_time):,.0f} sentences/s, {links:,} links"

    print(
        "the graph and the names:",
        measure_throughput(fairseq_kg.linker_for(args.graph, args.names, target_lang="de")),
    )
    generator = random.Random(0)
    words = sorted({word for line in sources + references for word in line.split() if word.isalpha()})

    def generate_name() -> str:
        return " ".join(generator.choices(words, k=generator.randint(2, 3))).title()

    with TemporaryDirectory() as temporary_directory:
        names, index = Path(temporary_directory, "names.tsv"), Path(temporary_directory, "index")
        rows = [f"e{index}\t{generate_name()}\t{generate_name()}\n" for index in range(args.count)]
        names.write_text("".join(rows) + "q\tQuux Bar\n", encoding="utf-8")
        del rows
        seconds, peak, *_ = measure_process("python", "-c", BUILD, index, names)
        print(f"{args.count:,} names: indexed in {seconds:.1f} s and {peak:.2f} GB")
        print(f"reopened in {measure_process('python', '-c', OPEN, index, 'at Quux Bar').seconds:.2f} s")
        print("with them:", measure_throughput(fairseq_kg.Linker(index)))


def main() -> None:
    parser = create_parser(__doc__)
    parts = parser.add_subparsers(required=True)
    decoding, linking = parts.add_parser("decode"), parts.add_parser("link")
    decoding.add_argument("method", type=Path)
    decoding.add_argument("--split", default="test")
    decoding.add_argument("--max-tokens", type=int, default=4096, help="fairseq-generate's batch")
    linking.add_argument("--graph", required=True)
    linking.add_argument("--names", required=True)
    linking.add_argument("--count", type=int, default=1_000_000)
    for part, work in ((decoding, time_decoding), (linking, time_linking)):
        part.add_argument("--text", type=Path, required=True)
        part.set_defaults(work=work)
    args = parser.parse_args()
    args.work(args, *map(list, zip(*read_pairs(args.text, "en", "de"), strict=True)))


if __name__ == "__main__":
    main()
