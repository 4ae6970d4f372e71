import io

import deepl
import pytest

from fixtures.server import wait_until


def test_client_translates_texts(deepl_client):
    results = deepl_client.translate_text(["one", "größe\n two"], source_lang="EN", target_lang="DE")
    assert [(item.text, item.detected_source_lang, item.billed_characters) for item in results] == [
        ("ONE", "EN", 3),
        ("GRÖSSE\n TWO", "EN", 10),
    ]
    usage = deepl_client.get_usage()
    assert usage.character.count == 13 < usage.character.limit
    with pytest.raises(deepl.DeepLException, match="translates en to de, not en to FR"):
        deepl_client.translate_text("one", target_lang="FR")


def test_client_lists_languages(deepl_client, server):
    assert [(item.code, item.name) for item in deepl_client.get_source_languages()] == [("EN", "English")]
    assert [(item.code, item.supports_formality) for item in deepl_client.get_target_languages()] == [
        ("DE", False)
    ]
    assert [(item.source_lang, item.target_lang) for item in deepl_client.get_glossary_languages()] == [
        ("en", "de")
    ]
    assert "tag_handling" in deepl_client.get_language_resources()[0].features
    assert server.send_request("GET", "/v2/languages?type=target").json() == [
        {"language": "DE", "name": "German", "supports_formality": False}
    ]
    assert server.send_request("GET", "/v2/glossary-language-pairs").json() == {
        "supported_languages": [{"source_lang": "en", "target_lang": "de"}]
    }


def test_tag_handling_translates_only_text(deepl_client):
    html = '<meta charset="latin-1"><p>é &amp; <b class="x">b</b></p><p translate="no">c</p>'
    result = deepl_client.translate_text(html, target_lang="DE", tag_handling="html")
    assert result.text == '<meta charset="latin-1"><p>É &amp; <b class="x">B</b></p><p translate="no">c</p>'
    xml = "a &lt; <x>kept</x> <y>b</y>"
    result = deepl_client.translate_text(xml, target_lang="DE", tag_handling="xml", ignore_tags="x,z")
    assert result.text == "A &lt; <x>kept</x> <y>B</y>"
    with pytest.raises(deepl.DeepLException, match=r"Bad request.*well-formed"):
        deepl_client.translate_text("<a>", target_lang="DE", tag_handling="xml")


def test_form_with_the_options_of_a_cat_tool(server):
    body = (
        "auth_key=x&text=gr%C3%BCn+1&text=öl&text=&source_lang=en-GB&target_lang=de-DE&split_sentences=0"
        "&preserve_formatting=1&formality=prefer_less&glossary_id=&context=&tag_handling=&outline_detection=0"
    )
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    response = server.send_request("POST", "/v2/translate", data=body.encode(), headers=headers)
    assert [item["text"] for item in response.json()["translations"]] == ["GRÜN 1", "ÖL", ""]


def test_unsupported_options_are_refused_by_name(server):
    options = {
        "formality": "more",
        "context": "a shop",
        "style_id": "1",
        "custom_instructions": ["be brief"],
        "customizations": {"style_rule_id": "1"},
        "show_translation_memory_matches": True,
        "tag_handling": "rtf",
        "ignore_tags": ["x"],
        "split_sentences": "2",
        "unknown": 0,
    }
    for name, value in options.items():
        response = server.post_text("one", **{name: value})
        assert response.status_code == 400 and name in response.json()["message"]
    assert server.translator.batches == []


def test_response_has_warnings(server):
    (translation,) = server.post_text("warn").json()["translations"]
    assert [warning["kind"] for warning in translation["warnings"]] == ["truncated"]
    assert server.get_metric("warnings_total", kind="truncated") == 1


def test_client_translates_a_document_with_a_glossary(deepl_client, server):
    glossary = deepl_client.create_glossary("shop", "EN", "DE", {"tray": "<Schale>"})
    handle = deepl_client.translate_document_upload(
        "<p>block tray</p>", filename="a.html", source_lang="EN", target_lang="DE", glossary=glossary
    )
    assert not deepl_client.translate_document_get_status(handle).done
    path = f"/v2/document/{handle.document_id}/result"
    assert server.send_request("POST", path, data={"document_key": handle.document_key}).status_code == 503
    assert server.send_request("POST", path, data={"document_key": "wröng"}).status_code == 404
    server.translator.unblocked.release()
    wait_until(lambda: deepl_client.translate_document_get_status(handle).done)
    assert deepl_client.translate_document_get_status(handle).billed_characters == 10
    deepl_client.translate_document_download(handle, output := io.BytesIO())
    assert output.getvalue() == b"<p>BLOCK &lt;Schale&gt;</p>"
    assert server.get_metric("documents") == 0


def test_document_errors(deepl_client, server):
    for file_name, options, message in [
        ("a.pdf", {}, "must end with"),
        ("a.xml", {}, "well-formed"),
        ("a.txt", {}, "not plain text"),
        ("a.html", {"output_format": "docx"}, "output_format"),
    ]:
        with pytest.raises(deepl.DeepLException, match=f"Bad request.*{message}"):
            deepl_client.translate_document_upload("<?xml <", filename=file_name, target_lang="DE", **options)
    assert server.get_metric("documents") == 0
    handle = deepl_client.translate_document_upload("crash", filename="a.txt", target_lang="DE")
    wait_until(lambda: not deepl_client.translate_document_get_status(handle).ok)
    assert "internal error" in deepl_client.translate_document_get_status(handle).error_message


def test_automatic_source_language_is_accepted(server):
    assert [server.translate_text("one", source_lang=code) for code in ("auto", "AUTO")] == ["ONE", "ONE"]
