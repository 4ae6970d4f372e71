import json

import pytest

import kge


def test_labels_file_gives_model_names_and_types(tmp_path):
    (tmp_path / "edges.tsv").write_text("source\tmetaedge\ttarget\nC1\ttreats\tD1\nC2\ttreats\tD1\n")
    (tmp_path / "nodes.tsv").write_text("id\tname\tkind\nC1\tAspirin\tCompound\nD1\tpain\tDisease\n")
    options = kge.Options(steps=1, dim=4, labels=tmp_path / "nodes.tsv", rerank=False)
    kge.fit(tmp_path / "edges.tsv", tmp_path / "run", options)
    model = kge.load(tmp_path / "run")
    assert model.graph.types == {"Compound": ["C1"], "Disease": ["D1"]}
    assert model.entities.get_id("Aspirin") == 0


def test_types_file_is_stored_by_content(tmp_path):
    edges, path = [("C1", "treats", "D1"), ("C2", "treats", "D1")], tmp_path / "types.tsv"
    path.write_text("C1\tCompound\nD1\tDisease\n")
    options = kge.Options(steps=1, dim=4, types=path, rerank=False)
    kge.fit(edges, tmp_path / "run", options)
    assert kge.load(tmp_path / "run").graph.types == {"Compound": ["C1"], "Disease": ["D1"]}
    assert "types" not in json.loads((tmp_path / "run" / "run.json").read_text())["request"]
    path.write_text("C2\tCompound\n")
    with pytest.raises(kge.InputError, match="data"):
        kge.fit(edges, tmp_path / "run", options)
