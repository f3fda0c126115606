"""A row's relation to its neighbours: LLE's barycentric weights, and LE's heat kernel."""

from collections.abc import Iterable

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.graph import Graph
from isodask_stages.native import kernel, summing_helper

#: As a share of the trace of a neighbourhood's Gram matrix, which may be singular.
LLE_REGULARISATION = 1e-3
_MAX_EXPONENT = 30  # An outlier keeps a trace of weight, so that no degree is zero.


def local_grams(queries: Rows, rows: Rows, neighbors: Array) -> Array:
    """queries × k × k: products of the steps from each query to rows[neighbors[query]]."""
    count, k = neighbors.shape
    grams = np.empty((count, k, k))
    if is_sparse(rows):
        # By the law of cosines. The steps themselves would repeat a long row for each query.
        a, b = np.tril_indices(k)
        to = pair_distances(queries, np.repeat(np.arange(count), k), rows, neighbors.ravel(), 2)
        across = pair_distances(rows, neighbors[:, a].ravel(), rows, neighbors[:, b].ravel(), 2)
        to, across = to.reshape(count, k), across.reshape(count, -1)
        grams[:, a, b] = grams[:, b, a] = (to[:, a] + to[:, b] - across) / 2
    else:
        _local_grams(queries, rows, neighbors.astype(np.int32), np.empty((k, rows.shape[1])), grams)
    return grams


@summing_helper
def _dot(steps: Array, a: int, b: int) -> float:
    total = 0.0
    for feature in range(steps.shape[1]):
        total += steps[a, feature] * steps[b, feature]
    return total


@kernel
def _local_grams(queries: Array, rows: Array, neighbors: Array, steps: Array, out: Array) -> int:
    for query in range(len(queries)):
        for a, neighbor in enumerate(neighbors[query]):
            for feature in range(rows.shape[1]):
                steps[a, feature] = rows[neighbor, feature] - queries[query, feature]
            for b in range(a + 1):
                out[query, a, b] = out[query, b, a] = _dot(steps, a, b)
    return 0


def barycentric(grams: Array, regularisation: float) -> Array:
    """Weights that sum to 1 and rebuild each query from its neighbours."""
    traces = np.einsum("qkk->q", grams)
    k = grams.shape[1]
    steadied = grams / np.where(traces > 0, traces, 1)[:, None, None] + regularisation * np.eye(k)
    weights = np.linalg.solve(steadied, np.ones((len(grams), k, 1)))[..., 0]
    return weights / weights.sum(axis=1, keepdims=True)


def barycentric_in_parts(grams: Iterable[Array], regularisation: float) -> Array:
    return np.concatenate([barycentric(part, regularisation) for part in grams])


def interpolating(grams: Array) -> Array:
    """Like `barycentric`, but each neighbour's weight is held back by its own distance. A query at
    a neighbour then gets that alone, and one far from all stays near them."""
    squares = np.einsum("qkk->qk", grams)
    unit = np.maximum(squares.max(axis=1), 1e-300)[:, None, None]
    penalties = (squares[:, None, :] / unit + 1e-14) * np.eye(grams.shape[1])
    weights = np.linalg.solve(grams / unit + penalties, np.ones((*squares.shape, 1)))
    return weights[..., 0] / weights.sum(axis=1)


def heat(distances: Array, width: Array | float) -> Array:
    """exp(−distance² / width), where the width is a squared distance."""
    return np.exp(-np.minimum(distances**2 / np.where(width, width, 1.0), _MAX_EXPONENT))


def heat_width(graph: Graph) -> float:
    return float(np.mean(graph.weights**2))


def heat_affinities(graph: Graph, counts: Array) -> Graph:
    """Those of Laplacian eigenmaps, between all the rows that two vertices stand for."""
    tails, heads, distances = graph.edges()
    affinities = heat(distances, heat_width(graph))
    return graph._replace(weights=affinities * counts[tails] * counts[heads])


def combine(weights: Array, coordinates: Array) -> Array:
    """queries × d, from queries × k weights and queries × k × d coordinates."""
    return np.einsum("qk,qkd->qd", weights, coordinates)


def grams_from_distances(distances: Array) -> Array:
    """`local_grams` by the law of cosines, from the distances among each query and, after it, its
    neighbours. What no Euclidean space could hold is left out."""
    squares = distances**2
    grams = (squares[:, 1:, :1] + squares[:, :1, 1:] - squares[:, 1:, 1:]) / 2
    values, vectors = np.linalg.eigh(grams)
    return vectors * values.clip(0)[:, None, :] @ vectors.swapaxes(1, 2)
