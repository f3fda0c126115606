"""What a method's recipe returns."""

from dataclasses import dataclass

from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import Diagnostics, HasCoordinates
from isodask.recipes.denoise import Denoised
from isodask.recipes.graph import HasGraph, NeighborGraph
from isodask.recipes.stress.scaling import StressFit
from isodask.store.results import StepResult


@dataclass(frozen=True)
class Fit:
    """A finished fit, still in the store."""

    stored_points: StoredPoints
    #: Every vertex's coordinates.
    placed: StepResult[HasCoordinates]
    diagnostics: Diagnostics
    #: The method's own solution. Its rule for new rows knows what record that is.
    solved: StepResult[object]
    #: Of a method that takes neighbours.
    lists: StoredLists | None = None
    plain_graph: StepResult[NeighborGraph] | None = None
    #: Of a method that denoises.
    denoised: StepResult[Denoised] | None = None
    #: Of a method that minimises stress.
    stress: StressFit | None = None

    @property
    def components(self) -> int:
        """Of the neighbour graph, before any were joined. It is 1 if there is no graph."""
        if self.plain_graph is None:
            return 1
        return self.plain_graph.read.health.components

    @property
    def detached(self) -> float:
        """The share of the vertices that lie outside the largest of those."""
        if self.plain_graph is None:
            return 0.0
        health = self.plain_graph.read.health
        return 1 - health.largest_component / health.vertices

    @property
    def is_repaired(self) -> bool:
        return self.denoised is not None and self.denoised.read.report.applied

    @property
    def graph(self) -> StepResult[HasGraph] | None:
        """The one that was embedded."""
        return self.denoised if self.is_repaired else self.plain_graph
