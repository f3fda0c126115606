"""What a method's recipe returns."""

from dataclasses import dataclass

from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import Diagnostics, HasCoordinates
from isodask.recipes.denoise import Denoised
from isodask.recipes.graph import HasGraph, NeighborGraph
from isodask.recipes.neighbors.search import StoredLists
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

    @property
    def is_repaired(self) -> bool:
        return self.denoised is not None and self.denoised.read.report.applied

    @property
    def graph(self) -> StepResult[HasGraph] | None:
        """The one that was embedded."""
        return self.denoised if self.is_repaired else self.plain_graph
