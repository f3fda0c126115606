"""LLE and Laplacian eigenmaps: the bottom eigenvectors of a sparse matrix, per component."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.factoring import Reserve
from isodask_stages.eigen.lanczos import Component, smallest_pairs
from isodask_stages.graph import Graph, Traversal
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.scipy_networkx import to_scipy
from isodask_stages.weights import heat


class Problem(NamedTuple):
    """Minimise yᵀ A y with yᵀ diag(mass) y = 1. `matrix` is A scaled by 1/√mass on both sides."""

    matrix: Any
    mass: Array
    #: Whether it is a normalised Laplacian, whose eigenvalues lie in [0, 2].
    laplacian: bool


class ComponentEmbeddings(NamedTuple):
    """Each component's own embedding."""

    components: Array
    #: components × d, infinite past a component's last axis.
    values: Array
    #: vertices × d. Within a component, each axis has weighted mean 0 and mean square 1.
    coordinates: Array


def lle_problem(lists: NeighborLists, weights: Array, counts: Array) -> Problem:
    """A = (I − W)ᵀ(I − W), where W rebuilds each row from its neighbours."""
    size, k = weights.shape
    rebuild = sparse.csr_array(
        (weights.ravel(), lists.vertices.ravel(), np.arange(size + 1) * k), shape=(size, size)
    )
    root = np.sqrt(counts)
    error = (sparse.eye_array(size) - rebuild) * root[:, None] / root
    return Problem((error.T @ error).tocsr(), counts.astype(float), False)


def heat_width(graph: Graph) -> float:
    if not len(graph.weights):
        return 1.0
    return float(np.mean(graph.weights**2))


def laplacian_problem(graph: Graph, counts: Array) -> Problem:
    """A = D − W, where W has heat-kernel weights and D, the mass, has its row sums."""
    tails, heads, distances = graph.edges()
    affinity = heat(distances, heat_width(graph)) * counts[tails] * counts[heads]
    degrees = np.bincount(tails, affinity, graph.size)
    degrees = np.where(degrees > 0, degrees, counts).astype(float)
    scaled = graph._replace(weights=affinity / np.sqrt(degrees[tails] * degrees[heads]))
    return Problem((sparse.eye_array(graph.size) - to_scipy(scaled)).tocsr(), degrees, True)


def solve(
    problem: Problem, search: Traversal, dims: int, seed: int, reserve: Reserve
) -> ComponentEmbeddings:
    """Embed each connected component by itself."""
    matrix = problem.matrix[search.order][:, search.order]
    stops = np.cumsum(np.bincount(search.components))
    values = np.full((len(stops), dims), np.inf)
    coordinates = np.zeros((stops[-1], dims))
    for component, (start, stop) in enumerate(zip(np.r_[0, stops[:-1]], stops, strict=True)):
        members = search.order[start:stop]
        count = min(dims, stop - start - 1)
        if count:
            constant = np.sqrt(problem.mass[members] / problem.mass[members].sum())
            # A wide level in a breadth-first search suggests a high dimension.
            wide = np.bincount(search.hops[members]).max() ** 2 > 60 * len(members)
            part = Component(matrix[start:stop, start:stop], constant, problem.laplacian, wide)
            values[component, :count], vectors = smallest_pairs(part, count, seed, reserve)
            axes = vectors / constant[:, None]
            coordinates[members, :count] = axes * signs(axes)
    return ComponentEmbeddings(search.components, values, coordinates)
