"""The denoise stage: a smaller graph without short circuits, or the reason why there is none."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.searching import Searcher, open_searcher
from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.graph import Links, NeighborGraph, links_among
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array, ceil_div
from isodask_stages.denoise.by_hand import by_thresholds
from isodask_stages.denoise.fit import plain_misfits, quick_fit
from isodask_stages.denoise.guard import Verdict, guarded_repair
from isodask_stages.denoise.snn import edge_strengths
from isodask_stages.denoise.subgraphs import Subgraph, lists_among, rewired
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.errors import InputError, opt
from isodask_stages.graph import Edges, Graph, among, list_edges, places_in, subgraph
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists, Tags
from isodask_stages.paths.dijkstra import anchors
from isodask_stages.thresholds import THRESHOLDS


class DenoisingReport(NamedTuple):
    applied: bool
    rows_removed: int
    edges_removed: int
    residual_variance_before: float
    residual_variance_after: float | None
    reason: str


class Denoised(NamedTuple):
    """All but the report is empty, unless that says `applied`."""

    report: DenoisingReport
    graph: Graph = Graph(NOTHING, NOTHING, NOTHING)
    counts: Array = NOTHING
    #: The vertices that it joins; and for every vertex, the place among those of its nearest.
    kept: Array = NOTHING
    anchors: Array = NOTHING


class PlainFit(NamedTuple):
    #: In one dimension, in two, and so on.
    misfits: Array


class EdgeStrengths(NamedTuple):
    #: vertices × neighbours.
    strengths: Array


@dataclass(frozen=True)
class ListedPoints:
    """The `RowAccess` of points whose nearest neighbours are listed already."""

    searcher: Searcher
    lists: NeighborLists

    def nearest_among(self, allowed: Array, k: int, vertices: Array | None = None) -> NeighborLists:
        """Most vertices find k allowed ones in their stored lists. Only the rest search again."""
        if vertices is None:
            vertices = allowed
        is_allowed = np.zeros(self.searcher.points.size, bool)
        is_allowed[allowed] = True
        known = self.lists.at(vertices)
        found = known.only(is_allowed[known.vertices], k)
        short = np.flatnonzero((found.vertices != NO_NEIGHBOR).sum(axis=1) < k)
        if len(short):
            tags = Tags.of(self.searcher.points.size, is_allowed)
            found.put(short, self.searcher.neighbors_of(vertices[short], tags, k, alike=1))
        return found

    def links(self, allowed: Array) -> Links:
        return links_among(self.searcher, allowed)

    def squares_among(self, vertices: Array) -> Array:
        return self.searcher.points.squares_among(vertices)


def strength_bands(stored_points: StoredPoints) -> int:
    return min(32, ceil_div(stored_points.size, THRESHOLDS.band_rows))


def band_of(stored_points: StoredPoints, band: int) -> Array:
    return np.array_split(np.arange(stored_points.size), strength_bands(stored_points))[band]


def measure_misfit(graph: StepResult[NeighborGraph], seed: int) -> PlainFit:
    return PlainFit(plain_misfits(graph.read.graph, seed))


def measure_strengths(band: int, stored_points: StoredPoints, lists: StoredLists) -> EdgeStrengths:
    strengths, _ = edge_strengths(lists.vertices(), band_of(stored_points, band))
    return EdgeStrengths(strengths.astype(np.float32))


def keep_plain_graph(before: float, reason: str) -> Denoised:
    return Denoised(DenoisingReport(False, 0, 0, before, None, reason))


def _outcome(plain: NeighborGraph, verdict: Verdict) -> Denoised:
    if verdict.kept is None:
        return keep_plain_graph(verdict.before, verdict.reason)
    kept, smaller = verdict.kept
    tails, heads, weights = smaller.edges()
    staying = among(plain.graph.edges(), Edges(kept[tails], kept[heads], weights))
    report = DenoisingReport(
        applied=True,
        rows_removed=int(plain.counts.sum() - plain.counts[kept].sum()),
        edges_removed=int((~staying).sum()) // 2,
        residual_variance_before=verdict.before,
        residual_variance_after=verdict.after,
        reason=verdict.reason,
    )
    nearest = places_in(kept, plain.graph.size)[anchors(plain.graph, kept).vertices]
    return Denoised(report, smaller, plain.counts[kept], kept, nearest)


def repair_graph(
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    strengths: StepResult[EdgeStrengths],
    plain_fit: StepResult[PlainFit],
    k: int | None,
    seed: int,
) -> Denoised:
    """The default: a repair, if the guard accepts one. The rows that it keeps are then joined to
    their `k` nearest, or without `k` as in the plain graph, which is that of a radius."""
    plain = graph.load()
    access = ListedPoints(open_searcher(stored_points), lists.load())
    point_strengths = strengths.read.strengths.sum(axis=1)
    verdict = guarded_repair(
        plain.graph, plain_fit.read.misfits, access.lists, point_strengths, access, seed
    )
    if verdict.kept is None:
        return _outcome(plain, verdict)
    kept, repaired = verdict.kept
    if k is None:
        wanted = subgraph(plain.graph, kept).edges()
    else:
        wanted = list_edges(lists_among(kept, k, access))
    return _outcome(plain, verdict._replace(kept=Subgraph(kept, rewired(repaired, wanted))))


def apply_thresholds(
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    strengths: StepResult[EdgeStrengths],
    before: float,
    edge_share: float,
    point_share: float,
    seed: int,
) -> Denoised:
    """Denoise by the user's own thresholds, with no guard."""
    plain = graph.load()
    access = ListedPoints(open_searcher(stored_points), lists.load())
    kept = by_thresholds(
        plain.graph, access.lists, strengths.read.strengths, edge_share, point_share, access
    )
    if kept is None:
        return keep_plain_graph(before, "nothing is below the thresholds")
    if len(kept.vertices) < 3:
        raise InputError(
            f"{opt.edge_threshold} {edge_share:g} and {opt.point_threshold} {point_share:g} "
            "leave no graph to embed. They are shares of the median strength: give lower ones, "
            "such as 0.5."
        )
    after = quick_fit(kept.graph, seed).plane_misfit
    return _outcome(plain, Verdict(kept, before, after, "they are below the thresholds"))


def denoise(
    run: Runner,
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    settings: Settings,
) -> StepResult[Denoised]:
    seed = settings.seed
    bands = strength_bands(stored_points)
    plain_fit = run(DENOISE.once(measure_misfit, graph, seed))
    before = float(plain_fit.read.misfits[1])
    if settings.edge_threshold is not None or settings.point_threshold is not None:
        strengths = run(DENOISE.each(bands, measure_strengths, stored_points, lists))
        edge_share = settings.edge_threshold or 0.0
        point_share = settings.point_threshold or 0.0
        return run(
            DENOISE.once(
                apply_thresholds,
                stored_points,
                lists,
                graph,
                strengths,
                before,
                edge_share,
                point_share,
                seed,
            )
        )
    if stored_points.size < DENOISING.fewest_rows:
        return run(DENOISE.once(keep_plain_graph, before, "there are too few rows to judge"))
    if before < DENOISING.good_fit:
        return run(DENOISE.once(keep_plain_graph, before, "the plain graph already fits well"))
    nearest = replace(lists, count=DENOISING.strength_neighbors)
    strengths = run(DENOISE.each(bands, measure_strengths, stored_points, nearest))
    k = None
    if not settings.radius:
        k = max(settings.neighbors, DENOISING.repair_neighbors)
    return run(
        DENOISE.once(repair_graph, stored_points, lists, graph, strengths, plain_fit, k, seed)
    )


def _cost(sizes: Sizes) -> Cost:
    # The plain graph, the candidates, their edge lists, and the quick fits of each.
    alone = 7 * sizes.graph + sizes.batch + sizes.searching
    return Cost(2 * sizes.graph, alone, disk=sizes.lists + sizes.graph)


DENOISE = Stage("denoise", 9, _cost)
