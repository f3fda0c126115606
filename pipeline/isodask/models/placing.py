"""The training rows as the rules for new rows search them, and the memory that placing takes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isodask.inputs.chunks import Shape
from isodask.inputs.points import Points
from isodask.inputs.searching import Searcher
from isodask.recipes.base.sizes import FIRST_CAPACITY, MB, Sizes
from isodask.recipes.neighbors.search import NEIGHBORS, Query
from isodask.recipes.paths import arranging_memory
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array, Rows
from isodask_stages.errors import RowError
from isodask_stages.graph import Graph
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists, Tags, empty_lists
from isodask_stages.weights import barycentric_in_parts, combine

#: A new row may be this many times further from the training rows than they are from each other.
_FARTHEST = 1e11
#: Beyond this, the index of a model's rows is kept in temporary files.
INDEX_IN_MEMORY = 30 * MB


@dataclass(frozen=True)
class TrainingMap:
    """The training rows with their coordinates, among which new rows are placed."""

    settings: Settings
    searcher: Searcher
    coordinates: Array
    graph: Graph | None
    #: Gives a distance that is usual between training rows.
    spacing: Callable[[], float]

    @property
    def points(self) -> Points:
        return self.searcher.points

    def nearest(self, rows: Rows, k: int, allowed: Array | None = None) -> NeighborLists:
        """With reduced distances. `allowed` says of each vertex whether it may be listed."""
        count = rows.shape[0]
        anyone = Tags(np.zeros(count, np.int32), np.full(count, -1, np.int32))
        tags = Tags.of(self.searcher.points.size, None if allowed is None else ~allowed)
        lists = empty_lists(count, k)
        self.searcher.search(rows, anyone, tags, lists)
        alone = lists.vertices[:, 0] == NO_NEIGHBOR
        if alone.any():
            problem = "There is no distance from {row} to any training row. Give it at least one."
            raise RowError(int(alone.argmax()), problem)
        self.check_reach(self.points.restore(lists.distances[:, 0]))
        return lists

    def neighbors(self, rows: Rows) -> NeighborLists:
        """As in fitting."""
        if self.settings.radius:
            lists = self._within(rows, self.settings.radius)
        else:
            lists = self.nearest(rows, min(self.settings.neighbors, self.points.size))
        return lists._replace(distances=self.points.restore(lists.distances))

    def _within(self, rows: Rows, radius: float) -> NeighborLists:
        """A row with nothing within the radius attaches to its nearest."""
        capacity = min(FIRST_CAPACITY, self.points.size)
        bound = Query(capacity, radius).bound(self.points.metric)
        lists = self.nearest(rows, capacity)
        while capacity < self.points.size and (lists.distances[:, -1] <= bound).any():
            capacity = min(4 * capacity, self.points.size)
            lists = self.nearest(rows, capacity)
        lists.vertices[:, 1:][lists.distances[:, 1:] > bound] = NO_NEIGHBOR
        return lists

    def rebuild(self, rows: Rows, support: Array, regularisation: float) -> Array:
        """Combine the supporting vertices' coordinates by the weights that rebuild each row."""
        weights = barycentric_in_parts(self.points.grams(rows, support), regularisation)
        return combine(weights, self.coordinates[support])

    def check_reach(self, nearest: Array) -> None:
        """From far enough away, float64 cannot tell which training rows are the nearest."""
        too_far = nearest > _FARTHEST * self.spacing()
        if too_far.any():
            at = int(too_far.argmax())
            raise RowError(
                at,
                f"The nearest training row is {nearest[at]:.3g} away from {{row}}, where they lie "
                f"about {self.spacing():.3g} apart. That is too far to place it. Correct its "
                "values, or leave it out.",
            )


def placing_memory(shape: Shape, settings: Settings) -> float:
    """A model's own arrays, and one task that places new rows with it."""
    sizes = Sizes(shape, shape.rows, settings)
    if settings.pca:
        projecting = sizes.reading + sizes.row * settings.pca
        return projecting + placing_memory(sizes.projected.shape, sizes.projected.settings)
    if settings.is_linear:
        return sizes.reading + sizes.coordinates + sizes.row * sizes.d
    searching = NEIGHBORS.cost(sizes).task + sizes.grams
    if sizes.may_have_index:
        searching += INDEX_IN_MEMORY
    return searching + arranging_memory(sizes) + 3 * sizes.coordinates
