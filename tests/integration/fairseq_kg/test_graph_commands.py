import json
import re

import pytest

import fairseq_kg
from fairseq_kg.data.tokenized_graph import TokenizedGraph
from fairseq_kg.tokenization.tokens import PAD
from kge import InputError


@pytest.fixture(scope="module")
def predictor(graph_run):
    return fairseq_kg.LinkPredictor(graph_run / "model")


@pytest.fixture(scope="module")
def model_arguments(graph_run):
    plugin = "--user-dir", fairseq_kg.USER_DIR, "--task", "kg_seq2seq"
    return graph_run / "data-bin", *plugin, "--path", graph_run / "checkpoints" / "checkpoint_last.pt"


def test_predict_returns_entities_for_unknown_head(forked_command, graph_run, predictor):
    result = forked_command(
        "fairseq-kg", "graph", "predict", graph_run / "model", "Münich", "is_a", "?", "--json"
    )
    answers = json.loads(result.stdout)
    assert re.search("read as a new name.*'Munich'", result.stderr)
    assert len(answers) == 10 and all(answer["entity"] in predictor._graph.entities for answer in answers)
    assert answers[0]["name"] in ("city", "country", "island", "river") and not answers[0]["known"]
    assert None in [answer.entity for answer in predictor.predict("Münich", "is_a", None, k=50, free=True)]


def test_fairseq_commands_print_entity_names_and_match_predict(forked_command, model_arguments, predictor):
    output = forked_command("fairseq-generate", *model_arguments, "--nbest", 5).stdout
    queries, answers = (re.findall(rf"^{line_type}-\d+\t(?:\S+\t)?(.*)$", output, re.M) for line_type in "SD")
    assert len(queries) == 2 * len(predictor.get_evaluation_triples()) == len(answers) / 5
    assert set(answers) <= set(predictor._graph.names)
    assert sum(query.startswith("? | ") for query in queries) == len(queries) / 2
    assert output.count("tensorboardX:") <= 1  # the worker does not repeat fairseq's import-time log

    validated = forked_command(
        "fairseq-validate", *model_arguments, "--max-tokens", 800, "--num-workers", 0, "--log-format", "json"
    )
    assert 0 < float(re.search(r'"valid_loss": "(.*?)"', validated.stdout + validated.stderr)[1]) < 10

    interactive_output = forked_command(
        "fairseq-interactive", *model_arguments, "--free-generation", stdin="Munich\tis_a\t?\n"
    ).stdout
    assert (
        re.search(r"^D-0\t\S+\t(.*)$", interactive_output, re.M)[1]
        == predictor.predict("Munich", "is_a", None)[0].name
    )


def test_graph_train_with_whole_entities_uses_one_token_per_entity(forked_command, data, tmp_path):
    flags = "--graph", data / "graph.tsv", "--whole-entities", "--updates", 5, "--out", tmp_path
    model = forked_command("fairseq-kg", "graph", "train", *flags).stdout.strip()
    assert ((TokenizedGraph(tmp_path / "model").name_tokens != PAD).sum(1) == 2).all()
    metrics = json.loads(forked_command("fairseq-kg", "graph", "evaluate", model, "--json").stdout)
    assert metrics["hits@10"] == metrics["exact"]["hits@10"]
    with pytest.raises(InputError, match="'Munich'"):
        fairseq_kg.LinkPredictor(model).predict("Münich", "is_a", None)
