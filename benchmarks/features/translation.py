"""The features of fairseq_kg. `run` and `demo` only put these together."""

import argparse
import shlex
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import fairseq_kg
from features import translation_peers as peers
from features.feature import Feature, Workload, clear_directory, read_lines, read_rows, write_lines

# (small, large)
PAIRS, TRANSLATED, BY_PRETRAINED, UPDATES, TRIPLES, GRAPH_QUERY_COUNT = (
    (200, None),
    (1, 1000),
    (1, 100),
    (5, 100),
    (2000, 50_000),
    (1, 20),
)
PLUGIN = f"--user-dir {shlex.quote(str(fairseq_kg.USER_DIR))}"
SPM = "run/sentencepiece.model"


def write_inputs(args: argparse.Namespace, large: bool) -> None:
    for name, target in {"run": args.run, "graph.tsv": args.graph, "names.tsv": args.names}.items():
        Path(name).unlink(missing_ok=True)
        Path(name).symlink_to(target)
    text = {
        language: [line for prefix in args.text for line in read_lines(f"{prefix}.{language}")][
            : PAIRS[large]
        ]
        for language in ("en", "de")
    }
    for language, sequence in text.items():
        write_lines(f"text.{language}", sequence)
        write_lines(f"few.{language}", sequence[:10])
    write_lines("source.en", text["en"][: TRANSLATED[large]])
    write_lines("short.en", text["en"][: BY_PRETRAINED[large]])
    for number in (1, 2):  # two systems' outputs: the reference without every third or fourth word
        words = (line.split() for line in text["de"])
        write_lines(
            f"system{number}.de",
            [" ".join(word for n, word in enumerate(sequence, 1) if n % (number + 2)) for sequence in words],
        )
    write_lines("triples.tsv", read_lines(args.graph)[: TRIPLES[large]])
    triples = read_rows("triples.tsv")[:: TRIPLES[large] // GRAPH_QUERY_COUNT[large]]
    write_lines("links.tsv", [pattern for h, r, t in triples for pattern in (f"{h}\t{r}\t?", f"?\t{r}\t{t}")])
    write_lines("link.tsv", read_lines("links.tsv")[:1])
    write_lines("settings", [args.pretrained, str(UPDATES[large]), str(GRAPH_QUERY_COUNT[large])])


def list_features() -> dict[str, Feature]:
    pretrained, updates, query_count = read_lines("settings")
    head, relation, _ = read_rows("link.tsv")[0]
    training = f"{peers.TRAINING} --max-update {updates}"
    plugin_training = (
        f"fairseq-train tag {PLUGIN} --task kg_translation --arch kg_transformer_tiny {training}"
    )

    def bind_function(function: str, work: Callable[[Any], object]) -> Callable[[], Workload]:
        return lambda: partial(work, getattr(fairseq_kg, function))

    def bind_instance(
        kind: str, *arguments: Any, work: Callable[[Any], object], **options: Any
    ) -> Callable[[], Workload]:
        return lambda: partial(work, getattr(fairseq_kg, kind)(*arguments, **options))

    def build_prepare_feature(
        method: str, peer_name: str, peer: Callable[[], Workload], **files: str
    ) -> Feature:
        files |= {"train": "text", "valid": "few", "spm": SPM}
        flags = " ".join(f"--{name} {file}" for name, file in files.items())
        inputs = partial(fairseq_kg.Inputs, source_lang="en", target_lang="de", **files)
        call = bind_function("prepare", lambda prepare: prepare(inputs(), method, clear_directory()))
        return Feature(
            f"fairseq-kg prepare -s en -t de {flags} --method {method} --out {method}", call, peer_name, peer
        )

    def bind_interactive(directory: str, task: str, file: str, beam: int) -> Callable[[], Workload]:
        flags = (
            f"--task {task} --path {directory}/checkpoints/checkpoint_best.pt --beam {beam} --input {file}"
        )
        flags += f" --buffer-size 1000 --max-tokens {20_480 // beam}"
        return partial(
            peers.build_fairseq_command, f"fairseq-interactive {directory}/data-bin {PLUGIN} {flags}"
        )

    def score_systems(score: Any) -> None:
        score(read_lines("system1.de"), read_lines("text.de"), baseline=read_lines("system2.de"))

    return {
        "`fairseq-kg --help`; import": Feature(
            "fairseq-kg --help",
            lambda: lambda: fairseq_kg.Translator,
            "import fairseq",
            lambda: lambda: import_module("fairseq_cli.interactive"),
            has_input=False,
        ),
        "link": Feature(
            "fairseq-kg link --names names.tsv",
            bind_instance(
                "linker_for",
                (),
                "names.tsv",
                work=lambda linker: list(linker.link_all(read_lines("text.en"))),
            ),
            "spaCy's PhraseMatcher",
            peers.build_link,
            "text.en",
        ),
        "prepare plain": build_prepare_feature(
            "plain", "SentencePiece, fairseq-preprocess", peers.build_prepare
        ),
        "prepare tag": build_prepare_feature(
            "tag",
            "those and PhraseMatcher",
            peers.build_link_and_prepare,
            graph="graph.tsv",
            names="names.tsv",
            embeddings="run/embeddings",
        ),
        "fairseq-train": Feature(
            f"{plugin_training} --save-dir checkpoints",
            lambda: peers.build_fairseq_command(f"{plugin_training} --save-dir {clear_directory()}"),
            "the stock Transformer",
            lambda: peers.build_fairseq_command(
                f"fairseq-train stock {peers.TINY} {training} "
                f"--save-dir {clear_directory('stock-checkpoints')}"
            ),
        ),
        "export a translator": Feature(
            "fairseq-kg export tag --checkpoint checkpoints/checkpoint_last.pt --out model",
            bind_function(
                "export", lambda export: export("tag", ["checkpoints/checkpoint_last.pt"], clear_directory())
            ),
            "CTranslate2's converter",
            peers.build_export,
            has_input=False,
        ),
        "translate": Feature(
            "fairseq-kg translate run/tag/model",
            bind_function(
                "Translator", lambda load: load("run/tag/model").translate(read_lines("source.en"))
            ),
            "fairseq-interactive",
            bind_interactive("run/tag", "kg_translation", "source.en", 5),
            "source.en",
        ),
        "translate, pretrained": Feature(
            f"fairseq-kg translate {pretrained} -s en -t de --names names.tsv",
            bind_instance(
                "Translator",
                pretrained,
                ["names.tsv"],
                source_lang="en",
                target_lang="de",
                work=lambda translator: translator.translate(read_lines("short.en")),
            ),
            "transformers, with no names",
            partial(peers.build_generate, pretrained),
            "short.en",
        ),
        "score": Feature(
            "fairseq-kg score system1.de --reference text.de --baseline system2.de",
            bind_function("score", score_systems),
            "sacreBLEU",
            peers.build_score,
        ),
        "graph prepare": Feature(
            f"fairseq-kg graph prepare --graph triples.tsv --spm {SPM} --out spelled",
            bind_function(
                "prepare_graph",
                lambda prepare: prepare(
                    fairseq_kg.GraphInputs(graph="triples.tsv", spm=SPM), clear_directory()
                ),
            ),
            "SentencePiece, fairseq-preprocess",
            peers.build_prepare_graph,
        ),
        "graph predict": Feature(
            f"fairseq-kg graph predict run/graph/model {shlex.join([head, relation])} ?",
            bind_function(
                "LinkPredictor", lambda load: load("run/graph/model").predict(head, relation, None)
            ),
            "fairseq-interactive",
            bind_interactive("run/graph", "kg_seq2seq", "link.tsv", 50),
            has_input=False,
        ),
        "graph evaluate": Feature(
            f"fairseq-kg graph evaluate run/graph/model --sample {query_count}",
            bind_function(
                "LinkPredictor", lambda load: load("run/graph/model").evaluate("test", int(query_count))
            ),
            "fairseq-interactive",
            bind_interactive("run/graph", "kg_seq2seq", "links.tsv", 50),
        ),
    }
