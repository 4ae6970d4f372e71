from collections import Counter

import pytest
import torch

import kge
from fixtures.devices import CUDA
from fixtures.training import ZIPF_GRAPH, build_shard_sampler, list_examples
from kge.sampling.batches import DeviceBatchSampler
from kge.triples.index import TripleIndex

EXAMPLES = set(list_examples(TripleIndex(ZIPF_GRAPH.train)))
ENTITY_COUNT = len(ZIPF_GRAPH.entities)


@pytest.fixture(params=["host", "cpu", CUDA])
def create_batch_function(request):
    """Maps training options to a function step -> `Batch` of one rank, by the host or the device sampler."""

    def create(rank=0, process_count=1, **options):
        sampler = build_shard_sampler(rank, process_count, model="rotate", **options)
        shard = slice(rank, None, process_count)
        if request.param == "host":
            return lambda step: sampler.get_batch(step, shard)
        sampler = DeviceBatchSampler(sampler, torch.device(request.param))
        return lambda step: sampler.build_batch(sampler.get_batch(step, shard))

    return create


@pytest.mark.parametrize("process_count", [1, 2])
def test_shared_candidates_appear_with_their_inclusion_probability(process_count):
    weighted_counts = torch.zeros(ENTITY_COUNT)
    for rank in range(process_count):
        sampler = build_shard_sampler(rank, process_count, negatives=5, batch_size=4)
        for step in range(2000 // process_count):
            batch = sampler.get_batch(step, slice(rank, None, process_count))
            assert all(
                entity % process_count == rank or entity in batch.targets for entity in batch.candidates
            )
            weighted_counts[batch.candidates] += (-batch.log_inclusion).exp() / 2000
    assert (weighted_counts - 1).abs().max() < 0.15


@pytest.mark.parametrize(("rank", "process_count"), [(0, 1), (1, 3)])
def test_negatives_are_uniform_over_local_non_answers_and_directions_alternate(
    create_batch_function, rank, process_count
):
    get_batch = create_batch_function(
        rank, process_count, negatives=3000, anchor_negatives=0, reciprocal=False
    )
    for step in range(4):
        batch = get_batch(step)
        assert (batch.relations % 2 == step % 2).all() and batch.candidates[:, 0].equal(batch.targets)
        for (anchor, relation, _), row in zip(list_examples(batch), batch.candidates, strict=True):
            non_answers = {
                entity
                for entity in range(rank, ENTITY_COUNT, process_count)
                if (anchor, relation, entity) not in EXAMPLES
            }
            counts = Counter(row[1:].tolist())
            assert set(counts) == non_answers and max(counts.values()) < 2.2 * min(counts.values())


def test_negatives_differ_between_rows_and_steps(create_batch_function):
    get_batch = create_batch_function(negatives=50, batch_size=10_000)
    negatives = torch.cat([get_batch(step).candidates[:, 1:] for step in range(3)])
    assert len(negatives.unique(dim=0)) == len(negatives)


def test_ranks_partition_the_batch_at_random(create_batch_function):
    batch_functions = [create_batch_function(rank, 3, batch_size=10_000) for rank in range(3)]
    batch, shards = (
        create_batch_function(batch_size=10_000)(7),
        [get_batch(7) for get_batch in batch_functions],
    )
    assert sorted(example for shard in shards for example in list_examples(shard)) == sorted(
        list_examples(batch)
    )
    assert all(shard.unique_relations.equal(batch.unique_relations) for shard in shards)
    # Each example meets the negatives of every shard, even if each batch is the whole graph.
    assert {example for step in range(40) for example in list_examples(batch_functions[0](step))} == EXAMPLES


def test_anchor_is_a_negative_unless_it_is_an_answer(create_batch_function):
    batch = create_batch_function(batch_size=10_000, anchor_negatives=1.0)(0)
    is_loop = [(anchor, relation, anchor) in EXAMPLES for anchor, relation, _ in list_examples(batch)]
    assert (batch.candidates[:, 1] != batch.anchors).tolist() == is_loop and 0 < sum(is_loop) < len(is_loop)


def test_query_that_every_entity_answers_has_zero_negative_weight(create_batch_function):
    graph = kge.read_graph([("a", "r", "a"), ("a", "r", "b")])
    get_batch = create_batch_function(graph=graph, reciprocal=False, subsampling="none")
    assert get_batch(0).negative_weights.tolist() == [0, 0] and get_batch(0).candidates.max() < 2
    assert get_batch(1).negative_weights.tolist() == [1, 1]


def test_query_that_every_local_entity_answers_has_zero_negative_weight(create_batch_function):
    graph = kge.read_graph([("a", "r", "b"), ("c", "r", "b")])
    options = {"graph": graph, "reciprocal": False, "subsampling": "none"}
    owner = graph.entities.index("b")
    weights = [create_batch_function(rank, 3, **options)(0).negative_weights.tolist() for rank in range(2)]
    assert weights == [[float(rank != owner)] for rank in range(2)] and owner < 2
