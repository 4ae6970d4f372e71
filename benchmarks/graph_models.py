"""The KG-NMT paper's table 3: a Transformer over subword tokens, one over whole entities, and ComplEx.

    python benchmarks/graph_models.py CoDEx-S --max-minutes 5 --out DIR

DATA is a directory of train, valid and test files, with labels.tsv. The same command resumes.
"""

from dataclasses import replace
from pathlib import Path

import fairseq_kg
import kge
from measuring import create_parser, print_header, print_row

HITS = ("hits@1", "hits@3", "hits@10")


def print_metrics(title: str, metrics: dict[str, float]) -> None:
    cells = [f"{metrics[key]:.3f}".lstrip("0") if key in metrics else "" for key in (*HITS, "mrr")]
    print_row(title, *cells)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--max-minutes", type=float, default=10, help="for each model")
    parser.add_argument("--sample", type=int, help="test triples to evaluate, instead of all")
    parser.add_argument("--complex", type=Path, help="a trained ComplEx, instead of a new one")
    args = parser.parse_args()

    print_header("model", "Hits@1", "Hits@3", "Hits@10", "MRR")
    for title, whole in (("subword tokens", False), ("whole entities", True)):
        inputs = fairseq_kg.GraphInputs(graph=args.data, whole_entities=whole)
        budget = fairseq_kg.Budget(max_minutes=args.max_minutes)
        predictor = fairseq_kg.LinkPredictor(fairseq_kg.train_graph_model(inputs, args.out / title, budget))
        metrics = predictor.evaluate(sample=args.sample)
        print_metrics(f"{title}, beam {metrics['beam']}", metrics)
        if "exact" in metrics:
            print_metrics(f"{title}, exact ranks", metrics["exact"])

    if not args.complex:
        kge.fit(args.data, args.out / "complex", kge.Options(max_minutes=args.max_minutes, rerank=False))
    # The model knows the whole graph's answers, so it filters as the Transformers did.
    sampled_graph = replace(
        kge.read_graph(args.data), test=predictor.get_evaluation_triples(sample=args.sample)
    )
    model = kge.load(args.complex or args.out / "complex").without_reranker()
    print_metrics("ComplEx", kge.evaluate(model, sampled_graph))


if __name__ == "__main__":
    main()
