"""What a metric does to each row before any are compared. A row that has no distance under the
metric is found here."""

import json
from typing import Any

import numpy as np

from isodask_stages.arrays import Array, Rows, count_in_rows, divide_rows, stored_values
from isodask_stages.distances.entries import Entries
from isodask_stages.distances.pairs import from_origin
from isodask_stages.errors import RowError, opt
from isodask_stages.metrics import Metric


def _require(sound: Any, problem: str, metric: Metric, remedy: str = "Remove that row") -> None:
    if not sound.all():
        raise RowError(
            int(sound.argmin()),
            f"{problem}, so {opt.metric(metric.name)} is undefined for it. {remedy}, or use "
            "another metric.",
        )


def _unit_rows(rows: Rows, metric: Metric) -> Rows:
    sizes = np.sqrt(from_origin(rows, 2))
    _require(sizes > 0, "All values in {row} are zero", metric)
    divide_rows(rows, sizes)
    return rows


def _centred_unit_rows(rows: Array, metric: Metric) -> Array:
    """Under weights, the rows come with each column multiplied by the root of its own."""
    roots = np.sqrt(json.loads(metric.params).get("w", np.ones(rows.shape[1])))
    means = np.einsum("ij,j->i", rows, roots) / (roots @ roots)
    rows -= np.outer(means, roots)
    rounding = rows.shape[1] * np.finfo(float).eps * np.abs(means) * roots.max()
    _require(np.abs(rows).max(axis=1) > rounding, "All values in {row} are equal", metric)
    return _unit_rows(rows, metric)


def _on_the_sphere(rows: Array, metric: Metric) -> Array:
    """From latitudes and longitudes to points in space, whose chords rise with their arcs."""
    in_radians = (np.abs(rows) <= 2 * np.pi).all(axis=1)
    _require(in_radians, "An angle in {row} is beyond 2π", metric, "Convert degrees to radians")
    cos_latitude, cos_longitude = np.cos(rows.T)
    sin_latitude, sin_longitude = np.sin(rows.T)
    return np.c_[cos_latitude * cos_longitude, cos_latitude * sin_longitude, sin_latitude].copy()


def _not_empty(rows: Rows, metric: Metric) -> Rows:
    _require(count_in_rows(rows, stored_values(rows) != 0), "All values in {row} are zero", metric)
    return rows


def _shares(rows: Rows, metric: Metric) -> Rows:
    divide_rows(rows, Entries.of(_not_empty(rows, metric)).totals())
    return rows


def _present(rows: Rows, metric: Metric) -> Rows:
    values = stored_values(rows)
    np.not_equal(values, 0, out=values)
    return rows


def _some_present(rows: Rows, metric: Metric) -> Rows:
    return _not_empty(_present(rows, metric), metric)


def _not_negative(rows: Rows, metric: Metric) -> Rows:
    """Rounding leaves precomputed distances such as −2e-16."""
    values = stored_values(rows)
    np.maximum(values, 0, out=values)
    return rows


#: Each takes rows, which it may overwrite, and the metric.
ROW_MAPS = {
    "unit length": _unit_rows,
    "centred, unit length": _centred_unit_rows,
    "on the sphere": _on_the_sphere,
    "not empty": _not_empty,
    "shares": _shares,
    "present": _present,
    "some present": _some_present,
    "not negative": _not_negative,
}
