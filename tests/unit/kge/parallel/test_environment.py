import os

import pytest

from kge.parallel import environment


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, True),
        ({"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "first-host"}, True),
        ({"WORLD_SIZE": "4", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "localhost"}, False),
        ({"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}, True),
        ({"WORLD_SIZE": "2", "MASTER_ADDR": "first-host"}, False),
    ],
)
def test_single_host_detection(variables, expected, monkeypatch):
    monkeypatch.setattr(os, "environ", variables)
    assert environment.is_single_host() is expected


def test_loopback_variables_keep_user_setting(monkeypatch):
    monkeypatch.setattr(os, "environ", {"NCCL_SOCKET_IFNAME": "eth1"})
    variables = environment.get_loopback_variables()
    assert variables["GLOO_SOCKET_IFNAME"] in ("lo", "lo0") and variables["NCCL_SOCKET_IFNAME"] == "eth1"


def test_overridden_variables_are_restored(monkeypatch):
    monkeypatch.setattr(os, "environ", {"RANK": "1"})
    with environment.override_variables({"RANK": None, "MASTER_PORT": "1"}):
        assert os.environ == {"MASTER_PORT": "1"}
    assert os.environ == {"RANK": "1"}
