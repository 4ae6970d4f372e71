"""Link prediction metrics as tables."""

from typing import Any

from kge.cli.queries import print_query_metrics
from kge.utils.console import print_table

type Metrics = dict[str, Any]

_RANK_METRICS = ("mrr", "hits@1", "hits@3", "hits@10", "mean_rank")
_COMPARISON_TITLES = {"embedding_only": "embedding only", "degree_baseline": "degree baseline"}


def print_split_metrics(metrics: Metrics) -> None:
    """Print the summary of a training run, whose `metrics` are the contents of metrics.json."""
    splits = [split for split in ("valid", "test") if metrics.get(split)]
    rows = [(split, metrics[split]) for split in splits]
    reranking = metrics.get("reranking")
    if reranking and reranking["kept"]:
        rows += [(f"{split}, embedding only", metrics["embedding_only"][split]) for split in splits]
        if reranking.get("reused"):  # the ranker was fitted on the validation triples
            rows = [row for row in rows if row[0] != "valid"]
    if baseline := (metrics.get("test") or {}).get("degree_baseline"):
        rows.append(("test, degree baseline", baseline))
    _print_rank_metrics(rows)
    if reranking and not reranking["kept"] and reranking.get("queries"):
        print("held-out data showed no gain from reranking, so the embedding orders the predictions")
    if (metrics.get("valid") or {}).get("cross_validated"):
        print("valid is cross-validated, since the ranker was fitted on it")
    if calibration := (metrics.get("test") or {}).get("calibration"):
        print(f"test calibration: {_format_calibration(calibration)}")
    if metrics.get("queries"):
        print_query_metrics(list(metrics["queries"].items()))


def print_link_metrics(split: str, metrics: Metrics, by_relation: bool) -> None:
    """Print the `metrics` that `kge.evaluate` returned for `split`."""
    comparisons = [(title, metrics[key]) for key, title in _COMPARISON_TITLES.items() if key in metrics]
    _print_rank_metrics([(split, metrics), *metrics["sides"].items(), *comparisons])
    unseen_count = metrics["triples_with_unseen_entity"]
    print(f"{metrics['triples']} triples, {unseen_count} with an entity absent from train")
    if metrics["triples_trained_on"]:
        print(f"{metrics['triples_trained_on']} more are not ranked, since the model was trained on them")
    if classification := metrics.get("classification"):
        others = ", ".join(f"{title} {report['classification']['auc']:.4f}" for title, report in comparisons)
        counts = (
            f"{classification['positives']} {split} triples against {classification['negatives']} negatives"
        )
        print(f"\nAUC {classification['auc']:.4f} ({others}) for {counts}")
    if calibration := metrics.get("calibration"):
        print(f"\ncalibration: {_format_calibration(calibration)}")
        _print_calibration_bins(calibration["bins"])
    if by_relation:
        print()
        _print_relation_metrics(metrics)


def _print_rank_metrics(rows: list[tuple[str, Metrics]]) -> None:
    table = [(name, *(metrics[key] for key in _RANK_METRICS)) for name, metrics in rows]
    if table:
        print_table([("", *_RANK_METRICS), *table])


def _format_calibration(calibration: Metrics) -> str:
    text = (
        f"Brier score {calibration['brier']:.4f} (a constant's {calibration['constant_brier']:.4f}) "
        f"on {calibration['links']} predicted links"
    )
    max_error = calibration["max_error"]
    return text if max_error is None else f"{text}, largest error of a bin {max_error:.3f}"


def _print_calibration_bins(bins: list[Metrics]) -> None:
    keys = "links", "mean_probability", "observed_fraction"
    rows = [
        (f"{row['min_probability']:.1f}-{row['max_probability']:.1f}", *(row[key] for key in keys))
        for row in bins
        if row["links"]
    ]
    print_table([("probability", *keys), *rows])


def _print_relation_metrics(metrics: Metrics) -> None:
    relations = metrics["relations"]
    columns = {key: (relations, key) for key in (*_RANK_METRICS, "triples", "train_triples")}
    columns |= {
        f"{key}_mrr": (metrics[key]["relations"], "mrr") for key in _COMPARISON_TITLES if key in metrics
    }
    if "classification" in metrics:
        columns["auc"] = metrics["classification"]["relations"], "auc"
    rows = [
        (name, *(source.get(name, {}).get(key) for source, key in columns.values())) for name in relations
    ]
    print_table([("relation", *columns), *rows])
