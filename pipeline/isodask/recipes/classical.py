"""The centering and eigen stages of classical scaling: from squared distances to coordinates."""

from collections.abc import Callable

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.recipes.squares import Squares
from isodask.store.blocks import Block, Stored
from isodask_stages import centering, eigen
from isodask_stages.arrays import Array
from isodask_stages.centering import Survey
from isodask_stages.eigen import Krylov, padded
from isodask_stages.errors import InputError, RunError
from isodask_stages.quality import hides_structure, residual_variances
from isodask_stages.triangle import Triangle

_PRODUCT_SOURCES = 4096
#: Passes over so few cost next to nothing, so their matrix is solved down to its rounding.
_FEW_SOURCES = 1000


def converge(state: Stored, one_pass: Callable[[Stored], Stored]) -> Stored:
    """Each pass of the eigensolver is stored, so a run resumes between and within them."""
    for _ in range(eigen.MAX_PASSES):
        state = one_pass(state)
        if state.values()["converged"]:
            return state
    raise RunError(
        f"The eigensolver did not converge in {eigen.MAX_PASSES} passes: too many eigenvalues "
        "are nearly equal. Try other --dims."
    )


def total(parts: Stored, name: str) -> Array:
    """Summed in block order, so that the result does not depend on who finished first."""
    result = parts.read(0, name)[name].astype(float)
    for block in range(1, parts.blocks):
        result += parts.read(block, name)[name]
    return result


def product_tasks(triangle: Triangle) -> int:
    """Each stores a product of full height, so it should cover many sources."""
    return min(triangle.blocks, 2 * max(1, triangle.sources // _PRODUCT_SOURCES))


def _precision(squares: Squares) -> eigen.Precision:
    if squares.dtype != "float32":
        return eigen.DOUBLE
    few = squares.triangle.sources <= _FEW_SOURCES
    return eigen.SINGLE._replace(error=1e-6) if few else eigen.SINGLE


def _weights(squares: Squares) -> Array:
    return squares.ordering["counts"][: squares.triangle.sources].astype(float)


def gather_means(squares: Squares) -> Block:
    surveys = (squares.blocks.load(Survey, block) for block in range(squares.blocks.blocks))
    return centering.center(squares.triangle, surveys, _weights(squares), squares.dtype)._asdict()


def _with_factor(state: Krylov, squares: Squares) -> Block:
    """Adds what S is to multiply next: the probe or, at the end, the eigenvectors."""
    converged = not state.probe.size
    factor = centering.before_product(
        state.vectors if converged else state.probe, _weights(squares)
    )
    return {**state._asdict(), "factor": factor.astype(squares.dtype), "converged": converged}


def first_guess(squares: Squares, centred: Stored, dims: int, seed: int) -> Block:
    sketch, weights = centred["sketch"], _weights(squares)
    among = sketch[centering.pivots(squares.triangle)]
    values, axes = centering.pivot_axes(among, sketch, dims + 4, eigen.block_width(dims) - dims - 4)
    state = eigen.begin(centering.after_product(axes, weights), dims, seed)
    return {**_with_factor(state, squares), "negative": float(abs(values[-1]) / (values[0] or 1))}


def multiply(task: int, squares: Squares, state: Stored, rows: int) -> Block:
    triangle, factor = squares.triangle, state["factor"]
    tasks = product_tasks(triangle)
    out = np.zeros((rows, factor.shape[1]), squares.dtype)
    for block in range(triangle.blocks):
        # Blocks shrink, so dealing them back and forth gives every task the same work.
        if min(block % (2 * tasks), 2 * tasks - 1 - block % (2 * tasks)) == task:
            triangle.multiply(block, squares.blocks.read(block, "squares")["squares"], factor, out)
    return {"product": out}


def improve(squares: Squares, state: Stored, products: Stored, dims: int) -> Block:
    image = centering.after_product(total(products, "product"), _weights(squares))
    better = eigen.advance(state.load(Krylov), image, dims, _precision(squares), state["negative"])
    return {**_with_factor(better, squares), "negative": state["negative"]}


def place_vertices(
    squares: Squares, centred: Stored, state: Stored, products: Stored | None, dims: int
) -> Block:
    """Any row's coordinates are its squared distances to the sources × projector + offset."""
    solved, weights = state.load(Krylov), _weights(squares)
    order, counts, unit = (squares.ordering[name] for name in ("order", "counts", "unit"))
    found = int(np.count_nonzero(solved.values))
    if not found and squares.dtype == "float64":
        raise InputError(
            "All distances are zero, so there is no shape to find. Check the columns that were "
            "read, and the --metric."
        )
    factor = centering.before_product(solved.vectors, weights)
    offset = 0.5 * centred["means"] @ factor
    if products is None:
        axes = solved.images / np.sqrt(weights)[:, None]
    else:
        axes = offset - 0.5 * total(products, "product")
    centre = counts @ axes / counts.sum()
    by_vertex = np.argsort(order)
    scale = padded(unit / np.sqrt(solved.values[:found]), dims)
    scale *= eigen.signs(padded((axes - centre)[by_vertex], dims))
    coordinates = padded(axes - centre, dims) * scale + 0.0
    pairs, sample = centred["pairs"], np.sqrt(centred["sample"])
    floor, last = _precision(squares).floor, solved.values[max(found - 1, 0)]
    # Rounding leaves about ε √(λ₁ × a row's mean square) in an axis: most, where rows lie far out.
    rounding = np.finfo(squares.dtype).eps * np.sqrt(solved.values[0] * centred["means"].max())
    hidden = floor * solved.values[0] / weights.sum() if found < dims else 0
    return {
        "coordinates": coordinates[by_vertex],
        "sources": order[: len(weights)],
        "projector": padded(factor, dims) * (-0.5 * scale / unit**2),
        "offset": padded(offset - centre, dims) * scale,
        "eigenvalues": padded(
            solved.values[:found] * unit**2 * counts.sum() / weights.sum(), dims
        ).tolist(),
        "residual_variances": residual_variances(sample, pairs, coordinates, counts),
        "dtype": squares.dtype,
        # A far row that is no landmark shows in no eigenvalue. It does set the unit, here 1.
        "resolved": bool(found == dims and last > max(floor, 3000 * rounding)),
        "out_of_range": hides_structure(hidden, sample) or bool(last < floor**2),
    }


def classical_scaling(run: Runner, squares: Squares, dims: int, seed: int) -> Stored:
    size, sources = squares.triangle.size, squares.triangle.sources

    def products(state: Stored, rows: int) -> Stored:
        return run(each("eigen", product_tasks(squares.triangle), multiply, squares, state, rows))

    def one_pass(state: Stored) -> Stored:
        return run(once("eigen", improve, squares, state, products(state, sources), dims))

    centred = run(once("centering", gather_means, squares))
    state = converge(run(once("eigen", first_guess, squares, centred, dims, seed)), one_pass)
    triangulated = products(state, size) if sources < size else None
    return run(once("eigen", place_vertices, squares, centred, state, triangulated, dims))
