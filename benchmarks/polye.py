"""How much a PolyE's higher coefficients contribute, and its most bimodal query, on validation queries.

python benchmarks/polye.py MODEL QUERY_SET [--sample N]
"""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import kge
from kge.evaluation.queries import compute_reciprocal_ranks, sample_query_subset
from kge.kernels.reference import evaluate_polynomials
from kge.nn.polynomials import evaluate_pairs, to_coefficients
from kge.queries.betae import read_query_set
from kge.queries.polye_executor import embed_queries
from measuring import create_parser

TOP_COUNT = 10


def measure_scores(scores: Tensor, easy: np.ndarray, hard: np.ndarray) -> list[float]:
    """Return the MRR in percent, and the hard answers' cross-entropy against the non-answers."""
    is_hard = torch.from_numpy(hard)
    negative = scores.masked_fill(torch.from_numpy(easy | hard), -torch.inf).logsumexp(1, keepdim=True)
    losses = (torch.nn.functional.softplus(negative - scores) * is_hard).sum(1) / is_hard.sum(1)
    return [100 * compute_reciprocal_ranks(scores.numpy(), easy, hard).mean(), losses.mean().item()]


def iter_answer_pairs(
    coefficients: Tensor, entities: Tensor, scores: Tensor, is_answer: np.ndarray
) -> Iterator[tuple[float, tuple[int, int], list[float]]]:
    """Yield each pair of answers in a query's top 10, with the scores at 5 points of their segment.

    The first element is the lower endpoint's score minus the midpoint's, at most 0 for a linear score.
    """
    answers = [entity for entity in scores.topk(TOP_COUNT).indices.tolist() if is_answer[entity]]
    for first, second in combinations(answers, 2):
        points = entities[first].lerp(entities[second], torch.linspace(0, 1, 5)[:, None])
        profile = evaluate_pairs(coefficients, points).tolist()
        yield min(profile[0], profile[4]) - profile[2], (first, second), profile


@torch.no_grad()
def measure_model(directory: str, query_directory: str, sample_size: int) -> None:
    embeddings, query_set = kge.load(directory, "cpu"), read_query_set(Path(query_directory))
    model, graph, entities = embeddings.model, query_set.graph, embeddings.model.entities.values
    if list(embeddings.graph.entities) != list(graph.entities):
        raise SystemExit(f"{directory} was not trained on {query_directory}")
    rows, bimodal_queries, query_count = {}, [], 0
    for name, queries in sample_query_subset(query_set.get_queries("valid"), sample_size).items():
        sets, dim = model.shrink_sets(embed_queries(model, [queries])[0]), model.config.dim
        coefficients = to_coefficients(sets, model.config.coefficients)
        scores, linear_scores = (
            evaluate_polynomials(coefficients[:, :count], entities) for count in (None, 2)
        )
        complex_scores = (
            evaluate_polynomials(coefficients[..., :dim], entities[:, :dim]) * dim / entities.shape[1]
        )
        easy, hard = query_set.get_answers("valid", queries)
        rows[name] = [
            value
            for variant in (scores, linear_scores, complex_scores)
            for value in measure_scores(variant, easy, hard)
        ]
        query_count += len(queries)
        for index, is_answer in enumerate(easy | hard):
            pair = max(
                iter_answer_pairs(coefficients[index], entities, scores[index], is_answer), default=None
            )
            if pair and pair[0] > 0:
                bimodal_queries.append((*pair, name, queries[index : index + 1]))
    print("structure: MRR, loss; with powers 2 and higher zeroed; with only the first `dim` coordinates")
    for name, row in (rows | {"mean": np.mean(list(rows.values()), 0)}).items():
        print("{}: {:.1f}, {:.2f}; {:.1f}, {:.2f}; {:.1f}, {:.2f}".format(name, *row))
    print(f"{len(bimodal_queries)} of {query_count} queries score a midpoint below both answers")
    labels = {label.id: label.text for label in graph.labels}
    entity_names = [labels.get(identifier, identifier) for identifier in graph.entities]
    for _, pair, profile, name, query in sorted(bimodal_queries, key=lambda entry: -entry[0])[:5]:
        terms = [
            entity_names[index] if slot == "e" else "inverse " * (index % 2) + graph.relations[index // 2]
            for slot, index in zip(query.structure.slots, query.ids[0].tolist(), strict=True)
        ]
        print(name, terms, [entity_names[entity] for entity in pair], np.round(profile, 1))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("query_set")
    parser.add_argument("--sample", type=int, default=200, help="queries of each structure")
    args = parser.parse_args()
    measure_model(args.model, args.query_set, args.sample)


if __name__ == "__main__":
    main()
