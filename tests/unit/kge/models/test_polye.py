"""PolyE's equations, and the logical laws that its operators satisfy."""

from functools import cache

import numpy as np
import pytest
import torch

import kge
from kge.models import ComplEx, ComplExPolyE, PolyE
from kge.models.base import ModelConfig
from kge.nn import polynomials
from kge.queries.polye_executor import embed_queries, to_disjunctive_normal_form
from kge.queries.symbolic_executor import SymbolicExecutor
from kge.queries.tree import STRUCTURES, Operator, QueryBatch, build_node
from kge.triples.index import TripleIndex

DIM, NODE_COUNT = 8, 5
GRID = torch.linspace(-1, 1, 101)


@cache
def create_model(operators="nodes"):
    config = ModelConfig("polye", DIM, 12.0, True, NODE_COUNT, operators)
    return PolyE(config, PolyE.initialize_weights(config, 9, 3, 1.0, torch.Generator().manual_seed(0)))


def draw_sets(count):
    return torch.randn(count, 200, NODE_COUNT * DIM, generator=torch.Generator().manual_seed(1))


def evaluate_on_grid(sets):
    """Return the values [sets, dim, grid], computed from the coefficients."""
    return (
        polynomials.to_coefficients(sets, NODE_COUNT).mT @ torch.vander(GRID, NODE_COUNT, increasing=True).T
    )


def compute_rms(values):
    return float(values.square().mean().sqrt())


def test_score_matches_equation_3():
    model, (sets,) = create_model(), draw_sets(1)
    entities, a = model.entities.values, polynomials.to_coefficients(sets, NODE_COUNT)
    expected = sum(a[:, None, j] * entities**j for j in range(NODE_COUNT)).mean(-1)
    torch.testing.assert_close(
        model.similarity.score_all_entities(sets, entities), expected, atol=1e-4, rtol=1e-4
    )
    with torch.no_grad():
        shared_scores = model.similarity.score_shared_candidates(sets, model.entities, torch.arange(9))
    torch.testing.assert_close(shared_scores, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        model.similarity.compute_reference_scores(sets[:9], entities), expected.diag(), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize(("operators", "associativity"), [("nodes", 0), ("networks", 0.2)])
@pytest.mark.slow
def test_commutativity_associativity_involution_and_de_morgan(operators, associativity):
    model, (a, b, c) = create_model(operators), draw_sets(3)
    for combine in (model.intersect_sets, model.compute_union):
        assert combine(a, b).equal(combine(b, a))
        assert compute_rms(
            evaluate_on_grid(combine(combine(a, b), c) - combine(a, combine(b, c)))
        ) <= associativity * compute_rms(evaluate_on_grid(a))
    assert model.negate_sets(model.negate_sets(a)).equal(a)
    assert model.negate_sets(model.compute_union(a, b)).equal(
        model.intersect_sets(model.negate_sets(a), model.negate_sets(b))
    )


@pytest.mark.parametrize(("operators", "tolerance"), [("nodes", 0.2), ("networks", 0.15)])
@pytest.mark.slow
def test_elimination_amplification_and_non_contradiction(operators, tolerance):
    """The closed form is exact at the nodes. Between them, a polynomial difference approximates a minimum."""
    model, (a, b) = create_model(operators), draw_sets(2)
    violations = (
        model.intersect_sets(a, b) - a,
        a - model.compute_union(a, b),
        model.intersect_sets(a, model.negate_sets(a)),
    )
    for violation in violations:
        assert operators != "nodes" or (violation <= 0).all()
        assert compute_rms(evaluate_on_grid(violation).relu()) < tolerance * compute_rms(evaluate_on_grid(a))
    assert compute_rms(
        evaluate_on_grid(model.intersect_sets(a, b)) - torch.minimum(evaluate_on_grid(a), evaluate_on_grid(b))
    ) < 1.5 * tolerance * compute_rms(evaluate_on_grid(a))


@pytest.mark.parametrize("operators", ["nodes", "networks"])
@pytest.mark.slow
def test_union_is_bimodal(operators):
    model = create_model(operators)
    left, between, right = torch.tensor([-0.6, 0.0, 0.6])[:, None].expand(3, DIM)
    union = model.compute_union(model.embed_anchors(left[None]), model.embed_anchors(right[None]))
    scores = model.similarity.score_all_entities(union, torch.stack([left, between, right]))[0]
    assert scores[0] > scores[1] + 0.5 < scores[2]


def test_batched_structures_embed_as_they_do_separately():
    model, generator = create_model(), np.random.default_rng(0)
    batches = [
        QueryBatch(structure, generator.integers(6, size=(2, len(structure.slots))))
        for structure in STRUCTURES.values()
    ]
    with torch.no_grad():
        for queries, batched in zip(batches, embed_queries(model, batches), strict=True):
            torch.testing.assert_close(embed_queries(model, [queries])[0], batched, atol=1e-3, rtol=1e-3)
        torch.testing.assert_close(
            embed_queries(model, batches[:1])[0], model.embed_queries(*torch.tensor(batches[0].ids).T)
        )


def test_complex_projection_slopes_are_complex_queries_and_operators_interpolate_them():
    generator, config = (
        torch.Generator().manual_seed(0),
        ModelConfig("polye", DIM, 12.0, True, NODE_COUNT, "nodes", "complex"),
    )
    entities, relations = torch.randn(2, 6, DIM, generator=generator)
    complex_model = ComplEx(
        ModelConfig("complex", DIM // 2, 0, True), {"entities": entities, "relations": relations}
    )
    model = ComplExPolyE(config, ComplExPolyE.initialize_weights(config, 6, 3, 1.0, generator))
    model.load_complex_weights(entities, relations)
    links = torch.arange(6), torch.arange(6).flip(0)
    a, expected = model.embed_queries(*links), complex_model.score_all_targets(*links)
    b = a.roll(1, 0)

    def compute_scores(sets):
        return polynomials.compute_slopes(sets, NODE_COUNT) @ model.entities.values.T / DIM

    torch.testing.assert_close(compute_scores(a), expected, atol=1e-3, rtol=1e-3)
    intersection, difference = model.intersect_sets(a, b), model.intersect_sets(a, model.negate_sets(b))
    torch.testing.assert_close(
        compute_scores(intersection), (compute_scores(a) + compute_scores(b)) / 2, atol=1e-3, rtol=1e-3
    )
    is_unsaturated = (
        polynomials.compute_slopes(a, NODE_COUNT).abs() + polynomials.compute_slopes(b, NODE_COUNT).abs()
    ) < model.tables["scale"].values
    mixed = (polynomials.compute_slopes(a, NODE_COUNT) - polynomials.compute_slopes(b, NODE_COUNT) / 2) / 1.5
    assert is_unsaturated.any()
    torch.testing.assert_close(
        polynomials.compute_slopes(difference, NODE_COUNT)[is_unsaturated],
        mixed[is_unsaturated],
        atol=1e-2,
        rtol=1e-3,
    )


def test_union_of_disjuncts_equals_the_query():
    generator = np.random.default_rng(0)
    executor = SymbolicExecutor(TripleIndex(generator.integers([12, 3, 12], size=(60, 3))), 12)
    up, union, link = (
        QueryBatch(STRUCTURES[name], generator.integers(6, size=(30, len(STRUCTURES[name].slots))))
        for name in ("up", "2u", "1p")
    )
    queries = build_node(
        Operator.AND, up, build_node(Operator.OR, union, link), build_node(Operator.NOT, union)
    )
    disjuncts = to_disjunctive_normal_form(queries)
    assert len(disjuncts) == 6 and executor.compute_answers(queries).any()
    assert np.array_equal(
        np.any([executor.compute_answers(disjunct) for disjunct in disjuncts], 0),
        executor.compute_answers(queries),
    )
    with pytest.raises(kge.InputError, match="at most 64"):
        to_disjunctive_normal_form(build_node(Operator.AND, *[union] * 7))


@pytest.mark.parametrize("options", [{"model": "polye", "n3": 0.1}, {"operators": "nodes"}])
def test_option_of_another_model_is_rejected(options):
    with pytest.raises(kge.InputError, match='for `model="polye"`'):
        kge.Options(**options)


def test_gamma_is_rejected_with_softmax_loss(teams, tmp_path):
    with pytest.raises(kge.InputError, match="`gamma`"):
        kge.fit(teams, tmp_path, kge.Options(model="polye", gamma=3.0))


def test_network_operators_exclude_complex_projection():
    assert not kge.Options(model="polye", operators="networks").builds_on_complex
    with pytest.raises(kge.InputError, match="operators"):
        kge.Options(model="polye", operators="networks", projection="complex")
