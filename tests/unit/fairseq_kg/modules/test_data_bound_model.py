import shutil

import pytest

from fairseq_kg.data import data_bin, entity_vectors
from fixtures.fairseq_models import build_model
from kge import InputError
from kge.utils.storage import write_arrays

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("file_name", ["entities.safetensors", "sentencepiece.model", "annotator.json"])
def test_load_state_dict_rejects_modified_data_file(data_bins, tmp_path, file_name):
    weights = build_model(data_bins["kg"])[1].state_dict()
    directory = shutil.copytree(data_bins["kg"], tmp_path / "copy")
    path = next(directory.rglob(file_name))
    if file_name == data_bin.ENTITIES_FILE:
        write_arrays(path, {"vectors": entity_vectors.read_table(path)[::-1]}, {"format": 1})
    else:
        path.write_bytes(path.read_bytes().replace(b'"kg"', b'"tag"').replace(b"<unk>", b"<UNK>"))
    with pytest.raises(InputError, match=file_name):
        build_model(directory)[1].load_state_dict(weights)
