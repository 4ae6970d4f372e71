import multiprocessing
import sys
from importlib.util import find_spec

import pytest

from fairseq_kg.patches.workers import preload_worker_modules


@pytest.mark.skipif("forkserver" not in multiprocessing.get_all_start_methods(), reason="no fork server")
@pytest.mark.parametrize(
    ("program", "expected_count"),
    [
        ("/bin/fairseq-train", 2),
        ("/lib/fairseq_cli/generate.py", 2),
        ("/bin/fairseq-kg", 0),
        ("script.py", 0),
    ],
)
def test_tasks_are_preloaded_only_in_fairseq_commands(program, expected_count, monkeypatch):
    modules = []
    with monkeypatch.context() as patch:
        patch.setattr(sys, "argv", [program])
        patch.setattr(multiprocessing, "set_forkserver_preload", modules.extend)
        preload_worker_modules()
    assert len(modules) == expected_count
    assert all(map(find_spec, modules))  # the fork server would silently ignore a wrong name
