"""Training steps and filtered ranking beside PyKEEN and TorchKGE, in one run.

    pip install ".[benchmarks]"
    python benchmarks/kge_speed.py FB15k-237

Each measurement runs in its own process. A step includes the batch, per-query negatives, the self-adversarial
loss, the backward pass and dense Adam. The peers' regularizers and constraints are off, which favors them.
"""

import logging
import resource
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

import kge
from measuring import create_parser, print_header, print_row, time_call

BATCH_SIZE = 1024
SIZES = {"small": (128, 64), "large": (1000, 256)}  # dim, negatives
MODEL_NAMES = {
    "rotate": "RotatE",
    "transe": "TransE",
    "complex": "ComplEx",
    "distmult": "DistMult",
    "hake": "HAKE",
}
TORCHKGE_MODELS = ("transe", "complex", "distmult")
MAX_MEMORY_BYTES = 22 << 30  # beyond this, allocation fails instead of swapping


def build_options(model: str, dim: int, **overrides: Any) -> kge.Options:
    return kge.Options(
        model=model, recipe="paper", dim=dim, batch_size=BATCH_SIZE, eval=False, device="cpu", **overrides
    )


def time_kge_step(graph: kge.Graph, model: str, dim: int, negatives: int) -> float:
    """Return the mean seconds per step of `kge.fit`, including the first steps."""
    steps = 600 if dim < 500 else 30
    with TemporaryDirectory() as output_directory:
        return (
            kge.fit(graph, output_directory, build_options(model, dim, negatives=negatives, steps=steps))[
                "train_seconds"
            ]
            / steps
        )


def count_peer_steps(dim: int) -> int:
    """The first of these steps is not timed."""
    return 11 if dim < 500 else 3


def build_pykeen_model(graph: kge.Graph, triples: np.ndarray, model: str, dim: int) -> tuple[Any, Any]:
    from pykeen import losses, models
    from pykeen import triples as factories

    factory = factories.CoreTriplesFactory(
        torch.from_numpy(triples).long(), len(graph.entities), len(graph.relations)
    )
    constraint_options = {"entity_constrainer": None} if model in ("transe", "distmult") else {}
    loss = losses.NSSALoss(margin=9, adversarial_temperature=1)
    model_class = getattr(models, MODEL_NAMES[model])
    return model_class(
        triples_factory=factory,
        embedding_dim=dim,
        loss=loss,
        regularizer=None,
        random_seed=0,
        **constraint_options,
    ), factory


def time_pykeen_step(
    graph: kge.Graph, model: str, dim: int, negatives: int, device: str = "cpu", step_count: int = 0
) -> float:
    """Return the median seconds per step. PyKEEN reads the loss in every step, which synchronizes a GPU."""
    from pykeen.training import SLCWATrainingLoop, TrainingCallback

    timestamps = []

    class StepTimer(TrainingCallback):
        def post_batch(self, *args: Any, **kwargs: Any) -> None:
            timestamps.append(time.perf_counter())

    triples = np.random.default_rng(0).permutation(graph.train)[
        : BATCH_SIZE * (step_count or count_peer_steps(dim))
    ]
    network, factory = build_pykeen_model(graph, triples, model, dim)
    loop = SLCWATrainingLoop(
        model=network.to(device),
        triples_factory=factory,
        optimizer=torch.optim.Adam(network.parameters(), lr=5e-5),
        negative_sampler_kwargs={"num_negs_per_pos": negatives},
        automatic_memory_optimization=False,
    )
    loop.train(
        factory, num_epochs=1, batch_size=BATCH_SIZE, use_tqdm=False, pin_memory=False, callbacks=StepTimer()
    )
    return float(np.median(np.diff(timestamps)))


def build_torchkge_model(graph: kge.Graph, model: str, dim: int) -> Any:
    from torchkge import models

    distance_options = {"dissimilarity_type": "L1"} if model == "transe" else {}
    return getattr(models, f"{MODEL_NAMES[model]}Model")(
        dim, len(graph.entities), len(graph.relations), **distance_options
    )


def build_torchkge_graph(graph: kge.Graph, triples: np.ndarray, **filters: Any) -> Any:
    from torchkge import KnowledgeGraph

    columns = dict(zip(("heads", "relations", "tails"), torch.from_numpy(triples).long().T, strict=True))
    id_maps = [
        {name: index for index, name in enumerate(names)} for names in (graph.entities, graph.relations)
    ]
    return KnowledgeGraph(kg=columns, ent2ix=id_maps[0], rel2ix=id_maps[1], **filters)


def time_torchkge_step(graph: kge.Graph, model: str, dim: int, negatives: int) -> float:
    """TorchKGE has no self-adversarial loss, so this uses its logistic loss."""
    from torchkge.sampling import UniformNegativeSampler
    from torchkge.utils import DataLoader, LogisticLoss

    data = build_torchkge_graph(
        graph, np.random.default_rng(0).permutation(graph.train)[: BATCH_SIZE * count_peer_steps(dim)]
    )
    network, sampler, timestamps = build_torchkge_model(graph, model, dim), UniformNegativeSampler(data), []
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-5)
    for heads, tails, relations in DataLoader(data, BATCH_SIZE):
        optimizer.zero_grad()
        corrupted = sampler.corrupt_batch(heads, tails, relations, negatives)
        LogisticLoss()(*network(heads, tails, relations, *corrupted)).backward()
        optimizer.step()
        timestamps.append(time.perf_counter())
    return float(np.median(np.diff(timestamps)))


def time_kge_ranking(graph: kge.Graph, model: str, dim: int) -> float:
    """Return the seconds per query of `kge.evaluate` on the whole test set."""
    with TemporaryDirectory() as output_directory:
        kge.fit(graph, output_directory, build_options(model, dim, negatives=1, steps=1))
        embeddings = kge.load(output_directory, "cpu")
    kge.evaluate(embeddings, kge.Graph(graph.entities, graph.relations, graph.train, test=graph.test[:1]))
    return time_call(lambda: kge.evaluate(embeddings, graph)) / (2 * len(graph.test))


def time_peer_ranking(graph: kge.Graph, rank_triples: Callable[[np.ndarray, int], object]) -> float:
    """Return the seconds per query at the peer's best batch size. Each size is timed for about 5 s."""
    test, best_seconds = np.random.default_rng(0).permutation(graph.test), np.inf
    rank_triples(test[:2], 2)
    count = 4
    for batch_size in (1, 4, 32, 256):
        try:
            count = max(count, batch_size)
            query_seconds = time_call(
                lambda batch_size=batch_size, count=count: rank_triples(test[:count], batch_size)
            ) / (2 * count)
        except RuntimeError, MemoryError:
            break
        if query_seconds > 1.3 * best_seconds or query_seconds * batch_size > 0.5:
            return min(best_seconds, query_seconds)
        best_seconds, count = min(best_seconds, query_seconds), min(len(test), int(2.5 / query_seconds))
    return best_seconds


def time_pykeen_ranking(graph: kge.Graph, model: str, dim: int) -> float:
    from pykeen.evaluation import RankBasedEvaluator

    network, known = (
        build_pykeen_model(graph, graph.train, model, dim)[0],
        torch.from_numpy(graph.triples).long(),
    )

    def rank_triples(triples: np.ndarray, batch_size: int) -> None:
        test_triples = torch.from_numpy(triples).long()
        RankBasedEvaluator().evaluate(
            network, test_triples, batch_size, additional_filter_triples=known, use_tqdm=False
        )

    return time_peer_ranking(graph, rank_triples)


def time_torchkge_ranking(graph: kge.Graph, model: str, dim: int) -> float:
    from torchkge.evaluation import LinkPredictionEvaluator

    network, known = build_torchkge_model(graph, model, dim), build_torchkge_graph(graph, graph.triples)
    filters = {name: getattr(known, name) for name in ("dict_of_heads", "dict_of_tails", "dict_of_rels")}

    @torch.no_grad()
    def rank_triples(triples: np.ndarray, batch_size: int) -> None:
        LinkPredictionEvaluator(network, build_torchkge_graph(graph, triples, **filters)).evaluate(
            batch_size, verbose=False
        )

    return time_peer_ranking(graph, rank_triples)


def _measure_with_memory_limit(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        result = function(*arguments)
    except (RuntimeError, MemoryError) as error:
        print(f"{function.__name__}: {str(error)[:200]}", file=sys.stderr)
        result = np.inf
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure_in_subprocess(function: Callable[..., float], *arguments: Any) -> tuple[float, float]:
    """Call `function` in a new process, and return its seconds and the peak memory in GB."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure_with_memory_limit, function, *arguments).result()


def print_comparison(title: str, kge_result: tuple[float, float], *peers: tuple[float, float] | None) -> None:
    def format_cell(result: tuple[float, float] | None) -> str:
        if result is None or result[0] == np.inf:
            return "" if result is None else "out of memory"
        return f"{1000 * result[0]:.4g} ms, {result[1]:.1f} GB"

    ratios = [f"{peer[0] / kge_result[0]:.0f}x" if peer and peer[0] < np.inf else "" for peer in peers]
    print_row(title, format_cell(kge_result), *map(format_cell, peers), *ratios)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--models", nargs="+", choices=MODEL_NAMES, default=MODEL_NAMES)
    parser.add_argument("--parts", nargs="+", choices=(parts := ("steps", "ranking")), default=parts)
    args = parser.parse_args()
    graph = kge.read_graph(args.data)

    print_header("", "kge", "PyKEEN", "TorchKGE", "PyKEEN / kge", "TorchKGE / kge")
    omitted_torchkge_models = set()
    for (dim, negatives), model in product(map(SIZES.get, args.sizes), args.models):
        if "steps" in args.parts:
            size = graph, model, dim, negatives
            kge_result, pykeen = (
                measure_in_subprocess(time_kge_step, *size),
                measure_in_subprocess(time_pykeen_step, *size) if model != "hake" else None,
            )
            runs_torchkge = model in TORCHKGE_MODELS and model not in omitted_torchkge_models
            torchkge = measure_in_subprocess(time_torchkge_step, *size) if runs_torchkge else None
            if runs_torchkge and torchkge[0] > 1.5 * pykeen[0]:  # the slower peer is omitted at larger sizes
                omitted_torchkge_models.add(model)
            print_comparison(
                f"{MODEL_NAMES[model]} step, dim {dim}, {negatives} negatives", kge_result, pykeen, torchkge
            )
        if "ranking" in args.parts and model in ("rotate", "complex"):
            timers = (
                time_kge_ranking,
                time_pykeen_ranking,
                time_torchkge_ranking if model in TORCHKGE_MODELS else None,
            )
            results = [timer and measure_in_subprocess(timer, graph, model, dim) for timer in timers]
            print_comparison(f"{MODEL_NAMES[model]} ranking, dim {dim}, per query", *results)


if __name__ == "__main__":
    main()
