"""Probabilities, reasons, filters and tables, on a reranked model with more entities than candidates."""

import json
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest

import kge
from kge import InputError

pytestmark = pytest.mark.slow

PEOPLE = [f"person{index}" for index in range(240)]
CITIES = [f"city{index}" for index in range(12)]
MISSING_TRIPLE = ("person0", "P1", "city0")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Each person lives (P1) in the city of their employer, and knows two colleagues."""
    directory = tmp_path_factory.mktemp("predictions")
    triples = [(f"firm{index}", "located_in", CITIES[index % 12]) for index in range(48)]
    for index, person in enumerate(PEOPLE):
        colleague = PEOPLE[(index + 48) % 240]
        triples += [(person, "works_at", f"firm{index % 48}"), (person, "P1", CITIES[index % 12])]
        triples += [(person, "knows", colleague), (colleague, "knows", person)]
    triples.remove(MISSING_TRIPLE)
    nodes = ["id,name,kind", "person0,Ada,Person", "P1,lives_in,", *(f"{city},,City" for city in CITIES)]
    (directory / "nodes.csv").write_text("\n".join(nodes))
    kge.fit(triples, directory / "model", kge.Options(dim=16, steps=100, labels=directory / "nodes.csv"))
    return directory / "model"


@pytest.fixture(scope="module")
def loaded_model(directory):
    return kge.load(directory)


def replace_reranker(model, **fields):
    reranker = replace(model.reranker, **fields) if fields else None
    return kge.Embeddings(model.model, model.graph, model.loss, reranker)


@pytest.fixture(scope="module")
def model(loaded_model):
    return replace_reranker(loaded_model, improves_ranking=True)


def get_entities(results):
    return [result.entity for result in results]


@pytest.mark.parametrize(("improves_ranking", "k"), list(product([True, False], [5, 1000])))
def test_predictions_are_sorted_and_match_score_and_probability(loaded_model, improves_ranking, k):
    model = replace_reranker(loaded_model, improves_ranking=improves_ranking)
    predictions = model.predict("Ada", "lives_in", None, k)
    triples = [("Ada", "lives_in", entity) for entity in get_entities(predictions)]
    scores = [prediction.score for prediction in predictions]
    assert len(set(triples)) == min(k, 300) and scores == sorted(scores, reverse=True)
    np.testing.assert_allclose(scores, model.score(triples), atol=1e-3)
    probabilities = [prediction.probability for prediction in predictions]
    np.testing.assert_allclose(probabilities, model.predict_probabilities(triples), atol=1e-4)


def test_missing_link_has_one_probability_from_every_query(model):
    tail = model.predict("Ada", "lives_in", None, new_only=True)[0]
    head = model.predict(None, "lives_in", "city0", new_only=True)[0]
    relation = model.predict("Ada", None, "city0", new_only=True)[0]
    link = model.predict(None, "lives_in", None, new_only=True)[0]
    assert (head.entity, relation.relation, tail.entity) == (link.head, "P1", link.tail) == MISSING_TRIPLE
    expected = model.explain(*MISSING_TRIPLE)
    for result in (tail, head, relation, link):
        assert result.probability == pytest.approx(expected.probability, abs=1e-4)
        assert result.because == expected.evidence[:3] and not result.known
    assert model.predict("Ada", "lives_in", None, min_probability=0.99 * tail.probability) == [
        model.predict("Ada", "lives_in", None)[0]
    ]


def test_evidence_has_stored_paths_and_labeled_text(model):
    evidence = {item.rule: item for item in model.explain("ADA", "lives_in", "city0", k=100).evidence}
    rule = "lives_in(X, Y) if works_at(X, A) and located_in(A, Y)"
    assert evidence[rule].path == [("person0", "works_at", "firm0"), ("firm0", "located_in", "city0")]
    assert evidence[rule].text == "works_at(Ada, firm0) and located_in(firm0, city0)"
    assert rule in [item.rule for item in model.rules("lives_in", k=1000)]


def test_label_resolves_to_case_variant_of_right_type(model):
    labels = [kge.Label("city0", "paris"), kge.Label("person1", "Paris")]
    model = kge.Embeddings(model.model, replace(model.graph, labels=labels), model.loss)
    assert model.predict(None, "P1", "Paris") == model.predict(None, "P1", "city0")
    assert model.score([("paris", "P1", "Paris")]) == model.score([("person1", "P1", "city0")])


def test_pickled_prediction_has_evidence_without_model(model):
    (prediction,) = model.predict("Ada", "lives_in", None, k=1)
    data = pickle.dumps(prediction)
    assert len(data) < 3000 and pickle.loads(data).because == prediction.because != []


def test_model_without_reranker_has_no_probabilities_or_reasons(loaded_model):
    model = replace_reranker(loaded_model)
    for prediction in (model.predict("Ada", "P1", None)[0], model.predict(None, "P1", None)[0]):
        assert (prediction.probability, prediction.because) == (None, [])
    with pytest.raises(InputError, match="no reranker"):
        model.predict("Ada", "P1", None, min_probability=0.5)
    model = replace_reranker(loaded_model, ranker=None, improves_ranking=False)
    explanation = model.explain(*MISSING_TRIPLE)
    assert explanation.probability is None and explanation.evidence


def test_whole_relation_matches_exhaustive_search(model):
    facts = set(map(tuple, model.graph.triples.tolist()))
    triples = [(f"firm{index}", "located_in", city) for index in range(48) for city in CITIES]
    is_new = [tuple(row) not in facts for row in model.encode_triples(triples).tolist()]
    links = model.predict(None, "located_in", None, k=20, new_only=True)
    expected = np.sort(model.score(triples)[is_new])[::-1][:20]
    np.testing.assert_allclose([link.score for link in links], expected, atol=1e-3)


def test_whole_relation_lists_symmetric_link_once_and_bounds_queries(model, monkeypatch):
    links = model.predict(None, "knows", None, k=6, new_only=True, candidates=["Ada", "person96"])
    pairs = {frozenset((link.head, link.tail)) for link in links}
    assert len(pairs) == 6 and all(len(pair) == 2 and pair & {"person0", "person96"} for pair in pairs)
    monkeypatch.setattr("kge.inference.search._MAX_QUERY_COUNT", 2)
    assert len({link.tail for link in model.predict(None, "P1", None, k=300)}) == 2


def test_type_and_candidates_restrict_answers(model, tmp_path):
    assert set(get_entities(model.predict("Ada", "knows", None, 100, type="city"))) == set(CITIES)
    assert set(get_entities(model.nearest("city0", 100, type="lives_in:tail"))) == set(CITIES[1:])
    (tmp_path / "list.txt").write_text("city3\nfirm1\nunknown\n")
    for candidates in (tmp_path / "list.txt", ["CITY3", "firm1"], pd.DataFrame({"id": ["city3"]})):
        answers = model.query("?x : lives_in(Ada, ?x)", type="City", candidates=candidates)
        assert get_entities(answers) == ["city3"]


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        (("Ada", "P1", None), {"type": "Cty"}, "no type is named 'Cty'; nearest: 'City'"),
        (("Ada", "P1", None), {"candidates": []}, "names no entity"),
        (("Ada", "P1", None), {"candidates": ["Ada"], "type": "City"}, "has the type"),
        (("Ada", "P1", None), {"min_probability": 50}, "between 0 and 1"),
        (("Ada", None, "city0"), {"type": "City"}, "select entities"),
        (("Ada", None, None), {}, "only the relation"),
        (MISSING_TRIPLE, {}, "only the relation"),
    ],
)
def test_predict_rejects_invalid_request(model, pattern, options, message):
    with pytest.raises(InputError, match=message):
        model.predict(*pattern, **options)


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_library_and_mark_unknown_names(model, frame_class):
    patterns = frame_class({"source": ["nobody", "Ada"], "target": [None, None], "type": ["P1", "P1"]})
    frame = model.predict_frame(patterns, k=1)
    assert isinstance(frame, frame_class) and list(frame["head"]) == ["nobody", "Ada"]
    assert frame["answer"][1] == "city0" and "no entity is named 'nobody'" in frame["error"][0]
    triples = frame_class({"head": ["Ada", "Ada"], "relation": ["P1", "P1"], "tail": ["city0", "nowhere"]})
    scores = model.score_frame(triples)["score"].to_numpy()
    np.testing.assert_array_equal(scores, [model.score(triples[:1])[0], np.nan])
    with pytest.raises(InputError, match="nowhere"):
        model.score(triples)


@pytest.mark.parametrize("header", ["", "head,relation,tail\n"])
def test_empty_cell_is_error_of_its_row_alone(model, tmp_path, header):
    rows = [
        "Ada,P1,",
        "# a comment",
        "Ada,P1,{}",
        ",,",
        ",P1,city0",
        "Ada, ,city0",
        "Ada,P1",
        "person1,P1,{}",
    ]
    for find_records, tail in ((model.predict_records, "?"), (model.score_records, "city0")):
        (file := tmp_path / "rows.csv").write_text(header + "\n".join(row.format(tail) for row in rows))
        records = find_records(file)
        errors = [record.get("error", "").partition(" is empty")[0] for record in records]
        assert errors == ["the tail", "", "the head", "the relation", "the tail", ""]
        assert records[1::4] == find_records(
            [(head, "P1", None if tail == "?" else tail) for head in ("Ada", "person1")]
        )
    with pytest.raises(InputError, match=r"rows\.csv:\d+: "):
        model.score(file)


def test_commands_print_probabilities_reasons_and_row_errors(kge_command, directory, tmp_path):
    def run_json_command(name, *arguments):
        return json.loads(kge_command(name, directory, *arguments, "--json").out)

    best = run_json_command("predict", "ada", "lives_in", "?", "--new-only", "--type", "City")[0]
    explanation = run_json_command("explain", "ada", "lives_in", best["entity"], "-k", 3)
    assert best["because"] == explanation["evidence"] != []
    assert best["probability"] == pytest.approx(explanation["probability"], abs=1e-4)
    assert best["because"][0]["text"] in kge_command("explain", directory, "Ada", "P1", best["entity"]).out
    assert kge_command("rules", directory).out.startswith("confidence\tsupport\trule\n")
    (file := tmp_path / "patterns.csv").write_text("nobody,P1,?\n?,P1,?\nAda,?,firm0\n")
    rows = run_json_command("predict", "--file", file, "-k", 2)
    assert [(len(row["answers"]), "error" in row) for row in rows] == [(0, True), (2, False), (2, False)]
    result = kge_command("predict", directory, "--file", file, "-k", 2)
    assert len(result.out.splitlines()) == 6 and "patterns.csv:1: no entity is named 'nobody'" in result.err
