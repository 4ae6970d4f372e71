import numpy as np
import pytest
import torch

from kge import Options
from kge.training.graph_change import GraphChange
from kge.training.local_update import fit_change
from kge.training.recipes import resolve_config
from kge.training.trainer import create_model
from kge.triples.graph import Graph

# Entity 40 and relation 2 are new.
KEPT = np.array([(head, head % 2, (7 * head + 1) % 40) for head in range(40)], np.int32)
ADDED = np.array([[0, 1, 5], [40, 0, 10], [11, 2, 12]], np.int32)


@pytest.mark.parametrize("reciprocal", [True, False])
@pytest.mark.parametrize("name", ["complex", "distmult", "transe", "rotate", "hake"])
def test_change_is_fitted_by_touched_rows_alone(name, reciprocal):
    graph = Graph(list(map(str, range(41))), list("abc"), KEPT)
    options = Options(model=name, dim=16, reciprocal=reciprocal, start_scale=0.7)
    model = create_model(resolve_config(graph, options), 41, 3)

    def rank_tails(triples):
        heads, relations, tails = torch.from_numpy(triples).long().T
        scores = model.score_all_targets(heads, 2 * relations)
        return (scores >= scores.gather(1, tails[:, None])).sum(1).tolist()

    heads = torch.arange(14, 40, 2)
    best_tails = model.score_all_targets(heads, torch.full_like(heads, 2)).argmax(1).tolist()
    head, tail = next(
        pair for pair in zip(heads.tolist(), best_tails, strict=True) if pair[1] not in (pair[0], *ADDED.flat)
    )
    removed = np.array([[head, 1, tail]], np.int32)
    weights = {table: values.clone() for table, values in model.get_weights().items()}
    fit_change(model, GraphChange(KEPT, ADDED, removed, np.arange(2), {}))

    moved = {
        table: set((values != weights[table]).any(1).nonzero()[:, 0].tolist())
        for table, values in model.get_weights().items()
    }
    assert moved.pop("entities") == {0, 5, 40, head, tail}
    assert moved.pop("relations") == ({4, 5} if reciprocal else {2})
    assert not any(moved.values())
    assert max(rank_tails(ADDED)) <= 5 and rank_tails(removed)[0] > 1
