"""Training steps on a GPU, beside PyKEEN's on the same card.

    pip install ".[benchmarks]"
    python benchmarks/gpu_speed.py FB15k-237

A step includes the batch, the loss, the backward pass, the optimizer and reading the loss on the host. Each
time is a median. PyKEEN is set up as in kge_speed.py; it has no HAKE and no shared negatives.
"""

import gc
import logging
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product

import torch

import kge
from kge.training.link_prediction_task import LinkPredictionTask
from kge.training.recipes import resolve_config
from kge_speed import BATCH_SIZE, MODEL_NAMES, time_pykeen_step
from measuring import create_parser, print_header, print_row, time_call

WARM_UP_STEP_COUNT, STEP_COUNT, PYKEEN_STEP_COUNT = 20, 300, 31


def time_kge_step(task: LinkPredictionTask, options: kge.Options) -> float:
    trainer = task.build_trainer(resolve_config(task.graph, options))
    durations = [time_call(partial(trainer.step, step)) for step in range(WARM_UP_STEP_COUNT + STEP_COUNT)]
    return statistics.median(durations[WARM_UP_STEP_COUNT:])


def measure_step(timer: Callable[[], float]) -> tuple[float, str]:
    """Return the seconds that `timer` reports, and a table cell with them and the peak GPU memory."""
    gc.collect()  # frees the previous model
    torch.cuda.reset_peak_memory_stats()
    step_seconds = timer()
    return step_seconds, f"{1000 * step_seconds:.2f} ms, {torch.cuda.max_memory_allocated() / 1e9:.2f} GB"


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data")
    parser.add_argument("--models", nargs="+", choices=MODEL_NAMES, default=MODEL_NAMES)
    parser.add_argument("--dim", type=int, default=1000, help="for the paper recipe")
    parser.add_argument("--negatives", type=int, default=256, help="for the paper recipe")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("no GPU is available")
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    task = LinkPredictionTask(kge.read_graph(args.data), False, "cuda")

    print_header(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}", "kge", "PyKEEN", "PyKEEN / kge"
    )
    paper_sizes = {"dim": args.dim, "negatives": args.negatives, "batch_size": BATCH_SIZE}
    for recipe, model in product(("fast", "paper"), args.models):
        options = kge.Options(model=model, recipe=recipe, **(paper_sizes if recipe == "paper" else {}))
        kge_seconds, kge_cell = measure_step(partial(time_kge_step, task, options))
        pykeen_cell = ratio = ""
        if recipe == "paper" and model != "hake":
            arguments = task.graph, model, args.dim, args.negatives, "cuda", PYKEEN_STEP_COUNT
            pykeen_seconds, pykeen_cell = measure_step(partial(time_pykeen_step, *arguments))
            ratio = f"{pykeen_seconds / kge_seconds:.1f}x"
        print_row(f"{MODEL_NAMES[model]}, {recipe} recipe", kge_cell, pykeen_cell, ratio)


if __name__ == "__main__":
    main()
