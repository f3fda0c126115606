"""The methods as recipes: which stages each runs, and what it hands from one to the next."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.stored_lists import Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.sizes import Sizes, listed_neighbors
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.centering import CENTERING
from isodask.recipes.denoise import DENOISE, denoise
from isodask.recipes.distances import DISTANCES
from isodask.recipes.eigen.classical.scaling import direct_scaling, geodesic_scaling
from isodask.recipes.eigen.classical.solution import CLASSICAL_EIGEN
from isodask.recipes.eigen.linear.axes import LINEAR_EIGEN
from isodask.recipes.eigen.linear.discriminant import discriminant_axes
from isodask.recipes.eigen.linear.principal import principal_axes
from isodask.recipes.eigen.linear.projection import projection
from isodask.recipes.eigen.local import ALIGNMENT_EIGEN, SPARSE_EIGEN, LocalSolver
from isodask.recipes.fit import Fit
from isodask.recipes.generalize import GENERALIZE, restore_removed
from isodask.recipes.graph import GRAPH, neighbor_graph
from isodask.recipes.input.gaps import with_gaps
from isodask.recipes.input.prepare import INPUT, prepare
from isodask.recipes.input.training import TrainingData
from isodask.recipes.layout import LAYOUT, START_STAGES, laid_out
from isodask.recipes.local_methods import (
    Solve,
    diffusion_map,
    hessian_lle,
    laplacian_eigenmaps,
    lle,
    ltsa,
    modified_lle,
)
from isodask.recipes.moments import MOMENTS, centre_points
from isodask.recipes.neighbors.search import (
    NEIGHBORS,
    most_listed,
    nearest,
    with_index,
    within_radius,
)
from isodask.recipes.neighbors.supervised import dissimilarity, least_dissimilar
from isodask.recipes.normalize import NORMALIZE
from isodask.recipes.paths import PATHS
from isodask.recipes.pca import PCA_STAGE, projected
from isodask.recipes.stress.scaling import stress_scaling
from isodask.recipes.stress.stage import STRESS
from isodask.recipes.stress.triangle import PAIR_DISTANCES
from isodask.recipes.weighting import with_weighting
from isodask.recipes.weights import ALIGNMENT, WEIGHTS, Patches
from isodask.settings.groups import Settings
from isodask_stages.denoise.thresholds import DENOISING


def _neighborhoods(run: Runner, stored_points: StoredPoints, settings: Settings) -> StoredLists:
    """Each vertex's neighbours, in whichever way the settings ask for them."""
    measure = dissimilarity(run, stored_points, settings)
    if measure:
        return least_dissimilar(run, stored_points, settings.neighbors, measure)
    if settings.radius:
        return within_radius(run, stored_points, settings.radius)
    return nearest(run, stored_points, Query(settings.neighbors))


def _for_denoising(settings: Settings) -> Query:
    return Query(max(DENOISING.strength_neighbors, settings.neighbors))


def isomap(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = _neighborhoods(run, stored_points, settings)
    graph = neighbor_graph(run, stored_points, lists, settings, join=True)
    solved = geodesic_scaling(run, graph, stored_points.size, settings)
    return Fit(stored_points, solved, solved.read.diagnostics, solved, lists, graph)


def snn_isomap(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    """Isomap on a denoised graph. The rows that were removed are placed afterwards."""
    lists = linked = nearest(run, stored_points, _for_denoising(settings))
    if settings.radius:
        linked = within_radius(run, stored_points, settings.radius)
    plain = neighbor_graph(run, stored_points, linked, settings, join=True)
    denoised = denoise(run, stored_points, lists, plain, settings)
    if denoised.read.report.applied:
        solved = geodesic_scaling(run, denoised, len(denoised.read.kept), settings)
    else:
        solved = geodesic_scaling(run, plain, stored_points.size, settings)
    placed = restore_removed(run, stored_points, lists, denoised, solved)
    return Fit(stored_points, placed, solved.read.diagnostics, solved, lists, plain, denoised)


def mds(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    solved = direct_scaling(run, stored_points, settings)
    return Fit(stored_points, solved, solved.read.diagnostics, solved)


def stress(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    found = stress_scaling(run, stored_points, settings)
    return Fit(stored_points, found.solved, found.diagnostics(), found.solved, stress=found)


def local(solve: Solve, run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = _neighborhoods(run, stored_points, settings)
    graph = neighbor_graph(run, stored_points, lists, settings, join=False)
    solved = solve(run, Patches(stored_points, lists), LocalSolver.of(run, graph, settings))
    return Fit(stored_points, solved, solved.read.diagnostics, solved, lists, graph)


def layout(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    lists = nearest(run, stored_points, Query(listed_neighbors(settings)))
    join = not stored_points.is_graph  # A precomputed graph has no distances to join it by.
    graph = neighbor_graph(run, stored_points, lists, settings, join)
    placed = laid_out(run, lists, graph, join, settings)
    return Fit(stored_points, placed, Diagnostics(int(settings.dims)), placed, lists, graph)


def pca(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    centred = centre_points(run, stored_points, standardise=False)
    axes = principal_axes(run, centred, settings)
    placed, diagnostics = projection(run, centred, axes, settings.seed)
    return Fit(stored_points, placed, diagnostics, axes)


def lda(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    centred = centre_points(run, stored_points, standardise=True)
    axes = discriminant_axes(run, centred, settings)
    placed, diagnostics = projection(run, centred, axes, settings.seed)
    return Fit(stored_points, placed, diagnostics, axes)


class Recipe(NamedTuple):
    fit: Callable[[Runner, StoredPoints, Settings], Fit]
    #: The stages that it runs after the input stage, in order. The plan is made from these.
    stages: tuple[Stage, ...]


_SCALING = CENTERING, CLASSICAL_EIGEN
_ALIGNING = NEIGHBORS, GRAPH, ALIGNMENT, ALIGNMENT_EIGEN
RECIPES = {
    "isomap": Recipe(isomap, (NEIGHBORS, GRAPH, PATHS, *_SCALING)),
    "snn-isomap": Recipe(snn_isomap, (NEIGHBORS, GRAPH, DENOISE, PATHS, *_SCALING, GENERALIZE)),
    "mds": Recipe(mds, (DISTANCES, *_SCALING)),
    "stress": Recipe(stress, (PAIR_DISTANCES, STRESS)),
    "lle": Recipe(partial(local, lle), (NEIGHBORS, GRAPH, WEIGHTS, SPARSE_EIGEN)),
    "ltsa": Recipe(partial(local, ltsa), _ALIGNING),
    "hlle": Recipe(partial(local, hessian_lle), _ALIGNING),
    "mlle": Recipe(partial(local, modified_lle), _ALIGNING),
    "le": Recipe(partial(local, laplacian_eigenmaps), (NEIGHBORS, GRAPH, SPARSE_EIGEN)),
    "diffusion": Recipe(partial(local, diffusion_map), (NEIGHBORS, GRAPH, SPARSE_EIGEN)),
    "layout": Recipe(layout, (NEIGHBORS, GRAPH, *START_STAGES, LAYOUT)),
    "pca": Recipe(pca, (MOMENTS, LINEAR_EIGEN)),
    "lda": Recipe(lda, (MOMENTS, LINEAR_EIGEN)),
}

#: For the version of a stage whose tasks follow these recipes.
RECIPE_VERSIONS = [stage.version for recipe in RECIPES.values() for stage in recipe.stages]


def points_for(run: Runner, data: TrainingData, settings: Settings, merge: bool) -> StoredPoints:
    """The rows as the metric sees them."""
    if settings.pca:  # The projection scales the columns for itself.
        unscaled = prepare(run, data, replace(settings, scale="none"), merge)
        stored_points = projected(run, data, unscaled, settings)
    else:
        stored_points = prepare(run, data, settings, merge)
    if settings.distance.is_weighted:
        stored_points = with_weighting(run, stored_points)
    if settings.distance.allows_gaps:
        stored_points = with_gaps(run, stored_points)
    return stored_points


def vertices_for(run: Runner, data: TrainingData, settings: Settings) -> StoredPoints:
    """What the method's recipe is fitted to."""
    if not settings.algorithm.supervised:
        data = replace(data, labels=None)
    stored_points = points_for(run, data, settings, merge=not settings.is_linear)
    if settings.takes("neighbors"):
        stored_points = with_index(run, stored_points)
    return stored_points


def fit_to(run: Runner, stored_points: StoredPoints, settings: Settings) -> Fit:
    return RECIPES[settings.algorithm.recipe].fit(run, stored_points, settings)


def fit(run: Runner, data: TrainingData, settings: Settings) -> Fit:
    return fit_to(run, vertices_for(run, data, settings), settings)


def searches_of(settings: Settings) -> list[Query]:
    """Those that the method's recipe makes. Its refits take their neighbours from them."""
    if not settings.takes("neighbors"):
        return []
    k = listed_neighbors(settings)
    if settings.algorithm.dissimilarity:
        return [Query(k, classes="same"), Query(k, classes="other")]
    queries = []
    if settings.radius:
        queries.append(Query(k, settings.radius))
    if settings.algorithm.denoises:
        queries.append(_for_denoising(settings))
    return queries or [Query(k)]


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


def with_longest_lists(costs: dict[str, Cost], sizes: Sizes, memory: float) -> dict[str, Cost]:
    """A radius may take in any number of neighbours. Their `possible_disk` is that of the longest
    lists that this memory would admit."""
    if not sizes.settings.radius:
        return costs
    longest = replace(sizes.settings, radius=None, neighbors=most_listed(sizes.n, memory))
    grown = {}
    for name, most in stage_costs(sizes.shape, sizes.n, longest).items():
        more = max(0, most.disk - costs[name].disk)
        grown[name] = replace(costs[name], possible_disk=costs[name].possible_disk + more)
    return grown
