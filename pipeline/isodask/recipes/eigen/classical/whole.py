"""Exact classical scaling where S is so small that one task holds it whole.

A pass over it is then one product in memory. That is quicker than storing a step, so landmarks
would save nothing, and the solver runs from start to end in one task.
"""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.diagnostics import VarianceShares
from isodask.recipes.centering import CENTERING, landmark_weights
from isodask.recipes.eigen import iteration
from isodask.recipes.eigen.classical.solution import CLASSICAL_EIGEN, Scaling, solution
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import SampledPairs
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.centering import after_product, before_product, frobenius_bound
from isodask_stages.eigen import krylov
from isodask_stages.eigen.classical import Coordinates
from isodask_stages.eigen.evidence import WITNESS_COLUMNS
from isodask_stages.eigen.shares import SpectrumSums, estimate_positive_sum
from isodask_stages.quality import sample_pairs
from isodask_stages.thresholds import THRESHOLDS

#: Passes cost next to nothing, so they go on almost to the rounding of S.
_FINE = krylov.DOUBLE._replace(error=1e-10)
_POWER_STEPS = 7


class WholeMatrix(NamedTuple):
    squares: Array


class Centring(NamedTuple):
    #: Of the rows of S.
    means: Array
    #: As in `Hints`.
    frobenius: float
    shares: VarianceShares


def measure_whole(distances: Distances) -> WholeMatrix:
    whole = np.empty((distances.size, distances.size))
    for batch in distances.batches(np.arange(distances.size), later_only=True):
        own = slice(batch.first_row, batch.first_row + len(batch.sources))
        whole[own, batch.first_row :] = batch.used_columns.T
        whole[batch.first_row :, own] = batch.used_columns
    return WholeMatrix(np.square(whole, out=whole))


def _shares(distances: Distances, squares: Array, trace: float) -> VarianceShares:
    """From the whole spectrum if that is quick, and otherwise from the landmarks'."""
    area = distances.ordering().unit ** 2
    if distances.size <= distances.whole_spectrum:
        sums = SpectrumSums.of(squares, distances.weights(), _FINE.floor)
        return VarianceShares(sums.positive * area, negative=sums.negative_share)
    sample = distances.ranking().ranked[: THRESHOLDS.starting_landmarks]
    weights = landmark_weights(distances, len(sample))
    multiple = estimate_positive_sum(squares[sample][:, sample], weights, distances.size)
    return VarianceShares(trace * multiple * area, is_estimate=True, negative=None)


def centre_whole(distances: Distances, matrix: StepResult[WholeMatrix]) -> Centring:
    squares = matrix.read.squares
    weights = distances.weights()
    shares = weights / weights.sum()
    means = squares @ shares
    frobenius = frobenius_bound(shares @ squares**2 @ shares, means, weights, distances.dtype)
    return Centring(means, frobenius, _shares(distances, squares, float(weights @ means) / 2))


def _converged(
    distances: Distances, squares: Array, frobenius: float, dims: int, seed: int
) -> krylov.Krylov:
    weights = distances.weights()

    def times_b(vectors: Array) -> Array:
        return after_product(squares @ before_product(vectors, weights), weights)

    # Subspace iteration gives the guess. Here its steps cost far less than the solver's own.
    width = krylov.block_width(dims)
    shape = distances.size, min(width - WITNESS_COLUMNS, distances.size)
    guess = np.random.default_rng([seed, 1]).standard_normal(shape)
    for _ in range(_POWER_STEPS):
        guess = np.linalg.qr(times_b(guess))[0]

    solver = krylov.begin(guess, width, seed)
    hints = krylov.Hints(negative=1.0, frobenius=frobenius)
    for _ in range(iteration.MAX_PASSES):
        solver = krylov.advance(solver, times_b(solver.probe), dims, _FINE, hints)
        if not solver.probe.size:
            return solver
    raise iteration.no_convergence()


def solve_whole(
    distances: Distances,
    matrix: StepResult[WholeMatrix],
    centring: StepResult[Centring],
    dims: int,
    seed: int,
) -> Scaling:
    squares = matrix.read.squares
    means, frobenius, shares = centring.load()
    solver = _converged(distances, squares, frobenius, dims, seed)
    found = Coordinates.of(solver, means, distances.weights())
    sources = np.arange(distances.size)
    pairs = sample_pairs(sources, distances.size, distances.size, seed)
    sample = SampledPairs(pairs, np.sqrt(squares[tuple(pairs)]))
    return solution(distances, found, sources, sample, dims, resolved=True, shares=shares)


def exact_in_memory(run: Runner, distances: Distances, settings: Settings) -> StepResult[Scaling]:
    matrix = run(distances.stage.once(measure_whole, distances))
    centring = run(CENTERING.once(centre_whole, distances, matrix))
    dims = int(settings.dims)
    return run(CLASSICAL_EIGEN.once(solve_whole, distances, matrix, centring, dims, settings.seed))
