import pickle

import pytest

from fixtures.fairseq_models import build_model

pytestmark = pytest.mark.slow


def test_pickled_dataset_references_its_files(data_bins):
    task, _ = build_model(data_bins["tag"])
    task.load_dataset("train")
    dataset = task.dataset("train")
    assert len(pickle.dumps(dataset.src)) < 1000
    restored = pickle.loads(pickle.dumps(dataset))
    assert restored[7]["source"].equal(dataset[7]["source"])
    assert restored.tgt_dict.string(restored[7]["target"]) == dataset.tgt_dict.string(dataset[7]["target"])


def test_graph_dataset_contains_each_triple_in_both_directions(graph_run):
    task, _ = build_model(graph_run / "data-bin", arch="transformer_tiny", task_name="kg_seq2seq")
    task.load_dataset("train")
    dataset, decode = task.dataset("train"), task.target_dictionary.string
    examples = [
        (decode(dataset[index]["source"]), decode(dataset[index]["target"])) for index in range(len(dataset))
    ]
    tail_triples = {query.replace("?", answer) for query, answer in examples if query.endswith("?")}
    head_triples = {query.replace("?", answer) for query, answer in examples if query.startswith("?")}
    assert (
        tail_triples == head_triples
        and len(tail_triples) == len(task.graph.splits["train"]) == len(examples) / 2
    )
