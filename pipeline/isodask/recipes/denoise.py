"""The denoise stage: a smaller graph without short circuits, or the reason why there is none."""

from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.inputs.searching import Searcher, open_searcher
from isodask.recipes.base.sizes import FLOAT32, INT32, INT64, MB, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.graph import Links, links_among
from isodask.recipes.neighbors.search import StoredLists
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.denoise.fit import GOOD_FIT, plain_misfits, quick_fit
from isodask_stages.denoise.guard import Verdict, guarded_repair
from isodask_stages.denoise.repair import FEWEST_ROWS, STRENGTH_K, by_thresholds
from isodask_stages.denoise.snn import edge_strengths
from isodask_stages.errors import InputError, opt
from isodask_stages.graph import Edges, Graph, among, places_in
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.dijkstra import anchors
from isodask_stages.thresholds import THRESHOLDS


@dataclass(frozen=True)
class ListedPoints:
    """The `RowAccess` of points whose nearest neighbours are listed already."""

    searcher: Searcher
    lists: NeighborLists

    def nearest_among(self, allowed: Array, k: int, vertices: Array | None = None) -> NeighborLists:
        """Most vertices find k allowed ones in their stored lists. Only the rest search again."""
        vertices = allowed if vertices is None else vertices
        is_allowed, known = np.zeros(self.searcher.points.size, bool), self.lists.at(vertices)
        is_allowed[allowed] = True
        usable = is_allowed[known.vertices]
        first = np.argsort(~usable, axis=1, kind="stable")[:, :k]
        found = NeighborLists(*(np.take_along_axis(array, first, 1) for array in known))
        if len(short := np.flatnonzero(usable.sum(axis=1) < k)):
            tags = self.searcher.tags(is_allowed)
            again = self.searcher.neighbors_of(vertices[short], tags, k, alike=1)
            found.vertices[short], found.distances[short] = again
        return found

    def links(self, allowed: Array) -> Links:
        return links_among(self.searcher, allowed)

    def squares_among(self, vertices: Array) -> Array:
        return self.searcher.points.squares_among(vertices)


def strength_bands(stored_points: StoredPoints) -> int:
    return min(32, -(-stored_points.size // THRESHOLDS.band_rows))


def measure_misfit(graph: StepResult, seed: int) -> Block:
    return {"misfits": plain_misfits(graph.load(Graph), seed).tolist()}


def measure_strengths(band: int, stored_points: StoredPoints, lists: StoredLists) -> Block:
    rows = np.array_split(np.arange(stored_points.size), strength_bands(stored_points))[band]
    return {"strengths": edge_strengths(lists.vertices(), rows)[0].astype(np.float32)}


def _report(verdict: Verdict, rows: int = 0, edges: int = 0) -> Block:
    return {
        "applied": verdict.kept is not None,
        "rows_removed": rows,
        "edges_removed": edges,
        "residual_variance_before": verdict.before,
        "residual_variance_after": verdict.after if verdict.kept else None,
        "reason": verdict.reason,
    }


def _outcome(graph: StepResult, plain: Graph, verdict: Verdict) -> Block:
    if verdict.kept is None:
        return {"report": _report(verdict)}
    (kept, smaller), counts = verdict.kept, graph["counts"]
    tails, heads, weights = smaller.edges()
    staying = among(plain.edges(), Edges(kept[tails], kept[heads], weights))
    rows, edges = int(counts.sum() - counts[kept].sum()), int((~staying).sum()) // 2
    return {
        **smaller._asdict(),
        "counts": counts[kept],
        "kept": kept,
        "anchors": places_in(kept, plain.size)[anchors(plain, kept).vertices],
        "size": len(kept),
        "report": _report(verdict, rows, edges),
    }


def repair_graph(
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult,
    strengths: StepResult,
    misfits: list[float],
    seed: int,
) -> Block:
    """The default: repair the graph, and keep the repair only if the guard accepts it."""
    plain, access = graph.load(Graph), ListedPoints(open_searcher(stored_points), lists.load())
    points = strengths["strengths"].sum(axis=1)
    verdict = guarded_repair(plain, np.array(misfits), access.lists, points, access, seed)
    return _outcome(graph, plain, verdict)


def apply_thresholds(
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult,
    strengths: StepResult,
    before: float,
    thresholds: tuple[float, float],
    seed: int,
) -> Block:
    """Denoise by the user's own thresholds, with no guard."""
    plain, access = graph.load(Graph), ListedPoints(open_searcher(stored_points), lists.load())
    kept = by_thresholds(plain, access.lists, strengths["strengths"], thresholds, access)
    if kept is None:
        return keep_plain_graph(before, "nothing is below the thresholds")
    if len(kept.vertices) < 3:
        raise InputError(
            f"{opt.edge_threshold} {thresholds[0]:g} and {opt.point_threshold} {thresholds[1]:g} "
            "leave no graph to embed. They are shares of the median strength: give lower ones, "
            "such as 0.5."
        )
    after = quick_fit(kept.graph, seed).plane_misfit
    return _outcome(graph, plain, Verdict(kept, before, after, "they are below the thresholds"))


def keep_plain_graph(before: float, reason: str) -> Block:
    return {"report": _report(Verdict(None, before, None, reason))}


def clean(
    run: Runner,
    stored_points: StoredPoints,
    lists: StoredLists,
    graph: StepResult,
    settings: Settings,
) -> StepResult:
    """Denoise the graph. The result has a `report`, and the smaller graph if that says
    `applied`."""
    seed, given = settings.seed, (settings.edge_threshold, settings.point_threshold)
    misfits = run(DENOISE.once(measure_misfit, graph, seed)).values()["misfits"]
    before = misfits[1]  # In two dimensions.
    if given != (None, None):
        thresholds = given[0] or 0.0, given[1] or 0.0
        strengths = run(
            DENOISE.each(strength_bands(stored_points), measure_strengths, stored_points, lists)
        )
        arguments = stored_points, lists, graph, strengths, before, thresholds, seed
        return run(DENOISE.once(apply_thresholds, *arguments))
    if stored_points.size < FEWEST_ROWS:
        return run(DENOISE.once(keep_plain_graph, before, "there are too few rows to judge"))
    if before < GOOD_FIT:
        return run(DENOISE.once(keep_plain_graph, before, "the plain graph already fits well"))
    first = replace(lists, count=STRENGTH_K)
    strengths = run(
        DENOISE.each(strength_bands(stored_points), measure_strengths, stored_points, first)
    )
    return run(DENOISE.once(repair_graph, stored_points, lists, graph, strengths, misfits, seed))


def _cost(sizes: Sizes) -> Cost:
    listed = sizes.n * STRENGTH_K
    strengths, survivors_lists = listed * FLOAT32, listed * (NEIGHBOR / 2 + 3)
    # The plain graph, the supported one, two trial subgraphs, a layout, and their edge lists.
    graphs = 8.5 * sizes.graph
    graphs += sizes.edges * (NEIGHBOR + INT32 + 2 * INT64)  # The edges that the guard examines.
    quick_fits = 7 * sizes.sweep
    alone = listed * NEIGHBOR + strengths + survivors_lists + graphs + quick_fits + sizes.searching
    band_strengths = 30 * MB
    repaired_graph, kept_and_anchors = 2 * sizes.lists, 2 * INT64 * sizes.n
    disk = strengths + repaired_graph + kept_and_anchors
    return Cost(2 * listed * INT32 + band_strengths, alone, disk)


DENOISE = Stage("denoise", 5, _cost)
