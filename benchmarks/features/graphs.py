"""The features of kge."""

import argparse
import json
import shlex
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import kge
from features.feature import Feature, Workload, clear_directory, read_rows, write_lines

DIM, BATCH, NEGATIVES, STEPS, TRIALS = 64, 512, 64, 50, 2
HELD_OUT, PATTERNS, SCORED, SAMPLED, QUERY_COUNT = 100, 1000, 20_000, 2000, 2
TRAINING = {"dim": DIM, "batch_size": BATCH, "steps": STEPS}
SAMPLING = {"model": "rotate", "negatives": NEGATIVES}


def write_inputs(args: argparse.Namespace, large: bool) -> None:
    graph = kge.with_splits(kge.read_graph(args.graphs[large]))
    Path("graph").mkdir(exist_ok=True)
    named = {
        split: [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples.tolist()]
        for split, triples in {
            "train": graph.train,
            "valid": graph.valid[:HELD_OUT],
            "test": graph.test[:HELD_OUT],
        }.items()
    }
    train = named["train"]
    files = {f"graph/{split}.tsv": triples for split, triples in named.items()}
    files["patterns.tsv"] = [
        (head, relation, "?") for head, relation, _ in train[:: len(train) // PATTERNS][:PATTERNS]
    ]
    files["scored.tsv"] = train[:SCORED]
    for file, triples in files.items():
        write_lines(file, list(map("\t".join, triples)))


def list_features() -> dict[str, Feature]:
    head, relation, tail = read_rows("graph/test.tsv")[0]
    name, link = (json.dumps(term, ensure_ascii=False) for term in (head, relation))
    query = f"?y : {link}({name}, ?x) and {link}(?y, ?x)"
    quoted_arguments = shlex.join([head, relation])

    def bind_peer(function: str, *arguments: Any) -> Callable[[], Workload]:
        return lambda: getattr(import_module("features.graph_peers"), function)(*arguments)

    def bind_function(function: str, *arguments: Any, **options: Any) -> Callable[[], Workload]:
        def load_function() -> Workload:
            kge_function = getattr(kge, function)
            return lambda: kge_function(
                *(argument() if callable(argument) else argument for argument in arguments), **options
            )

        return load_function

    def bind_model(model: str, work: Callable[[Any], object]) -> Callable[[], Workload]:
        return lambda: partial(work, kge.load(model))

    def build_training_feature(
        out: str, peer_name: str, peer_loader: Callable[[], Workload], **settings: Any
    ) -> Feature:
        options = TRAINING | settings
        flags = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in options.items())
        call = bind_function(
            "fit", "graph", clear_directory, options=kge.Options(eval=False, rerank=False, **options)
        )
        return Feature(
            f"kge train graph {flags} --no-eval --no-rerank --out {out}", call, peer_name, peer_loader
        )

    def build_query_feature(model: str) -> Feature:
        call = bind_model(model, lambda loaded: loaded.query(query))
        return Feature(
            f"kge query {model} {shlex.quote(query)}",
            call,
            "beam search on PyKEEN",
            bind_peer("build_query", head, relation),
        )

    def load_stats() -> Workload:
        read, count = kge.read_graph, kge.stats
        return lambda: count(read("graph"))

    patterns = [(head, relation, None) for head, relation, _ in read_rows("patterns.tsv")]
    return {
        "`kge --help`; import": Feature(
            "kge --help",
            lambda: lambda: kge.load,
            "import PyKEEN",
            lambda: lambda: import_module("pykeen.predict"),
            has_input=False,
        ),
        "stats": Feature("kge stats graph", load_stats, "PyKEEN", bind_peer("build_read")),
        "train ComplEx": build_training_feature(
            "complex", "PyKEEN", bind_peer("build_train", "ComplEx"), n3=0.01
        ),
        "train RotatE": build_training_feature(
            "rotate", "PyKEEN", bind_peer("build_train", "RotatE"), **SAMPLING
        ),
        "train with MIX": build_training_feature(
            "mix", "PyKEEN, two models", bind_peer("build_train_twice"), counts="mix", **SAMPLING
        ),
        "train PolyE": build_training_feature(
            "polye", "PyKEEN, two models", bind_peer("build_train_twice"), model="polye"
        ),
        "tune": Feature(
            f"kge tune graph --dim {DIM} --batch-size {BATCH} --steps {STEPS} --trials {TRIALS} "
            "--no-rerank --out tuned",
            bind_function(
                "tune", "graph", clear_directory, options=kge.Options(rerank=False, **TRAINING), trials=TRIALS
            ),
            "PyKEEN",
            bind_peer("build_tune"),
        ),
        "evaluate": Feature(
            "kge evaluate rotate graph",
            bind_model("rotate", lambda model: kge.evaluate(model, "graph")),
            "PyKEEN",
            bind_peer("build_evaluate"),
        ),
        "predict": Feature(
            f"kge predict rotate {quoted_arguments} ?",
            bind_model("rotate", lambda model: model.predict(head, relation, None)),
            "PyKEEN",
            bind_peer("build_predict", head, relation),
        ),
        "predict --file": Feature(
            "kge predict complex --file patterns.tsv",
            bind_model("complex", lambda model: list(model.predict_many(patterns))),
            "PyKEEN",
            bind_peer("build_predict_many"),
        ),
        "score --file": Feature(
            "kge score complex --file scored.tsv",
            bind_model("complex", lambda model: model.score(read_rows("scored.tsv"))),
            "PyKEEN",
            bind_peer("build_score"),
        ),
        "nearest": Feature(
            f"kge nearest complex {shlex.quote(tail)}",
            bind_model("complex", lambda model: model.nearest(tail)),
            "torch on PyKEEN",
            bind_peer("build_nearest", tail),
        ),
        "vector": Feature(
            f"kge vector complex {shlex.quote(tail)}",
            bind_model("complex", lambda model: model.vector(tail)),
            "PyKEEN",
            bind_peer("build_vector", tail),
        ),
        "export vectors": Feature(
            "kge export complex --out vectors.tsv",
            bind_model("complex", lambda model: kge.export(model, "vectors.tsv")),
            "pandas on PyKEEN",
            bind_peer("build_export"),
        ),
        "query": build_query_feature("complex"),
        "query PolyE": build_query_feature("polye"),
        "sample-queries": Feature(
            f"kge sample-queries graph --train {SAMPLED} --held-out 20 --out queries",
            bind_function("sample_queries", "graph", clear_directory, train=SAMPLED, held_out=20),
            "Python sets",
            lambda: import_module("features.plain_queries").sample_queries,
        ),
        "evaluate queries": Feature(
            f"kge evaluate complex queries --sample {QUERY_COUNT}",
            bind_model("complex", lambda model: kge.evaluate_queries(model, "queries", sample=QUERY_COUNT)),
            "beam search on PyKEEN",
            bind_peer("build_evaluate_queries"),
        ),
    }
