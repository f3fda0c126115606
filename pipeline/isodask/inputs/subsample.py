"""Some of a fit's vertices, as the points of another fit."""

from dataclasses import dataclass, fields

from isodask.inputs.learned import Vertices
from isodask.inputs.stored_lists import Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.store.results import StepResult
from isodask_stages.arrays import Array


@dataclass(frozen=True)
class Search:
    """One that has been made."""

    query: Query
    lists: StoredLists


@dataclass(frozen=True, kw_only=True)
class Subsample(StoredPoints):
    """Its rows are prepared as those of the whole were, so their distances are the same. Any recipe
    can be fitted to it, and takes its neighbours from the longer lists of the whole."""

    whole: StoredPoints
    searches: tuple[Search, ...]

    @classmethod
    def of(
        cls, whole: StoredPoints, vertices: StepResult[Vertices], searches: tuple[Search, ...]
    ) -> "Subsample":
        own = whole.with_vertices(vertices)
        shared = {each.name: getattr(own, each.name) for each in fields(own)}
        return cls(**shared, whole=whole, searches=searches)

    def kept(self) -> Array:
        """Each vertex's number in the whole."""
        return self.whole.vertices.read.of_rows[self.vertices.read.rows]

    def lists_of_whole(self, query: Query) -> StoredLists:
        """Those that differ from the query only in their length."""
        for search in self.searches:
            if (search.query.radius, search.query.classes) == (query.radius, query.classes):
                return search.lists
        raise KeyError(f"No search was made for {query}. List it in `searches_of`.")
