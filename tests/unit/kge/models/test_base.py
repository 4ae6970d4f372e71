"""The contract of the models. Each model's test class inherits it and supplies the published formula."""

import math
from typing import get_args

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fixtures.training import LINK_PREDICTORS, to_dense
from kge.config import ModelName
from kge.models import MODELS, get_model_class
from kge.models.base import ModelConfig

DIM, GAMMA = 6, 4.0
RADIANS = math.pi / ((GAMMA + 2) / DIM)


def to_complex(row):
    return torch.complex(*row.chunk(2))


class ModelContract:
    name: str
    config_fields = ()

    def create_model(self, reciprocal=True):
        config = ModelConfig(self.name, DIM, GAMMA, reciprocal, *self.config_fields)
        generator = torch.Generator().manual_seed(0)
        weights = get_model_class(config).initialize_weights(config, 9, 3, config.rho, generator)
        weights["relations"] += torch.randn(weights["relations"].shape, generator=generator)
        return get_model_class(config)(config, weights)

    def test_weights_have_the_declared_shapes(self):
        model = self.create_model()
        for name, shape in model.get_table_shapes(model.config, 9, 3).items():
            assert model.get_weights()[name].shape == shape

    @torch.no_grad()
    def test_every_scoring_method_gives_the_same_scores(self):
        model = self.create_model()
        anchors, relations, targets = torch.tensor([[0, 1, 2], [5, 0, 3], [4, 4, 8]])
        queries, similarity = model.embed_queries(anchors, relations), model.similarity
        expected = model.score(anchors, relations, targets) - model.offset
        for scores in (
            model.score_all_targets(anchors, relations)[:, targets],
            similarity.score_shared_candidates(queries, model.entities, targets),
            similarity.score_per_query_candidates(queries, model.entities, targets.repeat(3, 1)),
        ):
            assert_close(scores.diag(), expected, rtol=1e-4, atol=1e-4)


class LinkPredictorContract(ModelContract):
    def test_scores_match_the_published_formula_in_both_directions(self):
        model = self.create_model(reciprocal=False)
        heads, relations, tails = torch.cartesian_prod(torch.arange(9), torch.arange(3), torch.arange(9)).T
        weights = model.get_weights()
        rows = weights["entities"][heads], weights["relations"][relations], weights["entities"][tails]
        expected = torch.stack([self.compute_score(*triple, weights) for triple in zip(*rows, strict=True)])
        is_inverse = heads % 2 == 1  # a batch can mix the directions
        anchors, targets = torch.where(is_inverse, tails, heads), torch.where(is_inverse, heads, tails)
        all_scores = model.score_all_targets(anchors, 2 * relations + is_inverse) + model.offset
        for scores in (
            model.score(heads, 2 * relations, tails),
            model.score(tails, 2 * relations + 1, heads),
            all_scores[torch.arange(len(targets)), targets],
        ):
            assert_close(scores, expected, rtol=1e-4, atol=1e-4)

    def test_training_gradients_match_the_published_formula(self):
        model = self.create_model(reciprocal=False)
        leaves = {name: values.clone().requires_grad_() for name, values in model.get_weights().items()}
        self.compute_score(
            leaves["entities"][1], leaves["relations"][2], leaves["entities"][5], leaves
        ).backward()

        tail, inverse_relation, head = torch.tensor([[5], [5], [1]])
        queries = model.transform_anchors(
            model.entities.gather_rows(tail), model.get_operators(inverse_relation)[1]
        )
        model.similarity.score_per_query_candidates(queries, model.entities, head[None]).sum().backward()
        for name, table in model.tables.items():
            assert_close(
                to_dense(table.take_gradients(), table.values), leaves[name].grad, rtol=1e-3, atol=1e-4
            )

    @pytest.mark.parametrize("reciprocal", [False, True])
    def test_numpy_weights_give_the_same_results(self, reciprocal):
        model = self.create_model(reciprocal)
        weights = {name: values.numpy() for name, values in model.get_weights().items()}
        anchors, relations, targets = np.array([[0, 1, 2], [5, 0, 3], [4, 4, 8]])

        def compute_results(model):
            queries, candidates = model.embed_queries(anchors, relations), np.stack([anchors, targets], 1)
            return (
                model.score(anchors, relations, targets),
                model.score_all_targets(anchors, relations),
                model.similarity.score_per_query_candidates(
                    queries, model.entities, model.convert_array(candidates)
                ),
                model.to_cartesian(model.entities.values),
            )

        results = compute_results(type(model)(model.config, weights))
        for result, expected in zip(results, compute_results(model), strict=True):
            assert_close(torch.from_numpy(result), expected, rtol=1e-4, atol=1e-4)

    def test_only_bilinear_models_have_relation_queries_and_they_give_the_same_scores(self):
        model = self.create_model()
        anchors, relations, targets = torch.tensor([[0, 1, 2], [5, 0, 3], [4, 4, 8]])
        queries = model.build_relation_queries(model.entities.values[anchors], model.entities.values[targets])
        assert (queries is None) == model.is_distance
        if queries is not None:
            scores = (queries * model.get_operators(relations)[1]).sum(1)
            assert_close(scores, model.score(anchors, relations, targets))


class TestComplEx(LinkPredictorContract):
    name = "complex"

    def compute_score(self, head, relation, tail, weights):
        return (to_complex(head) * to_complex(relation) * to_complex(tail).conj()).sum().real


class TestDistMult(LinkPredictorContract):
    name = "distmult"

    def compute_score(self, head, relation, tail, weights):
        return (head * relation * tail).sum()


class TestHAKE(LinkPredictorContract):
    name = "hake"

    def compute_score(self, head, relation, tail, weights):
        (ph, mh), (pr, m, b), (pt, mt) = head.chunk(2), relation.chunk(3), tail.chunk(2)
        (w_p, w_m), b = weights["balance"][0], torch.maximum(b.clamp(max=1), -m.abs())
        phase = ((ph + pr - pt) * RADIANS / 2).sin().abs().sum()
        return GAMMA - w_p * phase - w_m * (mh * (m.abs() + b) - mt * (1 - b)).norm()


class TestRotatE(LinkPredictorContract):
    name = "rotate"

    def compute_score(self, head, relation, tail, weights):
        return GAMMA - (to_complex(head) * (1j * relation * RADIANS).exp() - to_complex(tail)).abs().sum()


class TestTransE(LinkPredictorContract):
    name = "transe"

    def compute_score(self, head, relation, tail, weights):
        return GAMMA - (head + relation - tail).abs().sum()


class TestPolyE(ModelContract):
    name, config_fields = "polye", (5, "nodes", "network")


def test_every_registered_model_is_an_option_and_inherits_the_contract():
    tested = [test_class.name for test_class in LinkPredictorContract.__subclasses__()]
    assert tested == LINK_PREDICTORS
    assert set(get_args(ModelName)) == {*tested, TestPolyE.name} and set(MODELS) == set(tested)
