"""`fairseq-kg serve` as a process, with the stored model and the real clients."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import deepl
import requests
from libretranslatepy import LibreTranslateAPI

from fixtures.manual import ROOT

MODEL = ROOT / "tests/data/fairseq_kg/model"


def test_serve_applies_glossaries_logs_no_text_and_stops_on_sigterm(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "terms.tsv").write_text("drip tray\tTropfschale\n")
    program = Path(sys.executable).with_name("fairseq-kg")
    command = [program, "serve", MODEL, "--port", "0", "--glossary", tmp_path / "terms.tsv"]
    environment = os.environ | {"FAIRSEQ_KG_API_KEY": "hunter2", "XDG_DATA_HOME": str(tmp_path)}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "http://127.0.0.1:" in line)
            assert LibreTranslateAPI(url, "hunter2").translate("Drip tray", "en", "de") == "Tropfschale"
            client = deepl.DeepLClient("hunter2", server_url=url)
            glossary = client.create_glossary("shop", "EN", "DE", {"drip tray": "R&D-Wanne"})
            options = {
                "tag_handling": "html",
                "customizations": deepl.TranslationCustomizations(glossary_ids=[glossary]),
            }
            result = client.translate_text("<p><b>Drip tray</b></p>", target_lang="DE", **options)
            assert result.text == "<p><b>R&amp;D-Wanne</b></p>"
            query = {"auth_key": "hunter2", "text": "confidential", "target_lang": "FR"}
            assert requests.post(f"{url}/v2/translate", params=query).status_code == 400
            process.send_signal(signal.SIGTERM)
            assert (process.wait(60), process.stdout.read(), process.stderr.read()) == (0, "", "")
        finally:
            process.kill()
    assert (tmp_path / "fairseq-kg" / "glossaries" / f"{glossary.glossary_id}.json").is_file()
