"""The ten methods, as recipes over the same steps."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from isodask.engine.runner import Runner
from isodask.engine.steps import once
from isodask.points import Space
from isodask.recipes import denoise, linear, local, search
from isodask.recipes.classical import classical_scaling
from isodask.recipes.geodesic import geodesic_scaling
from isodask.recipes.graph import connect
from isodask.recipes.prepare import Data, prepare
from isodask.recipes.squares import direct_distances
from isodask.settings import SUPERVISED, Settings
from isodask.store.blocks import Stored
from isodask_stages.denoise import STRENGTH_K
from isodask_stages.supervised import Exponential


@dataclass(frozen=True)
class Fit:
    """A finished fit, still in the store."""

    space: Space
    #: The key in `placing.NEEDS` of how new rows are placed.
    rule: str
    #: The step with the eigenvalues, and the one with every vertex's coordinates.
    solved: Stored
    placed: Stored
    #: The graph that was embedded.
    graph: Stored | None = None
    lists: Stored | None = None
    #: For the summary.
    facts: dict[str, Any] = field(default_factory=dict)

    def found(self) -> dict[str, Any]:
        """The facts, and the solution's small values, such as its eigenvalues."""
        return self.solved.values() | self.facts


def _graph(run: Runner, space: Space, lists: Stored, s: Settings, join: bool) -> Stored:
    return run(once("graph", connect, space, lists, None if s.radius else s.neighbors, join))


def _supervised_graph(run: Runner, space: Space, s: Settings, join: bool) -> tuple[Stored, Stored]:
    measure = search.dissimilarity(run, space, s)
    lists = search.least_dissimilar(run, space, s.neighbors, measure)
    linking = measure if join and isinstance(measure, Exponential) else None
    return lists, run(once("graph", connect, space, lists, None, join, linking))


def _lists_and_graph(run: Runner, space: Space, s: Settings, join: bool) -> tuple[Stored, Stored]:
    if s.method in SUPERVISED:
        return _supervised_graph(run, space, s, join)
    lists = search.neighborhoods(run, space, s)
    return lists, _graph(run, space, lists, s, join)


def _fit(space: Space, s: Settings, rule: str, solved: Stored, graph: Stored, lists: Stored) -> Fit:
    rule = "supervised" if s.method in SUPERVISED else rule
    return Fit(space, rule, solved, solved, graph, lists, {"graph": graph["health"]})


def isomap(run: Runner, space: Space, s: Settings) -> Fit:
    """Also S-Isomap."""
    lists, graph = _lists_and_graph(run, space, s, join=True)
    return _fit(space, s, "geodesic", geodesic_scaling(run, graph, space.size, s), graph, lists)


def snn_isomap(run: Runner, space: Space, s: Settings) -> Fit:
    lists = search.nearest(run, space, search.Query(max(STRENGTH_K, s.neighbors)))
    first = search.within_radius(run, space, s.radius) if s.radius else lists
    plain = _graph(run, space, first, s, join=True)
    cleaned = denoise.clean(run, space, lists, plain, s)
    facts = {"graph": plain["health"], "denoise": cleaned["report"]}
    if facts["denoise"]["applied"]:
        rule, graph, size = "along", cleaned, cleaned["size"]
    else:
        rule, graph, size = "geodesic", plain, space.size
    solved = geodesic_scaling(run, graph, size, s)
    placed = denoise.restore_removed(run, space, lists, cleaned, solved)
    return Fit(space, rule, solved, placed, graph, lists, facts)


def lle(run: Runner, space: Space, s: Settings) -> Fit:
    """Also SLLE."""
    lists, graph = _lists_and_graph(run, space, s, join=False)
    return _fit(
        space, s, "barycentric", local.locally_linear(run, space, lists, graph, s), graph, lists
    )


def laplacian_eigenmaps(run: Runner, space: Space, s: Settings) -> Fit:
    """Also SLE."""
    lists, graph = _lists_and_graph(run, space, s, join=False)
    return _fit(space, s, "nystrom", local.laplacian(run, graph, s), graph, lists)


def mds(run: Runner, space: Space, s: Settings) -> Fit:
    solved = classical_scaling(run, direct_distances(run, space, s), int(s.dims), s.seed)
    return Fit(space, "direct", solved, solved)


def projection(run: Runner, space: Space, s: Settings) -> Fit:
    """PCA, LDA, and Euclidean MDS, which equals PCA."""
    solved, placed = linear.linear_axes(run, space, s)
    facts = run(once("eigen", linear.compare_distances, space, solved, s.seed)).values()
    return Fit(space, "linear", solved, placed, facts=facts)


_GRAPH_RECIPES: dict[str, Callable[[Runner, Space, Settings], Fit]] = {
    "isomap": isomap,
    "snn-isomap": snn_isomap,
    "s-isomap": isomap,
    "lle": lle,
    "slle": lle,
    "le": laplacian_eigenmaps,
    "sle": laplacian_eigenmaps,
}


def fit(run: Runner, data: Data, s: Settings) -> Fit:
    if s.method not in SUPERVISED:
        data = replace(data, labels=None)
    space = prepare(run, data, s, merge=not s.is_linear)
    if s.method in _GRAPH_RECIPES:
        return _GRAPH_RECIPES[s.method](run, search.indexed(run, space), s)
    return (projection if s.is_linear else mds)(run, space, s)
