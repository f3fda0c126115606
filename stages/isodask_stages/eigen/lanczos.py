"""The smallest eigenpairs of one connected component's sparse matrix, for LLE and LE."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import without
from isodask_stages.eigen.factoring import Reserve, inverse, reorder
from isodask_stages.errors import RunError, opt
from isodask_stages.thresholds import THRESHOLDS

_MOST_RESTARTS, _SPARE_VECTORS = 2000, 20
#: Factors with this many times the matrix's entries are worth trying to do without.
_COSTLY_FILL = 60
#: A magnified eigenvalue under this share of the largest is swamped by that one's rounding.
_RANGE = 1e-3
#: Applies a function of the matrix that makes its smallest eigenvalues the largest.
Magnify = Callable[[Array], Array]


class Component(NamedTuple):
    matrix: Any
    #: The unit eigenvector of eigenvalue zero, which is not wanted.
    constant: Array
    #: Whether it is a normalised Laplacian, whose eigenvalues lie in [0, 2].
    laplacian: bool
    #: Whether its graph seems to have a high dimension.
    wide: bool


def smallest_pairs(part: Component, count: int, seed: int, reserve: Reserve) -> tuple[Array, Array]:
    """The eigenvalues in rising order, and their vectors."""
    vectors = _smallest_vectors(part, count, seed, reserve)
    values = np.einsum("ij,ij->j", vectors, part.matrix @ vectors)
    return np.sort(values), vectors[:, np.argsort(values)]


def _smallest_vectors(part: Component, count: int, seed: int, reserve: Reserve) -> Array:
    matrix = part.matrix
    size = len(part.constant)
    if size <= max(THRESHOLDS.dense_component, 4 * count):
        reserve(32.0 * size**2)
        lift = 2 * abs(matrix).sum(axis=1).max() * np.outer(part.constant, part.constant)
        return linalg.eigh(matrix.toarray() + lift, subset_by_index=(0, count - 1))[1]

    def flipped(vector: Array) -> Array:
        return 2 * vector - matrix @ vector

    # High dimension gives a Laplacian wide gaps, just where its factors would be dense.
    if part.laplacian and part.wide:
        with suppress(ArpackNoConvergence):
            return _largest_vectors(flipped, part.constant, count, seed, restarts=30)
    # The shift makes the matrix definite. LLE's eigenvalues are squares, and so far smaller.
    shift = (1e-10 if part.laplacian else 1e-14) * matrix.diagonal().max()
    ordered = reorder(matrix + sparse.eye_array(size) * shift)
    if part.laplacian and ordered.fill > _COSTLY_FILL * matrix.nnz:
        # Go on without factors for about a third of the time that they would take.
        restarts = int(ordered.fill**1.5 / (500 * (matrix.nnz + 50 * size))) + 30
        with suppress(ArpackNoConvergence):
            return _largest_vectors(flipped, part.constant, count, seed, restarts)
    inverted = inverse(ordered, reserve)
    with suppress(ArpackNoConvergence):
        return _largest_vectors(inverted, part.constant, count, seed, restarts=100)
    try:  # Eigenvalues that are equal but for their last digits need room in the basis for all.
        return _largest_vectors(inverted, part.constant, count, seed, spare=6 * _SPARE_VECTORS)
    except ArpackNoConvergence:
        raise RunError(f"The eigensolver did not converge. Try other {opt.dims}.") from None


def _largest_vectors(
    magnify: Magnify,
    constant: Array,
    count: int,
    seed: int,
    restarts: int = _MOST_RESTARTS,
    spare: int = _SPARE_VECTORS,
) -> Array:
    """Those that are far below the largest are found again, with the others taken out."""
    known = constant[:, None]
    while known.shape[1] <= count:
        missing = count + 1 - known.shape[1]
        values, vectors = _largest_pairs(magnify, known, missing, seed, restarts, spare)
        is_accurate = np.abs(values) >= _RANGE * np.abs(values).max()
        known = np.c_[known, vectors[:, is_accurate]]
    return known[:, 1:]


def _largest_pairs(
    magnify: Magnify, unwanted: Array, count: int, seed: int, restarts: int, spare: int
) -> tuple[Array, Array]:
    """Lanczos's method sees one vector of each eigenspace, and so may skip the copies of a
    repeated eigenvalue. So it is run again with all that it found taken out (deflation), until
    that shows nothing larger."""
    random = np.random.default_rng(seed)

    def lanczos(known: Array, wanted: int, tolerance: float) -> tuple[Array, Array]:
        start = without(random.standard_normal(len(known)), known)
        operator = LinearOperator(
            (len(known),) * 2, lambda x: without(magnify(without(x, known)), known), dtype=float
        )
        options = {"ncv": 2 * wanted + spare, "maxiter": min(restarts, _MOST_RESTARTS)}
        return eigsh(operator, wanted, v0=start, which="LA", tol=tolerance, **options)

    values, vectors = lanczos(unwanted, count, 1e-12)
    for _ in range(count - 1):
        known = np.asfortranarray(np.c_[unwanted, vectors])
        least = values.argmin()
        if lanczos(known, 1, 1e-6)[0][0] <= values[least] * (1 + 1e-10):
            break
        (values[least],), vectors[:, [least]] = lanczos(known, 1, 1e-12)
    return values, vectors
