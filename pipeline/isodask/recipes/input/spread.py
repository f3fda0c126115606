"""One more pass over the rows, for the summary: whether a single row or column holds most of their
variance, and which features go with each axis."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.input.prepare import DESCRIBED_AXES, INPUT, pass_tasks, share
from isodask.store.blocks import Block, StepResult
from isodask_stages import spread
from isodask_stages.arrays import Array, dense
from isodask_stages.spread import Sums

#: The summary names so many features for an axis.
_FEATURES = 5
#: The origin of the sums is taken from so many rows.
_USUAL_ROWS = 15


class Spread(NamedTuple):
    """Where the features' variance is."""

    #: The column with most of it, and its share.
    column: int
    column_share: float
    #: The row with most of it, the number of other rows that are copies of it, and their share.
    row: int
    copies: int
    row_share: float
    #: For each axis, the columns that go with it most, each with its correlation.
    axes: list[list[tuple[int, float]]]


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
        sums = sums.plus(own) if sums else own
        far = max(far, (size, int(tile[at])))
    assert sums
    return {**sums._asdict(), "far": far}


def _strongest(correlations: Array) -> list[tuple[int, float]]:
    # Rounded, so that the last bits do not order equal correlations.
    order = np.argsort(-np.abs(correlations).round(9), kind="stable")[:_FEATURES]
    return [(int(column), correlations[column]) for column in order if correlations[column]]


def find_spread(
    plain: StoredPoints, placed: StepResult | None, usual: StepResult, parts: StepResult
) -> Block:
    counts = plain.vertices["counts"].astype(float)
    blocks = range(parts.blocks)
    sums = reduce(Sums.plus, (parts.load(Sums, block) for block in blocks))
    scatters = sums.scatters(counts.sum())
    whole = scatters.sum() or np.inf
    mean = usual["origin"] + sums.products[:, 0] / counts.sum()

    _, farthest = max(parts.values(block)["far"] for block in blocks)
    offset = dense(plain.open().take(np.array([farthest])))[0] - mean
    own_scatter = counts[farthest] * (offset**2).sum()

    by_axis = sums.correlations(counts, _coordinates(placed, plain.size)).T
    return Spread(
        column=int(scatters.argmax()),
        column_share=scatters.max() / whole,
        row=int(plain.vertices["rows"][farthest]),
        copies=int(counts[farthest]) - 1,
        row_share=min(1.0, own_scatter / whole),
        axes=[_strongest(correlations) for correlations in by_axis],
    )._asdict()


def measure_spread(
    run: Runner, stored_points: StoredPoints, placed: StepResult | None
) -> Spread | None:
    """None where there are no features to speak of, or they have holes."""
    if stored_points.metric.is_precomputed or stored_points.metric.allows_nan:
        return None
    plain = stored_points.in_features()
    usual = run(INPUT.once(find_origin, plain))
    parts = run(INPUT.each(pass_tasks(plain), add_up, plain, placed, usual))
    return run(INPUT.once(find_spread, plain, placed, usual, parts)).load(Spread)
