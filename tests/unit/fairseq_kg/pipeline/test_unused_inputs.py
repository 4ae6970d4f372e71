import pytest

import fairseq_kg
from fairseq_kg import Budget, GraphInputs, Inputs
from kge import InputError


def create_inputs(**overrides):
    return Inputs(
        source_lang="en", target_lang="de", train="train", valid="valid", graph="graph", **overrides
    )


@pytest.mark.parametrize(
    ("name", "methods", "overrides"),
    [
        ("embeddings", ["plain", "subword"], {"embeddings": "vectors"}),
        ("entity_model", ["plain", "subword"], {"entity_model": "transformer"}),
        ("subword_scope", ["plain", "kg"], {"subword_scope": "all"}),
        ("vocab_size", ["tag"], {"vocab_size": 100, "spm": "model"}),
        ("vocab_size", ["subword"], {"vocab_size": 100, "graph_model": "model"}),
    ],
)
def test_run_refuses_unused_input(name, methods, overrides, tmp_path):
    with pytest.raises(InputError, match=f"^`{name}` is"):
        fairseq_kg.run(create_inputs(**overrides), methods, tmp_path)


def test_graph_model_refuses_unused_inputs(tmp_path):
    with pytest.raises(InputError, match="`vocab_size` is not used with `whole_entities`"):
        fairseq_kg.train_graph_model(GraphInputs(graph="graph", vocab_size=9, whole_entities=True), tmp_path)
    with pytest.raises(InputError, match="`jobs` is not used"):
        fairseq_kg.train_graph_model(GraphInputs(graph="graph"), tmp_path, Budget(jobs=2))
