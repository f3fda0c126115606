"""The centering stage: factors F of the doubly centred matrix B = −½ H S H, from the landmarks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.reduction import branch, reduce_by_tree
from isodask.recipes.base.sizes import FLOAT64, Sizes, positive_pairs
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Distances, block_memory
from isodask.recipes.matrix.landmarks import LandmarkColumns, bands, landmark_columns
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array
from isodask_stages.batches import BATCH_ROW_BYTES, SQUARED_BATCHES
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

    #: For the whole set of landmarks, and for each half if they have halves.
    bases: StepResult[Basis]
    bands: StepResult[FactorBand]
    #: The same in fewer blocks, which have only the scatters.
    pooled: StepResult[FactorBand]
    spectrum: StepResult[SampledSpectrum]

    def basis(self) -> Basis:
        return Basis.joined(self.bases.load_each())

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

    def transposed_times(self, vectors: Array, mean: Array) -> Array:
        """(Centred F)ᵀ × vectors."""
        total = -np.outer(mean, vectors.sum(axis=0))
        for band, rows in enumerate(bands(len(vectors))):
            factors = self.bands.block(band).factors
            total += factors.T @ vectors[rows].astype(factors.dtype)
        return total


def landmark_weights(distances: Distances, count: int, part: int = landmarks.WHOLE) -> Array:
    ranking = distances.ranking()
    counts = distances.ordering().counts[ranking.ranked[:count]]
    return landmarks.landmark_weights(counts, ranking.chances(count), part)


def sample_spectrum(columns: LandmarkColumns) -> SampledSpectrum:
    distances = columns.distances
    count = min(columns.count, SAMPLED_LANDMARKS)
    squares = columns.among_times(np.eye(columns.count, count))[:count]
    weights = landmark_weights(distances, count)
    return SampledSpectrum(estimate_positive_sum(squares, weights, distances.size))


def decompose_landmarks(part: int, columns: LandmarkColumns, positive: int, seed: int) -> Basis:
    distances = columns.distances
    weights = landmark_weights(distances, columns.count, part)
    return landmarks.find_basis(columns.among_times, weights, part, positive, distances.dtype, seed)


def factor_band(band: int, columns: LandmarkColumns, bases: StepResult[Basis]) -> FactorBand:
    distances = columns.distances
    basis = Basis.joined(bases.load_each())
    factors = columns.band_times(band, basis.projector)
    counts = distances.ordering().counts[bands(distances.size)[band]]
    of_whole = np.count_nonzero(basis.parts == landmarks.WHOLE)
    return FactorBand(factors[:, :of_whole], Scatter.of(factors, counts))


def _pooled(parts: StepResult[FactorBand], blocks: range) -> Scatter:
    return Scatter.pooled(parts.block(block).scatter for block in blocks)


def pool_scatters(group: int, parts: StepResult[FactorBand]) -> FactorBand:
    return FactorBand(NOTHING, _pooled(parts, branch(parts, group)))


def factorise(run: Runner, distances: Distances, count: int, settings: Settings) -> Factors:
    """From the first `count` landmarks. For an approximate result, also from each half of them."""
    columns = landmark_columns(run, distances, count)
    positive = positive_pairs(int(settings.dims))
    parts = 1 if settings.landmarks is None else 1 + len(landmarks.HALVES)
    bases = run(CENTERING.each(parts, decompose_landmarks, columns, positive, settings.seed))
    rows = run(CENTERING.each(len(bands(distances.size)), factor_band, columns, bases))
    pooled = reduce_by_tree(run, CENTERING, pool_scatters, rows)[-1]
    spectrum = run(CENTERING.once(sample_spectrum, columns))
    return Factors(bases, rows, pooled, spectrum)


def _cost(sizes: Sizes) -> Cost:
    positive = positive_pairs(sizes.d)
    stored_width = landmarks.basis_width(sizes.landmarks, positive) + positive
    width = 2 * stored_width  # The landmarks' halves may have bases too, to estimate the error.
    all_bands = bands(sizes.n)
    band = FLOAT64 * all_bands[0].stop * width
    projector = FLOAT64 * sizes.landmarks * width
    squares = 2 * SQUARED_BATCHES * BATCH_ROW_BYTES * all_bands[0].stop
    reading = squares + block_memory(sizes) / len(all_bands)
    task = 4 * band + reading + 2 * projector + 3 * sizes.column
    decomposing = 8 * FLOAT64 * sizes.landmarks * stored_width + 3 * sizes.column
    alone = 8 * FLOAT64 * sizes.landmarks * SAMPLED_LANDMARKS + 3 * sizes.column
    scatters = FLOAT64 * width * width * len(all_bands)
    disk = sizes.distance * sizes.n * stored_width + 2 * projector + scatters
    return Cost(max(task, decomposing), alone, disk)


CENTERING = Stage("centering", 6, _cost)
