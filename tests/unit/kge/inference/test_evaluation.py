from dataclasses import replace

import numpy as np
import pytest
import torch

import kge
from kge import InputError
from kge.inference.search import score_triples
from kge.reranking.scorer import RerankedScorer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model(trained):
    return kge.load(trained)


def test_evaluate_matches_by_name_and_counts_leaked_and_unseen_triples(model, teams, tmp_path):
    new, unknown = ("person0.0", "lives in", "city3"), ("unknown", "admires", "city3")
    metrics = kge.evaluate(model, [new, unknown, ("person0.0", "member of", "team0")])
    assert (metrics["triples"], metrics["triples_trained_on"], metrics["triples_with_unseen_entity"]) == (
        2,
        1,
        1,
    )
    assert metrics["relations"]["admires"]["mean_rank"] == 44.5
    with pytest.raises(InputError, match="'unknown'"):
        kge.evaluate(model, [unknown])
    (tmp_path / "train.txt").write_text("a\tr\tb\nb\tr\tc\n")
    (tmp_path / "valid.txt").write_text("a\tr\tc\n")
    (tmp_path / "test.txt").write_text("a\tr\tnew\na\tr\tb\n")
    test = kge.fit(tmp_path, tmp_path / "out", kge.Options(steps=2, rerank=False))["test"]
    assert (test["triples"], test["triples_with_unseen_entity"], test["triples_trained_on"]) == (1, 1, 1)


def list_named_triples(graph, triples):
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples]


def test_training_file_uses_stored_split(teams, tmp_path):
    options = kge.Options(dim=4, steps=2, rerank=False)
    metrics = kge.fit(kge.with_splits(kge.read_graph(teams), seed=7), tmp_path, options)
    for split in ("valid", "test"):
        assert kge.evaluate(kge.load(tmp_path), teams, split) == metrics[split]


@pytest.mark.parametrize("adds_rows", [False, True])
def test_other_file_ranks_only_unseen_triples(model, teams, adds_rows):
    new_triples = [("person0.0", "lives in", "city3")]
    triples = teams + new_triples if adds_rows else [triple for triple in teams if triple[1] == "works with"]
    unseen = sorted(set(triples) - set(list_named_triples(model.graph, model.graph.train)))
    expected = kge.evaluate(model, unseen)
    for report in (expected, expected["embedding_only"]):
        report["triples_trained_on"] = len(triples) - len(unseen)
    assert kge.evaluate(model, triples) == expected and expected["triples"] == len(unseen)
    with pytest.raises(InputError, match='`split="valid"`'):
        kge.evaluate(model, triples, "valid")


def test_data_without_unseen_triples_is_refused(teams, tmp_path):
    kge.fit(teams, tmp_path, kge.Options(dim=4, steps=2, eval=False, rerank=False))
    model = kge.load(tmp_path)
    with pytest.raises(InputError, match="no test triples held out"):
        kge.evaluate(model, teams)
    for data in (teams[:9], kge.with_splits(kge.read_graph(teams))):
        with pytest.raises(InputError, match="trained on all"):
            kge.evaluate(model, data)
    kge.sample_queries(teams, tmp_path / "queries", train=0, held_out=1)
    with pytest.raises(InputError, match="every test answer follows"):
        kge.evaluate_queries(model, tmp_path / "queries")


def test_split_that_is_all_in_train_has_no_metrics(teams, tmp_path):
    graph = kge.with_splits(kge.read_graph(teams))
    graph = replace(graph, valid=graph.train[:9])
    metrics = kge.fit(graph, tmp_path / "run", kge.Options(dim=4, steps=2))
    assert "valid" not in metrics and "test" in metrics
    with pytest.raises(InputError, match="not in train"):
        kge.tune(graph, tmp_path / "study")


def test_reverse_of_training_triple_is_ranked_with_warning(model, caplog):
    head, relation, tail = list_named_triples(model.graph, model.graph.train)[0]
    assert kge.evaluate(model, [(tail, relation, head)])["triples"] == 1
    assert "trained on 1 of the ranked triples reversed" in caplog.text


def test_query_answers_from_training_triples_are_not_ranked(teams, tmp_path):
    graph = kge.with_splits(kge.read_graph(teams))
    kge.sample_queries(graph, tmp_path / "queries", train=0, held_out=1)
    leaked_graph = kge.Graph(graph.entities, graph.relations, np.concatenate([graph.train, graph.test[1:]]))
    kge.fit(leaked_graph, tmp_path / "run", kge.Options(dim=4, steps=2, eval=False, rerank=False))
    metrics = kge.evaluate_queries(kge.load(tmp_path / "run"), tmp_path / "queries")
    assert (metrics["queries"]["1p"], metrics["triples_trained_on"]) == (2, len(graph.test) - 1)
    assert metrics["1p"] < 1


@pytest.mark.parametrize("inverse", ["r", "s"])
def test_random_graph_with_duplicates_scores_near_chance(inverse, tmp_path):
    edges = np.random.default_rng(0).integers(0, 200, (1000, 2)).tolist()
    triples = [triple for a, b in edges if a != b for triple in ((a, "r", b), (b, inverse, a))]
    assert kge.fit(triples, tmp_path, kge.Options(dim=32, steps=200, n3=0.01))["test"]["mrr"] < 0.08


def with_reranker(model, improves_ranking):
    reranker = replace(model.reranker, improves_ranking=improves_ranking)
    return kge.Embeddings(model.model, model.graph, model.loss, reranker)


def score_query(scorer, anchor, relation, **options):
    return scorer.score_all_targets(torch.tensor([anchor]), torch.tensor([relation]), **options)[0].numpy()


def list_examples(triples):
    return [example for h, r, t in triples.tolist() for example in ((h, 2 * r, t), (t, 2 * r + 1, h))]


@pytest.mark.parametrize("improves_ranking", [True, False])
def test_calibration_matches_its_definition(model, teams, improves_ranking):
    model, graph = with_reranker(model, improves_ranking), model.graph
    scorer = RerankedScorer(model.model, model.reranker, graph.train)
    excluded = set(list_examples(np.concatenate([graph.train, graph.valid])))
    answers, links = set(list_examples(graph.test)), []
    for query in {answer[:2] for answer in answers}:
        order = np.argsort(-score_query(scorer if improves_ranking else model.model, *query)).tolist()
        links += [(*query, target) for target in order if (*query, target) not in excluded][:10]
    probabilities = scorer.to_probabilities(scorer.score(*torch.tensor(links).T).numpy())
    is_answer = np.array([link in answers for link in links])

    calibration = kge.evaluate(model, teams)["calibration"]  # `model` is loaded with all facts
    assert calibration["links"] == len(links)
    assert calibration["brier"] == pytest.approx(np.mean((probabilities - is_answer) ** 2), rel=1e-3)
    assert calibration["constant_brier"] == pytest.approx(np.mean((is_answer.mean() - is_answer) ** 2))
    for index, row in enumerate(calibration["bins"]):
        is_in_bin = (index / 10 <= probabilities) & (probabilities < (index + 1) / 10)
        assert row["links"] == is_in_bin.sum()
        if row["links"]:
            assert row["mean_probability"] == pytest.approx(probabilities[is_in_bin].mean(), rel=1e-3)
            assert row["observed_fraction"] == pytest.approx(is_answer[is_in_bin].mean())


def test_embedding_only_equals_metrics_of_bare_model(model, teams):
    bare_metrics = kge.evaluate(kge.Embeddings(model.model, model.graph, model.loss), teams)
    metrics = kge.evaluate(with_reranker(model, True), teams)
    assert metrics["degree_baseline"] == bare_metrics.pop("degree_baseline")
    assert metrics["embedding_only"] == bare_metrics and "calibration" not in bare_metrics
    counts = metrics["relations"]["works with"]
    relation = model.relations.get_id("works with")
    assert counts["triples"] == (model.graph.test[:, 1] == relation).sum()
    assert counts["train_triples"] == (model.graph.train[:, 1] == relation).sum()


def test_validation_split_is_flagged_as_fitted(model, teams, caplog):
    assert kge.evaluate(model, teams)["triples_in_validation"] == 0 and "ranker" not in caplog.text
    assert kge.evaluate(model, teams, "valid")["triples_in_validation"] == len(model.graph.valid)
    assert "on which its ranker was fitted" in caplog.text


def test_relation_filter_keeps_that_relations_metrics(model, teams):
    expected = kge.evaluate(model, teams)["relations"]["works with"]
    assert kge.evaluate(model, teams, relation="works with")["relations"] == {"works with": expected}
    with pytest.raises(InputError, match="matches `relation` and `candidates`"):
        kge.evaluate(model, teams, relation=["works with"], candidates=["city0"])


def test_type_ranks_only_its_answers_among_its_entities(model):
    model, graph = with_reranker(model, True), model.graph
    triples = [("person0.0", "lives in", "city3"), ("unknown", "lives in", "city1"), ("team1", "in", "team2")]
    metrics = kge.evaluate(model, triples, type="lives in:tail")
    assert (metrics["triples"], list(metrics["sides"])) == (2, ["tail"])
    is_city = np.array([name.startswith("city") for name in graph.entities])
    query = model.entities.get_id("person0.0"), 2 * model.relations.get_id("lives in")
    scores = score_query(RerankedScorer(model.model, model.reranker, graph.train), *query, allowed=is_city)
    _, *unfiltered_scores, target_score = scores[is_city]  # city0 is a known answer
    rank, tie_rank = 1 + sum(score > target_score for score in unfiltered_scores), 2.5
    assert metrics["mean_rank"] == (rank + tie_rank) / 2
    assert kge.evaluate(model, triples, candidates=[f"city{index}" for index in range(4)]) == metrics


def test_auc_uses_only_false_triples_of_evaluated_relations(model, teams, caplog):
    false_triples = [("person0.0", "works with", f"person{team}.2") for team in range(1, 12)]
    negatives = [
        *false_triples,
        teams[0],
        ("nobody", "works with", "Zoë"),
        ("Zoë", "works with", "person1.2"),
    ]
    metrics = kge.evaluate(model, teams, negatives=negatives)
    graph, scorer = model.graph, RerankedScorer(model.model, model.reranker, model.graph.train)
    positives = graph.test[graph.test[:, 1] == model.relations.get_id("works with")]
    positive_probabilities, negative_probabilities = (
        scorer.to_probabilities(score_triples(scorer, triples))
        for triples in (positives, model.encode_triples(false_triples) // (1, 2, 1))
    )
    margins = positive_probabilities[:, None] - negative_probabilities
    expected = {"auc": pytest.approx((margins > 0).mean()), "positives": len(positives), "negatives": 11}
    assert metrics["classification"] == expected | {"relations": {"works with": expected}}
    assert "unknown or ambiguous name" in caplog.text and "known to be true" in caplog.text
    with pytest.raises(InputError, match="`negatives` has no false triple"):
        kge.evaluate(model, teams, negatives=teams[:3])


def test_command_prints_every_section(kge_command, trained, teams_file, tmp_path):
    (tmp_path / "false.csv").write_text("Zoë,works with,person5.2\n", encoding="cp1252")
    flags = "--negatives", tmp_path / "false.csv", "--encoding", "cp1252", "--relation", "works with"
    lines = kge_command("evaluate", trained, teams_file, *flags, "--by-relation").out.splitlines()
    titles = [line.split("\t")[0] for line in lines]
    assert titles[1:6] == ["test", "tail", "head", "embedding only", "degree baseline"]
    assert titles[-2:] == ["relation", "works with"] and "probability" in titles
    assert any(line.startswith("AUC ") and line.endswith("against 1 negatives") for line in lines)
