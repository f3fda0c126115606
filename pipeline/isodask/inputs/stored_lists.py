"""A search for every vertex's neighbours: what it asks for, and where its result is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.inputs.stored_points import StoredPoints
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.metrics import Metric
from isodask_stages.neighbors.lists import NeighborLists, Tags, empty_lists


@dataclass(frozen=True)
class Query:
    """What to search for: how many neighbours, and within what radius and classes."""

    neighbors: int
    radius: float | None = None
    #: "same" or "other" restricts neighbours by class.
    classes: str = "any"

    def bound(self, metric: Metric) -> float:
        """A distance that equals the radius is within it, whatever squaring it rounds off."""
        if self.radius is None:
            return np.inf
        return metric.reduce(self.radius) * (1 + 1e-12)

    def empty(self, count: int, metric: Metric) -> NeighborLists:
        return empty_lists(count, self.neighbors, self.bound(metric))

    def tags(self, stored_points: StoredPoints) -> Tags:
        if self.classes == "any":
            return Tags.of(stored_points.size)
        labels = stored_points.vertices.read.labels
        if self.classes == "same":
            return Tags.of(stored_points.size, alike=labels)
        return Tags.of(stored_points.size, apart=labels)


class Neighbors(NamedTuple):
    """Each vertex's list."""

    vertices: Array
    distances: Array
    #: For a search within a radius: whether some list had no room for more.
    is_full: bool = False
    #: For neighbours that were chosen by class: the width of the kernel that places new rows.
    bandwidth: float = 0.0


@dataclass(frozen=True)
class StoredLists:
    """Each vertex's `count` nearest: the first of the lists that a step holds."""

    step: StepResult[Neighbors]
    count: int

    def load(self) -> NeighborLists:
        found = self.step.load()
        return NeighborLists(found.vertices, found.distances).nearest(self.count)

    def vertices(self) -> Array:
        return np.ascontiguousarray(self.step.read.vertices[:, : self.count])
