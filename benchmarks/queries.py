"""Logical queries: sampling speed, exact answers against a published set's, and the time of a query.

python benchmarks/queries.py sampling FB15k
python benchmarks/queries.py exact BETAE_DIRECTORY
python benchmarks/queries.py latency MODEL
python benchmarks/queries.py throughput MODEL --queries QUERY_SET
"""

import json
import resource
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kge
from kge.queries.betae import read_query_set
from kge.queries.sampler import QuerySampler, compute_easy_and_hard_answers
from kge.queries.symbolic_executor import SymbolicExecutor, iter_query_chunks
from kge.queries.tree import STRUCTURES
from measuring import create_parser


def time_sampling(data: str) -> None:
    with TemporaryDirectory() as out:
        start_time = time.perf_counter()
        count = sum(kge.sample_queries(data, out, held_out=0)["train"].values())
        seconds = time.perf_counter() - start_time
    print(f"{count:,} training queries in {seconds:.1f} s, files included: {count / seconds:,.0f}/s")


def check_exact_answers(directory: str) -> None:
    queries = read_query_set(Path(directory))
    for split in ("valid", "test"):
        same = total = 0
        for batch in queries.get_queries(split).values():
            for block in iter_query_chunks(len(batch), len(queries.graph.entities)):
                computed = compute_easy_and_hard_answers(batch[block], *queries.get_executors(split))[1]
                same += (computed == queries.get_answers(split, batch[block])[1]).all(1).sum()
            total += len(batch)
        print(f"{split}: the same hard answers for {same:,} of {total:,} queries")


def measure_latency(directory: str) -> None:
    model = kge.load(directory)
    graph, seconds, cpu_seconds = model.graph, [], []
    sampler = QuerySampler(SymbolicExecutor(model.known, len(graph.entities)))
    for anchor, *relations in sampler.draw_queries(STRUCTURES["3p"], 101, np.random.default_rng(0))[0].ids:
        terms = [json.dumps(graph.entities[anchor], ensure_ascii=False), "?a", "?b", "?y"]
        conditions = [
            f'"{graph.relations[relation // 2]}"'
            f"({', '.join(terms[hop : hop + 2][:: -1 if relation % 2 else 1])})"
            for hop, relation in enumerate(relations)
        ]
        start_time, start_cpu_time = time.perf_counter(), time.process_time()
        model.query("?y : " + " and ".join(conditions))
        cpu_seconds.append(time.process_time() - start_cpu_time)
        seconds.append(time.perf_counter() - start_time)
    median, slowest = 1000 * statistics.median(seconds[1:]), 1000 * max(seconds[1:])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{len(seconds) - 1} warm queries: median {median:.1f} ms, most {slowest:.1f}, {peak:.2f} GB")
    print(f"CPU time: median {1000 * statistics.median(cpu_seconds[1:]):.1f} ms")


def measure_throughput(directory: str, query_directory: str, sample: int) -> None:
    """Time a whole evaluation, including its indexes, after a small one that loads the kernels."""
    model = kge.load(directory)
    kge.evaluate_queries(model, query_directory, "valid", 1)
    start_time = time.process_time()
    metrics = kge.evaluate_queries(model, query_directory, sample=sample)
    milliseconds = 1000 * (time.process_time() - start_time) / sum(metrics["queries"].values())
    print(json.dumps(metrics))
    print(f"{milliseconds:.1f} ms of CPU time for each query")


def main() -> None:
    parser = create_parser(__doc__)
    parts = {"sampling": time_sampling, "exact": check_exact_answers, "latency": measure_latency}
    parser.add_argument("part", choices=[*parts, "throughput"])
    parser.add_argument("path")
    parser.add_argument("--queries", help="throughput: the query set")
    parser.add_argument("--sample", type=int, default=100, help="throughput: queries per structure")
    args = parser.parse_args()
    if args.part == "throughput":
        measure_throughput(args.path, args.queries, args.sample)
    else:
        parts[args.part](args.path)


if __name__ == "__main__":
    main()
