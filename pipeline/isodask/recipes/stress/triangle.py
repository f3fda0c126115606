"""The distances stage of the stress methods: each pair's dissimilarity, or its level."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes, source_count
from isodask.recipes.base.stage import Cost
from isodask.recipes.distances import DISTANCES, all_distances_are_zero
from isodask.recipes.matrix.passes import TriangleBlock, kept_if_room
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, sample_of
from isodask_stages.native.lanes import LANES
from isodask_stages.products import Blocking
from isodask_stages.stress.levels import Levels, levels_of
from isodask_stages.stress.pairs import Pairs, packed_pairs
from isodask_stages.thresholds import THRESHOLDS

#: The levels are chosen from about so many pairs.
_SAMPLED_PAIRS = 2**17
_HELD_WIDTH = 512
#: Kruskal's two approaches. In the secondary one, tied pairs get equal disparities.
Ties = Literal["primary", "secondary"]


class Extent(NamedTuple):
    """What a sample shows of the dissimilarities."""

    #: Their root mean square. The triangle and the levels are in this unit.
    unit: float
    #: None for metric MDS.
    levels: Levels | None


def sample_extent(stored_points: StoredPoints, ties: Ties | None, seed: int) -> Extent:
    """From some vertices to all, so that it has the longest distances too."""
    size = stored_points.size
    shuffled = sample_of(size, size, seed)
    sources = shuffled[: max(LANES, _SAMPLED_PAIRS // size)]
    distances = stored_points.open().distances(shuffled, sources)
    sample = distances[np.tri(size, len(sources), -1, bool) & ~np.isnan(distances)]
    if not sample.any():
        raise all_distances_are_zero()
    longest = sample.max()
    unit = float(longest * np.sqrt(np.mean((sample / longest) ** 2)))
    if ties is None:
        return Extent(unit, None)
    if ties == "secondary":
        return Extent(unit, Levels.without_ties(sample / unit))
    return Extent(unit, Levels.of(sample / unit))


def entry_type(size: int, by_rank: bool) -> np.dtype[Any]:
    """Reading the pairs takes longer than their arithmetic, which is always in float64."""
    if by_rank:
        return np.dtype(np.uint16)
    if size <= THRESHOLDS.tried_vertices:
        return np.dtype(np.float64)
    return np.dtype(np.float32)


class PairBlocking(Blocking):
    """With wider blocks, since each iteration calls a kernel for every one. The vertices that the
    starts are tried on make a single block."""

    @property
    def width(self) -> int:
        if self.size <= THRESHOLDS.tried_vertices:
            return self.size
        if self.size <= THRESHOLDS.held_vertices:
            return _HELD_WIDTH
        return super().width


@dataclass(frozen=True)
class Triangle:
    """All pairs of some vertices, in blocks."""

    stored_points: StoredPoints
    extent: StepResult[Extent]
    #: Blocks to read in place of making them. They give the same bits, so they are in no key.
    kept: StepResult[TriangleBlock] | None = field(default=None, compare=False)

    @property
    def blocking(self) -> Blocking:
        return PairBlocking(self.stored_points.size, mirrored=True)

    @property
    def levels(self) -> Levels | None:
        return self.extent.read.levels

    @property
    def dtype(self) -> np.dtype[Any]:
        return entry_type(self.stored_points.size, by_rank=self.levels is not None)

    @property
    def is_held(self) -> bool:
        """Whether one task holds all of it."""
        return self.stored_points.size <= THRESHOLDS.held_vertices

    def weights(self) -> Array:
        return self.stored_points.vertices.read.counts.astype(float)

    def pairs(self, block: int) -> Pairs:
        if self.kept:
            stored = self.kept.load(block)
        else:
            stored = measure_pairs(block, self)
        return Pairs(block * self.blocking.width, stored.packed)

    def share(self, task: int) -> Iterator[Pairs]:
        """That of one task of a pass."""
        return map(self.pairs, self.blocking.blocks_of(task))


def measure_pairs(block: int, triangle: Triangle) -> TriangleBlock:
    points = triangle.stored_points.open()
    unit, levels = triangle.extent.load()
    sources = triangle.blocking.sources_of(range(block, block + 1))
    packed = packed_pairs(points.distances(np.arange(sources[0], points.size), sources), unit)
    if levels:
        return TriangleBlock(levels_of(packed, levels.floors))
    return TriangleBlock(packed.astype(triangle.dtype, copy=False))


def triangle_of(
    run: Runner, stored_points: StoredPoints, settings: Settings, ties: Ties = "primary"
) -> Triangle:
    for_ranks = ties if settings.algorithm.by_rank else None
    found = run(PAIR_DISTANCES.once(sample_extent, stored_points, for_ranks, settings.seed))
    return Triangle(stored_points, found)


def with_kept_pairs(run: Runner, triangle: Triangle) -> Triangle:
    blocks = PAIR_DISTANCES.each(triangle.blocking.blocks, measure_pairs, triangle)
    size = triangle.dtype.itemsize * triangle.blocking.entries
    return replace(triangle, kept=kept_if_room(run, blocks, size))


def solved_sizes(sizes: Sizes) -> Sizes:
    """Of the vertices whose pairs are all measured: the landmarks, if there are any."""
    return replace(sizes, n=source_count(sizes.n, sizes.settings))


def triangle_bytes(size: int, by_rank: bool) -> float:
    return entry_type(size, by_rank).itemsize * Blocking(size, mirrored=True).entries


def pair_measuring_memory(sizes: Sizes) -> float:
    tried = min(sizes.n, THRESHOLDS.tried_vertices)
    block = max(tried**2, PairBlocking(sizes.n, mirrored=True).width * sizes.n)
    return sizes.reading + sizes.tile + 4 * FLOAT64 * block


def _cost(sizes: Sizes) -> Cost:
    solved = solved_sizes(sizes)
    by_rank = sizes.settings.algorithm.by_rank
    sample = FLOAT64 * min(solved.n**2, max(_SAMPLED_PAIRS, LANES * solved.n))
    tried = min(solved.n, THRESHOLDS.tried_vertices)
    return Cost(
        task=pair_measuring_memory(solved),
        alone=sizes.reading + 5 * sample + 8 * sizes.column,
        disk=3 * FLOAT64 * sizes.shape.rows,
        optional_disk=triangle_bytes(solved.n, by_rank) + triangle_bytes(tried, by_rank),
    )


PAIR_DISTANCES = replace(DISTANCES, array_cost=_cost)
