"""The documented Python names: signatures, and the attributes of results."""

import inspect
from annotationlib import Format
from operator import attrgetter

import numpy as np
import pytest

import fairseq_kg
import kge
from fairseq_kg.linking import Linker, Mention, build_index

KGE_NAMES = ["fit", "load", "evaluate", "read_graph", "distributed", "Graph", "Options", "QueryOptions"]
FAIRSEQ_KG_NAMES = [
    *("Translator", "Translator.translate", "LinkPredictor", "LinkPredictor.predict"),
    *("Inputs", "Budget", "GraphInputs", "run", "train_graph_model", "register", "prepare", "export"),
    *("linker_for", "name_cases", "score", "significance"),
]
CALLABLES = {
    **{f"kge.{name}": attrgetter(name)(kge) for name in KGE_NAMES},
    **{f"fairseq_kg.{name}": attrgetter(name)(fairseq_kg) for name in FAIRSEQ_KG_NAMES},
    "fairseq_kg.linking.build_index": build_index,
    "fairseq_kg.linking.Linker": Linker,
    "fairseq_kg.linking.Linker.link": Linker.link,
    "fairseq_kg.linking.Mention": Mention,
}
MODEL_METHODS = ["predict", "predict_many", "score", "nearest", "vector", "vectors", "query"]


def describe_signature(function):
    """Give each parameter's index, if it is positional, and its default, if that is a literal."""
    parameters, required_names = {}, []
    signature = inspect.signature(function, annotation_format=Format.STRING)
    for index, (name, parameter) in enumerate(signature.parameters.items()):
        description = parameters[name] = {}
        if parameter.kind is not parameter.KEYWORD_ONLY:
            description |= {"index": index, "kind": parameter.kind.name}
        if parameter.default is parameter.empty:
            required_names.append(name)
        elif isinstance(parameter.default, str | int | float | None) or parameter.default == ():
            description["default"] = repr(parameter.default)
        else:
            description["is_optional"] = True
    # The string is compared for equality, so a new required parameter fails.
    return {"parameters": parameters, "required": ", ".join(required_names)}


@pytest.fixture(scope="module")
def model(kge_run):
    return kge.load(kge_run)


@pytest.mark.parametrize("name", CALLABLES)
def test_callable_keeps_signature(name, assert_matches_release):
    assert_matches_release("signatures", name, describe_signature(CALLABLES[name]))


@pytest.mark.parametrize("name", MODEL_METHODS)
def test_model_method_keeps_signature(name, model, assert_matches_release):
    assert_matches_release("signatures", f"model.{name}", describe_signature(getattr(model, name)))


def test_predictions_keep_attributes(model):
    predictions = model.predict("München", "located_in", None, k=1000)
    assert all(isinstance(prediction.score, float) for prediction in predictions)
    assert ("Germany", None, True) in map(attrgetter("entity", "label", "known"), predictions)
    relations = model.predict("Munich", None, "Germany", k=1000)
    assert all(isinstance(prediction.score, float) for prediction in relations)
    assert ("located_in", None, True) in map(attrgetter("relation", "label", "known"), relations)
    assert list(model.predict_many([("Munich", "located_in", None)], k=1000)) == [predictions]


def test_neighbors_keep_attributes(model):
    neighbors = model.nearest("Germany", k=1000)
    assert ("Munich", "München") in map(attrgetter("entity", "label"), neighbors)
    assert -1 <= neighbors[0].score <= 1


def test_query_answers_keep_attributes(model):
    (answer,) = model.query("?x : located_in(Munich, ?x)", k=1, options=kge.QueryOptions(beam=4))
    assert attrgetter("entity", "label", "score", "proved")(answer) == ("Germany", None, 1, True)
    get_fields = attrgetter("head", "relation", "tail", "probability", "known")
    assert list(map(get_fields, answer.because)) == [("Munich", "located_in", "Germany", 1, True)]


def test_scores_and_vectors_are_arrays(model):
    assert model.score([("Munich", "located_in", "Germany")]).shape == (1,)
    np.testing.assert_array_equal(model.vectors(["Munich"]), [model.vector("Munich")])
    assert model.vectors(cartesian=True).shape[1] == 16


def test_unknown_entity_raises_input_error(model):
    with pytest.raises(kge.InputError, match="Munich"):
        model.vector("Munnich")


def test_graph_keeps_attributes(tmp_path):
    path = tmp_path / "graph.ttl"
    path.write_text(
        """
        <x:a> <x:r> <x:b> ; <x:size> 1 ; <http://www.w3.org/2002/07/owl#sameAs> <x:c> ;
            <http://www.w3.org/2004/02/skos/core#altLabel> "Alpha"@en-GB .
        """
    )
    graph = kge.read_graph(path)
    assert isinstance(graph, kge.Graph)
    assert (graph.entities, graph.relations, graph.same_as) == (["x:a", "x:b"], ["x:r"], [("x:a", "x:c")])
    assert graph.train.tolist() == [[0, 0, 1]]
    assert graph.valid.shape == graph.test.shape == (0, 3)
    assert sum(graph.skipped.values()) == 1
    (label,) = graph.labels
    expected = "x:a", "Alpha", "en", False
    assert tuple(label) == attrgetter("id", "text", "language", "preferred")(label) == expected


def test_fit_and_evaluate_return_metrics(demo_data, tmp_path, assert_released_keys):
    graph = demo_data / "graph.tsv"
    with kge.distributed() as team:
        assert_released_keys("metrics.json", kge.fit(graph, tmp_path, kge.Options(dim=8, steps=10), team))
    assert_released_keys("kge evaluate", kge.evaluate(kge.load(tmp_path), graph))


def test_mentions_keep_attributes(demo_data, tmp_path):
    graph, names = demo_data / "graph.tsv", demo_data / "names.tsv"
    build_index(tmp_path / "index", kge.read_graph(graph), [names], "en", "de")
    (mention,) = Linker(tmp_path / "index").link("I love Munich.")
    assert isinstance(mention, Mention)
    assert attrgetter("start", "end", "entity", "target")(mention) == (7, 13, "Munich", "München")
    assert fairseq_kg.linker_for(graph, names, "en", "de").link("I love Munich.") == [mention]


def test_scoring_functions_compose(demo_data):
    sources, references = ["I live in Munich."], ["Ich wohne in München."]
    linker = fairseq_kg.linker_for(names=demo_data / "names.tsv")
    cases = fairseq_kg.name_cases(linker, sources, references)
    assert len(cases) == 1
    assert fairseq_kg.score(references, references, cases)["bleu"] == pytest.approx(100)
    assert fairseq_kg.significance(sources, references, references).keys() >= {"bleu", "chrf"}


def test_exported_model_translates(translation_run, tmp_path):
    checkpoint = translation_run / "tag" / "checkpoints" / "checkpoint_best.pt"
    fairseq_kg.export(translation_run / "tag" / "data-bin", [checkpoint], tmp_path / "model")
    translator = fairseq_kg.Translator(tmp_path / "model", [("zorbia", "Zorbia", "Zorbien")], beam=1)
    (translation,) = translator.translate(["I live in Zorbia."])
    assert "Zorbien" in translation


def test_link_predictor_answers_keep_attributes(graph_model):
    answers = fairseq_kg.LinkPredictor(graph_model).predict("Munich", "located_in", None, k=1000)
    assert ("Germany", "Germany", True) in map(attrgetter("entity", "name", "known"), answers)
    assert answers[0].score < 0
