"""One more pass over the rows, for the summary: whether a single row or column holds most of their
variance, and which features go with each axis."""

from functools import reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.input.prepare import DESCRIBED_AXES, INPUT, pass_tasks
from isodask.store.results import StepResult
from isodask_stages import spread
from isodask_stages.arrays import Array, dense
from isodask_stages.spread import Sums

#: The origin of the sums is taken from so many rows.
_USUAL_ROWS = 15


class FarRow(NamedTuple):
    """The row that holds most of some variance."""

    row: int
    #: How many other rows are copies of it, and the share that they hold together.
    copies: int
    share: float


class Spread(NamedTuple):
    """Where the features' variance is."""

    #: The column with most of it, and its share.
    column: int
    column_share: float
    far_row: FarRow
    #: For each axis, the columns that go with it most, each with its correlation.
    axes: list[list[tuple[int, float]]]


class Origin(NamedTuple):
    row: Array


class PartialSpread(NamedTuple):
    """Of one task's rows, about the origin."""

    sums: Sums
    #: As from `spread.farthest`.
    farthest: float
    farthest_vertex: int


def _coordinates(placed: StepResult[HasCoordinates] | None, size: int) -> Array:
    if placed is None:
        return np.empty((size, 0))
    return spread.in_range(placed.read.coordinates[:, :DESCRIBED_AXES])


def find_origin(plain: StoredPoints) -> Origin:
    points = plain.open()
    return Origin(spread.usual_row(points.take(points.tiles[0][:_USUAL_ROWS])))


def add_up(
    group: int,
    plain: StoredPoints,
    placed: StepResult[HasCoordinates] | None,
    usual: StepResult[Origin],
) -> PartialSpread:
    points = plain.open()
    counts = plain.vertices.read.counts.astype(float)
    coordinates = _coordinates(placed, points.size)
    origin = usual.read.row

    def of_tile(tile: Array) -> PartialSpread:
        moved = spread.less(points.take(tile), origin)
        sums = Sums.of(moved, counts[tile], coordinates[tile])
        farthest, at = spread.farthest(moved, counts[tile])
        return PartialSpread(sums, farthest, int(tile[at]))

    return reduce(_together, map(of_tile, points.share(group, pass_tasks(plain))))


def _together(one: PartialSpread, other: PartialSpread) -> PartialSpread:
    farther = max(one, other, key=attrgetter("farthest", "farthest_vertex"))
    return farther._replace(sums=one.sums.plus(other.sums))


def find_spread(
    plain: StoredPoints,
    placed: StepResult[HasCoordinates] | None,
    usual: StepResult[Origin],
    parts: StepResult[PartialSpread],
) -> Spread:
    counts = plain.vertices.read.counts.astype(float)
    sums, _, farthest = reduce(_together, parts.load_each())
    scatters = sums.scatters(counts.sum())
    whole = scatters.sum() or np.inf

    mean = usual.read.row + sums.products[:, 0] / counts.sum()
    offset = dense(plain.open().take(np.array([farthest])))[0] - mean
    share = min(1.0, counts[farthest] * (offset**2).sum() / whole)
    row = int(plain.vertices.read.rows[farthest])

    by_axis = sums.correlations(counts, _coordinates(placed, plain.size)).T
    return Spread(
        column=int(scatters.argmax()),
        column_share=scatters.max() / whole,
        far_row=FarRow(row, int(counts[farthest]) - 1, share),
        axes=list(map(spread.strongest, by_axis)),
    )


def far_row_on_first_axis(
    stored_points: StoredPoints, placed: StepResult[HasCoordinates]
) -> FarRow:
    """The same measure in the map, which needs no features."""
    counts = stored_points.vertices.read.counts
    axis = np.concatenate([placed.block(i).coordinates[:, :1].copy() for i in range(placed.blocks)])
    axis /= np.abs(axis).max() or 1
    axis -= np.average(axis[:, 0], weights=counts)
    own, vertex = spread.farthest(axis, counts)
    whole = float(np.sum(counts * axis[:, 0] ** 2)) or np.inf
    row = int((stored_points.vertices.read.of_rows == vertex).argmax())
    return FarRow(row, int(counts[vertex]) - 1, own / whole)


def measure_spread(
    run: Runner, stored_points: StoredPoints, placed: StepResult[HasCoordinates] | None
) -> Spread | None:
    """None where there are no features to speak of, or they have holes."""
    if not stored_points.has_whole_features:
        return None
    plain = stored_points.in_features()
    usual = run(INPUT.once(find_origin, plain))
    parts = run(INPUT.each(pass_tasks(plain), add_up, plain, placed, usual))
    return run(INPUT.once(find_spread, plain, placed, usual, parts)).load()
