"""The contents of a plot, independent of its file format."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from kge.inference.embeddings import Embeddings
from kge.inference.plots.entity_map import EntityMap, build_entity_map
from kge.inference.results import Rule

GENERATOR = "kge plot"  # written near the start of each file, to recognize it later
_MAX_RULE_COUNT, _MAX_RULES_PER_RELATION, _SCANNED_RULE_COUNT = 30, 3, 5_000
_COMPARISON_TITLES = {"embedding_only": "embedding only", "degree_baseline": "degree baseline"}

type Metrics = dict[str, Any]


@dataclass(frozen=True)
class RelationRow:
    name: str
    label: str
    metrics: Metrics
    mrrs: list[float | None]  # for each of `Overview.reports`


@dataclass(frozen=True)
class Overview:
    title: str
    description: str
    entity_count: int
    entity_map: EntityMap
    split: str
    reports: dict[
        str, Metrics
    ]  # the model's metrics, then those it is compared with; empty if there are none
    relations: list[RelationRow]  # by decreasing number of held-out triples
    calibration: Metrics | None
    is_reranked: bool
    rules: list[Rule]


def build_overview(embeddings: Embeddings, title: str, split: str, metrics: Metrics | None) -> Overview:
    """Collect what to plot. `metrics`, if there are any, has the layout of the result of `evaluate`."""
    graph, config, reports = embeddings.graph, embeddings.model.config, {}
    if metrics:
        reports = {"model": metrics}
        reports |= {name: metrics[key] for key, name in _COMPARISON_TITLES.items() if key in metrics}
    description = (
        f"{config.model}, dimension {config.dim}{', with a reranker' if embeddings.reranker else ''}; "
        f"{len(graph.entities):,} entities, {len(graph.relations):,} relations, "
        f"{len(graph.train):,} training triples"
    )
    return Overview(
        title=title,
        description=description,
        entity_count=len(graph.entities),
        entity_map=build_entity_map(embeddings),
        split=split,
        reports=reports,
        relations=_list_relations(embeddings, reports) if reports else [],
        calibration=metrics.get("calibration") if metrics else None,
        is_reranked=embeddings.reranker is not None,
        rules=_select_rules(embeddings),
    )


def _list_relations(embeddings: Embeddings, reports: dict[str, Metrics]) -> list[RelationRow]:
    rows, vocabulary = [], embeddings.relations
    for name, metrics in reports["model"]["relations"].items():
        index = vocabulary.id_by_name.get(name)
        mrrs = [report["relations"].get(name, {}).get("mrr") for report in reports.values()]
        rows.append(
            RelationRow(name, name if index is None else vocabulary.get_display_name(index), metrics, mrrs)
        )
    return sorted(rows, key=lambda row: -row.metrics["triples"])


def _select_rules(embeddings: Embeddings) -> list[Rule]:
    """Return the most confident rules, with a limit for each relation so that one does not fill the list."""
    rules, counts = [], Counter[int]()
    for rule in embeddings.reranked.list_rules(None, _SCANNED_RULE_COUNT) if embeddings.reranked else ():
        counts[rule.head.relation] += 1
        if counts[rule.head.relation] <= _MAX_RULES_PER_RELATION:
            rules.append(rule)
    return list(map(embeddings.formatter.decode_rule, rules[:_MAX_RULE_COUNT]))
