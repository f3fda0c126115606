"""The centering stage: factors F of the doubly centred matrix B = −½ H S H, from the landmarks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.reduction import branch, reduce_by_tree
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Distances, block_memory
from isodask.recipes.matrix.landmarks import LandmarkColumns, bands, landmark_columns
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array, ceil_div
from isodask_stages.eigen import landmarks
from isodask_stages.eigen.landmarks import Basis, Scatter
from isodask_stages.eigen.shares import SAMPLED_LANDMARKS, estimate_positive_sum


class FactorBand(NamedTuple):
    """Some rows of F before centering, for the whole set of landmarks, and their scatter."""

    factors: Array
    scatter: Scatter


class SampledSpectrum(NamedTuple):
    #: An estimate of the sum of B's positive eigenvalues, as a multiple of its trace.
    positive_sum: float


@dataclass(frozen=True)
class Factors:
    """F in the store."""

    basis: StepResult[Basis]
    bands: StepResult[FactorBand]
    #: The same in fewer blocks, which have only the scatters.
    pooled: StepResult[FactorBand]
    spectrum: StepResult[SampledSpectrum]

    def scatter(self) -> Scatter:
        return _pooled(self.pooled, range(self.pooled.blocks))

    def times(self, mixtures: Array, mean: Array) -> Array:
        """Centred F × mixtures."""
        parts = []
        for band in range(self.bands.blocks):
            factors = self.bands.block(band).factors
            width = factors.shape[1]
            parts.append((factors - mean[:width]) @ mixtures[:width])
        return np.vstack(parts)


def positive_pairs(dims: int) -> int:
    """Rounded up, so that a few more dimensions need no other factors."""
    return 16 * ceil_div(dims + 2, 16)


def _landmark_weights(distances: Distances, count: int, halves: bool) -> Array:
    ranking = distances.ranking()
    counts = distances.ordering().counts[ranking.ranked[:count]]
    return landmarks.landmark_weights(counts, ranking.chances(count), halves)


def sample_spectrum(distances: Distances, columns: LandmarkColumns) -> SampledSpectrum:
    count = min(columns.count, SAMPLED_LANDMARKS)
    squares = columns.among_times(np.eye(columns.count, count))[:count]
    (weights,) = _landmark_weights(distances, count, halves=False)
    return SampledSpectrum(estimate_positive_sum(squares, weights, distances.size))


def decompose_landmarks(
    distances: Distances, columns: LandmarkColumns, positive: int, halves: bool, seed: int
) -> Basis:
    weights = _landmark_weights(distances, columns.count, halves)
    return landmarks.find_basis(columns.among_times, weights, positive, distances.dtype, seed)


def factor_band(
    band: int, distances: Distances, columns: LandmarkColumns, basis: StepResult[Basis]
) -> FactorBand:
    factors = columns.band_times(band, basis.read.projector)
    counts = distances.ordering().counts[bands(distances.size)[band]]
    of_whole = np.count_nonzero(basis.read.parts == landmarks.WHOLE)
    return FactorBand(factors[:, :of_whole], Scatter.of(factors, counts))


def _pooled(parts: StepResult[FactorBand], blocks: range) -> Scatter:
    return Scatter.pooled(parts.block(block).scatter for block in blocks)


def pool_scatters(group: int, parts: StepResult[FactorBand]) -> FactorBand:
    return FactorBand(NOTHING, _pooled(parts, branch(parts, group)))


def factorise(run: Runner, distances: Distances, count: int, settings: Settings) -> Factors:
    """From the first `count` landmarks. For an approximate result, also from each half of them."""
    columns = landmark_columns(run, distances, count)
    positive = positive_pairs(int(settings.dims))
    halves = settings.landmarks is not None
    basis = run(
        CENTERING.once(decompose_landmarks, distances, columns, positive, halves, settings.seed)
    )
    rows = run(CENTERING.each(len(bands(distances.size)), factor_band, distances, columns, basis))
    pooled = reduce_by_tree(run, CENTERING, pool_scatters, rows)[-1]
    spectrum = run(CENTERING.once(sample_spectrum, distances, columns))
    return Factors(basis, rows, pooled, spectrum)


def _cost(sizes: Sizes) -> Cost:
    positive = positive_pairs(sizes.d)
    stored_width = landmarks.basis_width(sizes.landmarks, positive) + positive
    width = 2 * stored_width  # The landmarks' halves may have bases too, to estimate the error.
    all_bands = bands(sizes.n)
    band = FLOAT64 * all_bands[0].stop * width
    projector = FLOAT64 * sizes.landmarks * width
    task = 4 * band + block_memory(sizes) / len(all_bands) + projector + 3 * sizes.column
    alone = 8 * (projector + FLOAT64 * sizes.landmarks * SAMPLED_LANDMARKS) + 3 * sizes.column
    scatters = FLOAT64 * width * width * len(all_bands)
    return Cost(task, alone, sizes.distance * sizes.n * stored_width + projector + scatters)


CENTERING = Stage("centering", 5, _cost)
