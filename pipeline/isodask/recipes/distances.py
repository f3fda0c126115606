"""The distances stage of MDS: the distances between the rows themselves."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import Points, StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Batches, Distances, in_batches, ordering_block
from isodask.recipes.matrix.landmarks import block_memory, stored_bytes
from isodask.store.blocks import Block
from isodask_stages.arrays import Array
from isodask_stages.paths.sweep import unit_of
from isodask_stages.products import Blocking


def _batches(points: Points, order: Array, unit: float) -> Batches:
    def measure(sources: Array, first_row: int) -> Array:
        found = points.distances(order[first_row:], order[sources])
        return np.divide(found, unit, out=found)

    # The groups are the triangle's blocks, so that keeping those changes no rounding.
    return partial(in_batches, measure, Blocking(points.size, True).width)


def order_vertices(stored_points: StoredPoints, seed: int) -> Block:
    points, order = stored_points.open(), np.arange(stored_points.size, dtype=np.int32)
    unit = unit_of(points.distances(order, order[:1]).max())
    counts = stored_points.vertices["counts"]
    return ordering_block(order, counts, unit, _batches(points, order, unit), seed)


def measuring_memory(sizes: Sizes) -> float:
    """What `DirectDistances.open` holds. A block is reduced, restored and transposed."""
    blocks = 4 * FLOAT64 * sizes.n * Blocking(sizes.n, True).width
    return blocks + sizes.reading + 2 * sizes.tile


def _cost(sizes: Sizes) -> Cost:
    return Cost(
        block_memory(sizes, FLOAT64) + measuring_memory(sizes), disk=stored_bytes(sizes, "float64")
    )


DISTANCES = Stage("distances", 4, _cost)


@dataclass(frozen=True)
class DirectDistances(Distances):
    stage, whole_spectrum = DISTANCES, 1000

    stored_points: StoredPoints

    def open(self) -> Batches:
        return _batches(self.stored_points.open(), self.ordering["order"], self.ordering["unit"])


def direct_distances(run: Runner, stored_points: StoredPoints, seed: int) -> Distances:
    ordering = run(DISTANCES.once(order_vertices, stored_points, seed))
    return DirectDistances(ordering, stored_points.size, "float64", stored_points)
