"""The centering stage: factors F of the doubly centred matrix B = −½ H S H, from the landmarks."""

from dataclasses import dataclass

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.reduction import branch, reduce_by_tree
from isodask.recipes.base.sizes import FLOAT32, FLOAT64, INT32, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import LandmarkColumns, bands, block_memory, landmark_columns
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import landmarks
from isodask_stages.eigen.landmarks import Ranking, Scatter
from isodask_stages.eigen.shares import SAMPLED_LANDMARKS, estimate_positive_sum


@dataclass(frozen=True)
class Factors:
    """F in the store."""

    #: Holds a `Basis`.
    basis: StepResult
    #: For each band: its rows of F before centering, for the whole set of landmarks.
    rows: StepResult
    #: Blocks that each hold a `Scatter`.
    scatters: StepResult
    #: Holds an estimate of the `positive_sum` of B's eigenvalues, as a multiple of its trace.
    spectrum: StepResult

    def scatter(self) -> Scatter:
        return _pooled(self.scatters, range(self.scatters.blocks))

    def times(self, mixtures: Array, mean: Array) -> Array:
        """Centred F × mixtures."""
        parts = (self.rows.read(band, "factors")["factors"] for band in range(self.rows.blocks))
        return np.vstack(
            [(part - mean[: part.shape[1]]) @ mixtures[: part.shape[1]] for part in parts]
        )


def positive_pairs(dims: int) -> int:
    """Rounded up, so that a few more dimensions need no other factors."""
    return -(-(dims + 2) // 16) * 16


def _landmark_weights(distances: Distances, count: int, halves: bool) -> Array:
    ranking = distances.ordering.load(Ranking)
    counts = distances.ordering["counts"][ranking.ranked[:count]]
    return landmarks.landmark_weights(counts, ranking.chances(count), halves)


def sample_spectrum(distances: Distances, columns: LandmarkColumns) -> Block:
    count = min(columns.count, SAMPLED_LANDMARKS)
    squares = columns.among_times(np.eye(columns.count, count))[:count]
    (weights,) = _landmark_weights(distances, count, halves=False)
    return {"positive_sum": estimate_positive_sum(squares, weights, distances.size)}


def decompose_landmarks(
    distances: Distances, columns: LandmarkColumns, positive: int, halves: bool, seed: int
) -> Block:
    weights = _landmark_weights(distances, columns.count, halves)
    return landmarks.find_basis(
        columns.among_times, weights, positive, distances.dtype, seed
    )._asdict()


def factor_band(
    band: int, distances: Distances, columns: LandmarkColumns, basis: StepResult
) -> Block:
    factors = columns.band_times(band, basis["projector"])
    scatter = Scatter.of(factors, distances.ordering["counts"][bands(distances.size)[band]])
    return {"factors": factors[:, : (basis["parts"] == landmarks.WHOLE).sum()], **scatter._asdict()}


def _pooled(parts: StepResult, blocks: range) -> Scatter:
    return Scatter.pooled(parts.load(Scatter, block) for block in blocks)


def pool_scatters(group: int, parts: StepResult) -> Block:
    return _pooled(parts, branch(parts, group))._asdict()


def factorise(run: Runner, distances: Distances, count: int, settings: Settings) -> Factors:
    """From the first `count` landmarks. For an approximate result, also from each half of them."""
    columns, positive = landmark_columns(run, distances, count), positive_pairs(int(settings.dims))
    halves = settings.landmarks is not None
    basis = run(
        CENTERING.once(decompose_landmarks, distances, columns, positive, halves, settings.seed)
    )
    rows = run(CENTERING.each(len(bands(distances.size)), factor_band, distances, columns, basis))
    scatters = reduce_by_tree(run, CENTERING, pool_scatters, rows)[-1]
    return Factors(basis, rows, scatters, run(CENTERING.once(sample_spectrum, distances, columns)))


def _cost(sizes: Sizes) -> Cost:
    count, positive = sizes.landmarks, positive_pairs(sizes.d)
    whole = landmarks.basis_width(count, positive) + positive / 4
    width = whole
    if not sizes.is_exact:  # Each half of the landmarks has a basis too, to estimate the error.
        width += 2 * (min(count / 2, max(positive, count / 16), 128) + positive / 4)
    band = bands(sizes.n)[0].stop
    projector, scatter = FLOAT64 * count * width, FLOAT64 * width**2
    task = band * FLOAT64 * 4 * width + 2 * block_memory(sizes, FLOAT64) * band / sizes.n
    among = (FLOAT64 + FLOAT32) * count * min(count, 512)
    among += 5 * FLOAT64 * count * min(count, SAMPLED_LANDMARKS)  # For the sampled spectrum.
    value = np.dtype(sizes.dtype).itemsize
    return Cost(
        task + projector + INT32 * sizes.n,
        among + 8 * projector + 4 * INT32 * sizes.n,
        value * sizes.n * whole + projector + scatter * len(bands(sizes.n)),
    )


CENTERING = Stage("centering", 4, _cost)
