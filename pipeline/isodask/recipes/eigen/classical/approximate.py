"""Classical scaling from landmarks alone."""

import math
from typing import NamedTuple

from isodask.engine.runner import Runner
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.eigen.classical.attempts import (
    Shortfall,
    TooFewLandmarks,
    Unresolved,
    needs_float64,
)
from isodask.recipes.eigen.classical.solution import (
    CLASSICAL_EIGEN,
    Scaling,
    estimated_shares,
    solution,
)
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import SampledPairs, held_out_pairs, measure_extremes
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import classical, landmarks
from isodask_stages.eigen.classical import Coordinates
from isodask_stages.eigen.landmarks import Extremes
from isodask_stages.paths.quantisation import suits_landmarks


class LandmarkAxes(NamedTuple):
    spectrum: landmarks.Spectrum
    #: Of the rows of F.
    mean: Array
    landmarks: int
    #: From the disparity between the landmarks' two halves.
    error: float
    resolved: bool


def judge_landmarks(distances: Distances, factors: Factors, dims: int) -> LandmarkAxes:
    basis = factors.basis()
    scatter = factors.scatter()
    count = len(basis.projector)
    floor = distances.precision.floor
    spectrum = landmarks.solve(basis, scatter, landmarks.WHOLE, dims, floor)
    error = landmarks.estimate_error(basis, scatter, dims, floor)
    # Rounding averages out over the landmarks, and not over all rows.
    scaled = spectrum.values * count / scatter.weight
    resolved = classical.is_resolved(scaled, dims, floor, basis.largest_mean, distances.dtype)
    if not suits_landmarks(distances.quantisation_step, spectrum.values / scatter.weight):
        resolved = False
    return LandmarkAxes(spectrum, scatter.mean, count, error, resolved)


def place_by_landmarks(
    distances: Distances,
    factors: Factors,
    judged: StepResult[LandmarkAxes],
    held_out: StepResult[SampledPairs],
    extremes: StepResult[Extremes],
    dims: int,
) -> Scaling:
    axes = judged.load()
    mixtures = axes.spectrum.mixtures
    found = Coordinates(
        coordinates=factors.times(mixtures, axes.mean),
        projector=factors.basis().projector @ mixtures,
        offset=-axes.mean @ mixtures,
        eigenvalues=axes.spectrum.values,
    )
    sample = SampledPairs.joined(held_out.load_each())
    counts = distances.ordering().counts
    trace = classical.estimate_trace(found, counts, sample.pairs, sample.distances)
    shares = estimated_shares(distances, factors, trace)
    sources = distances.ranking().ranked[: axes.landmarks]
    solved = solution(
        distances, found, sources, sample, dims, resolved=axes.resolved, shares=shares
    )

    error = max(axes.error, landmarks.missed_axes_error(found, extremes.load(), counts, trace))
    diagnostics = solved.diagnostics._replace(landmarks=axes.landmarks, landmark_error=error)
    return solved._replace(diagnostics=diagnostics)


def approximate(
    run: Runner, distances: Distances, count: int, settings: Settings
) -> StepResult[Scaling] | Shortfall:
    """The solution from so many landmarks, or why it will not do."""
    dims = int(settings.dims)
    if settings.landmarks == "auto":
        tolerance = settings.tolerance
    else:
        tolerance = math.inf
    distances = distances.for_landmarks()
    factors = factorise(run, distances, count, settings)
    judged = run(CLASSICAL_EIGEN.once(judge_landmarks, distances, factors, dims))
    if needs_float64(distances.dtype, judged.read.resolved):
        return Unresolved()
    if judged.read.error > tolerance:  # The landmarks' halves already disagree.
        return TooFewLandmarks(judged.read.error)

    held_out = held_out_pairs(run, distances, count, settings.seed)
    extremes = run(distances.stage.once(measure_extremes, distances, count))
    solved = run(
        CLASSICAL_EIGEN.once(
            place_by_landmarks, distances, factors, judged, held_out, extremes, dims
        )
    )
    error = solved.read.diagnostics.landmark_error
    if error and error > tolerance:
        return TooFewLandmarks(error)
    return solved
