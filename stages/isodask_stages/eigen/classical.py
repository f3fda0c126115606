"""Classical scaling (MDS, or PCoA): from the eigenpairs of B = −½ H S H to coordinates."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, padded
from isodask_stages.centering import before_product
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.krylov import EQUAL, Krylov
from isodask_stages.quality import hides_structure


def pivot_axes(among: Array, to_pivots: Array, count: int) -> tuple[Array, Array]:
    """Landmark MDS in memory, from squared distances among pivots and from rows to them.

    Returns all eigenvalues, and for the `count` largest the rows' coordinates times their square
    roots.
    """
    means = among.mean(axis=0, dtype=float)
    values, vectors = np.linalg.eigh(-0.5 * (among - means - means[:, None] + means.mean()))
    vectors = np.ascontiguousarray(vectors[:, ::-1][:, :count])
    return values[::-1], -0.5 * (to_pivots @ vectors.astype(to_pivots.dtype) - means @ vectors)


class Ordering(NamedTuple):
    """The rows of S."""

    #: The vertex in each row, and how many rows of the input it stands for.
    order: Array
    counts: Array
    #: S holds (distance / unit)².
    unit: float


class Coordinates(NamedTuple):
    """Any row's coordinates are its squared distances to the sources × projector + offset."""

    coordinates: Array
    projector: Array
    offset: Array
    eigenvalues: Array

    @classmethod
    def of(cls, solved: Krylov, means: Array, counts: Array) -> "Coordinates":
        """B V / √Λ, from converged eigenpairs and the rows' mean squared distances."""
        weights = counts.astype(float)
        values = solved.values[solved.values > 0]
        vectors = solved.vectors[:, : len(values)] / np.sqrt(values)
        images = solved.images[:, : len(values)] / np.sqrt(values)
        projector = -0.5 * before_product(vectors, weights)
        return cls(images / np.sqrt(weights)[:, None], projector, -means @ projector, values)

    def for_users(self, ordering: Ordering, dims: int) -> "Coordinates":
        """By vertex, in the input's units, with fixed signs, and with zeros up to `dims`."""
        order, _, unit = ordering
        coordinates = np.empty((len(order), dims))
        coordinates[order] = padded(self.coordinates, dims)
        scale = unit * signs(coordinates)
        return Coordinates(
            coordinates * scale + 0.0,  # Adding 0 turns −0 into 0.
            padded(self.projector, dims) * (scale / unit**2),
            padded(self.offset, dims) * scale,
            padded(self.eigenvalues * unit**2, dims),
        )


def first_axes(values: Array, dims: int, count: int) -> Array:
    """Which of a guess's axes to start from: the wanted ones and the next few, and then those of
    largest magnitude, which would otherwise leak into them. `values` are in falling order."""
    leading = dims + max(2, dims // 2)
    ranks = np.where(np.arange(len(values)) < leading, -np.inf, -np.abs(values))
    return np.sort(np.argsort(ranks, kind="stable")[:count])


def expected_passes(values: Array, chosen: Array, dims: int) -> int:
    """A rule of thumb, from how large the other axes of a guess are beside the last wanted one.

    It decides only whether blocks of S are worth keeping.
    """
    wanted = values[:dims][values[:dims] > 0]
    if not len(wanted):
        return 1
    ratio = np.abs(np.delete(values, chosen)).max(initial=0) / wanted[-1]
    return 1 + int(min(9, 10 * ratio))


def inverse_gains(values: Array, shifts: Array, dims: int) -> Array:
    """values × shifts. With a guess B ≈ U sign(λ) Uᵀ, θ (θ − B)⁻¹ is I + U diag(gains) Uᵀ.

    The solver takes the wanted axes out by itself. The others are neither magnified nor damped
    without limit, as the guess is rough.
    """
    ratios = np.clip(values[:, None] / shifts, -30, 0.8)
    ratios[:dims] = 0
    return ratios / (1 - ratios) / np.abs(values).clip(1e-300)[:, None]


def _rounding(values: Array, largest_mean: float, dtype: str) -> float:
    """Rounding S leaves about ε √(λ₁ × a row's mean square) in an axis, so most where rows lie far
    out."""
    return float(np.finfo(dtype).eps * np.sqrt(max(values[0], largest_mean) * largest_mean))


def is_resolved(values: Array, dims: int, floor: float, largest_mean: float, dtype: str) -> bool:
    """Whether there are `dims` positive values that stand well above the rounding of S."""
    if len(values) < dims:
        return False
    return bool(values[dims - 1] > max(floor, 3000 * _rounding(values, largest_mean, dtype)))


def are_told_apart(values: Array, largest_mean: float, dtype: str) -> bool:
    """Whether the rounding of S turns no axis into another. Equal values may be mixed."""
    gaps = np.maximum(-np.diff(values), EQUAL * values[:-1])
    return bool(gaps.min() > 200 * _rounding(values, largest_mean, dtype))


def is_out_of_range(values: Array, rows: float, dims: int, floor: float, distances: Array) -> bool:
    """Whether rounding has hidden an axis that would show beside these sampled distances."""
    return 0 < len(values) < dims and hides_structure(floor * values[0] / rows, distances)


def estimate_trace(found: Coordinates, counts: Array, pairs: Array, distances: Array) -> float:
    """The trace of B: the axes' own eigenvalues, and what they leave of some sampled distances."""
    weights = counts.astype(float)
    first, second = pairs
    left = np.square(distances, dtype=float)
    for axis in found.coordinates.T:
        left -= (axis[first] - axis[second]) ** 2
    mean = np.average(left, weights=weights[first] * weights[second])
    different_pairs = weights.sum() ** 2 - weights @ weights
    return float(found.eigenvalues.sum() + mean * different_pairs / weights.sum() / 2)
