"""The methods as recipes: which stages each runs, and what it hands from one to the next."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.centering import CENTERING
from isodask.recipes.denoise import DENOISE, clean
from isodask.recipes.distances import DISTANCES
from isodask.recipes.eigen import local
from isodask.recipes.eigen.classical import exact as classical
from isodask.recipes.eigen.classical.scaling import direct_scaling, geodesic_scaling
from isodask.recipes.eigen.linear import axes as linear
from isodask.recipes.eigen.linear.discriminant import discriminant_axes
from isodask.recipes.eigen.linear.principal import principal_axes
from isodask.recipes.eigen.linear.projection import projection
from isodask.recipes.generalize import GENERALIZE, restore_removed
from isodask.recipes.graph import GRAPH, neighbor_graph
from isodask.recipes.input.prepare import INPUT, TrainingData, prepare
from isodask.recipes.input.weighting import with_weighting
from isodask.recipes.moments import MOMENTS, centre_points
from isodask.recipes.neighbors.search import (
    NEIGHBORS,
    Query,
    StoredLists,
    nearest,
    neighborhoods,
    with_index,
    within_radius,
)
from isodask.recipes.normalize import NORMALIZE
from isodask.recipes.paths import PATHS
from isodask.recipes.pca import PCA_STAGE, projected
from isodask.recipes.weights import WEIGHTS, reconstruction_weights
from isodask.settings.groups import Settings
from isodask.store.blocks import StepResult
from isodask_stages.denoise.repair import STRENGTH_K


@dataclass(frozen=True)
class Fit:
    """A finished fit, still in the store."""

    stored_points: StoredPoints
    #: The step with the eigenvalues, and the one with every vertex's coordinates.
    solved: StepResult
    placed: StepResult
    #: The graph that was embedded.
    graph: StepResult | None = None
    lists: StoredLists | None = None
    #: For the summary.
    facts: dict[str, Any] = field(default_factory=dict)

    def found(self) -> dict[str, Any]:
        """The facts, and the solution's small values, such as its eigenvalues."""
        return self.solved.values() | self.facts


def isomap(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = neighborhoods(run, stored_points, settings)
    graph = neighbor_graph(run, stored_points, lists, settings, join=True)
    solved = geodesic_scaling(run, graph, stored_points.size, settings)
    return Fit(stored_points, solved, solved, graph, lists, {"graph": graph["health"]})


def snn_isomap(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    """Isomap on a denoised graph. The rows that were removed are placed afterwards."""
    lists = nearest(run, stored_points, Query(max(STRENGTH_K, settings.neighbors)))
    linked = within_radius(run, stored_points, settings.radius) if settings.radius else lists
    plain = neighbor_graph(run, stored_points, linked, settings, join=True)
    cleaned = clean(run, stored_points, lists, plain, settings)
    facts = {"graph": plain["health"], "denoise": cleaned["report"]}
    graph, size = (
        (cleaned, cleaned["size"]) if facts["denoise"]["applied"] else (plain, stored_points.size)
    )
    solved = geodesic_scaling(run, graph, size, settings)
    placed = restore_removed(run, stored_points, lists, cleaned, solved)
    return Fit(stored_points, solved, placed, graph, lists, facts)


def mds(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    solved = direct_scaling(run, stored_points, settings)
    return Fit(stored_points, solved, solved)


def lle(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = neighborhoods(run, stored_points, settings)
    graph = neighbor_graph(run, stored_points, lists, settings, join=False)
    weights = reconstruction_weights(run, stored_points, lists)
    solved = local.locally_linear(run, lists, graph, weights, settings)
    return Fit(stored_points, solved, solved, graph, lists, {"graph": graph["health"]})


def laplacian_eigenmaps(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = neighborhoods(run, stored_points, settings)
    graph = neighbor_graph(run, stored_points, lists, settings, join=False)
    solved = local.laplacian(run, graph, settings)
    return Fit(stored_points, solved, solved, graph, lists, {"graph": graph["health"]})


def pca(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    centred = centre_points(run, stored_points, standardise=False)
    axes = principal_axes(run, centred, settings)
    placed, facts = projection(run, centred, axes, settings.seed)
    return Fit(stored_points, axes, placed, facts=facts)


def lda(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    centred = centre_points(run, stored_points, standardise=True)
    axes = discriminant_axes(run, centred, settings)
    placed, facts = projection(run, centred, axes, settings.seed)
    return Fit(stored_points, axes, placed, facts=facts)


class Recipe(NamedTuple):
    fit: Callable[[Runner, StoredPoints, Settings], Fit]
    #: The stages that it runs after the input stage, in order. The plan is made from these.
    stages: tuple[Stage, ...]


_SCALING = CENTERING, classical.EIGEN
RECIPES = {
    "isomap": Recipe(isomap, (NEIGHBORS, GRAPH, PATHS, *_SCALING)),
    "snn-isomap": Recipe(snn_isomap, (NEIGHBORS, GRAPH, DENOISE, PATHS, *_SCALING, GENERALIZE)),
    "mds": Recipe(mds, (DISTANCES, *_SCALING)),
    "lle": Recipe(lle, (NEIGHBORS, GRAPH, WEIGHTS, local.LLE_EIGEN)),
    "le": Recipe(laplacian_eigenmaps, (NEIGHBORS, GRAPH, local.LE_EIGEN)),
    "pca": Recipe(pca, (MOMENTS, linear.EIGEN)),
    "lda": Recipe(lda, (MOMENTS, linear.EIGEN)),
}


def points_for(run: Runner, data: TrainingData, settings: Settings, merge: bool) -> StoredPoints:
    """The rows as the metric sees them."""
    stored_points = prepare(
        run, data, replace(settings, scale="none") if settings.pca else settings, merge
    )
    if settings.pca:
        stored_points = projected(run, data, stored_points, settings)
    return with_weighting(run, stored_points) if settings.distance.is_weighted else stored_points


def _prepare(run: Runner, data: TrainingData, settings: Settings) -> StoredPoints:
    data = data if settings.algorithm.supervised else replace(data, labels=None)
    stored_points = points_for(run, data, settings, merge=not settings.is_linear)
    return with_index(run, stored_points) if settings.takes("neighbors") else stored_points


def fit(run: Runner, data: TrainingData, settings: Settings) -> Fit:
    return RECIPES[settings.algorithm.recipe].fit(run, _prepare(run, data, settings), settings)


def isomap_for_each(
    run: Runner, data: TrainingData, settings: Settings, counts: list[int]
) -> Iterator[Fit]:
    """Isomap with each number of neighbours, from one search for the largest."""
    stored_points = _prepare(run, data, settings)
    nearest(run, stored_points, Query(max(counts)))
    return (isomap(run, stored_points, replace(settings, neighbors=k)) for k in counts)


def stage_costs(shape: Shape, vertices: int, settings: Settings) -> dict[str, Cost]:
    sizes = Sizes(shape, vertices, settings)
    costs = {INPUT.name: INPUT.cost(sizes)}
    if settings.normalize != "none":
        costs[NORMALIZE.name] = NORMALIZE.cost(sizes)
    if settings.pca:
        costs[PCA_STAGE.name] = PCA_STAGE.cost(sizes)
    for stage in RECIPES[settings.algorithm.recipe].stages:
        costs[stage.name] = stage.cost(sizes.projected)
    return costs
