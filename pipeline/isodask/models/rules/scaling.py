"""The rules that place a new row by its distances to the sources, however far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from isodask.models.placing import TrainingMap
from isodask.models.rules.base import Rule
from isodask.models.schema import Indices, Lengths, Numbers, OneOf, require
from isodask.recipes.eigen.classical.solution import Scaling
from isodask.recipes.fit import Fit
from isodask.recipes.stress.stage import Ordination
from isodask.settings.groups import LARGEST
from isodask_stages import generalize
from isodask_stages.arrays import Array, Rows, spans
from isodask_stages.errors import RowError
from isodask_stages.graph import Graph
from isodask_stages.neighbors.lists import NeighborLists, empty_lists
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.layout import Layout
from isodask_stages.stress.levels import MOST_LEVELS, Disparities
from isodask_stages.stress.pairs import WeightedMap
from isodask_stages.stress.placing import FixedMap, place_by_stress, rows_at_once

#: A new row's distances are measured to so many sources at once.
_SOURCES_AT_ONCE = 2048


@dataclass
class Triangulation(Rule):
    """Classical scaling's rule: offset + (squared distances to the sources) × projector."""

    sources: Annotated[Array, Indices("int32", "sources", into="vertices", distinct=True)]
    projector: Annotated[Array, Numbers("float64", "sources", "dims")]
    offset: Annotated[Array, Numbers("float64", "dims")]

    def projector_by_vertex(self) -> Array:
        """Where every vertex is a source."""
        return self.projector[np.argsort(self.sources)]


@dataclass
class Direct(Triangulation):
    """Triangulate from the distances themselves."""

    name = "direct"

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(Scaling).read
        return cls(solved.sources, solved.projector, solved.offset)

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            placed = self.offset
            nearest = np.full(rows.shape[0], np.inf)
            for part in spans(len(self.sources), _SOURCES_AT_ONCE):
                distances = training.points.distances_to(rows, self.sources[part])
                placed = placed + distances**2 @ self.projector[part]
                nearest = np.minimum(nearest, distances.min(axis=1))
            training.check_reach(nearest)
            yield placed


@dataclass
class LeastStress(Rule):
    """Where the row's own stress against the sources is least."""

    name = "stress"
    sources: Annotated[Array, Indices("int32", "sources", into="vertices", distinct=True)]
    source_weights: Annotated[Array, Numbers("float64", "sources")]
    #: Of non-metric MDS: each level's floor, and the interval of its disparities.
    floors: Annotated[Array, Numbers("float64", "levels")]
    lower: Annotated[Array, Numbers("float64", "levels")]
    upper: Annotated[Array, Numbers("float64", "levels")]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(Ordination).read
        lower, upper = solved.disparities
        finite = np.minimum(upper[:-1], 2 * LARGEST)
        return cls(solved.sources, solved.weights, solved.floors, lower[:-1], finite)

    def check(self, lengths: Lengths) -> None:
        super().check(lengths)
        require(len(self.floors) <= MOST_LEVELS and (self.source_weights > 0).all(), "levels")

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        drawn = WeightedMap(training.coordinates[self.sources], self.source_weights)
        fixed_map = FixedMap(drawn, self.floors, Disparities.of(self.lower, self.upper))
        to_sources = training.points.distance_function(self.sources)
        for rows in tiles:
            nearest = np.empty(rows.shape[0])
            placed = np.empty((rows.shape[0], drawn.coordinates.shape[1]))
            for span in spans(len(placed), rows_at_once(len(self.sources))):
                try:
                    distances = to_sources(rows[span], None)
                except RowError as error:
                    raise RowError(span.start + error.position, error.problem) from None
                nearest[span] = np.fmin.reduce(distances, axis=1)
                placed[span] = place_by_stress(distances, fixed_map)
            training.check_reach(nearest)
            yield placed

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """The map of non-metric MDS need not have the units of its dissimilarities."""
        if len(self.floors):
            return float(self.floors[-1])
        return super().spacing(coordinates, graph)


@dataclass
class Geodesic(Triangulation):
    """Triangulate from the shortest paths, which enter the graph at the row's neighbours."""

    name = "geodesic"
    #: The type that the fit's paths needed.
    dtype: Annotated[str, OneOf("float32", "float64")] = "float32"
    #: The graph as it is swept, once that has been made.
    layout: Layout | None = None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(Scaling).read
        return cls(solved.sources, solved.projector, solved.offset, solved.dtype)

    def lay_out(self, graph: Graph | None) -> Layout:
        assert graph is not None
        if self.layout is None:
            self.layout = arrange(graph, effort_for(len(self.sources), graph.size), self.dtype)
        return self.layout

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        """One set of sweeps serves all the tiles, so their neighbours are gathered first."""
        found = list(map(training.neighbors, tiles))
        if not found:
            return
        lists = _joined(found)
        layout = self.lay_out(training.graph)
        if len(self.sources) < training.points.size:
            placed = generalize.sweep_from_landmarks(layout, lists, self.sources, self.projector)
        else:
            placed = generalize.sweep_from_rows(layout, lists, self.projector_by_vertex())
        yield self.offset + placed


def _joined(parts: list[NeighborLists]) -> NeighborLists:
    """Lists of different lengths as one."""
    counts, lengths = zip(*(part.vertices.shape for part in parts), strict=True)
    lists = empty_lists(sum(counts), max(lengths))
    first = 0
    for part in parts:
        count, length = part.vertices.shape
        lists.vertices[first : first + count, :length] = part.vertices
        lists.distances[first : first + count, :length] = part.distances
        first += count
    return lists
