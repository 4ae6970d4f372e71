"""An `Overview` as one HTML page that loads nothing else."""

from dataclasses import asdict

import jinja2

from kge.evaluation.calibration import MIN_BIN_LINK_COUNT
from kge.inference.plots.overview import GENERATOR, Overview

_MAX_RELATION_COUNT = 500
_COORDINATE_SCALE = 100_000


def render_page(overview: Overview) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kge.inference.plots", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    entity_map = overview.entity_map
    map_data = {
        "names": entity_map.names,
        "labels": entity_map.labels,
        "scale": _COORDINATE_SCALE,
        "coordinates": (entity_map.points * _COORDINATE_SCALE).round().astype(int).ravel().tolist(),
        "groupIndices": entity_map.group_indices.tolist(),
        "groups": list(map(asdict, entity_map.groups)),
    }
    page = environment.get_template("page.html").render(
        vars(overview),
        generator=GENERATOR,
        map_data=map_data,
        max_relation_count=_MAX_RELATION_COUNT,
        min_bin_link_count=MIN_BIN_LINK_COUNT,
    )
    return page.encode(errors="replace")  # a directory's name may have undecodable bytes
