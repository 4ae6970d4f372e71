"""`kge train` in one process and in several, each on one core: accuracy, step time, bytes and memory.

    python benchmarks/processes.py FB15k-237 --steps 3000
    python benchmarks/processes.py 500000 --dim 256 --steps 20 --checkpoint-seconds 0 --processes 1 2 4

A number generates a graph with that many entities. Other flags go to `kge train --no-rerank`. The
bytes are all that crosses the loopback interface during the command, so keep it quiet.
"""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from generated import write_graph
from measuring import ProcessMeasurement, create_parser, measure_process, print_header, print_row

LOOPBACK_BYTES = Path("/sys/class/net/lo/statistics/tx_bytes")


def run_ranks(process_count: int, arguments: list[object]) -> list[ProcessMeasurement]:
    """Run `kge` with the variables that torchrun sets. torchrun would hide the memory of each rank."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    variables = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    variables |= dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(process_count))
    cores = sorted(os.sched_getaffinity(0))

    def run_rank(rank: int) -> ProcessMeasurement:
        os.sched_setaffinity(0, [cores[rank % len(cores)]])  # of this thread, which the process inherits
        rank_variables = dict.fromkeys(("RANK", "LOCAL_RANK"), str(rank))
        return measure_process("kge", *arguments, env=os.environ | variables | rank_variables)

    with ThreadPoolExecutor(process_count) as pool:
        return list(pool.map(run_rank, range(process_count)))


def write_splits(directory: Path, entity_count: int) -> Path:
    """Write a graph with few held-out triples, since each is ranked among all entities."""
    for name, triple_count in {"train": entity_count, "valid": 20, "test": 30}.items():
        write_graph(directory / f"{name}.tsv", entity_count, triple_count)
    return directory


def measure_training(data: Path, process_count: int, flags: list[str]) -> None:
    previous_bytes = int(LOOPBACK_BYTES.read_text())
    with TemporaryDirectory() as output_directory:
        arguments = ["train", data, *flags, "--no-rerank", "--out", output_directory, "--json"]
        ranks = run_ranks(process_count, arguments)
    metrics, sent_bytes = json.loads(ranks[0].output), int(LOOPBACK_BYTES.read_text()) - previous_bytes
    print_row(
        process_count,
        *(f"{metrics[split]['mrr']:.4f}" if split in metrics else "" for split in ("valid", "test")),
        f"{1000 * metrics['train_seconds'] / metrics['steps']:.1f}",
        f"{sent_bytes / process_count / metrics['steps'] / 1e6:.1f}",
        ", ".join(f"{rank.gigabytes:.2f}" for rank in ranks),
        f"{ranks[0].seconds:.0f}",
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data")
    parser.add_argument("--processes", nargs="+", type=int, default=[1, 2])
    args, flags = parser.parse_known_args()
    titles = "a step, ms", "MB that each sends a step", "peak GB of each", "command, s"
    print_header("processes", "valid MRR", "test MRR", *titles)
    with TemporaryDirectory() as directory:
        data = write_splits(Path(directory), int(args.data)) if args.data.isdigit() else Path(args.data)
        for process_count in args.processes:
            measure_training(data, process_count, flags)


if __name__ == "__main__":
    main()
