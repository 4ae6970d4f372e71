import json
import shutil

import numpy as np
import pytest

import kge


def test_commands_train_and_use_moved_model(command, kge_command, teams_file, tmp_path):
    data, out = shutil.copy(teams_file, tmp_path), tmp_path / "out"

    def run_json_command(*arguments):
        return json.loads(kge_command(*arguments, "--json").out)

    stats = run_json_command("stats", data)
    assert (stats["entities"], stats["relations"], stats["triples"]) == (88, 3, 504)
    labels = teams_file.with_name("names.tsv")
    flags = "--out", out, "--model", "rotate", "--steps", 300, "--labels", labels
    command("python", "-m", "kge.train", data, *flags)
    metrics = json.loads((out / "metrics.json").read_text())
    evaluated = run_json_command("evaluate", out, data)
    assert evaluated.pop("embedding_only")["mrr"] == metrics["embedding_only"]["test"]["mrr"]
    assert metrics["train_seconds"] > 0 and evaluated == metrics["test"]

    moved = out.rename(tmp_path / "moved")
    (tmp_path / teams_file.name).unlink()
    best = run_json_command("predict", moved, "Zoë", "member of", "?", "-k", 1)
    assert [(row["entity"], row["known"]) for row in best] == [("team0", True)]
    (tmp_path / "patterns.csv").write_text("Zoë,lives in,?\nZoë,?,team0\n", encoding="utf-8")
    table = kge_command("predict", moved, "--file", tmp_path / "patterns.csv", "-k", 1).out
    assert [row.split("\t")[3] for row in table.splitlines()] == ["answer", "city0", "member of"]
    model = kge.load(moved)
    assert run_json_command("score", moved, "Zoë", "lives in", "city1")[0]["score"] == pytest.approx(
        model.score([("Zoë", "lives in", "city1")])[0], abs=1e-4
    )
    assert run_json_command("vector", moved, "Zoë") == model.vector("Zoë").tolist()
    assert run_json_command("nearest", moved, "Zoë")[0]["entity"] == model.nearest("Zoë")[0].entity
    kge_command("export", moved, "--out", tmp_path / "vectors.npz")
    assert np.array_equal(np.load(tmp_path / "vectors.npz")["vectors"], model.vectors())


def test_tune_runs_requested_trials(kge_command, teams_file, tmp_path):
    arguments = "tune", teams_file, "--out", tmp_path, "--trials", 2, "--steps", 10, "--dim", 4, "--json"
    assert len(json.loads(kge_command(*arguments).out)["trials"]) == 2
    assert (tmp_path / "best" / "reranker.safetensors").is_file()


def test_invalid_input_reports_file_and_line(command, kge_command, trained, tmp_path):
    (tmp_path / "bad.tsv").write_text("a\tr\tb\nc\td\n")
    error = command("kge", "train", tmp_path / "bad.tsv", "--out", tmp_path / "out", fails=True).stderr
    assert "bad.tsv:2: " in error and error.count("\n") == 1 and not (tmp_path / "out").exists()
    (tmp_path / "patterns.tsv").write_text("\ntaem0\tlives in\tcity0\n")
    result = kge_command("score", trained, "--file", tmp_path / "patterns.tsv", fails=True)
    assert "patterns.tsv:2: no entity is named 'taem0'" in result.err and not result.out


def test_cli_import_skips_slow_dependencies(command):
    imported = command("python", "-c", "import sys, kge.cli, fairseq_kg.cli; print(*sys.modules)").stdout
    assert not {"torch", "numba", "fairseq", "polars", "pydantic"} & set(imported.split())


def test_query_predicts_missing_triple_and_prints_labels(kge_command, teams, teams_file, tmp_path):
    missing = ("person0.0", "lives in", "city0")
    options = kge.Options(
        dim=16, steps=300, eval=False, labels=teams_file.with_name("names.tsv"), rerank=False
    )
    kge.fit([triple for triple in teams if triple != missing], tmp_path, options)
    text = '?x : "lives in"(?x, city0) and not "member of"(?x, team1)'
    best = json.loads(kge_command("query", tmp_path, text, "--new-only", "--json").out)[0]
    assert (best["entity"], best["label"], best["proved"]) == ("person0.0", "Zoë", False)
    assert "predicted\tlives in(Zoë, city0) p=" in kge_command("query", tmp_path, text, "-k", 12).out


def test_evaluate_prints_mrr_by_structure(kge_command, trained, teams_file, tmp_path):
    kge.sample_queries(teams_file, tmp_path, train=0, held_out=10)
    metrics = json.loads(kge_command("evaluate", trained, tmp_path, "--sample", 5, "--json").out)
    assert list(metrics)[:3] == ["avg_epfo", "avg_neg", "1p"] and metrics["queries"]["1p"] == 5
    assert metrics["1p"] > 0.4 and metrics["avg_epfo"] > 0.4  # random ranking gives 0.06
    kge.sample_queries([("x", "r", f"y{n}") for n in range(3)], tmp_path / "few")
    with pytest.raises(kge.InputError, match="no held-out test queries"):
        kge.evaluate_queries(kge.load(trained), tmp_path / "few")


def test_single_requests_skip_slow_dependencies(command, trained):
    def list_imports(*commands):
        script = "import sys; from kge.cli import app\n"
        for name, *arguments in commands:
            script += f"app({[name, str(trained), *arguments]!r}, result_action='return_value')\n"
        modules = set(command("python", "-c", script + "print(*sys.modules, file=sys.stderr)").stderr.split())
        assert "kge.inference.embeddings" in modules
        return modules

    slow_modules, triple = {"torch", "polars", "lark", "scipy.linalg"}, ("Zoë", "lives in", "city1")
    assert not (slow_modules | {"numba"}) & list_imports(("nearest", "Zoë"), ("vector", "Zoë"))
    commands = (
        ("predict", "Zoë", "lives in", "?", "--new-only"),
        ("predict", "Zoë", "?", "city1", "--device", "cpu"),
        ("explain", *triple),
        ("score", *triple),
    )
    list_imports(*commands)  # compiles any kernel that is not cached yet, which imports `scipy.linalg`
    assert not slow_modules & list_imports(*commands)
