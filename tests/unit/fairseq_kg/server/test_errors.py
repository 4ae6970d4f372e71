import logging

from fairseq_kg.server.errors import to_http_error


def test_internal_error_is_logged_without_its_message(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fairseq_kg"), "propagate", True)
    text = "confidential"
    try:
        raise KeyError(text)
    except KeyError as error:
        http_error = to_http_error(error)
    assert http_error.status_code == 500 and text not in http_error.detail
    assert "KeyError" in caplog.text and __file__ in caplog.text and text not in caplog.text
