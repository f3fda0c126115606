"""LLE and Laplacian eigenmaps: the bottom eigenvectors of a sparse matrix, per component."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

from isodask_stages.arrays import Array
from isodask_stages.eigen import padded, signs
from isodask_stages.errors import RunError
from isodask_stages.graph import Graph, Traversal
from isodask_stages.neighbors import Lists
from isodask_stages.references import to_scipy
from isodask_stages.weights import heat

_DIRECT_SIZE = 400
#: Is told the bytes that a solver is about to need, and raises if they are too many.
Reserve = Callable[[float], None]


class Problem(NamedTuple):
    """Minimise yᵀ A y with yᵀ diag(mass) y = 1. `matrix` is A scaled by 1/√mass on both sides."""

    matrix: Any
    mass: Array
    #: How many hops of the graph an entry of the matrix spans.
    hops: int


class Pieces(NamedTuple):
    """Each component's own embedding."""

    components: Array
    #: components × d, infinite past a component's last axis.
    values: Array
    #: vertices × d. Within a component, each axis has weighted mean 0 and mean square 1.
    coordinates: Array


def lle_problem(lists: Lists, weights: Array, counts: Array) -> Problem:
    size, k = weights.shape
    rebuild = sparse.csr_array(
        (weights.ravel(), lists.vertices.ravel(), np.arange(size + 1) * k), shape=(size, size)
    )
    root = np.sqrt(counts)
    error = (sparse.eye_array(size) - rebuild) * root[:, None] / root
    return Problem((error.T @ error).tocsr(), counts.astype(float), 2)


def heat_width(graph: Graph) -> float:
    return float(np.mean(graph.weights**2)) if len(graph.weights) else 1.0


def laplacian_problem(graph: Graph, counts: Array) -> Problem:
    tails, heads, distances = graph.edges()
    affinity = heat(distances, heat_width(graph)) * counts[tails] * counts[heads]
    degrees = np.bincount(tails, affinity, graph.size)
    degrees = np.where(degrees > 0, degrees, counts).astype(float)
    scaled = graph._replace(weights=affinity / np.sqrt(degrees[tails] * degrees[heads]))
    return Problem((sparse.eye_array(graph.size) - to_scipy(scaled)).tocsr(), degrees, 1)


def solve(problem: Problem, search: Traversal, dims: int, seed: int, reserve: Reserve) -> Pieces:
    matrix = problem.matrix[search.order][:, search.order]
    stops = np.cumsum(np.bincount(search.components))
    values, coordinates = np.full((len(stops), dims), np.inf), np.zeros((stops[-1], dims))
    for component, (start, stop) in enumerate(zip(np.r_[0, stops[:-1]], stops, strict=True)):
        members, count = search.order[start:stop], min(dims, stop - start - 1)
        if count:
            constant = np.sqrt(problem.mass[members] / problem.mass[members].sum())
            # The widest level of a breadth-first search is a cut, and cuts decide the fill-in.
            cut = int(np.bincount(search.hops[members]).max())
            part = Problem(matrix[start:stop, start:stop], constant, problem.hops)
            values[component, :count], vectors = _bottom(part, count, cut, seed, reserve)
            axes = vectors / constant[:, None]
            coordinates[members, :count] = axes * signs(axes)
    return Pieces(search.components, values, coordinates)


def _bottom(
    problem: Problem, count: int, cut: int, seed: int, reserve: Reserve
) -> tuple[Array, Array]:
    """The smallest eigenpairs apart from the constant one, which `problem.mass` holds here."""
    matrix, constant, hops = problem
    size = len(constant)
    if size <= max(_DIRECT_SIZE, 4 * count):
        reserve(32.0 * size**2)
        lifted = matrix.toarray() + 2 * abs(matrix).sum(axis=1).max() * np.outer(constant, constant)
        return linalg.eigh(lifted, subset_by_index=(0, count - 1))

    if hops == 1 and cut**2 > 60 * size:
        # A Laplacian of high dimension has wide gaps, and needs no factorisation.
        def magnify(vector: Array) -> Array:
            return 2 * vector - matrix @ vector
    else:
        magnify = _inverse(matrix, hops * cut, reserve)

    def apply(vector: Array) -> Array:
        result = magnify(vector - constant * (constant @ vector))
        return result - constant * (constant @ result)

    start = np.random.default_rng(seed).standard_normal(size)
    operator = LinearOperator((size, size), apply, dtype=float)
    try:
        vectors = eigsh(operator, count, which="LA", v0=start, tol=1e-10, ncv=2 * count + 20)[1]
    except ArpackNoConvergence:
        raise RunError("The eigensolver did not converge. Try a larger --neighbors.") from None
    values = np.einsum("ij,ij->j", vectors, matrix @ vectors)
    return np.sort(values), vectors[:, np.argsort(values)]


def factor_entries(size: float, entries: float, cut: float) -> float:
    """A generous estimate of the entries of L and U together."""
    return min(size**2, 0.55 * entries * np.log2(size) + 1.5 * cut**2)


def _inverse(matrix: Any, cut: int, reserve: Reserve) -> Callable[[Array], Array]:
    size = matrix.shape[0]
    shifted = matrix + sparse.eye_array(size) * (1e-14 * matrix.diagonal().max())
    fill = factor_entries(size, matrix.nnz, cut)
    if fill > size**2 / 3:  # The factors would be nearly full, and LAPACK is far quicker at that.
        reserve(8.0 * size**2)
        full = shifted.toarray().T
        full[np.diag_indices(size)] *= 1 + 1e-12
        factor = linalg.cho_factor(full, overwrite_a=True, check_finite=False)
        return lambda vector: linalg.cho_solve(factor, vector, check_finite=False)
    reserve(14.0 * fill)
    options = {"SymmetricMode": True}
    return splu(shifted.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options).solve


class Arrangement(NamedTuple):
    coordinates: Array
    values: Array
    #: components × d: where each piece's centre lies.
    centres: Array


def side_by_side(pieces: Pieces, mass: Array) -> Arrangement:
    """The components in a row along the first axis, each with its own structure."""
    components, count = pieces.components, len(pieces.values)
    low, high = np.zeros((2, count))
    np.minimum.at(low, components, pieces.coordinates[:, 0])
    np.maximum.at(high, components, pieces.coordinates[:, 0])
    centres = np.zeros(pieces.values.shape)
    centres[:, 0] = np.cumsum(high - low + 1) - high
    shares = np.bincount(components, mass) / mass.sum()
    centres -= shares @ centres
    values = np.nan_to_num(pieces.values[shares.argmax()], posinf=0)
    scale = 1 / np.sqrt(mass.sum())
    return Arrangement((pieces.coordinates + centres[components]) * scale, values, centres * scale)


def together(pieces: Pieces, mass: Array) -> Arrangement:
    """The bottom eigenvectors of the whole matrix, for supervised methods. There the components
    are classes, and the axes of eigenvalue zero that tell them apart are the point."""
    components, (count, dims) = pieces.components, pieces.values.shape
    totals = np.bincount(components, mass)
    contrasts = min(dims, count - 1)
    waves = np.cos(np.outer(np.arange(count) + 0.5, np.arange(contrasts + 1)) * np.pi / count)
    levels = (np.linalg.qr(waves * np.sqrt(totals)[:, None])[0] / np.sqrt(totals)[:, None])[:, 1:]
    columns, values = list((levels * signs(levels))[components].T), [0.0] * contrasts
    for best in np.argsort(pieces.values, axis=None, kind="stable")[: dims - contrasts]:
        component, axis = divmod(best, dims)
        if np.isfinite(pieces.values[component, axis]):
            inside = (components == component) / np.sqrt(totals[component])
            columns.append(pieces.coordinates[:, axis] * inside)
            values.append(pieces.values[component, axis])
    coordinates = padded(np.column_stack(columns), dims)
    return Arrangement(coordinates, padded(np.array(values), dims), np.zeros((count, dims)))
