"""The eigen stage of the Isomaps and MDS with landmarks, and how many of those to take."""

from isodask.engine.runner import Runner
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.eigen.classical import EIGEN, estimated_total, solution_block
from isodask.recipes.eigen.products import sampled_pairs
from isodask.recipes.landmarks import held_out_pairs, measure_extremes
from isodask.recipes.matrix import Distances
from isodask.recipes.sizes import source_count
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.eigen import classical, krylov, landmarks
from isodask_stages.eigen.classical import Coordinates
from isodask_stages.eigen.landmarks import Basis, Extremes

#: With more landmarks than this share of the rows, or than this number, `auto` solves exactly.
_LARGEST_SHARE, _MOST_LANDMARKS = 0.25, 8192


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


def _solve(run: Runner, distances: Distances, count: int, settings: Settings) -> StepResult:
    """From this many landmarks. Where their halves already show that the result will not do, it
    says only that."""
    dims = int(settings.dims)
    factors = factorise(run, distances, count, settings)
    judged = run(EIGEN.once(judge_landmarks, distances, factors, dims))
    if _needs_float64(distances, judged) or _needs_more(judged, settings):
        return judged
    held_out = held_out_pairs(run, distances, count, settings.seed)
    extremes = run(distances.stage.once(measure_extremes, distances, count))
    return run(EIGEN.once(place_by_landmarks, distances, factors, judged, held_out, extremes, dims))


def _needs_float64(distances: Distances, solved: StepResult) -> bool:
    return distances.dtype == "float32" and not solved["resolved"]


def _needs_more(solved: StepResult, settings: Settings) -> bool:
    return settings.landmarks == "auto" and solved["landmark_error"] > settings.tolerance


def approximate(run: Runner, distances: Distances, settings: Settings) -> StepResult | None:
    """The solution from landmarks. None if `auto` finds that an exact one is quicker.

    If float32 does not resolve the axes, the result says only that.
    """
    count = source_count(distances.size, settings)
    while True:
        solved = _solve(run, distances, count, settings)
        if _needs_float64(distances, solved) or not _needs_more(solved, settings):
            return solved
        excess = solved["landmark_error"] / settings.tolerance
        count *= 2 if excess < 3 else 4  # The error falls about as 1 / landmarks.
        if count > min(_LARGEST_SHARE * distances.size, _MOST_LANDMARKS):
            return None
