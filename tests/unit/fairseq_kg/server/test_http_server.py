import sys
from urllib.parse import urlsplit

import pytest

import fairseq_kg
from fixtures.server import FakeTranslator
from kge import InputError


def test_used_port_is_an_input_error(server, tmp_path):
    options = fairseq_kg.ServerOptions(port=urlsplit(server.url).port, data_directory=tmp_path)
    with pytest.raises(InputError, match="choose another `host` or `port`"):
        fairseq_kg.serve(FakeTranslator(), options)


def test_missing_extra_is_an_input_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    monkeypatch.delitem(sys.modules, "fairseq_kg.server.http_server", raising=False)
    with pytest.raises(InputError, match=r"uvicorn is not installed.*\[server\]"):
        fairseq_kg.serve(FakeTranslator())
