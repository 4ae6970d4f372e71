"""The projection of a set through its members, and the two blocks of coordinates."""

import pytest
import torch
from torch.testing import assert_close

from kge.models import ComplEx, MemberPolyE
from kge.models.base import ModelConfig
from kge.nn import polynomials

DIM, NODE_COUNT, ENTITY_COUNT = 32, 5, 100
LINKS = torch.arange(6), torch.arange(6).flip(0)


@pytest.fixture
def complex_model():
    entities, relations = torch.randn(
        ENTITY_COUNT + 6, DIM, generator=torch.Generator().manual_seed(0)
    ).split(ENTITY_COUNT)
    return ComplEx(ModelConfig("complex", DIM // 2, 0, True), {"entities": entities, "relations": relations})


@pytest.fixture
def model(complex_model):
    config = ModelConfig("polye", DIM, 12.0, True, NODE_COUNT, "nodes", "members")
    model = MemberPolyE(
        config, MemberPolyE.initialize_weights(config, ENTITY_COUNT, 3, 1.0, torch.Generator().manual_seed(1))
    )
    model.load_complex_weights(complex_model.entities.values, complex_model.relations.values)
    return model


def test_nonlinear_coordinates_start_at_quantiles(model, complex_model):
    coordinates = model.entities.values[:, DIM:]
    assert_close(coordinates.sort(0).values.T, torch.linspace(-0.99, 0.99, ENTITY_COUNT).expand(DIM // 4, -1))
    assert coordinates[:, 0].argsort().equal(complex_model.entities.values.norm(dim=1).argsort())


def test_untrained_members_of_a_projected_anchor_are_the_top_complex_targets(model, complex_model):
    scores, members = model.find_members(model.embed_queries(*LINKS))
    expected = complex_model.score_all_targets(*LINKS).topk(members.shape[1])
    scores, order = scores.sort(descending=True)
    assert members.gather(1, order).equal(expected.indices)
    assert_close(scores - scores[:, :1], expected.values - expected.values[:, :1], atol=1e-2, rtol=1e-3)


def test_member_scores_include_the_higher_coefficients_of_the_nonlinear_block(model):
    values = torch.randn(6, NODE_COUNT, DIM + DIM // 4, generator=torch.Generator().manual_seed(3))
    values[..., :DIM] = 0
    scores, members = model.find_members(values.flatten(1))
    expected = model.similarity.score_all_entities(values.flatten(1), model.entities.values).gather(
        1, members
    )
    assert_close(scores - scores[:, :1], expected - expected[:, :1], atol=1e-4, rtol=1e-3)


@torch.no_grad()
def test_untrained_projection_transforms_the_weighted_mean_of_the_members(model):
    sets, relations = model.embed_queries(*LINKS), model.relations.values
    scores, members = model.find_members(sets)
    means = ((2 * scores).softmax(1)[..., None] * model.entities.values[members]).sum(1)
    slopes, expected = (
        polynomials.compute_slopes(projected, NODE_COUNT)[:, :DIM]
        for projected in (model.project_sets(sets, relations), model.transform_anchors(means, relations))
    )
    assert_close(torch.cosine_similarity(slopes, expected), torch.ones(6))


def test_members_follow_a_change_of_the_entities(model):
    sets = torch.randn(6, NODE_COUNT * (DIM + DIM // 4), generator=torch.Generator().manual_seed(3))
    before = model.find_members(sets)[1]
    model.entities.values.copy_(model.entities.values.flip(0))
    assert model.find_members(sets)[1].sort().values.equal((ENTITY_COUNT - 1 - before).sort().values)


def test_only_the_nonlinear_block_gets_a_gradient(model):
    model.gather_points(torch.arange(3)).sum().backward()
    (gradient,) = model.entities.take_gradients()
    assert not gradient.rows[:, :DIM].any() and gradient.rows[:, DIM:].all()


def test_shrinking_halves_the_nonlinear_block_alone(model):
    sets = model.embed_queries(*LINKS)
    before, after = (values.view(6, NODE_COUNT, -1) for values in (sets, model.shrink_sets(sets)))
    assert after[..., :DIM].equal(before[..., :DIM]) and after[..., DIM:].equal(before[..., DIM:] / 2)


def test_difference_keeps_the_nonlinear_block_of_its_first_operand(model):
    model.tables["nonlinear"].values.normal_(0, 0.1, generator=torch.Generator().manual_seed(2))
    first = model.embed_queries(*LINKS)
    difference = model.intersect_sets(first, model.negate_sets(first.roll(1, 0)))
    assert difference.view(6, NODE_COUNT, -1)[..., DIM:].equal(first.view(6, NODE_COUNT, -1)[..., DIM:])
