"""The ranks and probabilities of entities that a small update adds to a ComplEx model.

100 entities with 6 to 60 facts are removed from DATA before training. Updates of 25 entities each add half
of their facts, and the other half is predicted. A fact and its reverse are in the same half.
"""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import kge
from kge.evaluation.ranking import compute_filtered_ranks
from kge.triples.graph import SPLITS, Graph
from kge.triples.index import TripleIndex
from measuring import create_parser, print_header, print_row

ENTITY_COUNT, UPDATE_SIZE = 100, 25
type Triple = tuple[str, str, str]


def name_triples(graph: Graph, triples: np.ndarray) -> list[Triple]:
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in triples]


def train_without_entities(graph: Graph, entities: np.ndarray, directory: Path) -> None:
    for split in SPLITS:
        triples = getattr(graph, split)
        rows = name_triples(graph, triples[~np.isin(triples[:, ::2], entities).any(1)])
        (directory / f"{split}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
    kge.fit(directory, directory / "trained", kge.Options(dim=128, steps=900, n3=0.01))


def split_facts(graph: Graph, entities: np.ndarray, trained: kge.Embeddings) -> tuple[list[Triple], ...]:
    """Return two halves of the facts that link one of `entities` to an entity of `trained`."""
    halves: tuple[list[Triple], list[Triple]] = [], []
    triples = np.random.default_rng(0).permutation(graph.triples)
    for entity in entities:
        pairs = defaultdict(list)
        for head, relation, tail in name_triples(graph, triples[(triples[:, ::2] == entity).any(1)]):
            if relation in trained.relations and (head in trained.entities or tail in trained.entities):
                pairs[relation, frozenset((head, tail))].append((head, relation, tail))
        for index, facts in enumerate(pairs.values()):
            halves[index % 2].extend(facts)
    return halves


def measure_update(
    model: kge.Embeddings, trained: kge.Embeddings, missing: list[Triple], values: dict[tuple[str, str], list]
) -> None:
    """Extend the lists in `values`, whose keys are the rows and columns of the printed table."""
    triples = model.encode_triples(missing)
    index = TripleIndex(np.concatenate([model.graph.triples, triples]))
    is_new_anchor = np.array([[name not in trained.entities for name in row[::2]] for row in missing]).T
    true_links = set(missing)
    patterns = [[(head, relation, None), (None, relation, tail)] for head, relation, tail in missing]
    for role, mask in (("in the query", is_new_anchor), ("the answer", ~is_new_anchor)):
        for name, scorer in (("MRR", model.scorer), ("MRR, embedding only", model.model)):
            values[role, name].extend(1 / compute_filtered_ranks(scorer, triples, index)[mask])
    queries = {
        "in the query": {patterns[row][side] for side, row in np.argwhere(is_new_anchor)},
        # Queries that were selected for having a new entity as an answer would overstate its precision.
        "the answer": {
            pattern
            for head, relation, tail in name_triples(model.graph, model.graph.test[:250])
            for pattern in ((head, relation, None), (None, relation, tail))
        },
    }
    for role, rows in queries.items():
        rows = list(rows)
        for (head, relation, tail), results in zip(rows, model.predict_many(rows, 10, True), strict=True):
            for result in results:
                if role == "in the query" or result.entity not in trained.entities:
                    link = head or result.entity, relation, tail or result.entity
                    values[role, "mean probability"].append(result.probability)
                    values[role, "true links"].append(link in true_links)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data")
    graph = kge.read_graph(parser.parse_args().data)
    degrees = np.bincount(graph.triples[:, ::2].ravel())
    eligible = np.flatnonzero((degrees >= 6) & (degrees <= 60))
    entities = np.random.default_rng(1).choice(eligible, ENTITY_COUNT, replace=False)
    values: dict[tuple[str, str], list] = defaultdict(list)
    with TemporaryDirectory() as name:
        train_without_entities(graph, entities, directory := Path(name))
        trained = kge.load(directory / "trained")
        for index, batch in enumerate(entities.reshape(-1, UPDATE_SIZE)):
            added, missing = split_facts(graph, batch, trained)
            options = kge.Options(warm_start=directory / "trained", eval=False)
            kge.fit(added, directory / f"update{index}", options)
            measure_update(kge.load(directory / f"update{index}"), trained, missing, values)
    roles, columns = (list(dict.fromkeys(names)) for names in zip(*values, strict=True))
    print_header("the new entity is", *columns)
    for role in roles:
        print_row(role, *(f"{np.mean(values[role, column]):.3f}" for column in columns))


if __name__ == "__main__":
    main()
