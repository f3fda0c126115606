"""Classical scaling from the squared distances C to a few landmarks: the Nyström method.

Take the eigenpairs (θ, V) of largest magnitude of the landmarks' own centred matrix, and the
*factors* F = −½ C V |θ|^(−½), centred over all rows. Then B is close to F sign(θ) Fᵀ, whose
eigenpairs come from the small matrix FᵀF. So the axes are fitted to all rows, where landmark MDS
(de Silva and Tenenbaum, 2004) fits them to the landmarks alone.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.centering import after_product, before_product
from isodask_stages.eigen.classical import Coordinates, pivot_axes
from isodask_stages.eigen.krylov import ritz_pairs
from isodask_stages.preparation.scaling import pooled_mean

#: One eigenpair is kept for this many landmarks. Smaller ones mostly amplify noise.
_LANDMARKS_FOR_A_PAIR, _MOST_PAIRS = 8, 128
_SPARE_VECTORS, _ITERATIONS = 16, 3
_PROBE_AXES, _RANKED_AT_ONCE = 4, 2**14
#: The whole set of landmarks, and its two halves.
WHOLE, HALVES = 0, (1, 2)


class Ranking(NamedTuple):
    """The vertices in the order in which they become landmarks.

    Each is drawn at a rate that grows with its share of the variance, or of what the first few axes
    leave of that. So a few rows that decide an axis by themselves are seldom missed.
    """

    ranked: Array
    #: Of the ranked vertices: their rates, and the times at which they were drawn.
    rates: Array
    times: Array

    def chances(self, count: int) -> Array:
        """How likely each of the first `count` was to be among them."""
        cutoff = self.times[count] if count < len(self.times) else np.inf
        return -np.expm1(-self.rates[:count].astype(float) * cutoff)


def rank_landmarks(to_probes: Array, probes: Array, counts: Array, draws: Array) -> Ranking:
    """`to_probes` has every vertex's distances to the vertices `probes`, and `draws` are
    exponential."""
    among = np.square(to_probes[probes], dtype=float)
    spread, unexplained = np.empty((2, len(to_probes)))
    for first in range(0, len(to_probes), _RANKED_AT_ONCE):
        band = slice(first, first + _RANKED_AT_ONCE)
        squares = np.square(to_probes[band], dtype=float)
        spread[band] = np.median(squares[:, ::5], axis=1)  # One probe may itself be a far row.
        unexplained[band] = np.abs(_off_the_axes(squares, among))
    shares = np.maximum(spread / (spread.mean() or 1), unexplained / (2 * unexplained.mean() or 1))
    rates = counts * np.maximum(shares, 0.25)
    times = draws / rates
    ranked = np.argsort(times, kind="stable").astype(np.int32)
    return Ranking(ranked, rates[ranked].astype(np.float32), times[ranked].astype(np.float32))


def _off_the_axes(squares: Array, among: Array) -> Array:
    """Each vertex's squared distance from the first few axes of the probes."""
    values, scaled = pivot_axes(among, squares, _PROBE_AXES)
    values = values[:_PROBE_AXES]
    real = values > 1e-4 * values[0]
    along = np.square(scaled[:, real]) @ (1 / values[real])
    return squares.mean(axis=1) - among.mean() / 2 - along


def half_of(ranks: Array) -> Array:
    """The half that each of the landmarks with these ranks belongs to."""
    return np.array(HALVES)[ranks % 2]


def landmark_weights(counts: Array, chances: Array, part: int) -> Array:
    """How many rows each landmark stands for in this part. One that was sure to be drawn is in both
    halves, or they would differ by it however many were drawn."""
    weights = counts / chances
    if part == WHOLE:
        return weights
    is_member = (half_of(np.arange(len(counts))) == part) | (chances > 0.99)
    return weights * is_member


class Basis(NamedTuple):
    """F is C × projector, less its mean."""

    #: landmarks × columns.
    projector: Array
    #: For each column: θ, and the part that it belongs to.
    values: Array
    parts: Array
    #: The largest mean squared distance that a landmark has.
    largest_mean: float

    @classmethod
    def joined(cls, bases: Iterable["Basis"]) -> "Basis":
        """Side by side, from the whole set's on."""
        projectors, values, parts, largest_means = zip(*bases, strict=True)
        return cls(np.hstack(projectors), np.hstack(values), np.hstack(parts), largest_means[0])


def _kept(values: Array, landmarks: int, positive: int, fewest: int = 0) -> Array:
    """Of values in falling order: the `positive` first, and those of largest magnitude."""
    count = max(fewest, min(landmarks // _LANDMARKS_FOR_A_PAIR, _MOST_PAIRS))
    largest = np.argsort(-np.abs(values), kind="stable")[:count]
    return np.union1d(np.flatnonzero(values > 0)[:positive], largest)


def basis_width(landmarks: int, positive: int) -> int:
    """The most columns that the whole set of landmarks gives to F."""
    return min(landmarks, max(2 * positive, min(landmarks // _LANDMARKS_FOR_A_PAIR, _MOST_PAIRS)))


def find_basis(
    multiply: Callable[[Array], Array],
    weights: Array,
    part: int,
    positive: int,
    dtype: str,
    seed: int,
) -> Basis:
    """For one part and its weights, by subspace iteration. `multiply` applies the landmarks' own
    squared distances. The basis has at least the `positive` algebraically largest pairs."""
    count = int(np.count_nonzero(weights))
    spare = max(_SPARE_VECTORS, positive // 2)
    width = min(count, basis_width(count, positive) + spare)
    image = np.random.default_rng([seed, part]).standard_normal((len(weights), width))
    image[weights == 0] = 0
    iterations = _ITERATIONS if width < count else 1
    for _ in range(iterations):
        vectors = np.linalg.qr(image)[0]
        image = after_product(multiply(before_product(vectors, weights)), weights)
    values, rotation = ritz_pairs(vectors.T @ image)

    fewest = 2 * positive if part == WHOLE else 0
    kept = _kept(values, count, positive, fewest)
    kept = kept[np.abs(values[kept]) > 4 * np.finfo(dtype).eps * np.abs(values).max()]
    axes = before_product(vectors @ rotation[:, kept], weights) / np.sqrt(np.abs(values[kept]))
    means = multiply(weights[:, None] / weights.sum())
    return Basis(-0.5 * axes, values[kept], np.full(len(kept), part), float(means.max()))


class Scatter(NamedTuple):
    """Of some rows of F: their weight, their mean, and their scatter about it."""

    weight: float
    mean: Array
    scatter: Array

    @classmethod
    def of(cls, factors: Array, counts: Array) -> "Scatter":
        weight = float(counts.sum())
        mean = counts.astype(float) @ factors / weight
        centred = factors - mean
        centred *= np.sqrt(counts)[:, None]
        return cls(weight, mean, centred.T @ centred)

    @classmethod
    def pooled(cls, parts: Iterable["Scatter"]) -> "Scatter":
        remaining = iter(parts)
        both = next(remaining)
        for part in remaining:
            mean, step, pull = pooled_mean(both.weight, both.mean, part.weight, part.mean)
            scatter = both.scatter + part.scatter + np.outer(step, step) * pull
            both = cls(both.weight + part.weight, mean, scatter)
        return both


class Spectrum(NamedTuple):
    """The eigenvalues of F sign(θ) Fᵀ in falling order. Centred F × mixtures is √|λ| times the
    eigenvectors, which for a positive λ are the coordinates."""

    values: Array
    mixtures: Array


def spectrum_of(basis: Basis, scatter: Scatter, columns: Array) -> Spectrum:
    """From these columns of F."""
    own = scatter.scatter[np.ix_(columns, columns)]
    signs = np.sign(basis.values[columns])
    # With columns of one length, the square root keeps the digits of the short ones.
    lengths = np.sqrt(np.maximum(own.diagonal(), 1e-300))
    squares, vectors = np.linalg.eigh(own / lengths / lengths[:, None])
    root = lengths[:, None] * vectors * np.sqrt(np.maximum(squares, 0))
    values, rotation = ritz_pairs(root.T * signs @ root)
    mixtures = np.zeros((len(basis.values), len(values)))
    mixtures[columns] = signs[:, None] * root @ rotation / np.sqrt(np.abs(values).clip(1e-300))
    return Spectrum(values, mixtures)


def solve(basis: Basis, scatter: Scatter, part: int, dims: int, floor: float) -> Spectrum:
    """A part's leading `dims` axes, as far as they are above this share of the largest value."""
    columns = np.flatnonzero(basis.parts == part)
    landmarks = len(basis.projector) // (1 if part == WHOLE else 2)
    values, mixtures = spectrum_of(
        basis, scatter, columns[_kept(basis.values[columns], landmarks, dims + 2)]
    )
    count = min(dims, (values > floor * np.abs(values).max(initial=0)).sum())
    return Spectrum(values[:count], mixtures[:, :count])


def estimate_error(basis: Basis, scatter: Scatter, dims: int, floor: float) -> float:
    """The Procrustes disparity from the exact result.

    Errors fall about as 1 / landmarks. So each half has twice the whole's, and their disparity from
    each other is four times it.
    """
    one = solve(basis, scatter, HALVES[0], dims, floor)
    other = solve(basis, scatter, HALVES[1], dims, floor)
    if not (len(one.values) and len(other.values)):
        return 1.0
    products = one.mixtures.T @ scatter.scatter @ other.mixtures
    products /= np.sqrt(one.values.sum()) * np.sqrt(other.values.sum())
    return max(0.0, 1 - float(np.linalg.svd(products, compute_uv=False).sum()) ** 2) / 4


class Extremes(NamedTuple):
    """The vertices that were likeliest to become landmarks, and did not."""

    vertices: Array
    #: Their squared distances from each other, and their means of those from all rows.
    among: Array
    means: Array

    @classmethod
    def of(cls, vertices: Array, distances: Array, counts: Array) -> "Extremes":
        """`distances` is all rows × these vertices."""
        means = np.einsum("i,ij,ij->j", counts / counts.sum(), distances, distances)
        return cls(vertices, np.square(distances[vertices], dtype=float), means)


def missed_axes_error(found: Coordinates, extremes: Extremes, counts: Array, trace: float) -> float:
    """The disparity that comes from axes which no landmark sees, and so neither half.

    The extremes' own part of B, less what the found axes explain, has no eigenvalue above those
    that B has left (Cauchy's interlacing). One that exceeds a found eigenvalue is a missed axis.
    """
    means = extremes.means
    coordinates = found.coordinates[extremes.vertices]
    overall_mean = 2 * trace / counts.sum()
    own = -0.5 * (extremes.among - means - means[:, None] + overall_mean)
    roots = np.sqrt(counts[extremes.vertices])
    left = np.linalg.eigvalsh(roots[:, None] * (own - coordinates @ coordinates.T) * roots)
    values = found.eigenvalues
    largest = np.sort(np.r_[values, left])[::-1][: len(values)]
    shared = values[values >= largest[-1]].sum()
    return float(1 - shared / values.sum() * shared / largest.sum())
