"""The bottom eigenvectors of the Laplacian of any given affinities, as scikit-learn has them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from isodask_stages.arrays import Array
from isodask_stages.eigen.sparse.components import together
from isodask_stages.eigen.sparse.problems import Room, laplacian_problem
from isodask_stages.eigen.sparse.solver import solve
from isodask_stages.errors import InputError
from isodask_stages.graph import Graph, subgraph, traverse


class GraphSpectrum(NamedTuple):
    """It starts with the constant axis. Axes past the last that the graph has are zero."""

    axes: Array
    values: Array
    is_connected: bool


def _graph_of(affinities: Any) -> Graph:
    """Without the diagonal, and without zeros."""
    matrix = sparse.csr_array(affinities, dtype=float)
    matrix = matrix - sparse.diags_array(matrix.diagonal(), format="csr")
    return Graph(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)


def spectrum_of(
    affinities: Any, dims: int, normalised: bool, seed: int, room: Room
) -> GraphSpectrum:
    graph = _graph_of(affinities)
    size = graph.size
    axes, values = np.zeros((size, dims)), np.zeros(dims)
    linked = np.arange(size)
    # A vertex with no edge has no mass, and lies at 0.
    if normalised and not graph.degrees().all():
        linked = np.flatnonzero(graph.degrees())
        graph = subgraph(graph, linked)
    if not len(linked):
        return GraphSpectrum(axes, values, is_connected=False)

    mass = np.ones(graph.size)
    if normalised:
        mass = np.add.reduceat(graph.weights, graph.starts[:-1])
    if mass.min() <= 0:
        raise InputError(
            f"The affinities of row {linked[mass.argmin()]} add up to {mass.min():g}. Give "
            "affinities that are not negative."
        )
    search = traverse(graph)
    axes[linked, 0] = 1 / np.sqrt(mass.sum())
    if dims > 1:
        pieces = solve(laplacian_problem(graph, mass), search, dims - 1, seed, room)
        axes[linked, 1:], values[1:], _ = together(pieces, mass)
    return GraphSpectrum(axes, values, len(linked) == size and not search.components.any())
