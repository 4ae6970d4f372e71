"""Training beside stock fairseq's Transformer of the same size; and `prepare` on two sizes of corpus.

    python benchmarks/translation_speed.py --train PREFIX... --valid PREFIX --graph FILE --names FILE \\
        --embeddings DIR --spm FILE

The stock trainer gets the same tokens through fairseq-preprocess, and never loads the plugin.
"""

import argparse
import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fairseq_kg
from fairseq_kg.annotation.annotator import Annotator
from fairseq_kg.data.data_bin import IndexedTokenDataset
from fairseq_kg.tokenization.tokens import UNK
from measuring import create_parser, measure_process

SIZES = {"kg_transformer_tiny": (2, 128, 1024, 200), "kg_transformer": (3, 256, 2048, 50)}
TRAINING = """
    --cpu --seed 1 --dropout 0.1 --criterion label_smoothed_cross_entropy --label-smoothing 0.1
    --optimizer adam --lr 5e-4 --clip-norm 1 --required-batch-size-multiple 1 --num-workers 0
    --no-save --disable-validation --log-format json --log-interval 10
"""
TRAINING_PAIRS = 30_000


def measure_prepare(
    args: argparse.Namespace, method: str, train: list[str], out: Path
) -> tuple[float, float]:
    """Seconds for the whole command, and the peak GB of its largest process."""
    files = "--graph", args.graph, "--names", args.names, "--embeddings", args.embeddings, "--spm", args.spm
    text = "-s", args.source_lang, "-t", args.target_lang, "--train", *train, "--valid", args.valid
    return measure_process("fairseq-kg", "prepare", *text, *files, "--method", method, "--out", out)[:2]


def time_preparing(args: argparse.Namespace, temporary_directory: Path) -> None:
    print("| `prepare --method tag` | seconds | pairs/s | peak GB |\n|---|--:|--:|--:|")
    for copies in (1, args.copies):
        seconds, peak = measure_prepare(args, "tag", args.train * copies, temporary_directory / "tag")
        pairs = len(IndexedTokenDataset(temporary_directory / "tag", "train", "source"))
        print(f"| {pairs:,} pairs | {seconds:.1f} | {pairs / seconds:,.0f} | {peak:.2f} |", flush=True)


def write_sample(args: argparse.Namespace, out: Path) -> None:
    for language in (args.source_lang, args.target_lang):
        lines = [
            line
            for prefix in args.train
            for line in Path(f"{prefix}.{language}").read_bytes().split(b"\n")[:-1]
        ]
        chosen = np.random.default_rng(0).permutation(len(lines))[:TRAINING_PAIRS]
        Path(f"{out}.{language}").write_bytes(b"".join(lines[index] + b"\n" for index in chosen))


def write_stock_data_bin(plugin_data_bin: Path, out: Path) -> None:
    """Binarize the same token ids, with a dictionary of the same size."""
    out.mkdir()
    token_ids = range(UNK + 1, len(Annotator(plugin_data_bin).tokenizer))
    (out / "dictionary").write_text("".join(f"{token_id} 1\n" for token_id in token_ids))
    for side in ("source", "target"):
        sentences = IndexedTokenDataset(plugin_data_bin, "train", side)
        lines = (" ".join(map(str, sentences[index][:-1])) for index in range(len(sentences)))
        (out / f"text.{side}").write_text("\n".join(lines) + "\n")
    flags = "-s", "source", "-t", "target", "--trainpref", out / "text", "--joined-dictionary"
    measure_process("fairseq-preprocess", *flags, "--srcdict", out / "dictionary", "--destdir", out)


def measure_training(data_bin: Path, *flags: object) -> tuple[float, float]:
    """Return the target tokens per second that fairseq logs after ten updates, and the last loss."""
    run = measure_process("fairseq-train", data_bin, *TRAINING.split(), "--save-dir", data_bin, *flags)
    records = [
        json.loads(match) for match in re.findall(r"\| train_inner \| (\{.*\})", run.output + run.log)
    ][1:]
    words, speeds = (np.array([float(record[key]) for record in records]) for key in ("wpb", "wps"))
    return words.sum() / (words / speeds).sum(), float(records[-1]["loss"])


def time_training(args: argparse.Namespace, temporary_directory: Path) -> None:
    write_sample(args, temporary_directory / "sample")
    measure_prepare(args, "kg", [str(temporary_directory / "sample")], temporary_directory / "kg")
    measure_prepare(args, "plain", [str(temporary_directory / "sample")], temporary_directory / "plain")
    write_stock_data_bin(temporary_directory / "plain", temporary_directory / "stock")
    print("\n| training | words/s | ratio | last loss |\n|---|--:|--:|--:|")
    for architecture, (layers, width, tokens, updates) in SIZES.items():
        shared = "--max-tokens", tokens, "--max-update", updates
        size = " ".join(
            f"--{side}-layers {layers} --{side}-embed-dim {width} --{side}-ffn-embed-dim {4 * width} "
            f"--{side}-attention-heads 4 --{side}-normalize-before"
            for side in ("encoder", "decoder")
        )
        plugin = "--user-dir", fairseq_kg.USER_DIR, "--task", "kg_translation", "--arch", architecture
        stock = measure_training(
            temporary_directory / "stock",
            *shared,
            "--arch",
            "transformer",
            "--share-all-embeddings",
            *size.split(),
        )
        for title, (speed, loss) in {
            f"stock, {layers}+{layers} layers of {width}": stock,
            f"`{architecture}`, method `kg`": measure_training(temporary_directory / "kg", *shared, *plugin),
            "the same with `--cpu-float32`": measure_training(
                temporary_directory / "kg", *shared, *plugin, "--cpu-float32"
            ),
        }.items():
            print(f"| {title} | {speed:,.0f} | {speed / stock[0]:.2f}x | {loss:.2f} |", flush=True)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--train", nargs="+", required=True)
    for name in ("valid", "graph", "names", "embeddings", "spm"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("-s", "--source-lang", default="en")
    parser.add_argument("-t", "--target-lang", default="de")
    parser.add_argument("--copies", type=int, default=4)
    parts = {"prepare": time_preparing, "train": time_training}
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    with TemporaryDirectory() as temporary_directory:
        for part in args.parts:
            parts[part](args, Path(temporary_directory))


if __name__ == "__main__":
    main()
