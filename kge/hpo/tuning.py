"""Hyperparameter search on validation MRR, which can be interrupted, resumed and shared by workers."""

import logging
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import FloatDistribution
from optuna.trial import FrozenTrial, create_trial

from kge.config import Options
from kge.errors import InputError, NonFiniteError
from kge.hpo.study import Parameters, Study, get_objective_value
from kge.inference.embeddings import load
from kge.parallel.process_group import select_local_gpu
from kge.pipeline.preparation import load_training_graph
from kge.pipeline.run import fit
from kge.pipeline.run_files import TUNING_FILE, build_request, check_options, read_data_digest
from kge.queries.datasets import is_query_set
from kge.training.memory_estimate import check_memory
from kge.training.recipes import get_task_class, resolve_config
from kge.triples.statistics import is_in_train
from kge.utils.devices import select_device
from kge.utils.storage import lock_directory, write_directory_atomically

# The grids of the subsampling paper.
SUB_MODELS = {
    f"{model}-{subsampling}": (model, subsampling)
    for model, subsampling in product(("complex", "rotate"), ("none", "base"))
}
ALPHAS = (2.0, 1.0, 0.5, 0.1, 0.05, 0.01)
MIX_RATIOS = (0.1, 0.3, 0.5, 0.7, 0.9)
_DEFAULT_TRIAL_COUNT = 20

log = logging.getLogger(__name__)


def tune(
    data: Any, out: str | PathLike[str], options: Options | None = None, trials: int = _DEFAULT_TRIAL_COUNT
) -> dict[str, Any]:
    """Search the hyperparameters that `options` does not set. Processes with the same call share the trials.

    With `counts` mbs or mix, this is the paper's grid search over the sub-model, alpha and lambda.
    Otherwise it is TPE, starting from the recipe's values.

    Args:
        data: Anything that `read_graph` accepts.
        out: The output directory. The best model is copied to its subdirectory `best`.
        options: The fixed training options.
        trials: The total number of TPE trials.

    Returns:
        The best parameters, their metrics, and all finished trials.
    """
    output_directory, options = Path(out), options or Options()
    if not options.eval or options.warm_start or trials < 1:
        raise InputError("tuning requires validation, `trials` of at least 1, and no `warm_start`")
    sub_model = load(options.sub_model, "cpu") if options.sub_model else None
    stored_digest = read_data_digest(output_directory / TUNING_FILE)
    graph = load_training_graph(data, options, None, sub_model, stored_digest)
    if is_in_train(graph, graph.valid).all():
        raise InputError("tuning requires validation triples that are not in train, and this graph has none")
    task_class, config = get_task_class(options), resolve_config(graph, options)
    check_options(options, config, output_directory)
    select_local_gpu()
    check_memory(task_class, graph, config, select_device(options.device))
    uses_tpe = options.counts == "cbs"
    if not uses_tpe and trials != _DEFAULT_TRIAL_COUNT and not (output_directory / TUNING_FILE).exists():
        raise InputError(
            f'`trials` is not used with `counts="{options.counts}"`, which searches a fixed grid; remove it'
        )
    ranges = task_class.get_tuning_ranges(config, options) if uses_tpe else {}
    search_space = {name: FloatDistribution(*bounds, log=True) for name, bounds in ranges.items()}
    study = Study(output_directory, build_request(data, graph, options, stored_digest), search_space)
    if options.builds_on_complex and not options.sub_model:
        directory = output_directory / "sub-models" / "complex"
        _fit_shared_model(graph, directory, task_class.build_sub_model_options(options))
        options = replace(options, sub_model=directory)
    if not is_query_set(data):  # a query set is passed by path, since its graph lacks the queries
        data, options = graph, replace(options, labels=None, types=None)
    search = _Search(data, study, options)
    if uses_tpe:
        search.run_tpe({name: getattr(config, name) for name in ranges}, trials)
    else:
        choose_subsampling(options, search.evaluate_grid)
    return search.export_best_trial()


def choose_subsampling(
    options: Options,
    evaluate_grid: Callable[[list[Parameters]], list[float]],
    alphas: Iterable[float] = ALPHAS,
    ratios: Iterable[float] = MIX_RATIOS,
) -> Parameters:
    """Select the sub-model and then alpha under MBS, and finally lambda under MIX, as the paper does."""
    selected: Parameters = {"counts": "mbs", "alpha": 0.5 if options.alpha is None else options.alpha}

    def select_value(name: str, values: Iterable[Any]) -> None:
        if getattr(options, name) is None:
            mrrs = evaluate_grid(grid := [selected | {name: value} for value in values])
            selected.update(grid[mrrs.index(max(mrrs))])

    select_value("sub_model", SUB_MODELS)
    select_value("alpha", alphas)
    if options.counts == "mix":
        selected |= {"counts": "mix", "mix_ratio": options.mix_ratio}
        select_value("mix_ratio", ratios)
    evaluate_grid([selected])
    return selected


def _fit_shared_model(data: Any, directory: Path, options: Options) -> None:
    """The first worker trains the model, while the others wait and then reuse it."""
    with lock_directory(directory / ".worker", wait=True):
        fit(data, directory, options)


@dataclass
class _Search:
    data: Any
    study: Study
    options: Options

    def run_tpe(self, initial_parameters: Parameters, trial_count: int) -> None:
        study = self.study

        def propose_parameters() -> Parameters | None:
            if (number := len(study.trials)) >= trial_count:
                return None
            if number == 0:
                return initial_parameters
            # Seeding by trial number makes a resumed study reproducible. The in-memory copy counts a
            # diverged trial as 0, whereas TPE would ignore a failed one and keep sampling near it.
            sampler = optuna.samplers.TPESampler(seed=self.options.seed + number, n_startup_trials=5)
            history = optuna.create_study(sampler=sampler, direction="maximize")
            history.add_trials(
                create_trial(
                    # An earlier release may have sampled a parameter that training does not use.
                    params={name: trial.params[name] for name in study.search_space},
                    distributions=study.search_space,
                    value=get_objective_value(trial),
                )
                for trial in study.finished_trials
            )
            return history.ask(study.search_space).params

        study.run_trials(
            lambda: len(study.finished_trials) >= trial_count, propose_parameters, self._run_trial
        )

    def evaluate_grid(self, grid: list[Parameters]) -> list[float]:
        """Return the validation MRR of each point of `grid`, reusing earlier trials."""
        study = self.study

        def find_untried(trials: list[FrozenTrial]) -> Parameters | None:
            return next((point for point in grid if all(point != trial.params for trial in trials)), None)

        study.run_trials(
            lambda: not find_untried(study.finished_trials),
            lambda: find_untried(study.trials),
            self._run_trial,
        )
        trials = study.finished_trials
        return [
            next(get_objective_value(trial) for trial in trials if trial.params == point) for point in grid
        ]

    def export_best_trial(self) -> dict[str, Any]:
        study = self.study
        with study.open_transaction():
            if (best := study.get_best_trial()) is None:
                raise NonFiniteError(
                    "every trial diverged; use a lower `rate` and another `out`", study.directory
                )
            # As with a finished run, only an explicit `rerank=True` adds reranking to a finished study.
            adds_reranker = self.options.reranks and not study.has_result()
            metrics = self._fit_trial(best, adds_reranker or self.options.rerank)
            with write_directory_atomically(study.directory / "best", "tuned model") as temporary_path:
                for file in filter(Path.is_file, study.get_trial_directory(best).iterdir()):
                    shutil.copyfile(file, temporary_path / file.name)
            result = {"best": best.params, **{key: metrics.get(key) for key in ("valid", "test", "queries")}}
            return result | {"trials": study.write_summary(**result)}

    def _run_trial(self, trial: FrozenTrial) -> float | None:
        try:
            mrr = get_task_class(self.options).get_tuning_objective(self._fit_trial(trial))
        except NonFiniteError:
            log.info("trial %d: diverged with %s", trial.number, trial.params)
            return None
        log.info("trial %d: validation MRR %.4f with %s", trial.number, mrr, trial.params)
        return mrr

    def _fit_trial(self, trial: FrozenTrial, rerank: bool | None = False) -> dict[str, Any]:
        overrides: Parameters = {"mix_ratio": None, "rerank": rerank, **trial.params}
        if name := trial.params.get("sub_model"):
            variant: Parameters = dict(zip(("model", "subsampling"), SUB_MODELS[name], strict=True))
            options = replace(get_task_class(self.options).build_sub_model_options(self.options), **variant)
            overrides["sub_model"] = self.study.directory / "sub-models" / name
            _fit_shared_model(self.data, overrides["sub_model"], options)
        return fit(self.data, self.study.get_trial_directory(trial), replace(self.options, **overrides))
