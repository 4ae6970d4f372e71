import weakref
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller

import pytest

from fairseq_kg.server.glossary_store import DEFAULT_GLOSSARY_ID, GlossaryStore
from fixtures.manual import ROOT
from kge import InputError


def test_stored_example_opens():
    store = GlossaryStore(ROOT / "tests/data/server/glossaries", ("en", "de"))
    (glossary,) = store.iter_glossaries()
    assert (glossary.name, glossary.get_entries(("de", "en"))) == ("shop", {"Öl": "oil"})
    assert store.load_terms(glossary.glossary_id).terms == [("drip tray", "Tropfschale")]


def test_servers_share_a_directory_without_losing_entries(start_server):
    servers = start_server(), start_server()
    assert [server.translate_text("a0") for server in servers] == ["A0", "A0"]

    def add_entry(index):
        changes = {"entries": [[f"a{index}", f"b{index}"]]}
        return servers[index % 2].send_request("PATCH", "/api/glossary", json=changes).status_code

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(add_entry, range(12))) == {204}
    text = " ".join(f"a{index}" for index in range(12))
    assert {server.translate_text(text) for server in (*servers, start_server())} == {text.replace("a", "b")}


def test_damaged_glossary_is_a_server_error_and_can_be_deleted(server, tmp_path):
    server.send_request("PATCH", "/api/glossary", json={"entries": [["lid", "Deckel"]]})
    path = tmp_path / "glossaries" / f"{DEFAULT_GLOSSARY_ID}.json"
    path.write_text(path.read_text().replace("Deckel", "Dackel"))
    response = server.post_text("lid")
    assert response.status_code == 500 and str(tmp_path) not in response.text
    assert server.send_request("GET", "/v3/glossaries").json() == {"glossaries": []}
    assert server.send_request("DELETE", f"/v3/glossaries/{DEFAULT_GLOSSARY_ID}").status_code == 204
    assert server.translate_text("lid") == "LID"


def test_only_the_latest_version_is_cached(tmp_path):
    store, references = GlossaryStore(tmp_path, ("en", "de")), []
    for entries in {"lid": "Deckel"}, {"lid": "Klappdeckel"}:
        store.update_glossary(DEFAULT_GLOSSARY_ID, methodcaller("set_entries", ("en", "de"), entries))
        references.append(weakref.ref(store.load_terms(DEFAULT_GLOSSARY_ID)))
    assert [reference() for reference in references] == [None, store.load_terms(DEFAULT_GLOSSARY_ID)]


def test_data_directory_that_is_a_file_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="choose another `data_directory`"):
        GlossaryStore(tmp_path / "file/glossaries", ("en", "de"))
