import deepl
import pytest
from deepl import MultilingualGlossaryDictionaryEntries as DictionaryEntries

from fairseq_kg.server.glossary_store import DEFAULT_GLOSSARY_ID


def test_v2_glossary_life_cycle(deepl_client, server):
    glossary = deepl_client.create_glossary_from_csv(
        "shop", "EN", "DE", 'tray,"Schale, flach"\r\nlid,Deckel,en,de'
    )
    assert (glossary.name, glossary.ready, glossary.entry_count) == ("shop", True, 2)
    assert deepl_client.get_glossary(glossary.glossary_id).creation_time == glossary.creation_time
    assert [item.glossary_id for item in deepl_client.list_glossaries()] == [glossary.glossary_id]
    assert deepl_client.get_glossary_entries(glossary) == {"tray": "Schale, flach", "lid": "Deckel"}
    assert server.translate_text("a lid", glossary_id=glossary.glossary_id) == "A Deckel"
    assert server.translate_text("a lid") == "A LID"
    deepl_client.delete_glossary(glossary)
    assert deepl_client.list_glossaries() == []
    for glossary_id in (glossary.glossary_id, "../secret"):
        assert server.post_text("a lid", glossary_id=glossary_id).status_code == 404


def test_v3_glossary_changes_apply_at_once(deepl_client, server):
    dictionaries = [
        DictionaryEntries("EN", "DE", {"lid": "Deckel"}),
        DictionaryEntries("DE", "EN", {"Öl": "oil"}),
    ]
    glossary = deepl_client.create_multilingual_glossary("shop", dictionaries)

    def translate_text():
        customizations = deepl.TranslationCustomizations(glossary_ids=[glossary])
        return deepl_client.translate_text("lid tray", target_lang="DE", customizations=customizations).text

    assert translate_text() == "Deckel TRAY" and deepl_client.list_glossaries() == []
    deepl_client.update_multilingual_glossary_dictionary(
        glossary, DictionaryEntries("EN", "DE", {"tray": "Schale"})
    )
    assert translate_text() == "Deckel Schale"
    deepl_client.replace_multilingual_glossary_dictionary(
        glossary, DictionaryEntries("EN", "DE", {"tray": "Wanne"})
    )
    assert translate_text() == "LID Wanne"
    deepl_client.update_multilingual_glossary_name(glossary, "store")
    deepl_client.delete_multilingual_glossary_dictionary(glossary, "EN", "DE")
    with pytest.raises(deepl.DeepLException, match="no dictionary for en to de"):
        translate_text()
    (listed,) = deepl_client.list_multilingual_glossaries()
    assert (listed.name, [item.source_lang for item in listed.dictionaries]) == ("store", ["DE"])
    assert deepl_client.get_multilingual_glossary_dictionary_entries(glossary, "DE", "EN").entries == {
        "Öl": "oil"
    }
    deepl_client.delete_multilingual_glossary(glossary)
    with pytest.raises(deepl.DeepLException, match="no glossary has this ID"):
        deepl_client.get_multilingual_glossary(glossary)


def test_request_glossaries_take_precedence_over_the_default(deepl_client, server):
    default_entries = DictionaryEntries("EN", "DE", {"a": "default", "b": "default", "c": "default"})
    deepl_client.replace_multilingual_glossary_dictionary(DEFAULT_GLOSSARY_ID, default_entries)
    first = deepl_client.create_glossary("first", "EN", "DE", {"a": "first"})
    second = deepl_client.create_glossary("second", "EN", "DE", {"a": "second", "b": "second"})
    glossary_ids = [first.glossary_id, second.glossary_id]
    assert server.translate_text("a b c", glossary_ids=glossary_ids) == "first second default"


def test_dictionaries_in_the_form_encoding_of_the_node_client(server):
    def encode_dictionary(index, target_lang, entries):
        fields = {"source_lang": "en", "target_lang": target_lang, "entries": entries}
        return {f"dictionaries[{index}].{name}": value for name, value in fields.items()}

    form = {"name": "shop"} | encode_dictionary(0, "fr", "a\tb") | encode_dictionary(1, "de", "lid\tDeckel")
    glossary = server.send_request("POST", "/v3/glossaries", data=form).json()
    assert [item["target_lang"] for item in glossary["dictionaries"]] == ["fr", "de"]
    path = f"/v3/glossaries/{glossary['glossary_id']}"
    assert server.send_request("PATCH", path, data=encode_dictionary(0, "de", "tray\tSchale")).ok
    assert server.translate_text("lid tray", glossary_id=glossary["glossary_id"]) == "Deckel Schale"


def test_empty_default_glossary_can_be_named_and_deleted(deepl_client, server):
    deepl_client.delete_multilingual_glossary(DEFAULT_GLOSSARY_ID)
    assert server.translate_text("lid", glossary_id=DEFAULT_GLOSSARY_ID) == "LID"


def test_glossary_without_entries_is_refused(deepl_client):
    with pytest.raises(deepl.DeepLException, match="no entries for en to de"):
        deepl_client.create_glossary_from_csv("shop", "EN", "DE", "\n")
    assert deepl_client.list_multilingual_glossaries() == []
