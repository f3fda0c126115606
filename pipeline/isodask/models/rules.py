"""The rules that place new rows. Each holds what it needs from the fit, and none sees labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np

from isodask.models.placing import TrainingMap
from isodask.models.schema import Indices, Lengths, NotNegative, Numbers, OneOf, Part, require
from isodask.recipes.eigen.classical.solution import Scaling
from isodask.recipes.eigen.linear.axes import LinearAxes
from isodask.recipes.eigen.local import LocalMap
from isodask.recipes.fit import Fit
from isodask.recipes.stress.stage import Ordination
from isodask.settings.groups import LARGEST
from isodask_stages import generalize
from isodask_stages.arrays import Array, Rows, spans
from isodask_stages.errors import RowError
from isodask_stages.graph import Graph, places_in
from isodask_stages.neighbors.lists import NeighborLists, Tags, empty_lists
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.dijkstra import nearest_along
from isodask_stages.paths.layout import Layout
from isodask_stages.preparation.centred import Centred
from isodask_stages.stress.levels import MOST_LEVELS, Disparities
from isodask_stages.stress.pairs import WeightedMap
from isodask_stages.stress.placing import FixedMap, place_by_stress, rows_at_once
from isodask_stages.weights import LLE_REGULARISATION

#: A new row's distances are measured to so many sources at once.
_SOURCES_AT_ONCE = 2048


@dataclass
class Rule(Part, ABC):
    #: What a method's record and a model file call it.
    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def of(cls, fit: Fit) -> Self: ...

    @abstractmethod
    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        """The coordinates of some tiles of prepared rows, in order."""

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """A distance that is usual between training rows."""
        if graph is None:
            lengths = np.abs(coordinates[:, 0])
        else:
            lengths = graph.weights
        if not lengths.any():
            return np.inf
        return float(np.median(lengths[lengths > 0]))


@dataclass
class Linear(Rule):
    """Project on the axes."""

    name = "linear"
    mean: Annotated[Array, Numbers("float64", "features")]
    axes: Annotated[Array, Numbers("float64", "features", "dims")]
    #: For axes that are not orthogonal: the regression of the rows on their coordinates.
    loadings: Annotated[Array | None, Numbers("float64", "features", "dims")] = None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(LinearAxes).read
        return cls(solved.mean, solved.axes, solved.loadings)

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            yield Centred(rows, self.mean).times(self.axes)

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """No row is too far to project."""
        return np.inf

    @cached_property
    def _plane(self) -> Array:
        """The orthonormal axes that are nearest to `axes`. An axis that is zero stays so."""
        left, values, right = np.linalg.svd(self.axes, full_matrices=False)
        return (left * (values > 1e-12 * values.max())) @ right

    def outlines(self, rows: Rows) -> Array:
        """Each row's place in the plane of the axes, and then its distance from that plane."""
        centred = Centred(rows, self.mean)
        places = centred.times(self._plane)
        heights = np.sqrt(np.maximum(centred.squares() - (places**2).sum(axis=1), 0))
        return np.column_stack([places, heights])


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


@dataclass
class Along(Rule):
    """Like a row that denoising removed: from rows that are near along the repaired graph, so
    never across a fold."""

    name = "along"
    #: The vertices that the repaired graph joins.
    kept: Annotated[Array, Indices("int64", "joined", into="vertices", distinct=True)]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert fit.denoised
        return cls(fit.denoised.read.kept)

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        assert training.graph is not None
        places = places_in(self.kept, training.points.size)
        for rows in tiles:
            anchors = training.search(rows, 1, allowed=places >= 0).vertices[:, 0]
            support = nearest_along(training.graph, places[anchors], generalize.SUPPORT)
            yield training.rebuild(rows, self.kept[support], generalize.SUPPORT_REGULARISATION)


@dataclass
class Barycentric(Rule):
    """LLE's rule: the weights that rebuild a row from its neighbours also place it."""

    name = "barycentric"

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls()

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            yield training.rebuild(rows, training.neighbors(rows).vertices, LLE_REGULARISATION)


@dataclass
class Supervised(Rule):
    """Kernel regression on the neighbours' coordinates, as a new row has no label to go by."""

    name = "supervised"
    bandwidth: Annotated[float, NotNegative()]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert fit.lists
        return cls(fit.lists.step.read.bandwidth)

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            yield generalize.regress(training.coordinates, training.neighbors(rows), self.bandwidth)

    def left_out(self, training: TrainingMap, vertices: Array, groups: Array) -> Array:
        """Where these vertices would go, were their whole groups new. `groups` has every
        vertex's."""
        searcher = training.searcher
        others = training.points.size - np.bincount(groups).max()
        if not others:
            return training.coordinates[vertices]
        k = min(training.settings.neighbors, others)
        lists = searcher.neighbors_of(vertices, Tags.of(searcher.points.size, apart=groups), k)
        return generalize.regress(training.coordinates, lists, self.bandwidth)

    def spacing(self, coordinates: Array, graph: Graph | None) -> float:
        """A supervised graph's weights are no distances."""
        return float(np.sqrt(self.bandwidth))


@dataclass
class Extension(Rule):
    """Nyström's extension of the Laplacian's eigenvectors, within each component of the graph."""

    name = "nystrom"
    centres: Annotated[Array, Numbers("float64", "components", "dims")]
    piece_values: Annotated[Array, Numbers("float64", "components", "dims")]
    components: Annotated[Array, Indices("int32", "vertices", into="components")]
    counts: Annotated[Array, Numbers("int32", "vertices")]
    width: Annotated[float, NotNegative()]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert fit.graph
        solved = fit.solved.expect(LocalMap).read
        return cls(
            centres=solved.centres,
            piece_values=solved.piece_values,
            components=solved.components,
            counts=fit.graph.read.counts,
            width=solved.width,
        )

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        known = generalize.Nystrom(
            self.components, self.centres, self.piece_values, self.counts, self.width
        )
        for rows in tiles:
            yield generalize.extend(known, training.coordinates, training.neighbors(rows))


_ALL: tuple[type[Rule], ...] = (
    Linear,
    Direct,
    LeastStress,
    Geodesic,
    Along,
    Barycentric,
    Supervised,
    Extension,
)
RULES = {rule.name: rule for rule in _ALL}
