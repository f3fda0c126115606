"""The denoise and generalize stages."""

from dataclasses import dataclass

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.points import Points, Space
from isodask.recipes.graph import Links, links_among
from isodask.recipes.prepare import BAND_ROWS
from isodask.settings import Settings
from isodask.store.blocks import Block, Stored
from isodask_stages import denoise, generalize
from isodask_stages.arrays import Array, Rows
from isodask_stages.denoise import GOOD_FIT, STRENGTH_K, Verdict
from isodask_stages.errors import InputError
from isodask_stages.graph import Edges, Graph, among, places_in
from isodask_stages.neighbors import Lists
from isodask_stages.snn import edge_strengths
from isodask_stages.weights import barycentric, combine


@dataclass(frozen=True)
class _Surroundings:
    points: Points
    lists: Lists

    def nearest_among(self, allowed: Array, k: int, vertices: Array | None = None) -> Lists:
        """Most vertices find k allowed ones in their stored lists. Only the rest search again."""
        vertices = allowed if vertices is None else vertices
        is_allowed, known = np.zeros(self.points.size, bool), self.lists.at(vertices)
        is_allowed[allowed] = True
        usable = is_allowed[known.vertices]
        first = np.argsort(~usable, axis=1, kind="stable")[:, :k]
        found = Lists(*(np.take_along_axis(array, first, 1) for array in known))
        if len(short := np.flatnonzero(usable.sum(axis=1) < k)):
            tags = self.points.own_tags(is_allowed)
            again = self.points.neighbors_of(vertices[short], tags, k, alike=1)
            found.vertices[short], found.distances[short] = again
        return found

    def links(self, allowed: Array) -> Links:
        return links_among(self.points, allowed)

    def take(self, vertices: Array) -> Rows:
        return self.points.take(vertices)


def _bands(space: Space) -> int:
    return min(32, -(-space.size // BAND_ROWS))


def judge(graph: Stored, seed: int) -> Block:
    return {"misfit": denoise.quick_fit(graph.load(Graph), seed).misfit}


def measure_strengths(band: int, space: Space, lists: Stored, neighbors: int) -> Block:
    rows = np.array_split(np.arange(space.size), _bands(space))[band]
    nearest = np.ascontiguousarray(lists["vertices"][:, :neighbors])
    return {"strengths": edge_strengths(nearest, rows)[0].astype(np.float32)}


def _report(verdict: Verdict, rows: int = 0, edges: int = 0) -> Block:
    return {
        "applied": verdict.kept is not None,
        "rows_removed": rows,
        "edges_removed": edges,
        "residual_variance_before": verdict.before,
        "residual_variance_after": verdict.after if verdict.kept else None,
        "reason": verdict.reason,
    }


def _outcome(graph: Stored, plain: Graph, verdict: Verdict) -> Block:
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
        "anchors": places_in(kept, plain.size)[generalize.anchors(plain, kept).vertices],
        "size": len(kept),
        "report": _report(verdict, rows, edges),
    }


def repair(
    space: Space, lists: Stored, graph: Stored, strengths: Stored, before: float, seed: int
) -> Block:
    plain, around = graph.load(Graph), _Surroundings(space.open(), lists.load(Lists))
    points = strengths["strengths"].sum(axis=1)
    return _outcome(graph, plain, denoise.repair(plain, before, around.lists, points, around, seed))


def apply_thresholds(
    space: Space,
    lists: Stored,
    graph: Stored,
    strengths: Stored,
    before: float,
    thresholds: tuple[float, float],
    seed: int,
) -> Block:
    plain, around = graph.load(Graph), _Surroundings(space.open(), lists.load(Lists))
    kept = denoise.by_thresholds(plain, around.lists, strengths["strengths"], thresholds, around)
    if kept is None:
        return leave_alone(before, "nothing is below the thresholds")
    if len(kept.vertices) < 3:
        raise InputError(
            f"--edge-threshold {thresholds[0]:g} and --point-threshold {thresholds[1]:g} leave no "
            "graph to embed. They are shares of the median strength: give lower ones, such as 0.5."
        )
    after = denoise.quick_fit(kept.graph, seed).misfit
    return _outcome(graph, plain, Verdict(kept, before, after, "they are below the thresholds"))


def leave_alone(before: float, reason: str) -> Block:
    return {"report": _report(Verdict(None, before, None, reason))}


def clean(run: Runner, space: Space, lists: Stored, graph: Stored, settings: Settings) -> Stored:
    """A step with a `report`; and, if that says `applied`, with a smaller graph."""
    seed, given = settings.seed, (settings.edge_threshold, settings.point_threshold)
    before = run(once("denoise", judge, graph, seed)).values()["misfit"]
    if given != (None, None):
        k, thresholds = max(STRENGTH_K, settings.neighbors), (given[0] or 0.0, given[1] or 0.0)
        strengths = run(each("denoise", _bands(space), measure_strengths, space, lists, k))
        arguments = space, lists, graph, strengths, before, thresholds, seed
        return run(once("denoise", apply_thresholds, *arguments))
    if space.size <= STRENGTH_K:
        return run(once("denoise", leave_alone, before, "there are too few rows to judge"))
    if before < GOOD_FIT:
        return run(once("denoise", leave_alone, before, "the plain graph already fits well"))
    strengths = run(each("denoise", _bands(space), measure_strengths, space, lists, STRENGTH_K))
    return run(once("denoise", repair, space, lists, graph, strengths, before, seed))


def score_and_place(band: int, space: Space, lists: Stored, cleaned: Stored, axes: Stored) -> Block:
    """Coordinates and outlier scores for a band of vertices."""
    points, coordinates = space.open(), axes["coordinates"]
    vertices = np.array_split(np.arange(space.size), _bands(space))[band]
    applied = cleaned.values()["report"]["applied"]
    kept = cleaned["kept"] if applied else np.arange(space.size)
    k = min(generalize.SUPPORT, len(kept) - 1)
    near = _Surroundings(points, lists.load(Lists)).nearest_among(kept, k, vertices).vertices
    grams = points.grams(lambda part: points.take(vertices[part]), near)
    scores = [generalize.plane_distances(part, space.chunks.shape.features) for part in grams]
    places = places_in(kept, space.size)[vertices]
    placed, removed = coordinates[places], vertices[places < 0]
    if len(removed):
        support = generalize.nearest_along(
            cleaned.load(Graph), cleaned["anchors"][removed], generalize.SUPPORT
        )
        grams = points.grams(lambda part: points.take(removed[part]), kept[support])
        weights = [barycentric(part, generalize.SUPPORT_REGULARISATION) for part in grams]
        placed[places < 0] = combine(np.concatenate(weights), coordinates[support])
    return {"coordinates": placed, "denoised": places < 0, "outlier_score": np.concatenate(scores)}


def restore_removed(
    run: Runner, space: Space, lists: Stored, cleaned: Stored, axes: Stored
) -> Stored:
    return run(each("generalize", _bands(space), score_and_place, space, lists, cleaned, axes))
