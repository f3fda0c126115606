"""The distances stage of MDS: the distances between the rows themselves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import Points
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Distances, Sources, block_memory, rank_sources
from isodask.recipes.matrix.landmarks import landmark_bytes
from isodask_stages.arrays import Array, unit_of
from isodask_stages.batches import measured_in_groups
from isodask_stages.eigen.classical import Ordering
from isodask_stages.errors import InputError, opt
from isodask_stages.products import Blocking


def _measure(
    points: Points, ordering: Ordering, dtype: str, sources: Array, later_only: bool
) -> Iterator[Array]:
    def measure_group(group: Array, first_row: int) -> Array:
        found = points.distances(ordering.order[first_row:], ordering.order[group])
        return np.divide(found, ordering.unit, out=found).astype(dtype, copy=False)

    # The groups are the triangle's blocks, so that keeping those changes no rounding.
    width = Blocking(points.size, mirrored=True).width
    return measured_in_groups(measure_group, width, sources, later_only)


def order_vertices(stored_points: StoredPoints, seed: int) -> Sources:
    points = stored_points.open()
    order = np.arange(points.size, dtype=np.int32)
    unit = unit_of(points.distances(order, order[:1]).max())
    ordering = Ordering(order, stored_points.vertices.read.counts, unit)
    return rank_sources(ordering, partial(_measure, points, ordering, "float64"), seed)


def all_distances_are_zero() -> InputError:
    return InputError(
        "All distances are zero, so there is no shape to find. Check the columns that were read, "
        f"and the {opt.metric}."
    )


def measuring_memory(sizes: Sizes) -> float:
    """A block is reduced, restored, transposed and stored."""
    return 4 * block_memory(sizes) + sizes.reading + sizes.tile


def _cost(sizes: Sizes) -> Cost:
    return Cost(measuring_memory(sizes), disk=landmark_bytes(sizes))


DISTANCES = Stage("distances", 7, _cost)


@dataclass(frozen=True)
class DirectDistances(Distances):
    stage = DISTANCES
    whole_spectrum = 1000

    stored_points: StoredPoints

    def measure(self, sources: Array, later_only: bool) -> Iterator[Array]:
        return _measure(self.stored_points.open(), self.ordering(), self.dtype, sources, later_only)


def direct_distances(run: Runner, stored_points: StoredPoints, seed: int) -> Distances:
    sources = run(DISTANCES.once(order_vertices, stored_points, seed))
    return DirectDistances(sources, stored_points.size, "float64", stored_points)
