"""Diffusion maps: a random walk on the neighbour graph, and the distances that it gives.

Two rows have the kernel exp(−distance² / (the sum of their widths)), and a row has 1 with itself.
Dividing that by both rows' densities keeps the walk from being drawn to where the rows are many
(Coifman and Lafon's α = 1).
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.weights import heat


class Kernel(NamedTuple):
    """For each vertex."""

    widths: Array
    #: Its rows over their density: what a step to it is weighed by.
    volumes: Array

    def steps_from(self, lists: NeighborLists) -> Array:
        """The weights of new rows' steps to their neighbours."""
        vertices = lists.indices()
        widths = local_widths(lists)[:, None] + self.widths[vertices]
        return heat(lists.distances, widths) * self.volumes[vertices]


class Walk(NamedTuple):
    kernel: Kernel
    #: The weights of the steps along the edges; and of all steps from each vertex, also in place.
    affinities: Graph
    degrees: Array


def local_widths(lists: NeighborLists) -> Array:
    """Each row's mean squared distance to its neighbours. None is then far beyond the width, so
    even a stray row stays attached."""
    is_listed = lists.is_listed()
    squares = (lists.distances**2).sum(axis=1, where=is_listed)
    return squares / np.maximum(is_listed.sum(axis=1), 1)


def random_walk(graph: Graph, widths: Array, counts: Array) -> Walk:
    tails, heads, distances = graph.edges()
    affinities = heat(distances, widths[tails] + widths[heads])
    densities = counts + np.bincount(tails, affinities * counts[heads], graph.size)
    volumes = counts / densities
    affinities *= volumes[tails] * volumes[heads]
    degrees = volumes**2 + np.bincount(tails, affinities, graph.size)
    return Walk(Kernel(widths, volumes), graph._replace(weights=affinities), degrees)


def accumulated_distances(steps: Array, decays: Array) -> Array:
    """The diffusion pseudotime of Haghverdi et al. (2016), which adds up walks of every length.

    `steps` lead from the root to some rows in the map, whose axes are λ ψ. `decays` has each axis's
    1 − λ, and Σ λᵗ ψ is λ ψ / (1 − λ).
    """
    return np.linalg.norm(steps / np.maximum(decays, np.finfo(float).eps), axis=1)
