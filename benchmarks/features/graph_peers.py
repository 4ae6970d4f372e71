"""What a user of PyKEEN would write for each feature of kge. Each function returns the workload to time."""

import math
from functools import reduce
from pathlib import Path
from typing import Any

import pandas
import torch
from pykeen import build_predict as predicting
from pykeen import losses, models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

from features.feature import Workload, read_rows
from features.graphs import BATCH, DIM, NEGATIVES, QUERY_COUNT, STEPS, TRIALS

BEAM, RANKING_BATCH_SIZE = 256, 4  # the latter is PyKEEN's best on a large graph


def _read_splits() -> list[TriplesFactory]:
    train = TriplesFactory.from_path("graph/train.tsv")
    vocabularies = {"entity_to_id": train.entity_to_id, "relation_to_id": train.relation_to_id}
    return [
        train,
        *(TriplesFactory.from_path(f"graph/{split}.tsv", **vocabularies) for split in ("valid", "test")),
    ]


def _train_model(name: str, triples: TriplesFactory) -> Any:
    """As many examples as ours. ComplEx has 64 negatives for each, where ours shares some 1,000."""
    loss = losses.NSSALoss() if name == "RotatE" else losses.CrossEntropyLoss()
    model = getattr(models, name)(
        triples_factory=triples, embedding_dim=DIM, loss=loss, regularizer=None, random_seed=0
    )
    examples = triples.clone_and_exchange_triples(
        triples.mapped_triples[torch.randint(triples.num_triples, (STEPS * BATCH,))]
    )
    SLCWATrainingLoop(
        model=model,
        triples_factory=examples,
        optimizer=torch.optim.Adagrad(model.parameters(), lr=0.1),
        negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES},
        automatic_memory_optimization=False,
    ).train(examples, num_epochs=1, batch_size=BATCH, use_tqdm=False, pin_memory=False)
    torch.save((model, triples), f"{name}.pkl")
    return model


def _load_model(name: str) -> tuple[Any, TriplesFactory]:
    torch.set_grad_enabled(False)
    return torch.load(f"{name}.pkl", weights_only=False)


def _rank_split(model: Any, splits: list[TriplesFactory], split_index: int) -> None:
    known = [split.mapped_triples for split in splits]
    batch = RANKING_BATCH_SIZE if splits[0].num_entities > 1000 else 256
    RankBasedEvaluator().evaluate(
        model, known[split_index], batch, additional_filter_triples=known, use_tqdm=False
    )


def build_read() -> Workload:
    return _read_splits


def build_train(name: str) -> Workload:
    return lambda: _train_model(name, _read_splits()[0])


def build_train_twice() -> Workload:
    """A model and its sub-model. PyKEEN has neither subsampling nor logical queries."""
    return lambda: list(map(_train_model, ("ComplEx", "RotatE"), _read_splits()[:1] * 2, strict=True))


def build_tune() -> Workload:
    def run_trials() -> None:
        splits = _read_splits()
        for _ in range(TRIALS):
            _rank_split(model := _train_model("ComplEx", splits[0]), splits, 1)
        _rank_split(model, splits, 2)

    return run_trials


def build_evaluate() -> Workload:
    model = _load_model("RotatE")[0]
    return lambda: _rank_split(model, _read_splits(), 2)


def build_predict(head: str, relation: str) -> Workload:
    model, triples = _load_model("RotatE")
    return lambda: predicting.predict_target(
        model, head=head, relation=relation, triples_factory=triples
    ).df.head(10)


def build_predict_many() -> Workload:
    model, triples = _load_model("ComplEx")
    queries = [
        (triples.entity_to_id[head], triples.relation_to_id[relation])
        for head, relation, _ in read_rows("patterns.tsv")
    ]
    return lambda: [
        [
            triples.entity_id_to_label[index]
            for index in model.predict_t(block).topk(10).indices.flatten().tolist()
        ]
        for block in torch.tensor(queries).split(32)
    ]


def build_score() -> Workload:
    model, triples = _load_model("ComplEx")
    return lambda: predicting.predict_triples(
        model, triples=read_rows("scored.tsv"), triples_factory=triples, batch_size=4096
    )


def _get_vectors(model: Any) -> torch.Tensor:
    return torch.view_as_real(model.entity_representations[0]()).flatten(1)


def build_nearest(entity: str) -> Workload:
    model, triples = _load_model("ComplEx")
    vectors = _get_vectors(model)
    return lambda: torch.cosine_similarity(vectors, vectors[triples.entity_to_id[entity]]).topk(11)


def build_vector(entity: str) -> Workload:
    model, triples = _load_model("ComplEx")
    return lambda: model.entity_representations[0](torch.tensor([triples.entity_to_id[entity]])).numpy()


def build_export() -> Workload:
    model, triples = _load_model("ComplEx")
    return lambda: pandas.DataFrame(_get_vectors(model).numpy(), list(triples.entity_to_id)).to_csv(
        "peer.tsv", sep="\t"
    )


def _project_set(model: Any, values: torch.Tensor, relation: int, backwards: bool) -> torch.Tensor:
    """Max-product over the likeliest sources, by the same rule as ours."""
    best = values.topk(min(BEAM, int((values > values.max() / 1000).sum())))
    reached = torch.zeros_like(values)
    for sources, weights in zip(best.indices.split(32), best.values.split(32), strict=True):
        pairs = torch.stack([sources, torch.full_like(sources, relation)], 1)
        scores = model.predict_h(pairs.flip(1)) if backwards else model.predict_t(pairs)
        reached = reached.maximum((scores.softmax(1) * weights[:, None]).amax(0)) if len(sources) else reached
    return reached


def build_query(head: str, relation: str) -> Workload:
    model, triples = _load_model("ComplEx")
    start, link = (
        torch.arange(triples.num_entities) == triples.entity_to_id[head],
        triples.relation_to_id[relation],
    )
    return lambda: _project_set(model, _project_set(model, start.float(), link, False), link, True).topk(10)


def build_evaluate_queries() -> Workload:
    """It only scores the entities, where ours also finds the answers and ranks them."""
    from kge.queries.datasets import QUERIES_FILE
    from kge.queries.tree import STRUCTURES, Operator, QueryBatch
    from kge.utils.storage import read_arrays

    model, triples = _load_model("ComplEx")

    def execute_query(queries: QueryBatch) -> torch.Tensor:
        sets = list(map(execute_query, queries.operands))
        if queries.op == Operator.ANCHOR:
            return (torch.arange(triples.num_entities) == queries.root_ids[0]).float()
        if queries.op == Operator.PROJECT:
            return _project_set(model, sets[0], *divmod(int(queries.root_ids[0]), 2))
        if queries.op == Operator.NOT:
            return 1 - sets[0]
        return math.prod(sets) if queries.op == Operator.AND else reduce(lambda a, b: a + b - a * b, sets)

    stored = read_arrays(Path("queries", QUERIES_FILE), 1)[0]
    queries = [
        QueryBatch(structure, ids[None])
        for name, structure in STRUCTURES.items()
        for ids in stored.get(f"test.{name}", [])[:QUERY_COUNT]
    ]
    return lambda: list(map(execute_query, queries))
