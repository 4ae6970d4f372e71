"""A study that several workers share. An Optuna journal stores the trials, and tuning.json reports them."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from kge.errors import InputError, LockHeldError
from kge.hpo.journal import open_journal
from kge.models.serialization import MODEL_FILE
from kge.pipeline.run_files import FORMAT, RUN_FILE, TRIALS_DIRECTORY, TUNING_FILE
from kge.reranking.serialization import RERANKER_FILE
from kge.utils.resume import RunRecord
from kge.utils.storage import lock_directory, move_to_backup, report_corruption, write_file_atomically

JOURNAL_FILE = "optuna-journal.log"
_STUDY_NAME = "kge"
_POLL_SECONDS = 0.5

type Parameters = dict[str, Any]  # by field of `Options`


class _TuningDocument(TypedDict):
    format: int
    request: dict[str, Any]
    trials: list[dict[str, Any]]  # "number", "valid_mrr" and the parameters
    started: NotRequired[list[dict[str, Any]]]
    running: NotRequired[Any]  # only in older files
    best: NotRequired[dict[str, Any]]
    valid: NotRequired[Any]
    test: NotRequired[Any]
    queries: NotRequired[Any]


def _get_state(mrr: float | None) -> TrialState:
    return TrialState.FAIL if mrr is None else TrialState.COMPLETE


def get_objective_value(trial: FrozenTrial) -> float:
    """Return the validation MRR of a finished trial, or 0 if it diverged."""
    return trial.value or 0.0


class Study:
    """The trials in `directory`, as of the last `open_transaction`.

    Args:
        directory: The output directory.
        request: The request, which all workers must share.
        search_space: The distributions of the sampled parameters. Any other is stored as a constant.
    """

    def __init__(self, directory: Path, request: Parameters, search_space: Mapping[str, BaseDistribution]):
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        self.directory, self.search_space = directory, dict(search_space)
        self._record = RunRecord(directory / TUNING_FILE, request, [TUNING_FILE], version=FORMAT)
        self.trials: list[FrozenTrial] = []
        # `kge train` holds the lock until it finishes, so check for its file before waiting as well as after.
        with nullcontext() if (directory / RUN_FILE).exists() else self._record.lock(wait=True):
            if (directory / RUN_FILE).exists():
                raise InputError("this directory holds a run of `kge train`; choose another `out`", directory)
            if self._record.read(_TuningDocument) is None:
                if (directory / JOURNAL_FILE).exists():  # the request that produced it is unknown
                    move_to_backup(directory / JOURNAL_FILE)
                self.write_summary()

    @property
    def finished_trials(self) -> list[FrozenTrial]:
        return [trial for trial in self.trials if trial.state.is_finished()]

    @property
    def running_trials(self) -> list[FrozenTrial]:
        return [trial for trial in self.trials if not trial.state.is_finished()]

    @contextmanager
    def open_transaction(self) -> Iterator[optuna.Study]:
        """Lock out the other workers, and reload `trials` from the journal."""
        with self._record.lock(wait=True):
            if not (path := self.directory / JOURNAL_FILE).exists():
                self._create_journal(path)
            with report_corruption(path):
                study = optuna.load_study(study_name=_STUDY_NAME, storage=open_journal(path))
                self.trials = study.trials
            yield study

    def has_result(self) -> bool:
        """Whether the best trial was exported, and no trial has run since."""
        return "best" in (self._record.read(_TuningDocument) or {})

    def get_trial_directory(self, trial: FrozenTrial) -> Path:
        return self.directory / TRIALS_DIRECTORY / str(trial.number)

    def get_best_trial(self) -> FrozenTrial | None:
        """A MIX search starts with MBS trials, which are not candidates."""
        counts = self._record.request["counts"]
        candidates = [
            trial for trial in self.trials if trial.value and trial.params.get("counts", counts) == counts
        ]
        return max(candidates, key=get_objective_value, default=None)

    def write_summary(self, **result: Any) -> list[Parameters]:
        """Write tuning.json with the keys in `result`, and return its finished trials."""
        rows = [
            {"number": trial.number, "valid_mrr": trial.value, **trial.params}
            for trial in self.finished_trials
        ]
        running_rows = [{"number": trial.number, **trial.params} for trial in self.running_trials]
        self._record.write(**result, trials=rows, started=running_rows)
        return rows

    def run_trials(
        self,
        is_done: Callable[[], bool],
        propose_parameters: Callable[[], Parameters | None],
        run_trial: Callable[[FrozenTrial], float | None],
    ) -> None:
        """Run trials until `is_done`. If none is proposed, wait for the other workers to finish or die."""
        while True:
            with ExitStack() as stack:
                with self.open_transaction() as study:
                    if is_done():
                        return
                    trial = self._claim_trial(stack)
                    if trial is None and (parameters := propose_parameters()) is not None:
                        # Unlike `ask`, this appends one record, so a kill cannot leave a partial trial.
                        study.add_trial(self._create_trial(parameters, TrialState.RUNNING))
                        self.trials = study.trials
                        self.write_summary()
                        trial = self._claim_trial(stack)
                if trial is None:
                    time.sleep(_POLL_SECONDS)
                else:
                    self._finish_trial(trial, run_trial(trial))

    def _create_trial(
        self, parameters: Parameters, state: TrialState, mrr: float | None = None
    ) -> FrozenTrial:
        distributions = {
            name: self.search_space.get(name) or CategoricalDistribution([value])
            for name, value in parameters.items()
        }
        return create_trial(state=state, value=mrr, params=parameters, distributions=distributions)

    def _create_journal(self, path: Path) -> None:
        """Import the trials of tuning.json, which is all that a study from an earlier release has."""
        document = self._record.read(_TuningDocument)
        rows = [*document["trials"], *document.get("started", [])] if document else []
        with write_file_atomically(path) as temporary_path, report_corruption(self._record.path):
            storage = open_journal(temporary_path)
            study = optuna.create_study(study_name=_STUDY_NAME, storage=storage, direction="maximize")
            for number, row in enumerate(sorted(rows, key=lambda row: row["number"])):
                if row.pop("number") != number:
                    raise ValueError(f"trial {number} is missing")
                state = _get_state(row["valid_mrr"]) if "valid_mrr" in row else TrialState.RUNNING
                mrr = row.pop("valid_mrr", None)
                study.add_trial(self._create_trial(row, state, mrr and float(mrr)))

    def _claim_trial(self, stack: ExitStack) -> FrozenTrial | None:
        """Lock a running trial that has no worker. A worker holds this lock until it finishes or dies."""
        for trial in self.running_trials:
            with suppress(LockHeldError):
                stack.enter_context(lock_directory(self.get_trial_directory(trial) / ".worker"))
                return trial
        return None

    def _finish_trial(self, trial: FrozenTrial, mrr: float | None) -> None:
        with self.open_transaction() as study:
            previous_best = self.get_best_trial()
            study.tell(trial.number, mrr, _get_state(mrr))
            self.trials = study.trials
            # A model is deleted once, when it is outperformed, so a file that a user adds later is kept.
            best = self.get_best_trial()
            for candidate in filter(None, (previous_best, trial)):
                if best is None or candidate.number != best.number:
                    for name in (MODEL_FILE, RERANKER_FILE):
                        (self.get_trial_directory(candidate) / name).unlink(missing_ok=True)
            self.write_summary()
