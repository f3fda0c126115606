"""The eigen stage of the Isomaps and MDS: exact classical scaling.

The landmarks' solution is the first guess. Passes over all of S improve it until it has converged.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.distances import DirectDistances, measuring_memory
from isodask.recipes.eigen.passes import converge, krylov_memory
from isodask.recipes.eigen.products import product_with, sampled_pairs, sum_of_products
from isodask.recipes.landmarks import block_memory
from isodask.recipes.matrix import Distances
from isodask.recipes.paths import sweep_memory
from isodask.recipes.sizes import FLOAT64, INT32, INT64, Sizes, starting_landmarks
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.centering import after_product, before_product
from isodask_stages.eigen import classical, krylov, landmarks
from isodask_stages.eigen.axes import padded
from isodask_stages.eigen.classical import Coordinates, Ordering
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.eigen.landmarks import Basis, Scatter
from isodask_stages.errors import InputError, opt
from isodask_stages.native.lanes import HALF, LANES
from isodask_stages.products import Blocking
from isodask_stages.quality import SAMPLED_PAIRS, residual_variances

#: Passes over so few cost next to nothing, so their matrix is solved down to its rounding.
_FEW_SOURCES, _FINE_ERRORS = 1000, {"float32": 1e-6, "float64": 1e-10}


def _precision(distances: Distances) -> krylov.Precision:
    precision = krylov.PRECISIONS[distances.dtype]
    few = distances.size <= _FEW_SOURCES
    return precision._replace(error=_FINE_ERRORS[distances.dtype]) if few else precision


def _weights(distances: Distances) -> Array:
    return distances.ordering["counts"].astype(float)


def _guess(factors: Factors) -> tuple[Scatter, landmarks.Spectrum]:
    basis, scatter = factors.basis.load(Basis), factors.scatter()
    return scatter, landmarks.spectrum_of(basis, scatter, np.arange(len(basis.values)))


def plan_passes(distances: Distances, factors: Factors, dims: int) -> Block:
    """Which of the landmarks' axes the first pass multiplies, and what is to be expected."""
    scatter, (values, _) = _guess(factors)
    chosen = classical.first_axes(values, dims, krylov.block_width(dims) - 1)
    # The landmarks know the leading few well enough to spare a pass in vain.
    leading, (floor, _) = min(dims, 4), _precision(distances)
    spread = np.sqrt(max(values[dims - 1], 0) / scatter.weight) if len(values) >= dims else 0
    return {
        "grain": distances.grain_for(spread),
        "chosen": chosen.tolist(),
        "passes": classical.expected_passes(values, chosen, dims) + (distances.dtype == "float64"),
        "resolved": bool(len(values) >= leading and 10 * values[leading - 1] > floor * values[0]),
    }


def _with_factor(state: Krylov, distances: Distances, means: Array | None) -> dict[str, Any]:
    """Adds what S is to multiply next. The first pass also finds the rows' means."""
    weights, count = _weights(distances), state.probe.shape[1]
    columns = count + (means is None)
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


def improve(distances: Distances, state: StepResult, products: StepResult, dims: int) -> Block:
    before, product = state.load(Krylov), sum_of_products(products, range(products.blocks))[1]
    means = state["means"] if len(before.values) else product[:, -1].copy()
    product = after_product(product[:, : before.probe.shape[1]], _weights(distances))
    better = krylov.advance(before, product, dims, _precision(distances), state["negative"])
    return _with_factor(better, distances, means) | {"negative": state["negative"]}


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
    found, floor = found.for_users(ordering, dims), _precision(distances).floor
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


def _negative(distances: Distances) -> float | None:
    """The whole spectrum is found only for a small matrix."""
    if (size := distances.size) > distances.whole_spectrum:
        return None
    lower = np.zeros((size, size + LANES))
    for batch in distances.open()(np.arange(size), True):
        first = size - len(batch)
        lower[first:, first : first + LANES] = batch
    squares = np.square(np.tril(lower[:, :size]))
    floor = _precision(distances).floor
    return classical.negative_share(squares + squares.T, distances.ordering["counts"], floor)


def place_vertices(
    distances: Distances, state: StepResult, products: StepResult, dims: int
) -> Block:
    """Every vertex's coordinates, from the converged eigenpairs."""
    means, floor = state["means"], _precision(distances).floor
    found = Coordinates.of(state.load(Krylov), means, _weights(distances))
    resolved = classical.is_resolved(found.eigenvalues, dims, floor, means.max(), distances.dtype)
    sample = sampled_pairs(products, range(products.blocks))
    block = solution_block(distances, found, np.arange(distances.size), *sample, dims)
    trace = float(_weights(distances) @ means) / 2 * distances.ordering["unit"] ** 2
    return block | {"resolved": resolved, "total": trace, "negative_share": _negative(distances)}


def exact(run: Runner, distances: Distances, settings: Settings) -> StepResult:
    """The leading eigenpairs of B. If float32 does not resolve them, the result says only that."""
    dims, seed = int(settings.dims), settings.seed
    factors = factorise(
        run, distances, starting_landmarks(distances.size), replace(settings, landmarks=None)
    )
    plan = run(EIGEN.once(plan_passes, distances, factors, dims))
    if distances.dtype == "float32" and not plan["resolved"]:
        return plan
    for_passes, products = replace(distances, grain=plan["grain"]), list[StepResult]()

    def one_pass(state: StepResult) -> StepResult:
        # Once the plan has proved wrong, as many passes may follow as were made.
        passes = max(plan["passes"], len(products))
        products.append(product_with(run, EIGEN, for_passes, state, passes, seed))
        return run(EIGEN.once(improve, distances, state, products[-1], dims))

    width = krylov.block_width(dims) - 1
    state = converge(
        run(EIGEN.once(start, distances, factors, plan["chosen"], width, seed)), one_pass
    )
    return run(EIGEN.once(place_vertices, distances, state, products[0], dims))


def _cost(sizes: Sizes) -> Cost:
    placing = 7.5 * sizes.coordinates + sizes.n * 4 * INT64 + 10 * FLOAT64 * SAMPLED_PAIRS
    results = sizes.coordinates + FLOAT64 * sizes.sources * sizes.d + INT32 * sizes.sources
    if not sizes.is_exact:
        return Cost(alone=placing, disk=results)
    vectors, value = FLOAT64 * sizes.n * krylov.block_width(sizes.d), np.dtype(sizes.dtype).itemsize
    geodesic = sizes.settings.algorithm.family == "geodesic"
    making = sweep_memory(sizes) if geodesic else measuring_memory(sizes)
    passes = 1 if sizes.d <= 2 and geodesic else 3  # As is usual.
    # Each pass adds a block and its image to the state, which also holds a probe and a factor.
    states = (passes**2 + 0.5 * passes) * vectors + 2 * sizes.coordinates
    rows = 1 if geodesic else Blocking(sizes.n, True).tasks / 2 + 0.5
    sample = (2 * INT32 + value) * min(SAMPLED_PAIRS, sizes.n**2 / 2)
    products = rows * vectors * value / FLOAT64 + sample
    whole_spectrum = (making + 6 * FLOAT64 * sizes.n**2) * (
        sizes.n <= DirectDistances.whole_spectrum
    )
    return Cost(
        making + block_memory(sizes, FLOAT64) + 2 * vectors,
        krylov_memory(sizes.n, sizes.d) + placing + whole_spectrum,
        states + passes * products + results,
    )


EIGEN = Stage("eigen", 5, _cost)
