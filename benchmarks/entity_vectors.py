"""Compare the translation methods over several seeds, and measure how much each model uses its vectors.

python benchmarks/entity_vectors.py RUN... [--tests NAME...]

Each RUN is the `--out` of a `fairseq-kg run` with the same methods and test sets, and another `--seed`.
"""

import json
import math
from pathlib import Path

import numpy as np
import torch

import fairseq_kg
from fairseq_kg.tokenization import tokens
from measuring import create_parser, print_header, print_row

BATCH_SIZE = 32


def print_scores(runs: list[Path], tests: list[str] | None) -> None:
    """BLEU is the mean over the test sets, and name accuracy is over all their cases."""
    results = [json.loads((run / "results.json").read_text())["tests"] for run in runs]
    tests = tests or list(results[0])
    print_header("method", "BLEU of each run", "mean", "chrF", "names", "unseen names", left=2)
    for method in results[0][tests[0]]["methods"]:
        scores = [[result[test]["methods"][method] for test in tests] for result in results]
        bleu, chrf = (np.mean([[row[key] for row in rows] for rows in scores], 1) for key in ("bleu", "chrf"))
        accuracies = []
        for kind in ("all", "unseen"):
            counts = [row["names"][kind] for rows in scores for row in rows]
            right_count, case_count = (sum(count[key] for count in counts) for key in ("right", "cases"))
            accuracies.append(f"{right_count / max(case_count, 1):.1%}")
        runs_text = ", ".join(f"{value:.2f}" for value in bleu)
        print_row(method, runs_text, f"{bleu.mean():.2f}", f"{chrf.mean():.2f}", *accuracies)


@torch.no_grad()
def measure_vector_use(directory: Path, sample_size: int) -> list[float]:
    """Return the vectors' norm over the tokens', and the loss with trained, zeroed and shuffled vectors.

    The loss is in bits for each target token, on the validation sentences that have a vector.
    """
    from fairseq_kg.conversion.checkpoints import load_averaged_model
    from fairseq_kg.tasks.kg_translation import KGTranslationConfig, KGTranslationTask

    task = KGTranslationTask.setup_task(
        KGTranslationConfig(data=str(directory / "data-bin"), required_seq_len_multiple=1)
    )
    model = load_averaged_model(task, [directory / "checkpoints" / "checkpoint_best.pt"])
    task.load_dataset("valid")
    dataset, features = task.dataset("valid"), model.encoder.features
    vectors = features.vectors.clone()
    has_vector = vectors.any(1)
    samples = [
        row
        for row in map(dataset.__getitem__, range(len(dataset)))
        if has_vector[tokens.get_entity_row(row["source"])].any()
    ]
    samples = sorted(samples[:sample_size], key=lambda row: len(row["target"]))
    batches = [
        dataset.collater(samples[start : start + BATCH_SIZE]) for start in range(0, len(samples), BATCH_SIZE)
    ]
    shuffled = vectors.clone()
    shuffled[has_vector] = vectors[has_vector][
        torch.randperm(int(has_vector.sum()), generator=torch.Generator().manual_seed(0))
    ]
    token_embeddings = getattr(model.encoder, "stack", model.encoder).embed_tokens.weight
    projected = torch.from_numpy(features.export_tables()["entity"])[has_vector]
    measurements = [(projected.norm(dim=1).mean() / token_embeddings.norm(dim=1).mean()).item()]
    for features.vectors in (vectors, torch.zeros_like(vectors), shuffled):
        loss = sum(
            torch.nn.functional.cross_entropy(
                model(**batch["net_input"])[0].flatten(0, 1),
                batch["target"].flatten(),
                ignore_index=tokens.PAD,
                reduction="sum",
            ).item()
            for batch in batches
        )
        measurements.append(loss / math.log(2) / sum(batch["ntokens"] for batch in batches))
    return measurements


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--tests", nargs="+", help="the test sets to average; by default, all")
    parser.add_argument("--sample", type=int, default=500, help="validation sentences for the loss")
    args = parser.parse_args()
    print_scores(args.runs, args.tests)
    fairseq_kg.register()
    print_header("system", "relative norm", "validation loss", "zeroed", "shuffled")
    for run in args.runs if args.sample else ():
        for path in sorted(run.glob("*/data-bin/entities.safetensors")):
            directory = path.parent.parent
            print_row(directory, *(f"{value:.3f}" for value in measure_vector_use(directory, args.sample)))


if __name__ == "__main__":
    main()
