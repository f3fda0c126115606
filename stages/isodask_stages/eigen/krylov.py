"""The algebraically largest eigenpairs of a symmetric operator that is costly to apply.

A thick-restarted block Krylov method. The caller applies the operator to `probe`, one pass over
the data, and hands the result to `advance`, until no probe is left.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import without


class Precision(NamedTuple):
    #: An eigenvalue under this share of the operator's norm is too near its rounding to be found.
    floor: float
    #: The error allowed in an axis, as a share of the first one's length, and at most 5 times
    #: this share of its own.
    error: float


DOUBLE = Precision(floor=1e-13, error=1e-7)
PRECISIONS = {"float32": Precision(floor=1e-5, error=6e-4), "float64": DOUBLE}

#: No pass makes a residual a smaller share of the norm than this.
_ROUNDING = 5e-16
#: The angle by which an axis may be turned towards another.
_MIXING = 2e-3


class Krylov(NamedTuple):
    """The solver's state between two passes."""

    #: Ritz values, the largest first; their vectors; and the operator applied to those.
    values: Array
    vectors: Array
    images: Array
    #: The next block to apply the operator to. It has no columns once the pairs have converged,
    #: and then the values that are not above the precision's floor are 0.
    probe: Array


def block_width(dims: int) -> int:
    """How many vectors a pass multiplies. Spare ones speed up convergence, and products are
    quickest on multiples of 16."""
    return -(-(dims + max(8, dims // 2)) // 16) * 16


def begin(guess: Array, width: int, seed: int) -> Krylov:
    """Start from any number of guessed vectors. Random ones fill the first probe to `width`."""
    size, width = len(guess), min(width, len(guess))
    nothing = np.empty((size, 0))
    probe = _orthonormal(guess[:, :width], nothing)
    if missing := width - probe.shape[1]:
        extra = np.random.default_rng(seed).standard_normal((size, missing))
        probe = np.hstack([probe, _orthonormal(extra, probe)])
    return Krylov(np.empty(0), nothing, nothing, probe)


def advance(
    state: Krylov, image: Array, dims: int, precision: Precision, negative: float = 0.0
) -> Krylov:
    """Take the operator's product with the probe, do a Rayleigh–Ritz step, and choose the next
    probe from the residuals.

    `negative` estimates the most negative eigenvalue that the first probe lacks, as a share of the
    largest.
    """
    width = block_width(dims)
    basis, images = np.hstack([state.vectors, state.probe]), np.hstack([state.images, image])
    values, rotation = ritz_pairs(basis.T @ images)
    # Large negative pairs are kept too, or every restart would have to find them again.
    # Rotating a wide basis costs more than the pass that a further block of them may save.
    spare = (3 if width <= 32 else 2) * width
    others = width + np.argsort(-np.abs(values[width:]), kind="stable")[:spare]
    kept = np.r_[: min(width, len(values)), np.sort(others)]
    values, vectors, images = values[kept], basis @ rotation[:, kept], images @ rotation[:, kept]
    # Within the basis, a residual is only the rounding that made its matrix unsymmetric. No pass
    # would remove that, and it would hide the residuals of small eigenvalues.
    norm = np.abs(values).max() or 1.0
    residuals = without(images[:, :width] - vectors[:, :width] * values[:width], basis) / norm
    products = residuals.T @ residuals
    lengths = np.sqrt(products.diagonal())
    excess = lengths[:dims] / _tolerances(values / norm, dims, precision, negative)
    mixing = _mixing(values[:width] / norm, products, dims, precision.floor)
    if excess.max() > 1 or mixing > _MIXING:
        # The leading pairs converge first, and then need no place in the probe.
        settled = int((excess > 0.5).argmax()) // 16 * 16
        return Krylov(values, vectors, images, _orthonormal(residuals[:, settled:], vectors))
    values, vectors, lengths = values[:dims], vectors[:, :dims], lengths[:dims]
    images = vectors * values + residuals[:, :dims] * norm
    # |B x|² / θ is closer to the eigenvalue than θ is, by the ratio ρ below.
    above = values > precision.floor * norm
    values[above] += norm * lengths[above] ** 2 / (values[above] / norm)
    return Krylov(values * above, vectors, images, residuals[:, :0])


def ritz_pairs(matrix: Array) -> tuple[Array, Array]:
    """Eigenpairs of a matrix that is symmetric but for rounding, the largest first. LAPACK ignores
    entries near the rounding of the norm, so the pairs that are tiny beside it are solved again by
    themselves."""
    matrix = (matrix + matrix.T) / 2
    values, vectors = np.linalg.eigh(matrix)
    if (tiny := np.abs(values) < 1e-7 * np.abs(values).max(initial=0)).any():
        span = vectors[:, tiny]
        values[tiny], rotation = np.linalg.eigh(span.T @ matrix @ span)
        vectors[:, tiny] = span @ rotation
    return values[::-1], vectors[:, ::-1]


def _tolerances(values: Array, dims: int, precision: Precision, negative: float) -> Array:
    """For values and residuals as shares of the norm.

    With ρ the ratio of the first unresolved eigenvalue to λ, a residual r leaves an error near
    (r / λ) ρ / (1 − ρ) in the axis B x. So flat spectra need smaller residuals.
    """
    wanted = np.maximum(values[:dims], precision.floor)
    unresolved = max(values[: block_width(dims)][-1], np.abs(values).min())
    # Negative eigenvalues count until they are large enough for the basis to have found them.
    ratio = np.clip(unresolved / wanted, np.clip(negative * values[0] / wanted, 0.02, 0.2), 0.99)
    error = precision.error * np.minimum(5, np.sqrt(wanted[0] / wanted))
    gap = (1 - ratio) / ratio
    # The second bound holds the eigenvalue's error, (r / λ)² / gap, to 5e-5.
    relative = np.minimum(error * gap, np.minimum(7e-3 * np.sqrt(gap), 0.02))
    # A value under the floor need only be shown to stay there.
    relative = np.where(values[:dims] > precision.floor, relative, 0.1)
    return np.maximum(relative * wanted, max(1e-4 * precision.floor, _ROUNDING))


def _mixing(values: Array, products: Array, dims: int, floor: float) -> float:
    """How far the wanted vectors may be turned towards others whose values are near theirs, to
    second order in the residuals. Values within a thousandth of each other count as equal."""
    own, others = np.maximum(values[:dims, None], floor), np.maximum(values, floor)
    gaps, equal = np.abs(own - others), np.maximum(1e-3 * own, 100 * _ROUNDING)
    angles = np.abs(products[:dims]) / np.maximum(own, others) / np.maximum(gaps, equal)
    return float(np.where((gaps > equal) & (values > own / 2) & (own > floor), angles, 0).max())


def _orthonormal(vectors: Array, against: Array) -> Array:
    """An orthonormal basis for what `vectors` add to the span of `against`. The second round
    corrects the rounding of the first."""
    vectors = vectors / np.maximum(np.sqrt(np.einsum("ij,ij->j", vectors, vectors)), 1e-300)
    for floor in (1e-12, 0.25):
        vectors = without(vectors, against)
        values, rotation = np.linalg.eigh(vectors.T @ vectors)
        vectors = vectors @ (rotation[:, values > floor] / np.sqrt(values[values > floor]))
    return vectors


def has_levelled(before: Krylov, after: Krylov, dims: int, share: float) -> bool:
    """Whether a pass raised none of the leading values by more than this share."""
    if min(len(before.values), len(after.values)) < dims:
        return False
    return bool((after.values[:dims] - before.values[:dims] <= share * after.values[:dims]).all())


def stop(state: Krylov, dims: int) -> Krylov:
    """The leading pairs as they are now, with no probe left."""
    return Krylov(
        state.values[:dims], state.vectors[:, :dims], state.images[:, :dims], state.probe[:, :0]
    )
