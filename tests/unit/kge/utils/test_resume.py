from typing import Any

import pytest

from kge.errors import InputError, LockHeldError
from kge.utils.resume import RunRecord


def create_record(directory, command="run", **request):
    return RunRecord(directory / "record.json", request, ["*.pt"], command=command)


def test_request_may_change_until_result_exists(tmp_path):
    assert create_record(tmp_path, steps=1).read(dict[str, Any]) is None
    create_record(tmp_path, steps=1).write(epoch=3)
    assert create_record(tmp_path).read(dict[str, Any])["epoch"] == 3
    assert create_record(tmp_path, steps=None).read(dict[str, Any])["request"] == {"steps": 1}
    (tmp_path / "model.pt").touch()
    with pytest.raises(InputError, match=r"`steps=1` \(now not set\)"):
        create_record(tmp_path, steps=None).read(dict[str, Any])


def test_other_command_is_refused(tmp_path):
    create_record(tmp_path).write()
    with pytest.raises(InputError, match="belongs to `fairseq-kg run`"):
        create_record(tmp_path, "graph train").read(dict[str, Any])


def test_second_lock_is_refused(tmp_path):
    with create_record(tmp_path).lock(), pytest.raises(LockHeldError), create_record(tmp_path).lock():
        pass
