import pytest

from fairseq_kg import ServerOptions
from fairseq_kg.server.options import API_KEY_VARIABLE
from kge import InputError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_other_addresses_require_a_key(host, monkeypatch):
    monkeypatch.setenv(API_KEY_VARIABLE, "")
    with pytest.raises(InputError, match="not a loopback address"):
        ServerOptions(host=host)
    with pytest.raises(InputError, match="`api_key` must be"):
        ServerOptions(host=host, api_key="")
    monkeypatch.setenv(API_KEY_VARIABLE, "secret")
    options = ServerOptions(host=host)
    assert options.api_key == "secret" and "secret" not in repr(options)
