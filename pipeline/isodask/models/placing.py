"""The training rows as the rules for new rows search them, and the memory that placing takes."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from isodask.inputs.chunks import Shape
from isodask.inputs.points import Points
from isodask.inputs.searching import Searcher
from isodask.inputs.stored_lists import Query
from isodask.recipes.base.sizes import FIRST_CAPACITY, MB, Sizes
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.recipes.paths import arranging_memory
from isodask.recipes.stress.stage import placing_by_stress_memory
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


@dataclass
class TrainingMap:
    """The training rows with their coordinates, among which one thread places new rows."""

    settings: Settings
    searcher: Searcher
    coordinates: Array
    graph: Graph | None
    #: Gives a distance that is usual between training rows.
    spacing: Callable[[], float]
    #: A search lists at least so many, so that it can serve both a rule and the rows' novelty.
    fewest_listed: int = 0
    _latest: tuple[Rows, NeighborLists] | None = field(default=None, init=False)

    @property
    def points(self) -> Points:
        return self.searcher.points

    def nearest(self, rows: Rows, k: int) -> NeighborLists:
        """With reduced distances. Asking again for the same rows takes no second search."""
        if self._latest:
            searched, lists = self._latest
            if searched is rows and k <= lists.vertices.shape[1]:
                return lists.nearest(k)
        lists = self.search(rows, max(k, self.fewest_listed))
        self._latest = rows, lists
        return lists.nearest(k)

    def search(self, rows: Rows, k: int, allowed: Array | None = None) -> NeighborLists:
        """`allowed` says of each vertex whether it may be listed."""
        count = rows.shape[0]
        anyone = Tags(np.zeros(count, np.int32), np.full(count, -1, np.int32))
        tags = Tags.of(self.searcher.points.size, None if allowed is None else ~allowed)
        lists = empty_lists(count, k)
        self.searcher.search(rows, anyone, tags, lists)
        is_found = lists.vertices[:, 0] != NO_NEIGHBOR
        self.check_reach(np.where(is_found, self.points.restore(lists.distances[:, 0]), np.inf))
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
        is_linked = lists.distances <= bound
        is_linked[:, 0] = True
        return lists._replace(vertices=np.where(is_linked, lists.vertices, NO_NEIGHBOR))

    def rebuild(self, rows: Rows, support: Array, regularisation: float) -> Array:
        """Combine the supporting vertices' coordinates by the weights that rebuild each row."""
        weights = barycentric_in_parts(self.points.grams(rows, support), regularisation)
        return combine(weights, self.coordinates[support])

    def check_reach(self, nearest: Array) -> None:
        """Of some rows' distances to their nearest training rows. From far enough away, float64
        cannot tell which those are."""
        alone = ~np.isfinite(nearest)
        if alone.any():
            problem = "There is no distance from {row} to any training row. Give it at least one."
            raise RowError(int(alone.argmax()), problem)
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
    if settings.algorithm.family == "stress":
        return max(searching, placing_by_stress_memory(sizes)) + 3 * sizes.coordinates
    if sizes.may_have_index:
        searching += INDEX_IN_MEMORY
    return searching + arranging_memory(sizes) + 3 * sizes.coordinates
