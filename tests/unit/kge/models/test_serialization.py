import sys
from pathlib import Path

import numpy as np
import pytest

import kge
from kge import InputError, NonFiniteError
from kge.utils.storage import read_arrays, write_arrays

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("corruption", ["truncated", "newer", "NaN", "damaged"])
def test_corrupt_model_error_names_file(trained, tmp_path, corruption):
    path = tmp_path / "model.safetensors"
    arrays, header = read_arrays(trained / path.name, 1)
    arrays["relations"][0, 0] = np.nan if corruption == "NaN" else 0
    arrays["relations"] = arrays["relations"][:, : 5 if corruption == "damaged" else None]
    write_arrays(path, arrays, header | {"format": 2 if corruption == "newer" else 1})
    if corruption == "truncated":
        path.write_bytes(path.read_bytes()[:-9])
    error_class = NonFiniteError if corruption == "NaN" else InputError
    cause = "damaged" if corruption == "truncated" else corruption
    with pytest.raises(error_class, match=f"model.safetensors: .*{cause}"):
        kge.load(tmp_path)


def test_nan_in_memory_mapped_entity_table_raises_error(trained, teams, tmp_path):
    arrays, header = read_arrays(trained / "model.safetensors", 1)
    arrays["entities"][0, 0] = np.nan
    write_arrays(tmp_path / "model.safetensors", arrays, header)
    model = kge.load(tmp_path, "cpu")
    if sys.platform == "linux":
        line = next(
            line for line in Path("/proc/self/maps").read_text().splitlines() if str(tmp_path) in line
        )
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        assert start <= model.model.entities.values.data_ptr() < end
    for operation in (
        lambda: model.vector("city0"),
        lambda: model.score([("Zoë", "lives in", "city0")]),
        lambda: model.predict("Zoë", "member of", None),
        lambda: model.nearest("Zoë"),
        lambda: model.query('?y : "member of"(Zoë, ?y)'),
        lambda: kge.evaluate(model, teams),
        lambda: kge.export(model, tmp_path / "vectors.tsv"),
    ):
        with pytest.raises(NonFiniteError, match="NaN"):
            operation()


def test_invalid_header_names_file_and_key(trained, tmp_path):
    arrays, header = read_arrays(trained / "model.safetensors", 1)
    header["shape"]["reciprocal"] = "no"
    write_arrays(tmp_path / "model.safetensors", arrays, header)
    with pytest.raises(InputError, match=r"model\.safetensors: .*shape\.reciprocal"):
        kge.load(tmp_path)
