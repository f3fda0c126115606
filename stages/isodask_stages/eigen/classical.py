"""Classical scaling (MDS, or PCoA): from the eigenpairs of B = −½ H S H to coordinates."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.centering import after_product, before_product
from isodask_stages.eigen.axes import padded, signs
from isodask_stages.eigen.krylov import Krylov, begin, block_width
from isodask_stages.quality import hides_structure
from isodask_stages.triangle import Ordering


def pivot_axes(among: Array, to_pivots: Array, count: int, spare: int = 0) -> tuple[Array, Array]:
    """Landmark MDS in memory, from squared distances among pivots and from rows to them.

    Returns all eigenvalues, and the rows' coordinates times their square roots: for the `count`
    largest, and for `spare` others of the largest magnitude.
    """
    means = among.mean(axis=0, dtype=float)
    values, vectors = np.linalg.eigh(-0.5 * (among - means - means[:, None] + means.mean()))
    values = values[::-1]
    others = count + np.argsort(-np.abs(values[count:]), kind="stable")[:spare]
    vectors = vectors[:, ::-1][:, np.r_[: min(count, len(values)), others]]
    return values, -0.5 * (to_pivots @ vectors.astype(to_pivots.dtype) - means @ vectors)


class Coordinates(NamedTuple):
    """Any row's coordinates are its squared distances to the sources × projector + offset."""

    #: vertices × dims, in the order of the vertices.
    coordinates: Array
    projector: Array
    offset: Array
    eigenvalues: Array


def first_guess(
    sketch: Array, pivots: Array, weights: Array, dims: int, seed: int
) -> tuple[Krylov, float]:
    """Start the eigensolver from the pivots' own solution. Also returns the size of its most
    negative eigenvalue, as a share of the largest."""
    values, axes = pivot_axes(sketch[pivots], sketch, dims + 4, block_width(dims) - dims - 4)
    return begin(after_product(axes, weights), dims, seed), float(
        abs(values[-1]) / (values[0] or 1)
    )


def coordinates_of(
    solved: Krylov, means: Array, ordering: Ordering, products: Array | None, dims: int
) -> Coordinates:
    """The coordinates B V / √Λ, centred, in the input's units and with fixed signs.

    With landmarks, `products` is S times the eigenvectors, for every vertex.
    """
    order, counts, unit = ordering
    weights, values = counts[: len(means)].astype(float), solved.values[solved.values > 0]
    factor = before_product(solved.vectors, weights)
    offset = 0.5 * means @ factor
    axes = (
        solved.images / np.sqrt(weights)[:, None] if products is None else offset - 0.5 * products
    )
    centre, by_vertex = counts @ axes / counts.sum(), np.argsort(order)
    scale = padded(unit / np.sqrt(values), dims)
    scale *= signs(padded((axes - centre)[by_vertex], dims))
    return Coordinates(
        (padded(axes - centre, dims) * scale + 0.0)[by_vertex],  # Adding 0 turns −0 into 0.
        padded(factor, dims) * (-0.5 * scale / unit**2),
        padded(offset - centre, dims) * scale,
        padded(values * unit**2 * counts.sum() / weights.sum(), dims),
    )


def is_resolved(values: Array, means: Array, dims: int, floor: float, dtype: str) -> bool:
    """Whether all `dims` axes stand well above the rounding of S in this type.

    Rounding leaves about ε √(λ₁ × a row's mean square) in an axis, so most where rows lie far out.
    A far row that is no landmark shows in no eigenvalue, but it sets the unit, which here is 1.
    """
    rounding = np.finfo(dtype).eps * np.sqrt(values[0] * means.max())
    return bool(len(values) == dims and values[-1] > max(floor, 3000 * rounding))


def is_out_of_range(values: Array, rows: float, dims: int, floor: float, distances: Array) -> bool:
    """Whether rounding has hidden an axis that would show beside these sampled distances, or has
    spoiled the coordinates of a far row that is no landmark."""
    found = values[values > 0]
    hidden = floor * values[0] / rows if len(found) < dims else 0
    return hides_structure(hidden, distances) or bool(found.min(initial=np.inf) < floor**2)
