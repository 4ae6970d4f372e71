import logging
import sys
import warnings

import pytest

from fairseq_kg.patches import console
from kge import InputError


def test_quiet_import_keeps_root_logger_unconfigured(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(logging, "root", logger := logging.RootLogger(logging.WARNING))
        patch.setattr(console, "import_module", lambda name: logging.basicConfig(level=logging.DEBUG))
        console.import_fairseq_quietly()
    assert (logger.level, logger.handlers) == (logging.WARNING, [])


def test_suppress_warnings_keeps_unrelated_warnings():
    with warnings.catch_warnings(record=True, action="always") as caught:
        console.suppress_warnings()
        for message in ("see\nhttps://hydra.cc", "'pin_memory' argument is set", "unrelated"):
            warnings.warn(message, stacklevel=1)
    assert [str(warning.message) for warning in caught] == ["unrelated"]


@pytest.mark.parametrize(("program", "is_patched"), [("/bin/fairseq-train", True), ("script.py", False)])
def test_excepthook_prints_wrapped_error_only_in_fairseq_commands(program, is_patched, monkeypatch, capsys):
    forwarded = []
    monkeypatch.setattr(sys, "argv", [program])
    monkeypatch.setattr(sys, "excepthook", lambda error_type, error, traceback: forwarded.append(error))
    console.patch_excepthook()
    wrapper, unrelated = RuntimeError("wrapper"), KeyError("unrelated")
    wrapper.__context__ = InputError("invalid", "file.txt")
    for error in (wrapper, unrelated):
        sys.excepthook(type(error), error, None)
    assert capsys.readouterr().err == ("error: file.txt: invalid\n" if is_patched else "")
    assert forwarded == ([unrelated] if is_patched else [wrapper, unrelated])
