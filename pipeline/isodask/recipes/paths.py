"""The paths stage: geodesic distances, which are the graph's shortest paths."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.graph import HasGraph
from isodask.recipes.matrix.distances import Distances, block_memory, rank_sources
from isodask.recipes.matrix.landmarks import landmark_bytes
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, spans
from isodask_stages.batches import measured_in_groups
from isodask_stages.eigen.classical import Ordering
from isodask_stages.eigen.landmarks import Ranking
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.layout import Layout
from isodask_stages.paths.quantisation import choose_step, quantised, suits_exact_axes
from isodask_stages.paths.scipy_networkx import distances_from
from isodask_stages.paths.sweep import Sweeper

#: SciPy and NetworkX are asked for the paths from so many sources at once.
_REFERENCE_SOURCES = 256


class LaidOutGraph(NamedTuple):
    #: As in `Sources`.
    ordering: Ordering
    ranking: Ranking
    layout: Layout
    #: The vertices that contraction left.
    core: int
    #: For paths in 16 bits, or 0.
    quantisation_step: float


class AllPaths(NamedTuple):
    #: sources × vertices, for each group of sources.
    groups: list[Array]


def lay_out(graph: StepResult[HasGraph], effort: int, dtype: str, seed: int) -> LaidOutGraph:
    layout = arrange(graph.read.graph, effort, dtype)
    ordering = Ordering(layout.vertices, graph.read.counts[layout.vertices], layout.unit)
    sources = rank_sources(ordering, Sweeper(layout).batches, seed)
    step = choose_step(layout, sources.longest)
    return LaidOutGraph(ordering, sources.ranking, layout, layout.core, step)


def run_floyd(graph: StepResult[HasGraph], laid_out: StepResult[LaidOutGraph]) -> AllPaths:
    """Floyd's method cannot be split by source, so it runs once, and each task takes its part."""
    found = distances_from(graph.read.graph, laid_out.read.ordering.order, "floyd")
    return AllPaths([found[group] for group in spans(len(found), _REFERENCE_SOURCES)])


def arranging_memory(sizes: Sizes) -> float:
    """The graph as it is renumbered and contracted, and a sweep that groups the sources."""
    return 6 * sizes.graph + sizes.batch


def sweeping_memory(sizes: Sizes) -> float:
    """In float64, as only the solution shows whether the paths need that."""
    memory = sizes.graph + sizes.batch + block_memory(sizes)
    if sizes.settings.path_method != "fast":  # NetworkX has two dictionaries for each edge.
        memory += 3 * sizes.column * _REFERENCE_SOURCES + 20 * sizes.graph
    return memory


def _cost(sizes: Sizes) -> Cost:
    alone = arranging_memory(sizes)
    disk = landmark_bytes(sizes) + sizes.graph
    if sizes.settings.path_method == "floyd":
        matrix = sizes.column * sizes.n
        alone += 3 * matrix
        disk += matrix
    return Cost(sweeping_memory(sizes), alone, disk)


PATHS = Stage("paths", 6, _cost)


@dataclass(frozen=True)
class Geodesics(Distances):
    """By the sweep."""

    stage = PATHS
    sources: StepResult[LaidOutGraph]

    def measure(self, sources: Array, later_only: bool) -> Iterator[Array]:
        layout = self.sources.read.layout
        if self.quantisation_step:
            layout = quantised(layout, self.quantisation_step)
        return Sweeper(layout).batches(sources, later_only)

    def for_landmarks(self) -> Distances:
        return replace(self, quantisation_step=self.sources.read.quantisation_step)

    def quantisation_step_for(self, variances: Array) -> float:
        step = self.sources.read.quantisation_step
        if step and suits_exact_axes(self.sources.read.layout, step, variances):
            return step
        return 0.0

    def expense(self) -> Literal["slight", "moderate"]:
        if self.sources.read.core < self.size / 4:
            return "slight"
        return "moderate"


@dataclass(frozen=True)
class ReferenceGeodesics(Distances):
    """By SciPy or NetworkX."""

    stage = PATHS
    graph: StepResult[HasGraph]
    path_method: str
    floyd: StepResult[AllPaths] | None

    def _from(self, sources: Array, order: Array) -> Array:
        """sources × vertices."""
        if self.floyd is None:
            return distances_from(self.graph.read.graph, order[sources], self.path_method)
        stored = self.floyd.read.groups
        groups, within = np.divmod(sources, _REFERENCE_SOURCES)
        return np.vstack([stored[group][within[groups == group]] for group in np.unique(groups)])

    def measure(self, sources: Array, later_only: bool) -> Iterator[Array]:
        order, _, unit = self.ordering()

        def measure_group(group: Array, first_row: int) -> Array:
            return (self._from(group, order)[:, order[first_row:]].T / unit).astype(self.dtype)

        return measured_in_groups(measure_group, _REFERENCE_SOURCES, sources, later_only)


def geodesics(
    run: Runner,
    graph: StepResult[HasGraph],
    size: int,
    sources: int,
    dtype: str,
    settings: Settings,
) -> Distances:
    """With the graph laid out for sweeps from so many sources."""
    effort = effort_for(sources, size)
    laid_out = run(PATHS.once(lay_out, graph, effort, dtype, settings.seed))
    if settings.path_method == "fast":
        return Geodesics(laid_out, size, dtype)
    floyd = None
    if settings.path_method == "floyd":
        floyd = run(PATHS.once(run_floyd, graph, laid_out))
    return ReferenceGeodesics(laid_out, size, dtype, graph, settings.path_method, floyd)
