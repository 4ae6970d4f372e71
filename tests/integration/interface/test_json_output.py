"""The keys that `--json` and `--json-lines` print."""

import json

import pytest

QUERY = "?x : located_in(Munich, ?x)"
SENTENCE = "I live in Munich.\n"


@pytest.fixture(scope="module")
def assert_output_keys(run_cli, assert_released_keys):
    def assert_keys(name, *arguments, stdin=""):
        assert_released_keys(name, json.loads(run_cli(*arguments, "--json", stdin=stdin)))

    return assert_keys


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("predict tail", ["Munich", "located_in", "?"]),
        ("predict head", ["?", "located_in", "Germany"]),
        ("predict relation", ["Munich", "?", "Germany"]),
        ("score", ["Munich", "located_in", "Germany"]),
        ("nearest", ["Munich"]),
        ("query", [QUERY]),
    ],
)
def test_kge_inference_keeps_keys(name, arguments, kge_run, assert_output_keys):
    assert_output_keys(f"kge {name}", "kge", name.split()[0], kge_run, *arguments)


@pytest.mark.parametrize(("command", "tail"), [("predict", "?"), ("score", "Germany")])
def test_kge_batch_inference_keeps_keys(command, tail, kge_run, tmp_path, assert_output_keys):
    path = tmp_path / "rows.tsv"
    path.write_text(f"Munich\tlocated_in\t{tail}\n")
    assert_output_keys(f"kge {command} --file", "kge", command, kge_run, "--file", path)


def test_kge_vector_prints_number_list(kge_run, run_cli):
    vector = json.loads(run_cli("kge", "vector", kge_run, "Munich", "--json"))
    assert [type(value) for value in vector] == [float] * 16


def test_kge_stats_keeps_keys(demo_data, assert_output_keys):
    assert_output_keys("kge stats", "kge", "stats", demo_data / "graph.tsv")


def test_kge_evaluate_keeps_keys(demo_data, kge_run, assert_output_keys):
    assert_output_keys("kge evaluate", "kge", "evaluate", kge_run, demo_data / "graph.tsv")


def test_kge_train_keeps_keys(demo_data, kge_run, assert_output_keys):
    flags = "--out", kge_run, "--dim", 8, "--steps", 10, "--labels", demo_data / "labels.tsv"
    assert_output_keys("metrics.json", "kge", "train", demo_data / "graph.tsv", *flags)


def test_kge_tune_keeps_keys(demo_data, tmp_path, assert_output_keys, assert_released_keys):
    flags = "--out", tmp_path, "--trials", 1, "--dim", 8, "--steps", 4
    assert_output_keys("kge tune", "kge", "tune", demo_data / "graph.tsv", *flags)
    assert_released_keys("tuning.json", json.loads((tmp_path / "tuning.json").read_bytes()))
    assert (tmp_path / "best" / "model.safetensors").is_file()


def test_kge_query_set_commands_keep_keys(demo_data, kge_run, tmp_path, assert_output_keys):
    queries = tmp_path / "queries"
    flags = "--out", queries, "--train", 20, "--held-out", 2
    assert_output_keys("kge sample-queries", "kge", "sample-queries", demo_data / "graph.tsv", *flags)
    assert_output_keys("kge evaluate queries", "kge", "evaluate", kge_run, queries, "--sample", 1)
    flags = "--out", tmp_path / "polye", "--model", "polye", "--dim", 8, "--steps", 2
    assert_output_keys("kge train polye", "kge", "train", queries, *flags)


def test_run_keeps_keys(demo_data, kge_run, translation_run, assert_output_keys):
    assert_output_keys(
        "results.json",
        *("fairseq-kg", "run", "-s", "en", "-t", "de", "--train", demo_data / "train"),
        *("--valid", demo_data / "short", "--test", demo_data / "short", "--vocab-size", 500),
        *("--graph", demo_data / "graph.tsv", "--names", demo_data / "names.tsv", "--embeddings", kge_run),
        *("--method", "plain", "tag", "--updates", 10, "--size", "tiny", "--device", "cpu"),
        *("--out", translation_run),
    )


def test_prepare_keeps_keys(demo_data, translation_run, tmp_path, assert_output_keys):
    assert_output_keys(
        "fairseq-kg prepare",
        *("fairseq-kg", "prepare", "-s", "en", "-t", "de", "--train", demo_data / "short"),
        *("--valid", demo_data / "short", "--test", demo_data / "short", "--names", demo_data / "names.tsv"),
        *("--spm", translation_run / "sentencepiece.model", "--out", tmp_path / "data-bin"),
    )


def test_translate_keeps_keys(translation_run, run_cli, assert_released_keys):
    model = translation_run / "tag" / "model"
    output = run_cli("fairseq-kg", "translate", model, "--beam", 1, "--json-lines", stdin=SENTENCE)
    assert_released_keys("fairseq-kg translate", json.loads(output))


def test_link_keeps_keys(demo_data, assert_output_keys):
    flags = "--graph", demo_data / "graph.tsv", "--names", demo_data / "names.tsv"
    assert_output_keys("fairseq-kg link", "fairseq-kg", "link", *flags, stdin=SENTENCE)


def test_link_with_ner_keeps_keys(demo_data, tmp_path, assert_output_keys):
    import spacy

    pipeline = spacy.blank("en")
    pipeline.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Munich"}])
    pipeline.to_disk(tmp_path / "ner")
    flags = "--graph", demo_data / "graph.tsv", "--ner", tmp_path / "ner"
    assert_output_keys("fairseq-kg link --ner", "fairseq-kg", "link", *flags, stdin=SENTENCE)


def test_score_keeps_keys(demo_data, assert_output_keys):
    assert_output_keys(
        "fairseq-kg score",
        *("fairseq-kg", "score", demo_data / "short.de", "--reference", demo_data / "short.de", "-t", "de"),
        *("--source", demo_data / "short.en", "--names", demo_data / "names.tsv"),
        *("--train", demo_data / "train.en", "--baseline", demo_data / "short.en"),
    )


def test_graph_prepare_keeps_keys(demo_data, tmp_path, assert_output_keys):
    flags = "--graph", demo_data / "graph.tsv", "--out", tmp_path / "data-bin"
    assert_output_keys("fairseq-kg graph prepare", "fairseq-kg", "graph", "prepare", *flags)


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("predict", ["Munich", "located_in", "?"]), ("evaluate", ["--sample", 1, "--beam", 10])],
)
def test_graph_inference_keeps_keys(command, arguments, graph_model, assert_output_keys):
    assert_output_keys(f"fairseq-kg graph {command}", "fairseq-kg", "graph", command, graph_model, *arguments)
