"""The paths stage: the triangle of squared geodesic distances, which are shortest paths."""

import threading
from typing import Any

import numpy as np

from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.centering import (
    SquaredDistances,
    first_dtype,
    ordering_block,
    triangle_block,
    triangle_bytes,
)
from isodask.recipes.sizes import FLOAT32, FLOAT64, INT32, INT64, NEIGHBOR, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.graph import Graph
from isodask_stages.paths.scipy_networkx import distances_from
from isodask_stages.paths.sweep import CONTRACT_FROM, Layout, Sweeper, arrange
from isodask_stages.triangle import Triangle

#: Bytes of an edge's dictionaries.
_NETWORKX_EDGE = 250
_thread = threading.local()


def lay_out(graph: StepResult, triangle: Triangle, dtype: str, seed: int) -> Block:
    layout = arrange(graph.load(Graph), triangle.sources, dtype)
    return {**layout._asdict(), **ordering_block(layout.vertices, graph["counts"], triangle, seed)}


def _block_buffer(triangle: Triangle, dtype: np.dtype[Any]) -> Array:
    """This thread's buffer for a block, which is written before its next task begins.
    Fresh memory costs more to fault in than a contracted graph costs to sweep."""
    size = triangle.size * triangle.width * dtype.itemsize
    if len(getattr(_thread, "buffer", ())) < size:
        _thread.buffer = np.empty(size, np.uint8)
    return _thread.buffer[:size].view(dtype)


def sweep(block: int, ordering: StepResult, triangle: Triangle, seed: int) -> Block:
    (first, last), places = triangle.span(block), ordering["places"]
    layout = ordering.load(Layout)
    buffer = _block_buffer(triangle, layout.weights.dtype)
    squares = Sweeper(layout).squared_block(places[first:last], places[first:], buffer)
    return triangle_block(triangle, block, squares, ordering, seed)


def run_floyd(graph: StepResult, ordering: StepResult, triangle: Triangle) -> Block:
    """Floyd's method cannot be split by source, so it runs once, and each block takes its part."""
    order = ordering["order"]
    found = distances_from(graph.load(Graph), order[: triangle.sources], "floyd")
    return {f"block{i}": found[slice(*triangle.span(i))] for i in range(triangle.blocks)}


def look_up_paths(
    block: int,
    graph: StepResult,
    ordering: StepResult,
    triangle: Triangle,
    seed: int,
    path_method: str,
) -> Block:
    """By a reference method. For `floyd`, `graph` holds its result."""
    (first, last), order = triangle.span(block), ordering["order"]
    if path_method == "floyd":
        found = graph[f"block{block}"]
    else:
        found = distances_from(graph.load(Graph), order[first:last], path_method)
    squares = (found[:, order[first:]].T / ordering["unit"]) ** 2
    squares = np.ascontiguousarray(squares, ordering["weights"].dtype)
    return triangle_block(triangle, block, squares, ordering, seed)


def _check_disk(run: Runner, step: Step, size: float) -> None:
    if size > (free := run.store.files.free() + run.store.size(step.name)):
        raise InputError(
            "Some axes are too small beside the first for float32, and the paths in float64 need "
            f"about {show_size(size)} more disk, where the store has room for {show_size(free)}. "
            f"Make room, ask for fewer {opt.dims}, or approximate with {opt.landmarks}."
        )


def shortest_paths(
    run: Runner, graph: StepResult, triangle: Triangle, dtype: str, settings: Settings
) -> SquaredDistances:
    """The squared geodesic distances from the sources, a block of sources to a task."""
    seed, method = settings.seed, settings.path_method
    ordering = run(PATHS.once(lay_out, graph, triangle, dtype, seed))
    if method == "fast":
        blocks = PATHS.each(triangle.blocks, sweep, ordering, triangle, seed)
    else:
        if method == "floyd":
            graph = run(PATHS.once(run_floyd, graph, ordering, triangle))
        blocks = PATHS.each(triangle.blocks, look_up_paths, graph, ordering, triangle, seed, method)
    if dtype == "float64":  # The plan that admitted the job may have counted on float32.
        _check_disk(run, blocks, 8.0 * triangle.entries)
    return SquaredDistances(triangle, ordering, run(blocks), dtype)


def _cost(sizes: Sizes) -> Cost:
    """Memory allows for float64, as only the solution shows whether the paths need it."""
    triangle, method = sizes.triangle, sizes.settings.path_method
    block, layout = FLOAT64 * sizes.n * triangle.width, sizes.graph + 2 * INT32 * sizes.n
    task = block + layout + 2 * sizes.sweep + 3 * INT32 * sizes.n
    arranging = 3.75 * sizes.graph + 6 * INT64 * sizes.n  # The graph, as it is renumbered.
    if triangle.sources >= CONTRACT_FROM:
        growing_edge_lists, grouping_sources = 4.6 * sizes.graph, 3 * sizes.sweep
        arranging += growing_edge_lists + grouping_sources
    stored_layout = sizes.edges * (INT32 + FLOAT32) * 1.1 + sizes.n * (INT64 + 2 * INT32)
    disk = triangle_bytes(triangle, first_dtype(triangle)) + stored_layout
    if method != "fast":
        edge = _NETWORKX_EDGE if method == "networkx" else 3 * NEIGHBOR
        task += 3 * block + sizes.edges * edge
    if method == "floyd":
        from_sources = FLOAT64 * triangle.sources * sizes.n
        arranging, disk = (FLOAT64 + 1) * sizes.n**2 + from_sources, disk + from_sources
    return Cost(task, arranging, disk)


PATHS = Stage("paths", 2, _cost)
