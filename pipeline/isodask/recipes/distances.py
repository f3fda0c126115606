"""The distances stage of MDS: the triangle of squared distances between the rows themselves."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.centering import (
    SquaredDistances,
    ordering_block,
    triangle_block,
    triangle_bytes,
)
from isodask.recipes.sizes import FLOAT64, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.paths.sweep import unit_of
from isodask_stages.triangle import Triangle


def order_vertices(stored_points: StoredPoints, triangle: Triangle, seed: int) -> Block:
    vertices = np.arange(stored_points.size, dtype=np.int32)
    unit = unit_of(stored_points.open().distances(vertices, vertices[:1]).max())
    return {
        **ordering_block(vertices, stored_points.vertices["counts"], triangle, seed),
        "unit": unit,
    }


def measure_block(
    block: int, stored_points: StoredPoints, ordering: StepResult, triangle: Triangle, seed: int
) -> Block:
    (first, last), order = triangle.span(block), ordering["order"]
    squares = (
        stored_points.open().distances(order[first:], order[first:last]) / ordering["unit"]
    ) ** 2
    return triangle_block(triangle, block, squares, ordering, seed)


def direct_distances(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> SquaredDistances:
    triangle, seed = Triangle.of(stored_points.size, settings.landmarks), settings.seed
    ordering = run(DISTANCES.once(order_vertices, stored_points, triangle, seed))
    blocks = run(
        DISTANCES.each(triangle.blocks, measure_block, stored_points, ordering, triangle, seed)
    )
    return SquaredDistances(triangle, ordering, blocks, "float64")


def _cost(sizes: Sizes) -> Cost:
    # A block is held reduced, restored, transposed, scaled and squared.
    blocks = 5 * FLOAT64 * sizes.n * sizes.triangle.width
    task = blocks + sizes.reading + 2 * sizes.tile
    return Cost(task, disk=triangle_bytes(sizes.triangle, "float64"))


DISTANCES = Stage("distances", 2, _cost)
