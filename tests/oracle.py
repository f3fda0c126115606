"""The methods from their definitions, with dense float64 matrices and SciPy alone."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.optimize import isotonic_regression
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform


class Truth(NamedTuple):
    #: All eigenvalues, the best first, and an axis of the right length for each.
    values: np.ndarray
    axes: np.ndarray
    #: The gap between eigenvalues under which float64 mixes their axes.
    blur: float


def assert_each_axis(found, truth, tolerance=0.005):
    """Every axis lies in its eigenspace and has its length, to this share of its own length, and
    no two are the same."""
    mixtures = []
    for axis, value in zip(found.T, truth.values, strict=False):
        space = abs(truth.values - value) <= 1e-3 * abs(value) + truth.blur
        mixture = np.zeros(len(space))
        mixture[space] = np.linalg.lstsq(truth.axes[:, space], axis, rcond=1e-14)[0]
        error, length = np.linalg.norm(axis - truth.axes @ mixture), np.linalg.norm(axis)
        assert error <= tolerance * length, (len(mixtures), error / length, truth.values[:7])
        mixtures.append(mixture)
    products = np.array(mixtures) @ np.array(mixtures).T
    np.testing.assert_allclose(products, np.eye(len(mixtures)), atol=2 * tolerance)


def disparity(found, truth):
    """Procrustes' from the leading axes, or from any others whose eigenvalue equals the last's."""
    dims = found.shape[1]
    axes = truth.axes[:, truth.values >= truth.values[dims - 1] * (1 - 1e-3)]
    matched = linalg.svdvals(found.T @ axes).sum()
    return 1 - (matched / np.linalg.norm(found) / np.linalg.norm(axes[:, :dims])) ** 2


def classical(distances):
    squares = distances**2
    squares = squares - squares.mean(axis=0)
    values, vectors = linalg.eigh(-0.5 * (squares - squares.mean(axis=1, keepdims=True)))
    blur = 2e-13 * abs(values).max()
    return Truth(values[::-1], (vectors * np.sqrt(abs(values)))[:, ::-1], blur)


def pca(rows):
    centred = rows - rows.mean(axis=0)
    left, singular, _ = linalg.svd(centred - centred.mean(axis=0), full_matrices=False)
    rounding = 1e-12 * singular[0] + 1e-13 * np.linalg.norm(rows[:, np.ptp(rows, axis=0) > 0])
    return Truth(singular, left * singular, rounding)


def lda(rows, labels):
    rows = rows[:, np.ptp(rows, axis=0) > 0]
    rows = rows - rows.mean(axis=0)
    z = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    means = np.array([z[labels == label].mean(axis=0) for label in range(labels.max() + 1)])[labels]
    within = (z - means).T @ (z - means) / len(z) + 1e-4 * np.eye(z.shape[1])
    values, vectors = linalg.eigh(means.T @ means / len(z), within)
    return Truth(values[::-1], z @ vectors[:, ::-1], 1e-9 * values.max())


def dissimilarities(method, distances, labels):
    same = labels == labels[:, None]
    if method == "slle":
        return distances + 0.5 * distances.max() * ~same
    if method not in ("s-isomap", "sle"):
        return distances
    exponent = (distances / squareform(distances).mean()) ** 2
    between = np.sqrt(np.exp(np.minimum(exponent, 30))) - 0.5
    return np.where(same, np.sqrt(-np.expm1(-exponent)), between)


def nearest(unlike, distances, k):
    """Ties go to the nearer row, and then to the earlier."""
    return np.lexsort((distances, unlike + np.diag(np.full(len(unlike), np.inf))))[:, :k]


def adjacency(neighbors):
    linked = np.zeros((len(neighbors),) * 2, bool)
    np.put_along_axis(linked, neighbors, True, axis=1)
    return linked | linked.T


def geodesics(unlike, distances, linked):
    """Components are joined by Kruskal's method."""
    count, components = csgraph.connected_components(linked)
    linked, joined = linked.copy(), DisjointSet(range(count))
    low, high = np.nonzero(np.triu(components != components[:, None]))
    for edge in np.lexsort((distances[low, high], unlike[low, high])):
        linked[low[edge], high[edge]] |= joined.merge(components[low[edge]], components[high[edge]])
        if joined.n_subsets == 1:
            break
    return csgraph.dijkstra(sparse.csr_array(unlike * linked), directed=False)


def isomap(rows, k=10, labels=None):
    distances = squareform(pdist(rows))
    unlike = distances if labels is None else dissimilarities("s-isomap", distances, labels)
    return classical(geodesics(unlike, distances, adjacency(nearest(unlike, distances, k))))


def lle_matrices(rows, neighbors):
    error = np.eye(len(rows))
    for row, near in enumerate(neighbors):
        gram = (rows[near] - rows[row]) @ (rows[near] - rows[row]).T
        weights = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(len(near)), near * 0 + 1)
        error[row, near] -= weights / weights.sum()
    return error.T @ error, np.ones(len(rows))


def laplacian_matrices(unlike, linked):
    weights = np.exp(-np.minimum(unlike**2 / np.mean(unlike[linked] ** 2), 30)) * linked
    return np.diag(weights.sum(axis=1)) - weights, weights.sum(axis=1)


def _tangents(patch, dims):
    left, singular, _ = linalg.svd(patch - patch.mean(axis=0), full_matrices=False)
    return left[:, :dims][:, singular[:dims] ** 2 > 1e-13 * singular[0] ** 2]


def ltsa_matrices(rows, neighbors, dims):
    matrix = np.zeros((len(rows),) * 2)
    for row, near in enumerate(neighbors):
        patch = near if row in neighbors else np.r_[row, near]
        affine = linalg.orth(np.c_[np.ones(len(patch)), _tangents(rows[patch] - rows[row], dims)])
        matrix[np.ix_(patch, patch)] += np.eye(len(patch)) - affine @ affine.T
    return matrix, np.ones(len(rows))


def hessian_matrices(rows, neighbors, dims):
    matrix = np.zeros((len(rows),) * 2)
    for row, near in enumerate(neighbors):
        patch = np.r_[row, near]
        tangents = _tangents(rows[patch] - rows[row], dims)
        one, other = np.triu_indices(tangents.shape[1])
        affine = linalg.orth(np.c_[np.ones(len(patch)), tangents])
        quadratic = linalg.orth(np.c_[affine, tangents[:, one] * tangents[:, other]], 3e-7)
        matrix[np.ix_(patch, patch)] += quadratic @ quadratic.T - affine @ affine.T
    return matrix, np.ones(len(rows))


def modified_matrices(rows, neighbors, dims):
    """As Zhang and Wang give it, with the Householder reflection."""
    k = neighbors.shape[1]
    steps = rows[neighbors] - rows[:, None]
    vectors, singular, _ = np.linalg.svd(steps)
    values = np.pad(singular**2, ((0, 0), (0, k - singular.shape[1])))
    values[values <= 1e-13 * values[:, :1]] = 0
    usual = np.median(values[:, dims:].sum(axis=1) / values[:, :dims].sum(axis=1))
    matrix = np.zeros((len(rows),) * 2)
    for row, near in enumerate(neighbors):
        own = values[row]
        thin = [s for s in range(1, k) if own[-s:].sum() / own[:-s].sum() <= usual * (1 - 1e-9)]
        directions = vectors[row][:, -max(thin, default=1) :]
        sums = directions.sum(axis=0)
        alpha = np.linalg.norm(sums) / np.sqrt(len(sums))
        normal = alpha - sums
        if np.linalg.norm(normal) > 1e-12:
            directions = directions - 2 * np.outer(directions @ normal, normal) / (normal @ normal)
        gram = steps[row] @ steps[row].T
        weights = np.linalg.solve(gram + 1e-3 * own.sum() * np.eye(k), np.ones(k))
        sets = directions + (1 - alpha) * weights[:, None] / weights.sum()
        errors = np.vstack([-np.ones(len(sums)), sets])
        form = errors @ errors.T
        if alpha < 1e-10:  # The directions' signs are then free.
            errors[1:] -= 2 * directions
            form = (form + errors @ errors.T) / 2
        matrix[np.ix_(np.r_[row, near], np.r_[row, near])] += form
    return matrix, np.ones(len(rows))


def diffusion_matrices(distances, neighbors):
    widths = (np.take_along_axis(distances, neighbors, axis=1) ** 2).mean(axis=1)
    kernel = np.exp(-(distances**2) / (widths + widths[:, None])) * adjacency(neighbors)
    kernel += np.eye(len(kernel))
    weights = kernel / np.outer(kernel.sum(axis=1), kernel.sum(axis=1))
    return np.diag(weights.sum(axis=1)) - weights, weights.sum(axis=1)


def bottom(matrix, mass):
    """A y = λ diag(mass) y with yᵀ diag(mass) y = 1, apart from the constant y."""
    root = np.sqrt(mass)
    scaled, constant = matrix / root / root[:, None], root / np.linalg.norm(root)
    norm = abs(scaled).sum(axis=1).max()
    values, vectors = linalg.eigh(scaled + 2 * norm * np.outer(constant, constant))
    return Truth(values[:-1], vectors[:, :-1] / root[:, None], 1e-12 * norm)


def stress(dissimilarities, coordinates, by_rank=False):
    """Kruskal's stress-1, from condensed dissimilarities. Ties have his primary treatment, and a
    NaN is left out."""
    known = ~np.isnan(dissimilarities)
    disparities, distances = dissimilarities[known], pdist(coordinates)[known]
    if by_rank:
        distances = distances[np.lexsort((distances, disparities.round(10)))]
        disparities = isotonic_regression(distances).x
    return np.sqrt(((distances - disparities) ** 2).sum() / (distances**2).sum())
