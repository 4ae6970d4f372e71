import json
from pathlib import Path

import ctranslate2
import pytest

import fairseq_kg
from fairseq_kg.inference.ctranslate2_backend import CTranslate2Backend
from kge import InputError

MODEL_DIRECTORY = Path(__file__).parents[3] / "data" / "fairseq_kg" / "model"


@pytest.mark.skipif(ctranslate2.get_cuda_device_count() > 0, reason="there is a GPU")
def test_unusable_gpu_falls_back_to_cpu_unless_requested(monkeypatch, caplog):
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    translator = fairseq_kg.Translator(MODEL_DIRECTORY, [("m", "Munich", "München")], precision="float32")
    assert translator.translate(["We are in Munich."]) == ["Wir sind in München."]
    assert "translating on the CPU" in caplog.text
    with pytest.raises(InputError, match='`device="cuda"` cannot be used'):
        fairseq_kg.Translator(MODEL_DIRECTORY, device="cuda")


@pytest.mark.parametrize(("key", "value"), [("factors", ["color"]), ("positions", "64")])
def test_invalid_model_file_is_rejected(key, value, tmp_path):
    document = json.loads((MODEL_DIRECTORY / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(document | {key: value}))
    with pytest.raises(InputError, match=rf"model\.json.*{key}"):
        CTranslate2Backend(tmp_path, 1, None, "cpu", [])
