"""Reranking: a feature ablation, the latency of a prediction with reasons, and the time on a large graph.

python benchmarks/reranking.py ablation MODEL_DIRECTORY
python benchmarks/reranking.py latency MODEL_DIRECTORY
python benchmarks/reranking.py commands MODEL_DIRECTORY
python benchmarks/reranking.py scale
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import kge
from kge.models.base import ModelConfig
from kge.models.complex import ComplEx
from kge.reranking.compilation import compile_kernels
from kge.reranking.features import FEATURE_GROUPS, FEATURES
from kge.reranking.fitting import compute_gains, fit_network, predict_logits
from kge.training.reranker_training import RerankerData, fit_reranker


def print_ablation(model_directory: Path) -> None:
    """Refit the ranker without each feature group, on validation queries and with the same candidates."""
    model = kge.load(model_directory, "cpu")
    graph = model.graph
    examples = RerankerData.compute(model.model, graph.train, graph.valid, 0, np.inf).examples
    variants = {"nothing": [], **{group: [group] for group in FEATURE_GROUPS}}
    variants["constant rules and neighbors"] = ["constant rules", "neighbors"]
    print("without\tcross-validated gain in MRR")
    for title, groups in variants.items():
        names = {name for group in groups for name in FEATURE_GROUPS[group]}
        reduced = examples._replace(features=examples.features * [name not in names for name in FEATURES])
        logits = predict_logits(fit_network([reduced], len(graph.relations), 0), reduced).numpy()
        print(
            f"{title}\t{compute_gains(reduced, logits).sum() / reduced.answer_counts.sum():+.4f}", flush=True
        )


def print_latency(model_directory: Path, query_count: int = 200) -> None:
    """Time head and tail queries of validation triples, each with its top 10 and their reasons."""
    model = kge.load(model_directory, "cpu")
    graph, patterns = model.graph, []
    for index, (head, relation, tail) in enumerate(
        np.random.default_rng(0).permutation(graph.valid)[:query_count]
    ):
        pattern = [graph.entities[head], graph.relations[relation], graph.entities[tail]]
        pattern[2 * (index % 2)] = None
        patterns.append(pattern)
    call_seconds, reason_count = [], 0
    for pattern in patterns:
        start_time = time.perf_counter()
        reason_count += sum(len(prediction.because) for prediction in model.predict(*pattern))
        call_seconds.append(time.perf_counter() - start_time)
    median, slow = 1000 * np.percentile(call_seconds, [50, 90])
    print(f"call: median {median:.1f} ms, 90th percentile {slow:.1f} ms, {reason_count} reasons in all")


def print_command_times(model_directory: Path, command_count: int = 5) -> None:
    """Print the CPU time of whole commands on validation triples, and of the imports that they need."""
    graph = kge.load(model_directory, "cpu").graph
    triples = [
        (graph.entities[head], graph.relations[relation], graph.entities[tail])
        for head, relation, tail in np.random.default_rng(0).permutation(graph.valid)[:command_count]
    ]
    commands = {
        "predict": [("-m", "kge", "predict", model_directory, *triple[:2], "?") for triple in triples],
        "explain": [("-m", "kge", "explain", model_directory, *triple) for triple in triples],
        "nearest": [("-m", "kge", "nearest", model_directory, triple[0]) for triple in triples],
    }
    commands |= {f"import {name}": [("-c", f"import {name}")] * 3 for name in ("numpy", "numba", "torch")}
    for name, argument_lists in commands.items():
        print(f"{name}: median {statistics.median(map(_measure_cpu_seconds, argument_lists)):.2f} CPU s")


def _measure_cpu_seconds(arguments: tuple[str | Path, ...]) -> float:
    start = os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


def print_scale(entity_count: int = 5_000_000, relation_count: int = 50_000, max_seconds: float = 60) -> None:
    """Time all stages on a random graph whose tails follow Zipf's law, with an untrained embedding."""
    generator, count = np.random.default_rng(0), 2 * entity_count
    columns = (
        generator.integers(entity_count, size=count),
        generator.zipf(1.1, count),
        generator.zipf(1.3, count),
    )
    triples = (np.stack(columns, 1) % (entity_count, relation_count, entity_count)).astype(np.int32)
    config = ModelConfig("complex", dim=16, gamma=0, reciprocal=True)
    model = ComplEx(
        config, ComplEx.initialize_weights(config, entity_count, relation_count, 1, torch.Generator())
    )
    compile_kernels(model)
    data = RerankerData.compute(model, triples[10_000:], triples[:10_000], 0, max_seconds)
    start_time = time.monotonic()
    _, summary, _ = fit_reranker(data, relation_count, 0, max_seconds - data.seconds)
    seconds = data.seconds + time.monotonic() - start_time
    print(f"largest degree {np.bincount(triples[:, 2]).max()}: {seconds:.0f} s of {max_seconds}, {summary}")


def main() -> None:
    benchmarks = {
        "ablation": print_ablation,
        "latency": print_latency,
        "commands": print_command_times,
        "scale": print_scale,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("model_directory", type=Path, nargs="?")
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](*filter(None, [arguments.model_directory]))


if __name__ == "__main__":
    main()
