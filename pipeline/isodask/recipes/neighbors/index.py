"""The start of the neighbors stage: sort the vertices into cells, if a sample says that it pays."""

from typing import Protocol

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.index import StoredIndex
from isodask.inputs.points import Points
from isodask.recipes.base.sizes import may_have_index
from isodask.recipes.base.stage import Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.neighbors import cells, choice
from isodask_stages.neighbors.sketch import Sketcher

#: k-means sees this many rows for each cell.
SAMPLED_FOR_A_CELL = 12
_ASSIGNED_ROWS = 16384


class HasPoints(Protocol):
    """A fit's `StoredPoints`, or a model."""

    def open(self) -> Points: ...


def _sketches(points: Points, sketcher: Sketcher, vertices: Array) -> Array:
    out = np.empty((len(vertices), sketcher.width))
    for tile in points.tiles_of(vertices):
        out[tile] = sketcher(points.take(vertices[tile]))
    return out


def plan_cells(source: HasPoints) -> Block:
    """The sketcher and the centres. The sample has its own seed, as it changes no result."""
    points = source.open()
    shuffled = np.random.default_rng(0).permutation(points.size)
    sample = shuffled[: choice.sample_size(points.size, points.chunks.shape.features)]
    if (sketcher := choice.choose_sketcher(points.take(sample), points.size, points.power)) is None:
        return {"pays": False}
    count = cells.cell_count(points.size)
    sketches = _sketches(points, sketcher, shuffled[: SAMPLED_FOR_A_CELL * count])
    return {**sketcher._asdict(), "centres": cells.find_centres(sketches, count), "pays": True}


def assign_cells(band: int, source: HasPoints, plan: StepResult, bands: int) -> Block:
    points = source.open()
    first, stop = (points.chunks.shape.rows * end // bands for end in (band, band + 1))
    vertices = np.flatnonzero((first <= points.rows) & (points.rows < stop)).astype(np.int32)
    sketches = _sketches(points, plan.load(Sketcher), vertices)
    homes, squares = cells.nearest_centres(sketches, plan["centres"])
    return {"vertices": vertices, "homes": homes, "squares": squares}


def arrange_cells(plan: StepResult, assigned: StepResult, shard_size: int) -> Block:
    by_vertex = np.argsort(assigned["vertices"])
    homes, squares = assigned["homes"][by_vertex], assigned["squares"][by_vertex]
    found = cells.arrange_cells(plan["centres"], homes, squares, shard_size)
    return {
        **plan.load(Sketcher)._asdict(),
        **found._asdict(),
        "shards": len(found.shard_starts) - 1,
    }


def pack_shard(shard: int, source: HasPoints, arranged: StepResult) -> Block:
    points, found = source.open(), arranged.load(cells.Cells)
    vertices = found.vertices_of(shard)
    sketcher = arranged.load(Sketcher)
    rows = np.zeros((len(vertices), len(sketcher.origin)), np.float32)
    sketches = np.empty((len(vertices), sketcher.width))
    for tile in points.tiles_of(vertices):
        part = points.take(vertices[tile])
        sketches[tile], part = sketcher(part), cells.narrowed(part)
        rows = rows.astype(np.promote_types(rows.dtype, part.dtype), copy=False)
        rows[tile] = part
    return cells.pack_shard(found, shard, rows, sketches, points.power)._asdict()


def build_index(run: Runner, stage: Stage, source: HasPoints) -> StoredIndex | None:
    """None where the search of all pairs is quicker."""
    points = source.open()
    shape, size = points.chunks.shape, points.size
    if not may_have_index(shape, size, points.metric):
        return None
    plan = run(stage.once(plan_cells, source))
    if not plan.values()["pays"]:
        return None
    bands = -(-shape.rows // min(shape.step, _ASSIGNED_ROWS))
    assigned = run(stage.each(bands, assign_cells, source, plan, bands))
    arranged = run(stage.once(arrange_cells, plan, assigned, shape.step))
    shards = run(stage.each(arranged.values()["shards"], pack_shard, source, arranged))
    return StoredIndex(arranged, shards)
