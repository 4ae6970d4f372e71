"""The baseline for each feature of fairseq_kg. Each function returns the workload to time."""

import argparse
import shlex
import sys
from importlib import import_module

from features.feature import Workload, clear_directory, read_lines, read_rows, write_lines

TRAINING = """--cpu --optimizer adam --lr 5e-4 --criterion label_smoothed_cross_entropy --label-smoothing 0.1
    --max-tokens 1024 --required-batch-size-multiple 1 --num-workers 0 --disable-validation
    --no-epoch-checkpoints --skip-invalid-size-inputs-valid-test"""
TINY = "--arch transformer --share-all-embeddings " + " ".join(
    f"--{side}-layers 2 --{side}-embed-dim 128 --{side}-ffn-embed-dim 512 --{side}-attention-heads 4 "
    f"--{side}-normalize-before"
    for side in ("encoder", "decoder")
)


def build_fairseq_command(command: str) -> Workload:
    """One of fairseq's commands, in this process. Its call loads the model, so ours beside it does too."""
    words = shlex.split(command)
    main = import_module(words[0].replace("fairseq-", "fairseq_cli.")).cli_main

    def run_workload() -> None:
        sys.argv = words
        main()

    return run_workload


def build_link(with_graph: bool = False) -> Workload:
    import spacy
    from spacy.matcher import PhraseMatcher

    language = spacy.blank("en")
    matcher = PhraseMatcher(language.vocab)
    names = [(entity, name) for entity, name, *_ in read_rows("names.tsv")]
    if with_graph:
        unnamed = {entity for row in read_rows("graph.tsv") for entity in row[::2]} - {
            entity for entity, _ in names
        }
        names += [(entity, entity.replace("_", " ")) for entity in unnamed]
    for entity, name in names:
        matcher.add(entity, [language.make_doc(name)])
    return lambda: [
        spacy.util.filter_spans(matcher(document, as_spans=True))
        for document in language.pipe(read_lines("text.en"))
    ]


def _build_binarizer(out: str) -> Workload:
    import sentencepiece

    processor = sentencepiece.SentencePieceProcessor("run/sentencepiece.model")
    write_lines(
        "dictionary", [f"{processor.id_to_piece(token_id)} 1" for token_id in range(4, len(processor))]
    )
    flags = (
        "-s en -t de --trainpref pieces --validpref few --joined-dictionary --srcdict dictionary --workers 2"
    )
    preprocess = build_fairseq_command(f"fairseq-preprocess {flags} --destdir {out}")

    def run_workload(sources: list[str], targets: list[str]) -> None:
        for language, text in (("en", sources), ("de", targets)):
            write_lines(f"pieces.{language}", list(map(" ".join, processor.encode(text, out_type=str))))
        clear_directory(out)
        preprocess()

    return run_workload


def build_prepare() -> Workload:
    binarize = _build_binarizer("stock")
    return lambda: binarize(read_lines("text.en"), read_lines("text.de"))


def build_link_and_prepare() -> Workload:
    """It matches the same names as ours, but takes neither the graph's facts nor its vectors."""
    import_module("spacy")
    work = build_prepare()
    return lambda: (build_link(with_graph=True)(), work())


def build_prepare_graph() -> Workload:
    binarize = _build_binarizer("scratch")

    def run_workload() -> None:
        triples = [[cell.replace("_", " ") for cell in row] for row in read_rows("triples.tsv")]
        pairs = [pair for h, r, t in triples for pair in ((f"{r} {h}", t), (f"{r} {t}", h))]
        binarize(*map(list, zip(*pairs, strict=True)))

    return run_workload


def build_export() -> Workload:
    import torch
    from ctranslate2.converters import FairseqConverter

    import_module("fairseq")
    torch.serialization.add_safe_globals([argparse.Namespace])
    return lambda: FairseqConverter("stock-checkpoints/checkpoint_last.pt", "stock").convert(
        clear_directory()
    )


def build_generate(name: str) -> Workload:
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModelForSeq2SeqLM.from_pretrained(name)
    text = sorted((f"translate English to German: {line}" for line in read_lines("short.en")), key=len)

    def run_workload() -> None:
        for first in range(0, len(text), 16):
            batch = tokenizer(text[first : first + 16], return_tensors="pt", padding=True)
            tokenizer.batch_decode(model.generate(**batch, num_beams=5, max_new_tokens=200))

    return run_workload


def build_score() -> Workload:
    from sacrebleu.metrics import BLEU, CHRF
    from sacrebleu.significance import PairedTest

    systems, references = (
        [(system, read_lines(f"{system}.de")) for system in ("system2", "system1")],
        [read_lines("text.de")],
    )
    metrics = {"BLEU": BLEU, "chrF": CHRF}
    return lambda: PairedTest(
        systems, {name: metric(references=references) for name, metric in metrics.items()}, None, "bs"
    )()
