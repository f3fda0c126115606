"""The eigen stage of the Isomaps and MDS: exact classical scaling.

The landmarks' solution is the first guess. Passes over all of S improve it until it has converged.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.sizes import FLOAT64, INT32, INT64, Sizes, starting_landmarks
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.distances import DirectDistances, measuring_memory
from isodask.recipes.eigen.classical.attempts import Unresolved
from isodask.recipes.eigen.classical.products import (
    product_with,
    sampled_pairs,
    square_sum,
    sum_of_products,
)
from isodask.recipes.eigen.iteration import Iteration, converge, krylov_memory, state_bytes
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import block_memory
from isodask.recipes.paths import sweep_memory
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.centering import after_product, before_product, frobenius_bound
from isodask_stages.eigen import classical, krylov, landmarks
from isodask_stages.eigen.axes import padded
from isodask_stages.eigen.classical import Coordinates, Ordering
from isodask_stages.eigen.evidence import WITNESS_COLUMNS
from isodask_stages.eigen.krylov import Hints, Krylov
from isodask_stages.eigen.landmarks import Basis, Scatter
from isodask_stages.eigen.shares import SpectrumSums
from isodask_stages.errors import InputError, opt
from isodask_stages.native.lanes import HALF, LANES
from isodask_stages.products import Blocking
from isodask_stages.quality import SAMPLED_PAIRS, residual_variances
from isodask_stages.thresholds import THRESHOLDS

#: The error allowed in an axis of a matrix that is solved down to its rounding.
_FINE_ERRORS = {"float32": 1e-6, "float64": 1e-10}


def _precision(distances: Distances) -> krylov.Precision:
    precision = krylov.PRECISIONS[distances.dtype]
    if distances.size <= THRESHOLDS.finely_solved_vertices:
        return precision._replace(error=_FINE_ERRORS[distances.dtype])
    return precision


def _weights(distances: Distances) -> Array:
    return distances.ordering["counts"].astype(float)


def _guess(factors: Factors) -> tuple[Scatter, landmarks.Spectrum]:
    basis, scatter = factors.basis.load(Basis), factors.scatter()
    return scatter, landmarks.spectrum_of(basis, scatter, np.arange(len(basis.values)))


def first_width(dims: int) -> int:
    """The widest first pass. It has room for the witness beside a good guess."""
    return max(krylov.block_width(dims), 2 * HALF)


def plan_passes(distances: Distances, factors: Factors, dims: int) -> Block:
    """Which of the landmarks' axes the first pass multiplies, and what is to be expected."""
    scatter, (values, _) = _guess(factors)
    # One column of the first pass finds the rows' means.
    width = krylov.block_width(dims) - 1
    chosen = classical.first_axes(values, dims, width)
    passes = classical.expected_passes(values, chosen, dims)
    if passes > 1:  # The tail of the spectrum is too long for the Frobenius norm to be evidence.
        width = first_width(dims) - 1
        chosen = classical.first_axes(values, dims, width - WITNESS_COLUMNS)
    if distances.dtype == "float64":  # Its tolerance is tighter.
        passes += 1
    # The landmarks know the leading few well enough to spare a pass in vain.
    leading = min(dims, 4)
    floor = _precision(distances).floor
    variances = padded(values.clip(0), dims + 1) / scatter.weight
    return {
        "grain": distances.quantisation_step_for(variances),
        "chosen": chosen.tolist(),
        "width": width,
        "passes": passes,
        "resolved": bool(len(values) >= leading and 10 * values[leading - 1] > floor * values[0]),
    }


def _with_factor(state: Krylov, distances: Distances, means: Array | None) -> dict[str, Any]:
    """Adds what S is to multiply next. The first pass also finds the rows' means."""
    weights = _weights(distances)
    count = state.probe.shape[1]
    columns = count + 1 if means is None else count
    factor = np.zeros((distances.size, columns + -columns % HALF), distances.dtype)
    factor[:, :count] = before_product(state.probe, weights)
    if means is None:
        factor[:, -1] = weights / weights.sum()
    known = {} if means is None else {"means": means}
    return {**state._asdict(), **known, "factor": factor, "converged": not count}


def start(
    distances: Distances, factors: Factors, chosen: list[int], width: int, seed: int
) -> Block:
    scatter, (values, mixtures) = _guess(factors)
    guess = factors.times(mixtures[:, chosen], scatter.mean) * np.sqrt(_weights(distances))[:, None]
    negative = float(-np.delete(values, chosen).min(initial=0) / (values.max(initial=0) or 1))
    return _with_factor(krylov.begin(guess, width, seed), distances, None) | {"negative": negative}


def improve(distances: Distances, iteration: Iteration, dims: int) -> Block:
    state, products = iteration.state, iteration.product
    before, weights, blocks = state.load(Krylov), _weights(distances), range(products.blocks)
    _, product = sum_of_products(products, blocks)
    if len(before.values):
        means, hints = state["means"], state.load(Hints)
    else:
        means = product[:, -1].copy()
        frobenius = frobenius_bound(square_sum(products, blocks), means, weights, distances.dtype)
        hints = Hints(state["negative"], frobenius)
    image = after_product(product[:, : before.probe.shape[1]], weights)
    better = krylov.advance(before, image, dims, _precision(distances), hints)
    return _with_factor(better, distances, means) | hints._asdict()


def solution_block(
    distances: Distances, found: Coordinates, sources: Array, pairs: Array, sample: Array, dims: int
) -> dict[str, Any]:
    """What a fit gives. `found` and the others are in the order and the units of S."""
    ordering, values = distances.ordering.load(Ordering), found.eigenvalues
    if not len(values) and distances.dtype == "float64":
        raise InputError(
            "All distances are zero, so there is no shape to find. Check the columns that were "
            f"read, and the {opt.metric}."
        )
    residuals = residual_variances(sample, pairs, padded(found.coordinates, dims), ordering.counts)
    found = found.for_users(ordering, dims)
    floor = _precision(distances).floor
    return {
        **found._asdict(),
        "eigenvalues": found.eigenvalues.tolist(),
        "sources": ordering.order[sources],
        "residual_variances": residuals,
        "dtype": distances.dtype,
        "out_of_range": classical.is_out_of_range(
            values, ordering.counts.sum(), dims, floor, sample
        ),
    }


def _whole_spectrum(distances: Distances) -> SpectrumSums:
    size = distances.size
    lower = np.zeros((size, size + LANES))
    for batch in distances.open()(np.arange(size), True):
        first = size - len(batch)
        lower[first:, first : first + LANES] = batch
    squares = np.square(np.tril(lower[:, :size]))
    return SpectrumSums.of(squares + squares.T, _weights(distances), _precision(distances).floor)


def estimated_total(distances: Distances, factors: Factors, trace: float) -> dict[str, Any]:
    """What the axes' eigenvalues are shares of, from the trace in the units of S."""
    total = trace * factors.spectrum["positive_sum"] * distances.ordering["unit"] ** 2
    return {"total": total, "total_is_estimate": True, "negative_share": None}


def place_vertices(
    distances: Distances, factors: Factors, state: StepResult, products: StepResult, dims: int
) -> Block:
    """Every vertex's coordinates, from the converged eigenpairs."""
    means, floor = state["means"], _precision(distances).floor
    found = Coordinates.of(state.load(Krylov), means, _weights(distances))
    sample = sampled_pairs(products, range(products.blocks))
    block = solution_block(distances, found, np.arange(distances.size), *sample, dims)
    block["resolved"] = False
    if classical.is_resolved(found.eigenvalues, dims, floor, means.max(), distances.dtype):
        values = np.r_[found.eigenvalues, state["next_value"]]
        block["resolved"] = classical.are_told_apart(values, means.max(), distances.dtype)
    if distances.size > distances.whole_spectrum:
        return block | estimated_total(distances, factors, float(_weights(distances) @ means) / 2)
    sums = _whole_spectrum(distances)
    total = sums.positive * distances.ordering["unit"] ** 2
    return block | {"total": total, "negative_share": sums.negative_share}


def exact(run: Runner, distances: Distances, settings: Settings) -> StepResult | Unresolved:
    """The leading eigenpairs of B, unless float32 does not resolve them."""
    dims, seed = int(settings.dims), settings.seed
    factors = factorise(
        run, distances, starting_landmarks(distances.size), replace(settings, landmarks=None)
    )
    plan = run(EIGEN.once(plan_passes, distances, factors, dims))
    if distances.dtype == "float32" and not plan["resolved"]:
        return Unresolved()
    for_passes = replace(distances, grain=plan["grain"])
    guess = run(EIGEN.once(start, distances, factors, plan["chosen"], plan["width"], seed))
    # The first pass also samples the distances, which the result needs whenever the run resumed.
    first = product_with(run, EIGEN, for_passes, guess, plan["passes"], seed)

    def multiply(state: StepResult, number: int) -> list[StepResult]:
        if number == 1:
            return first
        # Once the plan has proved wrong, as many passes may follow as were made.
        return product_with(run, EIGEN, for_passes, state, max(plan["passes"], number - 1), seed)

    def update(iteration: Iteration) -> Step:
        return EIGEN.once(improve, distances, iteration, dims)

    state = converge(run, guess, multiply, update)
    solved = run(EIGEN.once(place_vertices, distances, factors, state, first[-1], dims))
    if distances.dtype == "float32" and not solved["resolved"]:
        return Unresolved()
    return solved


def _disk_for_passes(sizes: Sizes) -> float:
    """The start and the first pass, and at most two states with the pass between them."""
    value, width = np.dtype(sizes.dtype).itemsize, krylov.block_width(sizes.d)
    factor, first_factor = (value * sizes.n * columns for columns in (width, first_width(sizes.d)))
    start = FLOAT64 * sizes.n * (first_width(sizes.d) + WITNESS_COLUMNS) + first_factor
    state = state_bytes(sizes.n, sizes.d) + factor + FLOAT64 * sizes.n
    # A task of a triangle stores all rows from its first source on. The sums of tasks are float64.
    copies = (Blocking(sizes.n, True).tasks + 1) / 2 * 1.25 + 2
    sample = 2 * (2 * INT32 + value) * min(SAMPLED_PAIRS, sizes.n**2 / 2)
    return start + 2 * state + copies * (first_factor + factor) + sample


def _cost(sizes: Sizes) -> Cost:
    placing = 7.5 * sizes.coordinates + sizes.n * 4 * INT64 + 10 * FLOAT64 * SAMPLED_PAIRS
    results = sizes.coordinates + FLOAT64 * sizes.sources * sizes.d + INT32 * sizes.sources
    if not sizes.is_exact:
        return Cost(alone=placing, disk=results)
    geodesic = sizes.settings.algorithm.family == "geodesic"
    making = sweep_memory(sizes) if geodesic else measuring_memory(sizes)
    factor_and_product = 2 * FLOAT64 * sizes.n * first_width(sizes.d)
    alone = krylov_memory(sizes.n, sizes.d) + placing
    if sizes.n <= DirectDistances.whole_spectrum:
        alone += making + 6 * FLOAT64 * sizes.n**2
    return Cost(
        making + block_memory(sizes, FLOAT64) + factor_and_product,
        alone,
        _disk_for_passes(sizes) + results,
        optional_disk=np.dtype(sizes.dtype).itemsize * Blocking(sizes.n, True).entries,
    )


EIGEN = Stage("eigen", 6, _cost)
