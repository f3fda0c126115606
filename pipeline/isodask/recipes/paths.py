"""The paths stage: geodesic distances, which are the graph's shortest paths."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.sizes import FLOAT32, FLOAT64, INT32, INT64, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.matrix.distances import Batches, Distances, in_batches, ordering_block
from isodask.recipes.matrix.landmarks import block_memory, stored_bytes
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.paths.quantisation import choose_step, quantised
from isodask_stages.paths.scipy_networkx import distances_from
from isodask_stages.paths.sweep import Layout, Sweeper, arrange, effort_for

#: Bytes of an edge's dictionaries.
_NETWORKX_EDGE = 250
_REFERENCE_SOURCES = 256


def lay_out(graph: StepResult, effort: int, dtype: str, seed: int) -> Block:
    layout = arrange(graph.load(Graph), effort, dtype)
    batches = Sweeper(layout).batches
    return layout._asdict() | ordering_block(
        layout.vertices, graph["counts"], layout.unit, batches, seed
    )


def run_floyd(graph: StepResult, ordering: StepResult) -> Block:
    """Floyd's method cannot be split by source, so it runs once, and each task takes its part."""
    found = distances_from(graph.load(Graph), ordering["order"], "floyd")
    starts = range(0, len(found), _REFERENCE_SOURCES)
    return {f"from{i}": found[first : first + _REFERENCE_SOURCES] for i, first in enumerate(starts)}


def _cost(sizes: Sizes) -> Cost:
    """Memory allows for float64, as only the solution shows whether the paths need it."""
    method = sizes.settings.path_method
    task = block_memory(sizes, FLOAT64) + sweep_memory(sizes)
    arranging = 3.75 * sizes.graph + 6 * INT64 * sizes.n  # The graph, as it is renumbered.
    if effort_for(sizes.sources, sizes.n):
        growing_edge_lists, grouping_sources = 4.6 * sizes.graph, 3 * sizes.sweep
        arranging += growing_edge_lists + grouping_sources
    stored_layout = sizes.most_edges * (INT32 + FLOAT32) + sizes.n * (INT64 + 2 * INT32)
    disk = stored_bytes(sizes, sizes.dtype) + stored_layout
    if method == "floyd":
        arranging, disk = (2 * FLOAT64 + 1) * sizes.n**2, disk + FLOAT64 * sizes.n**2
    return Cost(task, arranging, disk)


def sweep_memory(sizes: Sizes) -> float:
    """What `Geodesics.open` holds."""
    method, layout = sizes.settings.path_method, sizes.graph + 2 * INT32 * sizes.n
    if method == "fast":
        return layout + 2 * sizes.sweep + 3 * INT32 * sizes.n
    edge = _NETWORKX_EDGE if method == "networkx" else 3 * NEIGHBOR
    return layout + 3 * FLOAT64 * sizes.n * _REFERENCE_SOURCES + sizes.edges * edge


PATHS = Stage("paths", 4, _cost)


@dataclass(frozen=True)
class Geodesics(Distances):
    """By the sweep. The ordering's step holds its `Layout`."""

    stage = PATHS

    def open(self) -> Batches:
        layout = self.ordering.load(Layout)
        return Sweeper(quantised(layout, self.grain) if self.grain else layout).batches

    def quantisation_step_for(self, variances: Array) -> float:
        if self.dtype != "float32":
            return 0.0
        return choose_step(self.ordering.load(Layout), self.ordering["longest"], variances)

    def expense(self) -> Literal["slight", "moderate"]:
        return "slight" if self.ordering["core"] < self.size / 4 else "moderate"


@dataclass(frozen=True)
class ReferenceGeodesics(Distances):
    """By SciPy or NetworkX. For `floyd`, `graph` holds its result."""

    stage = PATHS

    graph: StepResult
    path_method: str

    def _from(self, sources: Array) -> Array:
        """sources × vertices."""
        if self.path_method != "floyd":
            vertices = self.ordering["order"][sources]
            return distances_from(self.graph.load(Graph), vertices, self.path_method)
        parts, within = np.divmod(sources, _REFERENCE_SOURCES)
        return np.vstack([self.graph[f"from{i}"][within[parts == i]] for i in np.unique(parts)])

    def open(self) -> Batches:
        order, unit = self.ordering["order"], self.ordering["unit"]

        def measure(sources: Array, first_row: int) -> Array:
            return (self._from(sources)[:, order[first_row:]].T / unit).astype(self.dtype)

        return partial(in_batches, measure, _REFERENCE_SOURCES)


def geodesics(
    run: Runner, graph: StepResult, size: int, sources: int, dtype: str, settings: Settings
) -> Distances:
    """With the graph laid out for sweeps from so many sources."""
    effort = effort_for(sources, size)
    ordering = run(PATHS.once(lay_out, graph, effort, dtype, settings.seed))
    if settings.path_method == "fast":
        return Geodesics(ordering, size, dtype)
    if settings.path_method == "floyd":
        graph = run(PATHS.once(run_floyd, graph, ordering))
    return ReferenceGeodesics(ordering, size, dtype, graph, settings.path_method)
