"""An `Overview` as a PNG image, with a panel for each part that the model has."""

import re
import textwrap
import warnings
from io import BytesIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kge.evaluation.calibration import MIN_BIN_LINK_COUNT
from kge.inference.plots.entity_map import COLORS
from kge.inference.plots.overview import GENERATOR, Overview

_MAX_RELATION_COUNT, _MAX_RULE_COUNT = 24, 10
_MAX_NAME_LENGTH, _RULE_LINE_LENGTH = 36, 90


def render_image(overview: Overview) -> bytes:
    contents = {
        _draw_entity_map: True,
        _draw_relations: overview.relations,
        _draw_calibration: overview.calibration,
        _draw_rules: overview.rules,
    }
    panels = [draw_panel for draw_panel, content in contents.items() if content]
    row_count, column_count, buffer = (len(panels) + 1) // 2, min(len(panels), 2), BytesIO()
    # Without these settings, matplotlib reads the text between two "$" in a name as a formula.
    with rc_context({"text.parse_math": False, "text.usetex": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # one for each character of another script
        figure = Figure(figsize=(8 * column_count, 7 * row_count), layout="constrained")
        figure.suptitle(f"{_shorten_name(overview.title)}\n{overview.description}", fontsize=11)
        subfigures = figure.subfigures(row_count, column_count, squeeze=False).flat
        for draw_panel, subfigure in zip(panels, subfigures, strict=False):
            draw_panel(subfigure.subplots(), overview)
        figure.savefig(buffer, format="png", dpi=110, metadata={"Software": GENERATOR})
    return buffer.getvalue()


def _shorten_name(name: str) -> str:
    """Keep the end of a long name, which is the specific part of an IRI or a path."""
    name = re.sub(r"\s", " ", name)
    return name if len(name) <= _MAX_NAME_LENGTH else "…" + name[1 - _MAX_NAME_LENGTH :]


def _draw_entity_map(axes: Axes, overview: Overview) -> None:
    entity_map, groups = overview.entity_map, overview.entity_map.groups
    area = float(np.clip(20_000 / len(entity_map.names), 3, 40))
    for index, group in sorted(enumerate(groups), key=lambda item: -item[1].size):
        points = entity_map.points[entity_map.group_indices == index]
        axes.scatter(points[:, 0], points[:, 1], area, group.color, alpha=0.75, linewidths=0)
    handles = [Line2D([], [], color=group.color, marker="o", linestyle="") for group in groups]
    legend = axes.legend(
        handles, [" "] * len(groups), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False
    )
    for text, group in zip(legend.get_texts(), groups, strict=True):  # `legend` may omit "_hypernym"
        text.set_text(_shorten_name(group.name))
    axes.set(title=f"{len(entity_map.names):,} of {overview.entity_count:,} entities", xticks=[], yticks=[])


def _draw_relations(axes: Axes, overview: Overview) -> None:
    rows, bar_height = overview.relations[:_MAX_RELATION_COUNT], 0.8 / len(overview.reports)
    for index, (name, report) in enumerate(overview.reports.items()):
        positions = np.arange(len(rows)) - 0.4 + bar_height * (index + 0.5)
        mrrs = [row.mrrs[index] or 0 for row in rows]
        axes.barh(positions, mrrs, bar_height, color=COLORS[index], label=f"{name}: {report['mrr']:.3f}")
    axes.set_yticks(
        range(len(rows)), [f"{_shorten_name(row.label)} ({row.metrics['triples']:,})" for row in rows]
    )
    axes.set(title=f"MRR by relation ({overview.split} triples)", ylim=(len(rows) - 0.5, -0.5))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.04), frameon=False)
    axes.grid(axis="x", alpha=0.3)


def _draw_calibration(axes: Axes, overview: Overview) -> None:
    calibration = overview.calibration or {}
    bins = [row for row in calibration["bins"] if row["links"]]
    x, y, link_counts = (
        np.array([row[key] for row in bins]) for key in ("mean_probability", "observed_fraction", "links")
    )
    is_large = link_counts >= MIN_BIN_LINK_COUNT
    axes.plot([0, 1], [0, 1], "--", color="gray")
    axes.plot(x[is_large], y[is_large], "o-", color=COLORS[0])
    axes.plot(x[~is_large], y[~is_large], "o", color=COLORS[0], markerfacecolor="white")
    scores = f"Brier score {calibration['brier']:.4f}, a constant's {calibration['constant_brier']:.4f}"
    axes.set(
        title=f"Calibration: {scores}",
        xlabel=f"mean probability (hollow: fewer than {MIN_BIN_LINK_COUNT} links)",
        ylabel="observed fraction",
    )
    axes.grid(alpha=0.3)


def _draw_rules(axes: Axes, overview: Overview) -> None:
    for index, rule in enumerate(overview.rules[:_MAX_RULE_COUNT]):
        height = 1 - (index + 0.2) / _MAX_RULE_COUNT
        text = textwrap.fill(rule.rule, _RULE_LINE_LENGTH, max_lines=3, placeholder="…")
        axes.text(0, height, f"{rule.confidence:.2f}\n({rule.support:,})", va="top", size=9, in_layout=False)
        axes.text(0.11, height, text, va="top", size=9, in_layout=False)
    axes.set_title("Top rules: confidence (support)")
    axes.set_axis_off()
