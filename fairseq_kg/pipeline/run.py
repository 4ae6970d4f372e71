"""The stages of a run in order: names, tokenizer and vectors, then data, training and tests per system."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

from fairseq_kg.annotation.methods import METHODS, validate_methods
from fairseq_kg.config import Budget, Inputs, Method
from fairseq_kg.pipeline import training
from fairseq_kg.pipeline.cluster import Cluster, run_on_cluster
from fairseq_kg.pipeline.report import write_report
from fairseq_kg.pipeline.results import System
from fairseq_kg.pipeline.shared_stages import SharedStages, load_inputs
from fairseq_kg.pipeline.stages import STAGES_FILE, StageCache
from fairseq_kg.pipeline.system_stages import SystemStages
from fairseq_kg.pipeline.unused_inputs import check_unused_run_inputs
from fairseq_kg.scoring.metrics import warn_about_leaked_lines
from kge.errors import InputError
from kge.utils.storage import lock_directory

log = logging.getLogger(__name__)


def run(
    inputs: Inputs,
    methods: Sequence[Method],
    out: str | PathLike[str],
    budget: Budget | None = None,
    controls: Sequence[Method] = (),
) -> dict[str, Any]:
    """Train, export and score each method, and return the contents of results.json.

    Repeating the call resumes the run. If an input changed, the stages that depend on it run again. Under
    torchrun, every process must make this call.

    Args:
        inputs: The parallel text, the graph and the names.
        methods: The translation methods to compare.
        out: The output directory.
        budget: The training time and model size of each method.
        controls: Methods to train a second time with shuffled vectors.
    """
    validate_methods(inputs, methods, controls)
    if not Path(out, STAGES_FILE).exists():
        check_unused_run_inputs(inputs, methods)
    systems = list(
        dict.fromkeys([*map(System, methods), *(System(name, shuffled=True) for name in controls)])
    )
    budget = budget or Budget()
    if inputs.pretrained and budget.size:
        raise InputError("`size` cannot be combined with `pretrained`, which determines the model size")
    budget = replace(budget, jobs=min(budget.jobs, len(systems)))
    return run_on_cluster(budget, partial(_run_stages, inputs, systems, Path(out)))


def _run_stages(
    inputs: Inputs, systems: Sequence[System], output_directory: Path, cluster: Cluster
) -> dict[str, Any]:
    loaded_inputs = load_inputs(inputs)
    # In registry order, so that the stage order does not depend on the argument order.
    methods = [method for name, method in METHODS.items() if System(name) in systems]
    with lock_directory(output_directory):
        settings = cluster.budget.settings | {"hints": inputs.hints, "pretrained": inputs.pretrained}
        cache = StageCache(output_directory, settings)
        cluster.check_shared_directory(output_directory)
        shared = SharedStages(loaded_inputs, cache, cluster)
        shared.build_name_index()
        if inputs.pretrained:
            shared.copy_pretrained_model()
        elif not (inputs.word_level and all(method.supports_word_level for method in methods)):
            shared.train_sentencepiece()
        for method in methods:
            method.run_vector_stages(shared)

        all_stages = [SystemStages(shared, system) for system in systems]
        for stages in all_stages:
            stages.prepare_data()
        groups = _group_equivalent_systems(all_stages)
        job_count = min(cluster.budget.jobs, len(groups))
        shared.cluster = cluster.replace_budget(replace(cluster.budget, jobs=job_count))
        # The plan must fit the slowest system into the time budget.
        slowest = next((stages for stages in all_stages if stages.inputs.word_level), all_stages[-1])
        plan = shared.get_plan(slowest.data_directory)
        training.run_in_parallel(job_count, [partial(_train_group, group, plan) for group in groups])
        outputs, curves = {}, {}
        for stages in all_stages:
            outputs[stages.system] = stages.translate_test_sets(stages.export_model())
            curves[stages.system.name] = training.read_learning_curves(stages.checkpoint_directory)
        same_as = {stages.system.name: first.system.name for first, *others in groups for stages in others}
        results = shared.score_outputs(outputs, {"plan": asdict(plan), "curves": curves, "same_as": same_as})
        for name, test in results["tests"].items():
            warn_about_leaked_lines(name, test["leaked"])
        cache.write_file("report.html", partial(write_report, inputs, results, outputs))
        return results


def _group_equivalent_systems(all_stages: Sequence[SystemStages]) -> list[list[SystemStages]]:
    """Group the systems that are identical, keeping their order."""
    groups: dict[tuple[System, ...], list[SystemStages]] = {}
    for stages in all_stages:
        groups.setdefault(stages.get_equivalent_systems(), []).append(stages)
    for group in groups.values():
        if len(group) > 1:
            log.warning(
                "with hints, %s are the same system, so they share one training run; "
                "pass `hints=False` to compare the papers' methods",
                " and ".join(stages.system.name for stages in group),
            )
    return list(groups.values())


def _train_group(group: Sequence[SystemStages], plan: training.Plan, stop: Event) -> Path:
    """Train the system of `group` that has the newest checkpoint, and copy the result to the others."""
    source = max(group, key=SystemStages.get_checkpoint_time)
    checkpoint_directory = source.train_model(plan, stop)
    for stages in group:
        if stages is not source:
            stages.copy_checkpoints(plan, source)
    return checkpoint_directory
