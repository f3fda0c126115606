"""The centering stage: the row means that turn squared distances S into B = −½ H S H.

The stages that make S summarise each block while it is in memory, so this one need not read it.
"""

from dataclasses import dataclass

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.sizes import FLOAT64, INT32, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.centering import SAMPLED_PAIRS, BlockSummary, center, pivots, summarise_block
from isodask_stages.triangle import Triangle

#: A triangle with no more entries than this costs too little for float32 to be worth a try.
SMALL_TRIANGLE = 2**19


def first_dtype(triangle: Triangle) -> str:
    """The type that shortest paths are tried in."""
    return "float64" if triangle.entries <= SMALL_TRIANGLE else "float32"


@dataclass(frozen=True)
class SquaredDistances:
    """S in the store, from the paths stage or the distances stage."""

    triangle: Triangle
    #: Holds the fields of an `Ordering`.
    ordering: StepResult
    blocks: StepResult
    dtype: str

    def weights(self) -> Array:
        """How many rows of the input each source stands for."""
        return self.ordering["counts"][: self.triangle.sources].astype(float)


def ordering_block(vertices: Array, counts: Array, triangle: Triangle, seed: int) -> Block:
    """The rows of S: these vertices in their order, but with the sources first."""
    places = triangle.sources_first(seed, vertices)
    return {"places": places, "order": vertices[places], "counts": counts[vertices[places]]}


def triangle_block(
    triangle: Triangle, block: int, squares: Array, ordering: StepResult, seed: int
) -> Block:
    summary = summarise_block(triangle, block, squares, ordering["counts"], seed)
    return {"squares": squares, **summary._asdict()}


def gather_means(squares: SquaredDistances) -> Block:
    summaries = (squares.blocks.load(BlockSummary, block) for block in range(squares.blocks.blocks))
    return center(squares.triangle, summaries, squares.weights(), squares.dtype)._asdict()


def double_centre(run: Runner, squares: SquaredDistances) -> StepResult:
    return run(CENTERING.once(gather_means, squares))


def summary_bytes(triangle: Triangle, dtype: str) -> float:
    """The distances to the pivots, and the sample of pairs."""
    value = np.dtype(dtype).itemsize
    sample = (2 * INT32 + value) * min(SAMPLED_PAIRS, triangle.entries)
    return value * triangle.sources * len(pivots(triangle)) + sample


def triangle_bytes(triangle: Triangle, dtype: str) -> float:
    """On disk: S, its blocks' summaries and row sums, and its ordering."""
    squares, sums = np.dtype(dtype).itemsize * triangle.entries, FLOAT64 * triangle.sources / 2
    ordering = 3 * INT32 * triangle.size
    return squares + summary_bytes(triangle, dtype) + sums * triangle.blocks + ordering


def planned_dtype(sizes: Sizes) -> str:
    geodesic = sizes.settings.algorithm.family == "geodesic"
    return first_dtype(sizes.triangle) if geodesic else "float64"


def _cost(sizes: Sizes) -> Cost:
    summaries = summary_bytes(sizes.triangle, planned_dtype(sizes))
    means = FLOAT64 * sizes.triangle.sources
    return Cost(alone=4 * summaries, disk=summaries + means)


CENTERING = Stage("centering", 2, _cost)
