"""Tables 2, 3 and 4 and figures 1 and 2 of Feng et al., at the paper's size or a reduced one.

    python benchmarks/subsampling.py FB15k-237 WN18RR --out runs/subsampling --size reduced

Each data set is a directory or a benchmark's name. The same command resumes, and copies of it that run at
the same time share the work. The result is OUT/tables.md, OUT/figure1.png and OUT/figure2.png.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from matplotlib.figure import Figure

import kge
from kge.hpo import tuning
from kge.sampling import subsampling
from kge.training import recipes
from kge.training.link_prediction_task import LinkPredictionTask
from kge.triples.index import TripleIndex
from kge.utils.storage import read_json, write_json
from measuring import create_parser

MODELS = {"rotate": "RotatE", "complex": "ComplEx", "hake": "HAKE"}
SCHEMES = ("base", "freq", "uniq")
COUNTS = ("cbs", "mbs", "mix")
NOISE_ROW, NOISE_SEEDS = ("complex", "freq"), (1, 2)
METRICS = ("mrr", "hits@1", "hits@3", "hits@10")

# Test MRR in percent, as published: for each model, Base, Freq and Uniq, each by CBS, MBS and MIX.
PUBLISHED = {
    "FB15k-237": {
        "rotate": (33.7, 33.9, 34.0, 34.1, 34.3, 34.6, 34.0, 34.3, 34.6),
        "complex": (32.2, 31.3, 32.5, 32.7, 31.8, 32.8, 32.6, 31.9, 32.6),
        "hake": (34.6, 34.4, 34.5, 35.2, 35.3, 35.3, 35.2, 35.3, 35.4),
    },
    "WN18RR": {
        "rotate": (47.9, 48.0, 47.9, 47.9, 48.0, 47.9, 47.9, 48.0, 48.2),
        "complex": (46.8, 47.2, 47.3, 47.2, 48.6, 48.6, 47.5, 48.3, 48.4),
        "hake": (49.5, 49.1, 49.4, 50.0, 49.9, 49.8, 49.7, 50.1, 50.0),
    },
}


@dataclass(frozen=True)
class Size:
    alphas: tuple[float, ...]
    ratios: tuple[float, ...]
    selection_fraction: float  # of a cell's steps, for each candidate
    selection_triples: int | None  # of the validation set


SIZES = {
    "paper": Size(tuning.ALPHAS, tuning.MIX_RATIOS, 1.0, None),
    "reduced": Size((0.5, 0.1), (0.3, 0.7), 0.15, 1000),
}


class Study:
    """All the runs on one graph."""

    def __init__(self, data: str, args: argparse.Namespace):
        self.name, self.args, self.size = Path(data).name, args, SIZES[args.size]
        self.graph, self.out = kge.read_graph(data), args.out / Path(data).name
        self.task = LinkPredictionTask(self.graph, True, args.device)
        self.task.validation_triples = np.random.default_rng(0).permutation(self.graph.valid)[
            : self.size.selection_triples
        ]
        self.sub_model_scores = cache(self._compute_sub_model_scores)

    def build_options(self, model: str, scheme: str, **changes: Any) -> kge.Options:
        options = kge.Options(model=model, recipe="paper", subsampling=scheme, device=self.args.device)
        if self.args.size == "reduced":
            options = replace(
                options, dim=50, negatives=32, batch_size=1024, steps=self.args.steps, rate=0.01
            )
            if (
                model == "complex"
            ):  # (gamma + 2) / dim would make its initial weights twenty times the paper's
                options = replace(options, rate=0.02, start_scale=0.2)
            if model == "hake":  # 32 negatives rarely include the anchor entity, which HAKE then ranks first
                options = replace(options, anchor_negatives=0.1)
        return replace(options, **changes)

    def get_path(self, *parts: object) -> Path:
        return self.out / "-".join(map(str, parts))

    def train_cell(self, model: str, scheme: str, counts: str = "cbs", seed: int = 0) -> None:
        chosen = {} if counts == "cbs" else self.select_options(model, scheme) | {"counts": counts}
        if chosen:
            chosen["sub_model"] = self.get_sub_model_path(chosen["sub_model"])
            chosen["mix_ratio"] = chosen["mix_ratio"] if counts == "mix" else None
        kge.fit(
            self.graph,
            self.get_path(model, scheme, counts, seed),
            self.build_options(model, scheme, seed=seed, **chosen),
        )

    def get_sub_model_path(self, name: str) -> Path:
        """The four sub-models are cells of the table themselves."""
        return self.get_path(*tuning.SUB_MODELS[name], "cbs", 0)

    def _compute_sub_model_scores(self, name: str) -> np.ndarray:
        self.task.use_sub_model(kge.load(self.get_sub_model_path(name), self.args.device))
        return self.task.sub_model_scores

    def select_options(self, model: str, scheme: str) -> dict[str, Any]:
        """The sub-model, alpha and lambda of a row, by validation MRR."""
        path = self.get_path(model, scheme, "selection.json")
        tried = read_json(path, 1)["valid_mrr"] if path.exists() else {}

        def get_mrr(params: dict[str, Any]) -> float:
            key = " ".join(f"{name}={value}" for name, value in sorted(params.items()))
            if key not in tried:
                self.task.sub_model_scores = self.sub_model_scores(params["sub_model"])
                settings = recipes.resolve_config(self.graph, self.build_options(model, scheme, **params))
                short = replace(settings, steps=max(1, round(settings.steps * self.size.selection_fraction)))
                tried[key] = self.task.run_pilot(short, f"{model} {scheme} {key}")
                write_json(path, {"format": 1, "valid_mrr": tried})
            return tried[key]

        return tuning.choose_subsampling(
            self.build_options(model, scheme, counts="mix"),
            lambda grid: list(map(get_mrr, grid)),
            self.size.alphas,
            self.size.ratios,
        )

    def train_row(self, model: str, scheme: str) -> None:
        for seed, counts in product((0, *NOISE_SEEDS) if (model, scheme) == NOISE_ROW else (0,), COUNTS):
            self.train_cell(model, scheme, counts, seed)

    def read_test_metrics(self, *cell: object) -> dict[str, float]:
        return read_json(self.get_path(*cell) / "metrics.json", 1)["test"]


def run_shared_jobs(jobs: dict[Path, Callable[[], None]]) -> None:
    """Do the jobs that no other copy of this script is doing, then wait for the rest."""
    busy = []
    for lock, job in jobs.items():
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(lock, timeout=0):
                job()
        except Timeout:
            busy.append(lock)
    for lock in busy:
        with FileLock(lock):
            jobs[lock]()


def format_table(header: list[str], rows: list[list[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def format_tables(study: Study) -> str:
    results, chosen = [], []
    for model, title in MODELS.items():
        published = (*PUBLISHED.get(study.name, {}).get(model, [""] * 9), "")
        for (scheme, counts), published_mrr in zip(
            [*product(SCHEMES, COUNTS), ("none", "cbs")], published, strict=True
        ):
            metrics = [
                f"{100 * study.read_test_metrics(model, scheme, counts, 0)[key]:.1f}" for key in METRICS
            ]
            results.append(
                [title, scheme, "" if scheme == "none" else counts.upper(), *metrics, published_mrr]
            )
        for scheme in SCHEMES:
            selection = study.select_options(model, scheme)
            chosen.append([title, scheme, *(selection[key] for key in ("sub_model", "alpha", "mix_ratio"))])
    seeds = (0, *NOISE_SEEDS)
    noise = [
        [
            counts.upper(),
            *(f"{100 * study.read_test_metrics(*NOISE_ROW, counts, seed)['mrr']:.1f}" for seed in seeds),
        ]
        for counts in COUNTS
    ]
    return (
        f"## {study.name}\n\n"
        + format_table(["model", "subsampling", "counts", *METRICS, "published MRR"], results)
        + "\nChosen on validation (table 4):\n\n"
        + format_table(["model", "subsampling", "sub-model", "alpha", "lambda"], chosen)
        + f"\nMRR of {' '.join(NOISE_ROW)} by seed:\n\n"
        + format_table(["counts", *map(str, seeds)], noise)
    )


def count_queries(examples: TripleIndex) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct query's first example, and its number of examples."""
    starts = examples.find_query_starts()
    return starts, np.diff(starts, append=len(examples))


def plot_figure_1(study: Study, axes: Any) -> None:
    """How frequent the entity and the relation of a query are, for the queries that occur once."""
    examples = study.task.examples
    starts, counts = count_queries(examples)
    for label, parts in (("its entity", examples.anchors), ("its relation", examples.relations)):
        axes.semilogy(np.sort(np.bincount(parts)[parts[starts[counts == 1]]])[::-1], label=label)
    axes.set(xlabel="queries that occur once, sorted", ylabel="frequency in train")


def plot_figure_2(study: Study, axes: Any) -> None:
    """The probability that each sub-model gives to the 100 queries that are rarest by count."""
    examples = study.task.examples
    starts, counts = count_queries(examples)
    shuffled = np.random.default_rng(0).permutation(len(starts))  # most of them tie
    rarest = shuffled[counts[shuffled].argsort(kind="stable")[:100]][::-1]
    axes.semilogy(counts[rarest] / len(examples), "k--", label="CBS")
    for name in tuning.SUB_MODELS:
        scores = study.sub_model_scores(name).astype(np.float64)
        log_frequencies = subsampling.compute_query_log_frequencies(examples, scores)[starts[rarest]]
        axes.semilogy(np.exp(log_frequencies - np.logaddexp.reduce(scores)), label=name, linewidth=0.8)
    axes.set(xlabel="the 100 rarest queries", ylabel="probability")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--size", choices=SIZES, default="reduced")
    parser.add_argument("--steps", type=int, default=2400, help="of a reduced cell")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    studies = [Study(data, args) for data in args.data]
    run_shared_jobs(
        {
            study.get_path(*cell, "lock"): lambda study=study, cell=cell: study.train_cell(*cell)
            for study in studies
            for cell in product(MODELS, ("none", "base"))
        }
    )
    run_shared_jobs(
        {
            study.get_path(*row, "row", "lock"): lambda study=study, row=row: study.train_row(*row)
            for row in product(MODELS, SCHEMES)
            for study in studies
        }
    )

    (args.out / "tables.md").write_text("\n".join(map(format_tables, studies)))
    for name, draw in (("figure1", plot_figure_1), ("figure2", plot_figure_2)):
        figure = Figure(figsize=(5 * len(studies), 3.4), layout="constrained")
        for study, axes in zip(studies, figure.subplots(1, len(studies), squeeze=False)[0], strict=True):
            draw(study, axes)
            axes.set_title(study.name)
            axes.legend(fontsize="small")
        figure.savefig(args.out / f"{name}.png", dpi=90)


if __name__ == "__main__":
    main()
