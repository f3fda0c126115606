"""The smallest eigenpairs of each connected component, by the method that suits its graph."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from isodask_stages.arrays import Array
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.sparse import chebyshev, lanczos
from isodask_stages.eigen.sparse.problems import Problem, Room
from isodask_stages.graph import Traversal
from isodask_stages.thresholds import THRESHOLDS


class ComponentEmbeddings(NamedTuple):
    """Each component's own embedding."""

    components: Array
    #: components × d, infinite past a component's last axis.
    values: Array
    #: vertices × d. Within a component, each axis has weighted mean 0 and mean square 1.
    coordinates: Array


def solve(
    problem: Problem, search: Traversal, dims: int, seed: int, room: Room
) -> ComponentEmbeddings:
    """In the order of the search, a component is one run of vertices, and neighbours lie near each
    other in memory."""
    matrix = problem.matrix[search.order][:, search.order]
    stops = np.cumsum(np.bincount(search.components))
    values = np.full((len(stops), dims), np.inf)
    coordinates = np.zeros((problem.size, dims))
    for component, (start, stop) in enumerate(zip(np.r_[0, stops[:-1]], stops, strict=True)):
        members = search.order[start:stop]
        count = min(dims, len(members) - 1)
        if not count:
            continue
        own = matrix if len(stops) == 1 else matrix[start:stop, start:stop]  # A slice is a copy.
        part = Problem(own, problem.mass[members], problem.is_root)
        widest_level = int(np.bincount(search.hops[members]).max())
        span = _smallest_span(part, count, widest_level, seed, room)
        values[component, :count], rotation = linalg.eigh(part.form(span))
        axes = span @ rotation / part.constant[:, None]
        coordinates[members, :count] = axes * signs(axes)
    return ComponentEmbeddings(search.components, values, coordinates)


def _smallest_span(part: Problem, count: int, widest_level: int, seed: int, room: Room) -> Array:
    """An orthonormal basis of the smallest eigenvectors but the constant one.

    A graph of low dimension has tiny gaps between its eigenvalues, and sparse factors. One of high
    dimension has wide gaps, and dense factors. So products are tried for about as long as factors
    would take. A level of a breadth-first search cuts the graph in two, and the factors are dense
    on such a cut.
    """
    if part.size <= max(THRESHOLDS.dense_component, 4 * count):
        return _dense_span(part, count, room)
    if not part.is_root:
        span = chebyshev.smallest_span(part, count, widest_level**3, seed, room.threads)
        if span is not None:
            return span
    return lanczos.smallest_span(part, count, seed, room)


def _dense_span(part: Problem, count: int, room: Room) -> Array:
    room.reserve(32.0 * part.size**2)
    matrix = part.form(sparse.eye_array(part.size)).toarray()
    above_all = 2 * abs(matrix).sum(axis=1).max() or 1.0
    matrix += above_all * np.outer(part.constant, part.constant)
    return linalg.eigh(matrix, subset_by_index=(0, count - 1))[1]
