import numpy as np
import pytest

import kge

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained)


def test_export_round_trips_vectors(model, tmp_path):
    for name in ("v.npz", "v.tsv", "v.txt"):
        kge.export(model, tmp_path / name)
    arrays = np.load(tmp_path / "v.npz")
    assert arrays["names"].tolist() == model.graph.entities and np.array_equal(
        arrays["vectors"], model.vectors()
    )
    header, *word2vec = (tmp_path / "v.txt").read_text().splitlines()
    assert header == f"{len(model.graph.entities)} 32"
    for lines, separator in ((word2vec, " "), ((tmp_path / "v.tsv").read_text().splitlines(), "\t")):
        name, *values = lines[7].split(separator)
        assert np.array_equal(np.array(values, np.float32), model.vector(name))
    kge.export(model, tmp_path / "r.txt", relations=True)
    assert (tmp_path / "r.txt").read_text().startswith("3 64\nlives_in ")
