"""The eigen stage of the Isomaps and MDS with landmarks."""

from isodask.engine.runner import Runner
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.eigen.classical.attempts import Shortfall, TooFewLandmarks, Unresolved
from isodask.recipes.eigen.classical.exact import EIGEN, estimated_total, solution_block
from isodask.recipes.eigen.classical.products import sampled_pairs
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import held_out_pairs, measure_extremes
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.eigen import classical, krylov, landmarks
from isodask_stages.eigen.classical import Coordinates
from isodask_stages.eigen.landmarks import Basis, Extremes


def judge_landmarks(distances: Distances, factors: Factors, dims: int) -> Block:
    basis, scatter = factors.basis.load(Basis), factors.scatter()
    floor = krylov.PRECISIONS[distances.dtype].floor
    values, mixtures = landmarks.solve(basis, scatter, landmarks.WHOLE, dims, floor)
    # Rounding averages out over the landmarks, and not over all rows.
    scaled = values * len(basis.projector) / scatter.weight
    return {
        "values": values,
        "mixtures": mixtures,
        "mean": scatter.mean,
        "landmarks": len(basis.projector),
        "landmark_error": landmarks.estimate_error(basis, scatter, dims, floor),
        "resolved": classical.is_resolved(scaled, dims, floor, basis.largest_mean, distances.dtype),
    }


def place_by_landmarks(
    distances: Distances,
    factors: Factors,
    judged: StepResult,
    held_out: StepResult,
    extremes: StepResult,
    dims: int,
) -> Block:
    mixtures, mean, facts = judged["mixtures"], judged["mean"], judged.values()
    found = Coordinates(
        factors.times(mixtures, mean),
        factors.basis["projector"] @ mixtures,
        -mean @ mixtures,
        judged["values"],
    )
    sources = distances.ordering["ranked"][: facts["landmarks"]]
    pairs, sample = sampled_pairs(held_out, range(held_out.blocks))
    block = solution_block(distances, found, sources, pairs, sample, dims)
    counts = distances.ordering["counts"]
    trace = classical.estimate_trace(found, counts, pairs, sample)
    missed = landmarks.missed_axes_error(found, extremes.load(Extremes), counts, trace)
    facts["landmark_error"] = max(facts["landmark_error"], missed)
    return block | facts | estimated_total(distances, factors, trace)


def _too_few(estimated: StepResult, settings: Settings) -> TooFewLandmarks | None:
    error = estimated["landmark_error"]
    if settings.landmarks == "auto" and error > settings.tolerance:
        return TooFewLandmarks(error)
    return None


def approximate(
    run: Runner, distances: Distances, count: int, settings: Settings
) -> StepResult | Shortfall:
    """The solution from so many landmarks, or why it will not do."""
    dims = int(settings.dims)
    factors = factorise(run, distances, count, settings)
    judged = run(EIGEN.once(judge_landmarks, distances, factors, dims))
    if distances.dtype == "float32" and not judged["resolved"]:
        return Unresolved()
    if shortfall := _too_few(judged, settings):  # The landmarks' halves already disagree.
        return shortfall
    held_out = held_out_pairs(run, distances, count, settings.seed)
    extremes = run(distances.stage.once(measure_extremes, distances, count))
    solved = run(
        EIGEN.once(place_by_landmarks, distances, factors, judged, held_out, extremes, dims)
    )
    return _too_few(solved, settings) or solved
