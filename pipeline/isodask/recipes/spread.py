"""One more pass over the rows, for the summary: whether a single row or column holds most of their
variance, and which features go with each axis."""

from functools import reduce
from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.prepare import DESCRIBED_AXES, INPUT, pass_tasks, share
from isodask.store.blocks import Block, StepResult
from isodask_stages import spread
from isodask_stages.arrays import Array, dense
from isodask_stages.spread import Sums

#: The summary names so many features for an axis.
_FEATURES = 5
#: The origin of the sums is taken from so many rows.
_USUAL_ROWS = 15


def _coordinates(placed: StepResult | None, size: int) -> Array:
    """In units that keep their products with the features in range."""
    found = placed["coordinates"][:, :DESCRIBED_AXES] if placed else np.empty((size, 0))
    return found / np.abs(found).max(axis=0, initial=1e-300)


def find_origin(plain: StoredPoints) -> Block:
    points = plain.open()
    return {"origin": spread.usual_row(points.take(points.tiles[0][:_USUAL_ROWS]))}


def add_up(group: int, plain: StoredPoints, placed: StepResult | None, usual: StepResult) -> Block:
    points, counts = plain.open(), plain.vertices["counts"].astype(float)
    coordinates, origin = _coordinates(placed, points.size), usual["origin"]
    sums, far = None, (0.0, 0)
    for tile in share(points.tiles, group, pass_tasks(plain)):
        moved = spread.less(points.take(tile), origin)
        own = Sums.of(moved, counts[tile], coordinates[tile])
        size, at = spread.farthest(moved, counts[tile])
        sums, far = sums.plus(own) if sums else own, max(far, (size, int(tile[at])))
    assert sums
    return {**sums._asdict(), "far": far}


def find_holders(
    plain: StoredPoints, placed: StepResult | None, usual: StepResult, parts: StepResult
) -> Block:
    """The `column` and the `row` that hold most, each with its share, and for each axis its
    features with their correlations."""
    counts, blocks = plain.vertices["counts"].astype(float), range(parts.blocks)
    sums, rows = reduce(Sums.plus, (parts.load(Sums, block) for block in blocks)), counts.sum()
    scatters, (_, vertex) = sums.scatters(rows), max(parts.values(block)["far"] for block in blocks)
    mean, whole = usual["origin"] + sums.products[:, 0] / rows, scatters.sum() or np.inf
    own = counts[vertex] * ((dense(plain.open().take(np.array([vertex])))[0] - mean) ** 2).sum()
    by_axis = sums.correlations(counts, _coordinates(placed, plain.size)).T
    strongest = (np.argsort(-np.abs(axis).round(9), kind="stable")[:_FEATURES] for axis in by_axis)
    return {
        "column": [int(scatters.argmax()), scatters.max() / whole],
        "row": [int(plain.vertices["rows"][vertex]), min(1.0, own / whole)],
        "copies": int(counts[vertex]) - 1,
        "axes": [
            [[int(at), axis[at]] for at in order if axis[at]]
            for axis, order in zip(by_axis, strongest, strict=True)
        ],
    }


def survey(run: Runner, stored_points: StoredPoints, placed: StepResult | None) -> dict[str, Any]:
    """Empty where there are no features to speak of, or they have holes."""
    if stored_points.metric.is_precomputed or stored_points.metric.allows_nan:
        return {}
    plain = stored_points.in_features()
    usual = run(INPUT.once(find_origin, plain))
    parts = run(INPUT.each(pass_tasks(plain), add_up, plain, placed, usual))
    return run(INPUT.once(find_holders, plain, placed, usual, parts)).values()
