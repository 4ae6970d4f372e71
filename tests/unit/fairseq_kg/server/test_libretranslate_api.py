from urllib.error import HTTPError
from urllib.parse import unquote

import pytest
import requests
from libretranslatepy import LibreTranslateAPI

LANGUAGES = {"source": "en", "target": "de"}


def test_client_translates_detects_and_lists_languages(start_server):
    server = start_server(api_key="secret")
    client = LibreTranslateAPI(server.url, "secret")
    assert client.translate("grün & blau", "en", "de") == "GRÜN & BLAU"
    assert client.detect("Das Wetter ist schön")[0] == {"language": "de", "confidence": 100}
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de"]},
        {"code": "de", "name": "German", "targets": []},
    ]
    with pytest.raises(HTTPError, match="400"):
        client.translate("one", "de", "en")
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(server.url, "wrong").translate("one", "en", "de")
    settings = server.send_request("GET", "/frontend/settings").json()
    assert settings["keyRequired"] and ".html" in settings["supportedFilesFormat"]


def test_batch_of_html_with_automatic_source(server):
    body = {"q": ["<b>house</b>", ""], "source": "auto", "target": "de", "format": "html", "alternatives": 0}
    result = server.send_request("POST", "/translate", json=body | {"api_key": ""}).json()
    assert result["translatedText"] == ["<b>HOUSE</b>", ""]
    assert [item["language"] for item in result["detectedLanguage"]] == ["en", "en"]
    assert (
        server.send_request("POST", "/translate", json=LANGUAGES).json()["error"]
        == "the parameter 'q' is required"
    )


def test_alternatives_are_refused(server):
    response = server.send_request("POST", "/translate", data=LANGUAGES | {"q": "one", "alternatives": 3})
    assert response.status_code == 400
    assert response.json()["error"] == "the parameter 'alternatives' is not supported by this server"


def test_file_name_keeps_combining_marks(server):
    name = "भारत cafe\u0301.txt"
    response = server.send_request("POST", "/translate_file", data=LANGUAGES, files={"file": (name, "one")})
    assert unquote(response.json()["translatedFileUrl"]).endswith(name)


def test_file_is_downloaded_as_an_attachment_with_a_safe_name(server):
    def upload_file(name, data):
        return server.send_request("POST", "/translate_file", data=LANGUAGES, files={"file": (name, data)})

    url = upload_file("../x/Größe;<1>.html", "<p>one</p>").json()["translatedFileUrl"]
    assert url.startswith(f"{server.url}/download_file/")
    response = requests.get(url)
    assert (response.text, response.headers["Content-Type"]) == ("<p>ONE</p>", "application/octet-stream")
    expected = "attachment; filename=\"Gr__e__1_.html\"; filename*=UTF-8''Gr%C3%B6%C3%9Fe__1_.html"
    assert response.headers["Content-Disposition"] == expected
    assert requests.get(url.rsplit(".", 3)[0]).status_code == 404
    assert [upload_file("a.txt", text).status_code for text in ("invalid", "crash")] == [400, 500]
    assert server.get_metric("documents") == 1
