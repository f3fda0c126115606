"""The start of the neighbors stage: sort the vertices into cells, if a sample says that it pays."""

from typing import NamedTuple, Protocol

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.index import ArrangedCells, StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.searching import may_have_index
from isodask.recipes.base.stage import Stage
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array, ceil_div, equal_part
from isodask_stages.neighbors import cells, choice
from isodask_stages.neighbors.sketch import Sketcher

#: k-means sees this many rows for each cell.
_SAMPLED_FOR_A_CELL = 12
_ASSIGNED_ROWS = 16384


class HasPoints(Protocol):
    """A fit's `StoredPoints`, or a model."""

    def open(self) -> Points: ...


class CellPlan(NamedTuple):
    #: If not, the rest is empty.
    pays: bool
    sketcher: Sketcher = Sketcher(NOTHING, NOTHING)
    centres: Array = NOTHING


class Homes(NamedTuple):
    """Some vertices, each with its cell and its squared distance from the centre of that."""

    vertices: Array
    cells: Array
    squares: Array


def _sketches(points: Points, sketcher: Sketcher, vertices: Array) -> Array:
    out = np.empty((len(vertices), sketcher.width))
    for tile in points.tiles_of(vertices):
        out[tile] = sketcher(points.take(vertices[tile]))
    return out


def plan_cells(source: HasPoints) -> CellPlan:
    """The sketcher and the centres. The sample has its own seed, as it changes no result."""
    points = source.open()
    shuffled = np.random.default_rng(0).permutation(points.size)
    sample = shuffled[: choice.sample_size(points.size, points.chunks.shape.features)]
    sketcher = choice.choose_sketcher(points.take(sample), points.size, points.power)
    if sketcher is None:
        return CellPlan(pays=False)
    count = cells.cell_count(points.size)
    sketches = _sketches(points, sketcher, shuffled[: _SAMPLED_FOR_A_CELL * count])
    return CellPlan(True, sketcher, cells.find_centres(sketches, count))


def assign_cells(band: int, source: HasPoints, plan: StepResult[CellPlan], bands: int) -> Homes:
    points = source.open()
    span = equal_part(points.chunks.shape.rows, band, bands)
    is_own = (span.start <= points.rows) & (points.rows < span.stop)
    vertices = np.flatnonzero(is_own).astype(np.int32)
    sketches = _sketches(points, plan.read.sketcher, vertices)
    return Homes(vertices, *cells.nearest_centres(sketches, plan.read.centres))


def arrange_cells(
    plan: StepResult[CellPlan], assigned: StepResult[Homes], shard_size: int
) -> ArrangedCells:
    homes = assigned.read
    by_vertex = np.argsort(homes.vertices)
    found = cells.arrange_cells(
        plan.read.centres, homes.cells[by_vertex], homes.squares[by_vertex], shard_size
    )
    return ArrangedCells(plan.read.sketcher, found, shards=len(found.shard_starts) - 1)


def pack_shard(shard: int, source: HasPoints, arranged: StepResult[ArrangedCells]) -> cells.Shard:
    points = source.open()
    sketcher, found, _ = arranged.load()
    vertices = found.vertices_of(shard)
    rows = np.zeros((len(vertices), len(sketcher.origin)), np.float32)
    sketches = np.empty((len(vertices), sketcher.width))
    for tile in points.tiles_of(vertices):
        part = points.take(vertices[tile])
        sketches[tile] = sketcher(part)
        part = cells.narrowed(part)
        rows = rows.astype(np.promote_types(rows.dtype, part.dtype), copy=False)
        rows[tile] = part
    return cells.pack_shard(found, shard, rows, sketches, points.power)


def build_index(run: Runner, stage: Stage, source: HasPoints) -> StoredIndex | None:
    """None where the search of all pairs is quicker."""
    points = source.open()
    shape = points.chunks.shape
    if not may_have_index(shape, points.size, points.metric):
        return None
    plan = run(stage.once(plan_cells, source))
    if not plan.read.pays:
        return None
    bands = ceil_div(shape.rows, min(shape.step, _ASSIGNED_ROWS))
    assigned = run(stage.each(bands, assign_cells, source, plan, bands))
    arranged = run(stage.once(arrange_cells, plan, assigned, shape.step))
    shards = run(stage.each(arranged.read.shards, pack_shard, source, arranged))
    return StoredIndex(arranged, shards)
