import os
from threading import Event

import pytest

from fairseq_kg.pipeline import trainers
from kge.errors import WorkerError


class FakeTrainer:
    """Exits at once with `exit_status` or, if that is None, runs until it is killed."""

    name = "trainer"

    def __init__(self, exit_status):
        self.exit_status, self.killed = exit_status, Event()

    def forward_output(self, on_line):
        on_line("[rank0]: ValueError: invalid batch\n")
        return self.exit_status or (-9 if self.killed.wait(10) else 0)

    def kill(self):
        self.killed.set()


@pytest.mark.parametrize(
    ("exit_status", "message"), [(1, "status 1: ValueError: invalid batch"), (-11, "signal 11")]
)
def test_failed_trainer_raises_worker_error_and_kills_others(exit_status, message, tmp_path):
    running_trainer = FakeTrainer(None)
    with pytest.raises(WorkerError, match=message):
        list(
            trainers.monitor_trainers([running_trainer, FakeTrainer(exit_status)], 2, tmp_path / "train.log")
        )
    assert running_trainer.killed.is_set()


@pytest.mark.parametrize(
    ("variables", "expected"),
    [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "ACTIVE"}, None)],
)
def test_spin_count_is_low_unless_user_sets_wait_policy(variables, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert trainers._build_environment("cpu", 1).get("GOMP_SPINCOUNT") == expected
