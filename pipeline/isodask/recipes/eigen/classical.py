"""The eigen stage of the Isomaps and MDS: exact classical scaling.

The landmarks' solution is the first guess. Passes over all of S improve it until it has converged.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from isodask.engine.progress import Forecast
from isodask.engine.runner import Runner
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.distances import measuring_memory
from isodask.recipes.eigen.passes import converge, krylov_memory
from isodask.recipes.matrix import Distances, block_memory, kept_batches, measure_block, pick_pairs
from isodask.recipes.paths import sweep_memory
from isodask.recipes.reduction import branch, reduce_by_tree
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
from isodask_stages.products import Blocking, Product
from isodask_stages.quality import SAMPLED_PAIRS, residual_variances, sample_pairs

#: Passes over so few cost next to nothing, so their matrix is solved down to its rounding.
_FEW_SOURCES = 1000
#: A larger triangle may not stay in the system's file cache, and is then slower to keep.
_CACHED_ENTRIES = 2**29
#: Blocks are kept only if they take at most this share of the free disk.
_DISK_SHARE = 0.25
_FORECAST = Forecast(remedy=f"{opt.landmarks('auto')} approximates in a small part of that.")


def _precision(distances: Distances) -> krylov.Precision:
    precision = krylov.PRECISIONS[distances.dtype]
    few = distances.size <= _FEW_SOURCES
    return precision._replace(error=min(precision.error, 1e-6)) if few else precision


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
    factor = np.zeros(
        (distances.size, -(-(count + (means is None)) // HALF) * HALF), distances.dtype
    )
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


@dataclass(frozen=True)
class Pass:
    """One product with S."""

    distances: Distances
    blocking: Blocking
    #: Blocks to read in place of making them. They give the same bits, so they are in no key.
    kept: StepResult | None = field(default=None, compare=False)


def multiply(task: int, over: Pass, state: StepResult, seed: int) -> Block:
    """One task's share of the product of S with the solver's vectors, and of a sample of S."""
    blocking, blocks = over.blocking, over.blocking.blocks_of(task)
    sources = blocking.sources_of(blocks)
    if over.kept:
        batches = kept_batches(over.kept, blocking, blocks)
    else:
        batches = over.distances.open()(sources, blocking.mirrored)
    product, sample = Product(state["factor"], sources, blocking.mirrored), []
    pairs = sample_pairs(sources, blocking.size, blocking.size, seed)
    for at, batch in zip(range(0, len(sources), LANES), batches, strict=True):
        product.add(int(sources[at]), batch)
        sample.append(
            pick_pairs(pairs, sources[at : at + LANES], batch, blocking.size - len(batch))
        )
    grain = over.distances.grain or 1.0
    return {
        "first": product.first,
        "product": product.rows * grain**2,
        "pairs": pairs,
        "sample": np.concatenate(sample).astype(over.distances.dtype) * grain,
    }


def sampled_pairs(parts: StepResult, blocks: range) -> tuple[Array, Array]:
    """2 × pairs, and their distances."""
    read = [parts.read(block, "pairs", "sample") for block in blocks]
    return np.hstack([part["pairs"] for part in read]), np.hstack([part["sample"] for part in read])


def _sum_of_products(parts: StepResult, blocks: range) -> tuple[int, Array]:
    """Its first row, and the sum."""
    last = parts.read(blocks[-1], "first", "product")
    first = parts.values(blocks[0])["first"]
    out = np.zeros((last["first"] + len(last["product"]) - first, last["product"].shape[1]))
    for part in (parts.read(block, "first", "product") for block in blocks):
        out[part["first"] - first :][: len(part["product"])] += part["product"]
    return first, out


def add_products(group: int, parts: StepResult) -> Block:
    first, product = _sum_of_products(parts, branch(parts, group))
    pairs, sample = sampled_pairs(parts, branch(parts, group))
    return {"first": first, "product": product, "pairs": pairs, "sample": sample}


def improve(distances: Distances, state: StepResult, products: StepResult, dims: int) -> Block:
    before, product = state.load(Krylov), _sum_of_products(products, range(products.blocks))[1]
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


def place_vertices(
    distances: Distances, state: StepResult, products: StepResult, dims: int
) -> Block:
    """Every vertex's coordinates, from the converged eigenpairs."""
    means, floor = state["means"], _precision(distances).floor
    found = Coordinates.of(state.load(Krylov), means, _weights(distances))
    resolved = classical.is_resolved(found.eigenvalues, dims, floor, means.max(), distances.dtype)
    sample = sampled_pairs(products, range(products.blocks))
    return solution_block(distances, found, np.arange(distances.size), *sample, dims) | {
        "resolved": resolved
    }


def _pays_to_keep(distances: Distances, passes: int) -> bool:
    """Whether writing the triangle and reading it for this many passes is quicker than making it
    for each."""
    fewest = 2 if Blocking(distances.size, True).entries <= _CACHED_ENTRIES else 3
    return passes >= {"slight": np.inf, "moderate": fewest, "high": 1}[distances.expense()]


def _kept_blocks(run: Runner, distances: Distances, blocking: Blocking) -> StepResult | None:
    """None unless the disk has ample room."""
    step = distances.stage.each(blocking.blocks, measure_block, distances)
    size = distances.batch_dtype.itemsize * blocking.entries
    room = _DISK_SHARE * (run.store.files.spare() + run.store.size(step.name))
    return run(step, forecast=_FORECAST) if size <= room else None


def _product(
    run: Runner, distances: Distances, state: StepResult, passes: int, seed: int
) -> StepResult:
    """`passes` are expected in all. The arithmetic follows from that alone, and so is
    the same whether or not the disk has room."""
    keep = _pays_to_keep(distances, passes)
    blocking = Blocking(distances.size, mirrored=keep)
    step = EIGEN.each(blocking.tasks, multiply, Pass(distances, blocking), state, seed)
    if keep and not run.has(step) and (kept := _kept_blocks(run, distances, blocking)):
        step = EIGEN.each(blocking.tasks, multiply, Pass(distances, blocking, kept), state, seed)
    parts = run(step, forecast=_FORECAST._replace(repeats=passes))
    return reduce_by_tree(run, EIGEN, add_products, parts)


def exact(run: Runner, distances: Distances, settings: Settings) -> StepResult:
    """The leading eigenpairs of B. If float32 does not resolve them, the result says only that."""
    dims, seed = int(settings.dims), settings.seed
    factors = factorise(
        run, distances, starting_landmarks(distances.size), replace(settings, landmarks=None)
    )
    plan = run(EIGEN.once(plan_passes, distances, factors, dims))
    if distances.dtype == "float32" and not plan["resolved"]:
        return plan
    products: list[StepResult] = []

    def one_pass(state: StepResult) -> StepResult:
        # Once the plan has proved wrong, as many passes may follow as were made.
        passes = max(plan["passes"], len(products))
        products.append(_product(run, replace(distances, grain=plan["grain"]), state, passes, seed))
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
    products = rows * vectors * value / FLOAT64 + (2 * INT32 + value) * min(
        SAMPLED_PAIRS, sizes.n**2 / 2
    )
    return Cost(
        making + block_memory(sizes, FLOAT64) + 2 * vectors,
        krylov_memory(sizes.n, sizes.d) + placing,
        states + passes * products + results,
    )


EIGEN = Stage("eigen", 3, _cost)
