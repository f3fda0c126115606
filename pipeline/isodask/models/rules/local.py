"""The rules that place a new row by its neighbours alone."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from isodask.models.placing import TrainingMap
from isodask.models.rules.base import Rule
from isodask.models.schema import Indices, Lengths, NotNegative, Numbers, require
from isodask.recipes.eigen.local import LocalMap
from isodask.recipes.fit import Fit
from isodask_stages import generalize
from isodask_stages.arrays import Array, Rows
from isodask_stages.diffusion import Kernel
from isodask_stages.graph import Graph, places_in
from isodask_stages.neighbors.lists import NeighborLists, Tags
from isodask_stages.paths.dijkstra import nearest_along
from isodask_stages.weights import LLE_REGULARISATION, heat_width

#: A new row of a layout joins one of so many nearest.
_CANDIDATES = 10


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
    regularisation: Annotated[float, NotNegative()] = LLE_REGULARISATION

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls()

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            yield training.rebuild(rows, training.neighbors(rows).vertices, self.regularisation)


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
class Medoid(Rule):
    """For a layout: at the most central of the neighbours' places."""

    name = "medoid"

    @classmethod
    def of(cls, fit: Fit) -> Self:
        return cls()

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        for rows in tiles:
            lists = training.nearest(rows, min(_CANDIDATES, training.points.size))
            vertices = np.where(lists.is_listed(), lists.vertices, lists.vertices[:, :1])
            yield generalize.medoids(training.coordinates[vertices])


@dataclass
class Extension(Rule):
    """Nyström's extension of a Laplacian's eigenvectors, within each component of the graph."""

    centres: Annotated[Array, Numbers("float64", "components", "dims")]
    piece_values: Annotated[Array, Numbers("float64", "components", "dims")]
    components: Annotated[Array, Indices("int32", "vertices", into="components")]

    @abstractmethod
    def affinities(self, lists: NeighborLists) -> Array:
        """Of new rows to their neighbours, in any unit for each row."""

    def place(self, training: TrainingMap, tiles: Iterable[Rows]) -> Iterator[Array]:
        known = generalize.Nystrom(
            training.coordinates, self.components, self.centres, self.piece_values
        )
        for rows in tiles:
            lists = training.neighbors(rows)
            yield known.extend(lists, self.affinities(lists))


@dataclass
class Heat(Extension):
    """With the kernel of Laplacian eigenmaps."""

    name = "nystrom"
    counts: Annotated[Array, Numbers("int32", "vertices")]
    width: Annotated[float, NotNegative()]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        assert fit.graph
        solved, graph = fit.solved.expect(LocalMap).read, fit.graph.read
        width = heat_width(graph.graph)
        return cls(solved.centres, solved.piece_values, solved.components, graph.counts, width)

    def affinities(self, lists: NeighborLists) -> Array:
        return generalize.heat_beyond_nearest(lists, self.width) * self.counts[lists.indices()]


@dataclass
class Diffusion(Extension):
    """With one step of the random walk."""

    name = "diffusion"
    widths: Annotated[Array, Numbers("float64", "vertices")]
    volumes: Annotated[Array, Numbers("float64", "vertices")]

    @classmethod
    def of(cls, fit: Fit) -> Self:
        solved = fit.solved.expect(LocalMap).read
        assert solved.kernel
        return cls(solved.centres, solved.piece_values, solved.components, *solved.kernel)

    def check(self, lengths: Lengths) -> None:
        super().check(lengths)
        require((self.widths >= 0).all() and (self.volumes > 0).all(), "kernel")

    def affinities(self, lists: NeighborLists) -> Array:
        return Kernel(self.widths, self.volumes).steps_from(lists)
