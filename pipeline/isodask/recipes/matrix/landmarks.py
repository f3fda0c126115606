"""The columns of S that are stored: those of the landmarks, and a sample of some others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.sizes import FIRST_LANDMARKS, FLOAT64, Sizes
from isodask.recipes.matrix.distances import Distances
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div, equal_part
from isodask_stages.batches import batch_count, squares_times, stack_batches, whole_batches
from isodask_stages.eigen.landmarks import Extremes, half_of
from isodask_stages.errors import opt
from isodask_stages.quality import SAMPLED_PAIRS, sample_pairs
from isodask_stages.thresholds import THRESHOLDS

_BLOCK_BYTES = 2**25
#: Two vertex numbers and a distance for each pair. A sample may be twice its usual size.
SAMPLE_BYTES = 2 * SAMPLED_PAIRS * 2 * FLOAT64


def bands(size: int) -> list[slice]:
    """The rows whose distances to the landmarks are read together."""
    count = min(128, ceil_div(size, THRESHOLDS.band_rows))
    return [equal_part(size, band, count) for band in range(count)]


def _block_width(distances: Distances, count: int) -> int:
    """Landmarks in a task: whole batches, and few enough that there are tasks to share."""
    shared = max(count // 4, 2**17 // distances.size)
    fitting = _BLOCK_BYTES // (distances.size * distances.batch_dtype.itemsize)
    return whole_batches(min(512, fitting, shared))


class LandmarkBlock(NamedTuple):
    """The distances from some landmarks of one round."""

    ranks: Array
    #: The first rank in the round.
    first: int
    #: To the landmarks of this round and of the earlier ones, squared.
    among: Array
    #: To each band of the rows, as `stack_batches` has them.
    bands: list[Array]


def measure_landmarks(block: int, distances: Distances, first: int, stop: int) -> LandmarkBlock:
    """For the round whose ranks are from `first` to `stop`."""
    ranked = distances.ranking().ranked[:stop]
    width = _block_width(distances, stop - first)
    # With landmarks of one half only, a block can be left out of the other half's products.
    ranks = np.arange(first, stop)
    ranks = ranks[np.lexsort((ranked[ranks], half_of(ranks)))][block * width : (block + 1) * width]
    ranks = ranks[np.argsort(ranked[ranks])]
    batches = distances.batches(ranked[ranks])
    stack = stack_batches(batches, len(ranks), distances.size, distances.batch_dtype)
    among = np.square(distances.as_lengths(np.hstack(list(stack[:, ranked]))[:, : len(ranks)]))
    return LandmarkBlock(ranks, first, among, [stack[:, rows] for rows in bands(distances.size)])


@dataclass(frozen=True)
class LandmarkColumns:
    """The columns of S for the first `count` landmarks."""

    count: int
    rounds: tuple[StepResult[LandmarkBlock], ...]
    distances: Distances

    def _blocks(self) -> Iterator[LandmarkBlock]:
        for step in self.rounds:
            yield from map(step.block, range(step.blocks))

    def among_times(self, vectors: Array) -> Array:
        """The product with the landmarks' own matrix, in the rows where `vectors` is not zero.
        A round has its distances to the earlier ones, and so theirs to it."""
        vectors = vectors.astype(self.distances.dtype)
        out = np.zeros(vectors.shape)
        for block in self._blocks():
            ranks, first = block.ranks, block.first
            if vectors[ranks].any():
                among = block.among
                out[ranks] += among.T @ vectors[: len(among)]
                out[:first] += among[:first] @ vectors[ranks]
        return out

    def band_times(self, band: int, vectors: Array) -> Array:
        """The product with one band of the columns."""
        rows = bands(self.distances.size)[band]
        out = np.zeros((rows.stop - rows.start, vectors.shape[1]), self.distances.dtype)
        vectors = vectors * self.distances.batch_unit**2
        squares_times(((block.bands[band], vectors[block.ranks]) for block in self._blocks()), out)
        return out


def landmark_columns(run: Runner, distances: Distances, count: int) -> LandmarkColumns:
    """They come in rounds, each as large as all before it, so that more landmarks reuse fewer."""
    steps = []
    first = 0
    while first < count:
        stop = min(count, max(FIRST_LANDMARKS, 2 * first))
        blocks = ceil_div(stop - first, _block_width(distances, stop - first))
        steps.append(distances.stage.each(blocks, measure_landmarks, distances, first, stop))
        first = stop
    # The plan that admitted the job may have counted on float32, or on fewer landmarks.
    run.reserve_disk(
        distances.batch_dtype.itemsize * count * distances.size,
        steps,
        f"The distances to {count:,} landmarks in {distances.batch_dtype}",
        f"ask for fewer {opt.landmarks}, fewer {opt.dims} or a larger {opt.tolerance}",
    )
    return LandmarkColumns(count, tuple(run.all(steps)), distances)


class SampledPairs(NamedTuple):
    #: 2 × pairs.
    pairs: Array
    distances: Array

    @classmethod
    def joined(cls, parts: Iterable["SampledPairs"]) -> "SampledPairs":
        pairs, distances = zip(*parts, strict=True)
        return cls(np.hstack(pairs), np.hstack(distances))


def _held_out_batches(size: int, landmarks: int) -> int:
    return min(max(1, landmarks // FIRST_LANDMARKS), 4, batch_count(size - landmarks))


def measure_held_out(block: int, distances: Distances, landmarks: int, seed: int) -> SampledPairs:
    """Pairs from sources that are no landmarks. A landmark's own distances are fitted too well.

    The sources are evenly spaced in the ordering, and so spread over the data.
    """
    others = np.sort(distances.ranking().ranked[landmarks:])
    count = min(len(others), distances.width * _held_out_batches(distances.size, landmarks))
    chosen = ((np.arange(count) + 0.5) * len(others) / count).astype(int)
    sources = others[chosen][block * distances.width :][: distances.width]
    pairs = sample_pairs(sources, distances.size, count, seed)
    return SampledPairs(pairs, distances.as_lengths(next(distances.batches(sources)).pick(pairs)))


def held_out_pairs(
    run: Runner, distances: Distances, landmarks: int, seed: int
) -> StepResult[SampledPairs]:
    blocks = _held_out_batches(distances.size, landmarks)
    return run(distances.stage.each(blocks, measure_held_out, distances, landmarks, seed))


def measure_extremes(distances: Distances, landmarks: int) -> Extremes:
    ranking = distances.ranking()
    likeliest = np.argsort(-ranking.rates[landmarks:], kind="stable")[: distances.width]
    vertices = np.sort(ranking.ranked[landmarks:][likeliest])
    from_vertices = distances.as_lengths(next(distances.batches(vertices)).used_columns)
    return Extremes.of(vertices, from_vertices, distances.ordering().counts)


def landmark_bytes(sizes: Sizes) -> float:
    """The landmarks' columns, with their ranking and the held-out pairs."""
    count = sizes.landmarks
    columns = sizes.distance * (sizes.n + count) * (count + Distances.width)
    return columns + 3 * sizes.column + SAMPLE_BYTES
