"""The eigen stage of the Isomaps and MDS: classical scaling, by passes over the triangle."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.centering import SquaredDistances, planned_dtype, summary_bytes
from isodask.recipes.eigen.passes import converge, krylov_memory, total
from isodask.recipes.sizes import FLOAT64, INT64, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.centering import after_product, before_product, pivots
from isodask_stages.eigen import classical, krylov
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.errors import InputError, opt
from isodask_stages.quality import residual_variances
from isodask_stages.triangle import Ordering, Triangle

#: The plan assumes this many passes.
_USUAL_PASSES = 3
_PRODUCT_SOURCES = 4096
#: Passes over so few cost next to nothing, so their matrix is solved down to its rounding.
_FEW_SOURCES = 1000


def product_tasks(triangle: Triangle) -> int:
    """The number of tasks in a pass. Each stores a product with a row for every source, so there
    are few."""
    return min(triangle.blocks, 2 * max(1, triangle.sources // _PRODUCT_SOURCES))


def _precision(squares: SquaredDistances) -> krylov.Precision:
    if squares.dtype != "float32":
        return krylov.DOUBLE
    few = squares.triangle.sources <= _FEW_SOURCES
    return krylov.SINGLE._replace(error=1e-6) if few else krylov.SINGLE


def _with_factor(state: Krylov, squares: SquaredDistances) -> Block:
    """Adds what S is to multiply next: the probe or, at the end, the eigenvectors."""
    converged = not state.probe.size
    factor = before_product(state.vectors if converged else state.probe, squares.weights())
    return {**state._asdict(), "factor": factor.astype(squares.dtype), "converged": converged}


def start(squares: SquaredDistances, centred: StepResult, dims: int, seed: int) -> Block:
    sketch, chosen = centred["sketch"], pivots(squares.triangle)
    state, negative = classical.first_guess(sketch, chosen, squares.weights(), dims, seed)
    return {**_with_factor(state, squares), "negative": negative}


def multiply(task: int, squares: SquaredDistances, state: StepResult, rows: int) -> Block:
    """One task's share of the product of S with the solver's vectors, for the first `rows` rows."""
    triangle, factor = squares.triangle, state["factor"]
    tasks = product_tasks(triangle)
    out = np.zeros((rows, factor.shape[1]), squares.dtype)
    for block in range(triangle.blocks):
        # Later blocks are smaller. Assigning them in the order 0, 1, 1, 0 evens out the work.
        if min(block % (2 * tasks), 2 * tasks - 1 - block % (2 * tasks)) == task:
            triangle.multiply(block, squares.blocks.read(block, "squares")["squares"], factor, out)
    return {"product": out}


def improve(squares: SquaredDistances, state: StepResult, products: StepResult, dims: int) -> Block:
    image = after_product(total(products, "product"), squares.weights())
    better = krylov.advance(state.load(Krylov), image, dims, _precision(squares), state["negative"])
    return {**_with_factor(better, squares), "negative": state["negative"]}


def place_vertices(
    squares: SquaredDistances,
    centred: StepResult,
    state: StepResult,
    products: StepResult | None,
    dims: int,
) -> Block:
    """Every vertex's coordinates, from the converged eigenpairs."""
    solved, ordering, means = state.load(Krylov), squares.ordering.load(Ordering), centred["means"]
    if not solved.values.any() and squares.dtype == "float64":
        raise InputError(
            "All distances are zero, so there is no shape to find. Check the columns that were "
            f"read, and the {opt.metric}."
        )
    to_all = None if products is None else total(products, "product")
    found = classical.coordinates_of(solved, means, ordering, to_all, dims)
    floor, rows, sample = (
        _precision(squares).floor,
        squares.weights().sum(),
        np.sqrt(centred["sample"]),
    )
    in_order = found.coordinates[ordering.order]
    return {
        **found._asdict(),
        "eigenvalues": found.eigenvalues.tolist(),
        "sources": ordering.order[: len(means)],
        "residual_variances": residual_variances(
            sample, centred["pairs"], in_order, ordering.counts
        ),
        "dtype": squares.dtype,
        "resolved": classical.is_resolved(solved.values, means, dims, floor, squares.dtype),
        "out_of_range": classical.is_out_of_range(solved.values, rows, dims, floor, sample),
    }


def classical_scaling(
    run: Runner, squares: SquaredDistances, centred: StepResult, settings: Settings
) -> StepResult:
    """Iterate to the leading eigenpairs of B. With landmarks, one more product then triangulates
    the other vertices."""
    triangle, dims = squares.triangle, int(settings.dims)

    def products(state: StepResult, rows: int) -> StepResult:
        return run(EIGEN.each(product_tasks(triangle), multiply, squares, state, rows))

    def one_pass(state: StepResult) -> StepResult:
        return run(EIGEN.once(improve, squares, state, products(state, triangle.sources), dims))

    state = converge(run(EIGEN.once(start, squares, centred, dims, settings.seed)), one_pass)
    triangulated = products(state, triangle.size) if triangle.sources < triangle.size else None
    return run(EIGEN.once(place_vertices, squares, centred, state, triangulated, dims))


def _cost(sizes: Sizes) -> Cost:
    triangle, dtype = sizes.triangle, planned_dtype(sizes)
    vectors = FLOAT64 * triangle.sources * krylov.block_width(sizes.d)
    block = FLOAT64 * sizes.n * triangle.width
    placing = 7.5 * sizes.coordinates + sizes.n * 4 * INT64
    alone = krylov_memory(triangle.sources, sizes.d) + 4 * summary_bytes(triangle, dtype) + placing
    products = _USUAL_PASSES * vectors + sizes.coordinates * (triangle.sources < sizes.n)
    products *= product_tasks(triangle) * np.dtype(dtype).itemsize / FLOAT64
    states = (_USUAL_PASSES**2 + _USUAL_PASSES) * vectors  # Each pass adds a block and its image.
    projector = FLOAT64 * triangle.sources * sizes.d
    disk = products + states + sizes.coordinates + projector
    return Cost(1.1 * block + 2 * vectors + sizes.coordinates, alone, disk)


EIGEN = Stage("eigen", 2, _cost)
