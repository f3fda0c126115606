"""The algebraically largest eigenpairs of a symmetric operator that is costly to apply.

A thick-restarted block Krylov method. The caller applies the operator to `probe`, one pass over
the data, and hands the result to `advance`, until no probe is left.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, whole_groups
from isodask_stages.eigen import evidence
from isodask_stages.eigen.axes import without
from isodask_stages.eigen.evidence import WITNESS_COLUMNS, RitzPairs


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
#: Eigenvalues within this share of each other count as equal.
EQUAL = 1e-3
_SPARE = 8
#: Takes residuals, each with its eigenvalue θ, and applies something like θ (θ − B)⁻¹ to them. The
#: nearer it comes to that, the fewer passes are needed.
Preconditioner = Callable[[Array, Array], Array]


class Krylov(NamedTuple):
    """The solver's state between two passes."""

    #: Ritz values, the largest first; their vectors; and the operator applied to those.
    values: Array
    vectors: Array
    images: Array
    #: The next block to apply the operator to. It has no columns once the pairs have converged,
    #: and then the values that are not above the precision's floor are 0.
    probe: Array
    #: See `evidence`. It has no columns once it is known that no larger pair is missing.
    witness: Array
    #: Once the pairs have converged: the Ritz value that follows them.
    next_value: float = 0.0


def block_width(dims: int) -> int:
    """The most vectors that a pass multiplies. Spare ones speed up convergence."""
    return whole_groups(dims + max(_SPARE, dims // 2))


class Hints(NamedTuple):
    """What is known of the spectrum beforehand."""

    #: An estimate of the most negative eigenvalue that the guess lacks, as a share of the largest.
    negative: float = 0.0
    #: An upper bound on the operator's Frobenius norm.
    frobenius: float = np.inf
    #: An eigenvalue that rounding in the operator could fake.
    rounding: float = 0.0


def begin(guess: Array, width: int, seed: int) -> Krylov:
    """Start from guessed vectors. Random ones, the witness first, fill the probe to `width`."""
    size = len(guess)
    width = min(width, len(guess))
    nothing = np.empty((size, 0))
    probe = _orthonormal(guess[:, :width], nothing)
    missing = width - probe.shape[1]
    gaussian = np.random.default_rng(seed).standard_normal((size, max(missing, WITNESS_COLUMNS)))
    if missing:
        probe = np.hstack([probe, _orthonormal(gaussian[:, :missing], probe)])
    return Krylov(np.empty(0), nothing, nothing, probe, gaussian[:, :WITNESS_COLUMNS])


def _as_they_are(residuals: Array, shifts: Array) -> Array:
    return residuals


def advance(
    state: Krylov,
    image: Array,
    dims: int,
    precision: Precision,
    hints: Hints,
    precondition: Preconditioner = _as_they_are,
) -> Krylov:
    """Take the operator's product with the probe, do a Rayleigh–Ritz step, and choose the next
    probe from the residuals."""
    width = block_width(dims)
    basis = np.hstack([state.vectors, state.probe])
    images = np.hstack([state.images, image])
    ritz = RitzPairs(*ritz_pairs(basis.T @ images), basis, images)
    kept = _kept_pairs(ritz.values, width)
    values, rotation = ritz.values[kept], ritz.rotation[:, kept]
    vectors, images = basis @ rotation, images @ rotation
    norm = max(np.abs(values).max(), hints.rounding) or 1.0
    precision = precision._replace(floor=max(precision.floor, hints.rounding / norm))

    # Within the basis, a residual is only the rounding that made its matrix unsymmetric. No pass
    # would remove that, and it would hide the residuals of small eigenvalues.
    residuals = without(images[:, :width] - vectors[:, :width] * values[:width], basis) / norm
    products = residuals.T @ residuals
    lengths = np.sqrt(products.diagonal())
    excess = lengths[:dims] / _tolerances(values / norm, dims, precision, hints.negative)
    mixing = _mixing(values[:width] / norm, products, dims, precision.floor)

    threshold = max(values[:dims][-1] * (1 + EQUAL), precision.floor * norm)
    unseen = _unseen_directions(state.witness, ritz, lengths * norm, dims, threshold, hints)
    witness = state.witness[:, :0]
    if unseen.size:
        dropped = np.setdiff1d(np.arange(len(ritz.values)), kept)
        witness = evidence.shortened(state.witness, ritz, dropped, threshold)
    if excess.max() > 1 or mixing > _MIXING or unseen.size:
        is_open = (excess > 0.5) | (mixing > _MIXING)
        chosen = _to_improve(is_open, unseen.shape[1], residuals.shape[1])
        shifts = np.r_[values[chosen].clip(threshold), np.full(unseen.shape[1], threshold)]
        directions = precondition(np.hstack([residuals[:, chosen], unseen]), shifts)
        return Krylov(values, vectors, images, _orthonormal(directions, vectors), witness)

    next_value = 0.0
    if len(values) > dims:
        next_value = float(values[dims])
    values = values[:dims]
    vectors = vectors[:, :dims]
    lengths = lengths[:dims]
    images = vectors * values + residuals[:, :dims] * norm
    # |B x|² / θ is closer to the eigenvalue than θ is, by the ratio ρ below.
    above = values > precision.floor * norm
    values[above] += norm * lengths[above] ** 2 / (values[above] / norm)
    return Krylov(values * above, vectors, images, residuals[:, :0], witness, next_value)


def _to_improve(is_open: Array, taken: int, width: int) -> slice:
    """The pairs whose residuals join `taken` other columns in the next probe. The leading ones
    converge first and are left out. A few spare ones follow the wanted."""
    first = int(is_open.argmax()) if is_open.any() else len(is_open)
    columns = whole_groups(len(is_open) - first + _SPARE + taken)
    count = max(0, min(columns, width) - taken)
    stop = min(first + count, width)
    return slice(stop - count, stop)


def most_kept(width: int) -> int:
    """The pairs that a restart keeps. Rotating a wide basis costs more than the pass that a further
    block of them may save."""
    return (4 if width <= 32 else 2) * width


def _kept_pairs(values: Array, width: int) -> Array:
    """The leading block, and the others of largest magnitude. Without the large negative pairs,
    every restart would have to find them again."""
    others = width + np.argsort(-np.abs(values[width:]), kind="stable")[: most_kept(width) - width]
    return np.r_[: min(width, len(values)), np.sort(others)]


def _unseen_directions(
    witness: Array, ritz: RitzPairs, residuals: Array, dims: int, threshold: float, hints: Hints
) -> Array:
    """Where a pair above the threshold may still hide: nowhere, once there is evidence of that.
    `residuals` are the lengths of those of the leading block."""
    nowhere = witness[:, :0]
    if not witness.size or evidence.frobenius_rules_out(ritz, dims, threshold, hints.frobenius):
        return nowhere
    # Pairs just below the threshold count as found too, while they cannot raise another over it.
    gaps = threshold - ritz.values[dims : len(residuals)]
    raised = np.cumsum(residuals[dims:] ** 2 / gaps)
    found = dims + np.count_nonzero((gaps < threshold / 2) & (raised < EQUAL * threshold))
    left = evidence.unexplained(witness, ritz, int(found), threshold)
    if evidence.witness_rules_out(left):
        return nowhere
    return left


def ritz_pairs(matrix: Array) -> tuple[Array, Array]:
    """Eigenpairs of a matrix that is symmetric but for rounding, the largest first. LAPACK ignores
    entries near the rounding of the norm, so the pairs that are tiny beside it are solved again by
    themselves."""
    matrix = (matrix + matrix.T) / 2
    values, vectors = np.linalg.eigh(matrix)
    tiny = np.abs(values) < 1e-7 * np.abs(values).max(initial=0)
    if tiny.any():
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
    # However large a negative eigenvalue is, it leaves no more error than ρ = ½ does.
    ratio = np.clip(unresolved / wanted, np.clip(negative * values[0] / wanted, 0.02, 0.5), 0.99)
    error = precision.error * np.minimum(5, np.sqrt(wanted[0] / wanted))
    gap = (1 - ratio) / ratio
    # The second bound holds the eigenvalue's error, (r / λ)² / gap, to 5e-5.
    relative = np.minimum(error * gap, np.minimum(7e-3 * np.sqrt(gap), 0.02))
    # A value under the floor need only be shown to stay there.
    relative = np.where(values[:dims] > precision.floor, relative, 0.1)
    return np.maximum(relative * wanted, max(1e-4 * precision.floor, _ROUNDING))


def _mixing(values: Array, products: Array, dims: int, floor: float) -> float:
    """How far the wanted vectors may be turned towards others whose values are near theirs, to
    second order in the residuals."""
    own = np.maximum(values[:dims, None], floor)
    others = np.maximum(values, floor)
    gaps = np.abs(own - others)
    equal = np.maximum(EQUAL * own, 100 * _ROUNDING)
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
