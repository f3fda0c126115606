"""The paths stage, and MDS's distances stage: the triangle of squared distances."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.engine.steps import Step, each, once
from isodask.points import Space
from isodask.settings import Settings
from isodask.store.blocks import Block, Stored
from isodask_stages import references
from isodask_stages.arrays import Array
from isodask_stages.centering import survey
from isodask_stages.errors import InputError
from isodask_stages.graph import Graph
from isodask_stages.paths import Layout, Sweeper, arrange, unit_of
from isodask_stages.triangle import Triangle

_thread = threading.local()


@dataclass(frozen=True)
class Squares:
    triangle: Triangle
    #: `order` (the vertex in each row of the matrix), `counts` in that order, and `unit`.
    ordering: Stored
    blocks: Stored
    dtype: str


def triangle_of(size: int, landmarks: int | None) -> Triangle:
    return Triangle(size, min(landmarks or size, size))


def _sources_first(order: Array, counts: Array, triangle: Triangle, seed: int) -> Block:
    is_source = np.zeros(triangle.size, bool)
    is_source[np.random.default_rng(seed).permutation(triangle.size)[: triangle.sources]] = True
    places = np.argsort(~is_source[order], kind="stable").astype(np.int32)
    return {"places": places, "order": order[places], "counts": counts[order[places]]}


def _surveyed(triangle: Triangle, block: int, squares: Array, ordering: Stored, seed: int) -> Block:
    found = survey(triangle, block, squares, ordering["counts"], seed)
    return {"squares": squares, **found._asdict()}


def lay_out(graph: Stored, triangle: Triangle, dtype: str, seed: int) -> Block:
    layout = arrange(graph.load(Graph), triangle.sources, dtype)
    return {**layout._asdict(), **_sources_first(layout.vertices, graph["counts"], triangle, seed)}


def _room(triangle: Triangle, dtype: np.dtype[Any]) -> Array:
    """This thread's buffer for a block, which is written before its next task begins.
    Fresh memory costs more to fault in than a contracted graph costs to sweep."""
    size = triangle.size * triangle.width * dtype.itemsize
    if len(getattr(_thread, "room", ())) < size:
        _thread.room = np.empty(size, np.uint8)
    return _thread.room[:size].view(dtype)


def sweep(block: int, ordering: Stored, triangle: Triangle, seed: int) -> Block:
    (first, last), places = triangle.span(block), ordering["places"]
    layout = ordering.load(Layout)
    room = _room(triangle, layout.weights.dtype)
    squares = Sweeper(layout).squared_block(places[first:last], places[first:], room)
    return _surveyed(triangle, block, squares, ordering, seed)


def run_floyd(graph: Stored, ordering: Stored, triangle: Triangle) -> Block:
    """Floyd's method cannot be split by source, so it runs once, and each block takes its part."""
    order = ordering["order"]
    found = references.distances_from(graph.load(Graph), order[: triangle.sources], "floyd")
    return {f"block{i}": found[slice(*triangle.span(i))] for i in range(triangle.blocks)}


def look_up_paths(
    block: int, graph: Stored, ordering: Stored, triangle: Triangle, seed: int, path_method: str
) -> Block:
    """By a reference method. For `floyd`, `graph` holds its result."""
    (first, last), order = triangle.span(block), ordering["order"]
    if path_method == "floyd":
        found = graph[f"block{block}"]
    else:
        found = references.distances_from(graph.load(Graph), order[first:last], path_method)
    squares = (found[:, order[first:]].T / ordering["unit"]) ** 2
    squares = np.ascontiguousarray(squares, ordering["weights"].dtype)
    return _surveyed(triangle, block, squares, ordering, seed)


def _check_disk(run: Runner, step: Step, size: float) -> None:
    if size > (free := run.store.files.free() + run.store.size(step.name)):
        raise InputError(
            "Some axes are too small beside the first for float32, and the paths in float64 need "
            f"about {show_size(size)} more disk, where the store has room for {show_size(free)}. "
            "Make room, ask for fewer --dims, or approximate with --landmarks."
        )


def shortest_paths(
    run: Runner, graph: Stored, triangle: Triangle, dtype: str, settings: Settings
) -> Squares:
    seed, method = settings.seed, settings.path_method
    ordering = run(once("paths", lay_out, graph, triangle, dtype, seed))
    if method == "fast":
        blocks = each("paths", triangle.blocks, sweep, ordering, triangle, seed)
    else:
        if method == "floyd":
            graph = run(once("paths", run_floyd, graph, ordering, triangle))
        blocks = each(
            "paths", triangle.blocks, look_up_paths, graph, ordering, triangle, seed, method
        )
    if dtype == "float64":  # The plan that admitted the job may have counted on float32.
        _check_disk(run, blocks, 8.0 * triangle.entries)
    return Squares(triangle, ordering, run(blocks), dtype)


def order_vertices(space: Space, triangle: Triangle, seed: int) -> Block:
    everyone = np.arange(space.size, dtype=np.int32)
    unit = unit_of(space.open().distances(everyone, everyone[:1]).max())
    return {**_sources_first(everyone, space.vertices["counts"], triangle, seed), "unit": unit}


def measure(block: int, space: Space, ordering: Stored, triangle: Triangle, seed: int) -> Block:
    (first, last), order = triangle.span(block), ordering["order"]
    squares = (space.open().distances(order[first:], order[first:last]) / ordering["unit"]) ** 2
    return _surveyed(triangle, block, squares, ordering, seed)


def direct_distances(run: Runner, space: Space, settings: Settings) -> Squares:
    triangle = triangle_of(space.size, settings.landmarks)
    ordering = run(once("distances", order_vertices, space, triangle, settings.seed))
    blocks = each("distances", triangle.blocks, measure, space, ordering, triangle, settings.seed)
    return Squares(triangle, ordering, run(blocks), "float64")
