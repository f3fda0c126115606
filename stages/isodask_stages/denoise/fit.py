"""Judging a graph quickly: how well it embeds in a few dimensions, and where its paths crowd."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, unit_of
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.eigen.classical import pivot_axes
from isodask_stages.graph import Graph, build_graph, largest_component
from isodask_stages.native.lanes import LANES
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.betweenness import path_shares
from isodask_stages.paths.sweep import Sweeper
from isodask_stages.quality import residual_variances

#: A fit is judged in so many dimensions at most, whatever the map has: more can absorb a shortcut.
_MOST_DIMS = 5
#: The distances to so many vertices are compared.
_TARGETS = 2000


class QuickFit(NamedTuple):
    """A quick embedding of a graph from 32 sources."""

    #: At position d − 1, the lowest residual variance in up to d dimensions.
    misfits: Array
    coordinates: Array
    #: vertices × sources.
    distances: Array

    @property
    def line_misfit(self) -> float:
        return float(self.misfits[0])

    @property
    def plane_misfit(self) -> float:
        return float(self.misfits[1])

    @property
    def dims(self) -> int:
        """The fewest, from two, that fit nearly as well as five. A repair is judged there, since
        more would absorb the shortcuts of the graph that it is held against."""
        enough = 2 * max(DENOISING.good_fit, self.misfits[-1])
        return 2 + int(np.argmax(self.misfits[1:] <= enough))

    @property
    def misfit(self) -> float:
        return float(self.misfits[self.dims - 1])

    def gain_over(self, misfits: Array) -> float:
        """How many times lower its misfits are, summed from `dims` to five dimensions. A gain that
        one more dimension would also give may come from the manifold's own shape."""
        own = self.misfits[self.dims - 1 :].sum()
        return float(misfits[self.dims - 1 :].sum() / max(own, 1e-12))


def quick_fit(graph: Graph, seed: int, judged: Array | None = None) -> QuickFit:
    """The misfits are those among the `judged` vertices: by default, all."""
    random = np.random.default_rng(seed)
    layout = arrange(graph, effort_for(LANES, graph.size), "float32")
    if judged is None:
        judged = np.arange(graph.size)
    sources = random.choice(judged, min(LANES, len(judged)), replace=False)
    places = layout.places()
    distances = Sweeper(layout).from_places(places[sources])[places, : len(sources)]
    values, axes = pivot_axes(distances[sources] ** 2, distances**2, _MOST_DIMS)
    coordinates = axes / np.sqrt(np.where(values > 1e-6 * values[0], values, np.inf)[:_MOST_DIMS])
    targets = random.choice(judged, min(_TARGETS, len(judged)), replace=False)
    pairs = np.stack([np.repeat(targets, len(sources)), np.tile(sources, len(targets))])
    variances = residual_variances(distances[targets].ravel(), pairs, coordinates)
    misfits = np.minimum.accumulate(np.resize(variances, _MOST_DIMS))
    return QuickFit(misfits, coordinates, np.ascontiguousarray(distances))


def plain_misfits(graph: Graph, seed: int) -> Array:
    """Those of the graph's main part. A far row or cluster would hold nearly all the variance of
    the distances, and make any graph seem to fit."""
    edges = graph.edges()
    usual = edges.weights <= DENOISING.far_edge * np.median(edges.weights)
    main = None
    if not usual.all():
        main = largest_component(build_graph(graph.size, edges.where(usual)))
    return quick_fit(graph, seed, main).misfits


def betweenness(graph: Graph, fit: QuickFit, seed: int) -> Array:
    return path_shares(graph, fit.distances, unit_of(graph.weights.max()), seed)
