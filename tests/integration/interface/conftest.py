"""Fixtures for the tests of the interface of release 0.1.0.

These tests import only documented names, and read stored files without the project's readers, so they do not
depend on the module layout. The files in `released/` were recorded from that release: do not regenerate them.
Every comparison allows additions.
"""

import io
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

import fairseq_kg
import kge
from fairseq_kg.cli import app as fairseq_kg_app
from fairseq_kg.demo.corpus import write_demo_data
from kge.cli import app as kge_app

RELEASED_DIRECTORY = Path(__file__).with_name("released")
APPS = {"kge": kge_app, "fairseq-kg": fairseq_kg_app}


def find_differences(expected, actual, path):
    """Yield a message for each part of `expected` that `actual` lacks. Lists are compared as sets."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{path}/{key}")
            else:
                yield f"{path}/{key} is missing"
    elif isinstance(expected, list) and isinstance(actual, list):
        yield from (f"{path} lacks {item!r}" for item in expected if item not in actual)
    elif expected != actual:
        yield f"{path}: expected {expected!r}, got {actual!r}"


def iterate_key_paths(document, prefix=""):
    if isinstance(document, dict):
        for key, value in document.items():
            yield from list(iterate_key_paths(value, f"{prefix}.{key}")) or [f"{prefix}.{key}"]
    elif isinstance(document, list):
        for item in document:
            yield from iterate_key_paths(item, f"{prefix}[]")


@pytest.fixture(scope="session")
def assert_matches_release():
    """Assert that `actual` is a superset of the entry `name` in `released/{category}.json`."""

    def assert_superset(category, name, actual, ignored_keys=()):
        expected = json.loads((RELEASED_DIRECTORY / f"{category}.json").read_bytes())[name]
        for key in ignored_keys:
            del expected[key]
        assert expected
        differences = list(find_differences(expected, actual, name))
        assert not differences, "\n".join(differences)

    return assert_superset


@pytest.fixture(scope="session")
def assert_released_keys(assert_matches_release):
    """Assert that a JSON `document` has every key path of the entry `name` in `released/json_keys.json`."""

    def assert_keys(name, document):
        paths = set(iterate_key_paths(document))
        # A released key whose value was null or empty may gain nested keys.
        parents = {path[:index] for path in paths for index in range(1, len(path)) if path[index] in ".["}
        assert_matches_release("json_keys", name, sorted(paths | parents))

    return assert_keys


@pytest.fixture(scope="session")
def run_cli():
    """Run `kge` or `fairseq-kg` in this process, and return its stdout."""

    def run_command(program, *arguments, stdin=""):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        stdin_stream = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())), encoding="utf-8")
        with redirect_stdout(stdout), mock.patch.object(sys, "stdin", stdin_stream):
            APPS[program](list(map(str, arguments)), exit_on_error=False, result_action="return_value")
        return stdout.buffer.getvalue().decode()

    return run_command


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    """The demo's files, `short.{en,de}` with 20 test pairs, and `labels.tsv`."""
    directory = tmp_path_factory.mktemp("demo-data")
    write_demo_data(directory)
    for language in ("en", "de"):
        lines = (directory / f"test.{language}").read_bytes().splitlines(keepends=True)
        (directory / f"short.{language}").write_bytes(b"".join(lines[:20]))
    (directory / "labels.tsv").write_bytes("Munich\tMünchen\nMunich\tMinga\n".encode())
    return directory


@pytest.fixture(scope="session")
def kge_run(demo_data, tmp_path_factory):
    """The output directory of a ComplEx training run."""
    directory = tmp_path_factory.mktemp("kge-run")
    options = kge.Options(dim=8, steps=10, labels=demo_data / "labels.tsv", device="cpu")
    kge.fit(demo_data / "graph.tsv", directory, options)
    return directory


@pytest.fixture(scope="session")
def translation_inputs(demo_data, kge_run):
    return fairseq_kg.Inputs(
        source_lang="en",
        target_lang="de",
        train=demo_data / "train",
        valid=demo_data / "short",
        test=demo_data / "short",
        graph=demo_data / "graph.tsv",
        names=demo_data / "names.tsv",
        embeddings=kge_run,
        vocab_size=500,
    )


@pytest.fixture(scope="session")
def translation_run(translation_inputs, tmp_path_factory):
    """The output directory of a run of the methods `plain` and `tag`."""
    directory = tmp_path_factory.mktemp("translation-run")
    budget = fairseq_kg.Budget(updates=10, size="tiny", device="cpu")
    fairseq_kg.run(translation_inputs, ["plain", "tag"], directory, budget)
    return directory


@pytest.fixture(scope="session")
def graph_model(demo_data, tmp_path_factory):
    """The model directory that `train_graph_model` returns."""
    inputs = fairseq_kg.GraphInputs(graph=demo_data / "graph.tsv")
    budget = fairseq_kg.Budget(updates=2, size="tiny", device="cpu")
    return fairseq_kg.train_graph_model(inputs, tmp_path_factory.mktemp("graph-run"), budget)
