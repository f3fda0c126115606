"""The layout stage of t-SNE and UMAP. Both start from a rough Isomap, which needs only distances
and gives the islands of the map their places."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.stored_lists import StoredLists
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.sizes import MB, SCIKIT_LEARN, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.centering import CENTERING
from isodask.recipes.eigen.classical.scaling import geodesic_scaling
from isodask.recipes.eigen.classical.solution import CLASSICAL_EIGEN
from isodask.recipes.graph import NeighborGraph
from isodask.recipes.paths import PATHS
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask.store.results import StepResult
from isodask_stages import layouts
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt

_FEWEST_VERTICES = 4
#: They place the rows far more exactly than a start needs.
_LANDMARKS = 64
#: With fewer, the threads mostly wait for each other.
_ROWS_FOR_A_THREAD = 1000
#: numba, as it compiles UMAP.
_COMPILING_UMAP = 450 * MB


class LaidOut(NamedTuple):
    coordinates: Array


@dataclass(frozen=True)
class LayoutOptions:
    method: str
    #: Of its package, whose next may give another map.
    version: str
    dims: int
    perplexity: float
    min_dist: float
    seed: int


def package_version(method: str) -> str:
    """Raises if it is not installed."""
    from importlib import metadata

    package = METHODS[method].package
    assert package
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        raise InputError(f'{method} needs {package}: pip install "isodask[{method}]".') from None


def find_layout(
    lists: StoredLists,
    rough: StepResult[HasCoordinates] | None,
    options: LayoutOptions,
    budget: Budget,
) -> LaidOut:
    near = layouts.Neighborhoods.of(lists.load())
    coordinates = np.zeros((len(near.vertices), options.dims))
    if rough:
        coordinates = rough.read.coordinates
    start = layouts.start_from(coordinates, options.seed)
    threads = max(1, min(budget.threads, len(start) // _ROWS_FOR_A_THREAD))
    if options.method == "tsne":
        return LaidOut(layouts.tsne(near, start, options.perplexity, options.seed, threads))
    return LaidOut(layouts.umap(near, start, options.min_dist, options.seed, threads))


def _for_the_start(settings: Settings) -> Settings:
    landmarks = max(_LANDMARKS, 2 * int(settings.dims))
    return replace(settings, method="isomap", landmarks=landmarks)


def laid_out(
    run: Runner,
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    is_joined: bool,
    settings: Settings,
) -> StepResult[LaidOut]:
    health = graph.read.health
    if health.vertices < _FEWEST_VERTICES:
        raise InputError(
            f"{settings.method} needs {_FEWEST_VERTICES} distinct rows, and the input has "
            f"{health.vertices}. Use {opt.method('mds')}."
        )
    if not health.degree_min:
        raise InputError(
            f"A row of the precomputed graph has no neighbour, so {settings.method} has no place "
            "for it. Give each row at least one."
        )
    rough = None
    if is_joined or health.components == 1:
        rough = geodesic_scaling(run, graph, health.vertices, _for_the_start(settings))
    version = package_version(settings.method)
    options = LayoutOptions(
        settings.method,
        version,
        int(settings.dims),
        settings.perplexity,
        settings.min_dist,
        settings.seed,
    )
    return run(LAYOUT.once(find_layout, lists, rough, options, run.budget_alone(LAYOUT.name)))


def _cost_for_the_start(stage: Stage, sizes: Sizes) -> Cost:
    return stage.array_cost(replace(sizes, settings=_for_the_start(sizes.settings)))


def _cost(sizes: Sizes) -> Cost:
    libraries = SCIKIT_LEARN
    if sizes.settings.method == "umap":
        libraries += _COMPILING_UMAP
    return Cost(alone=libraries + 5 * sizes.graph + 12 * sizes.coordinates, disk=sizes.coordinates)


START_STAGES = tuple(
    replace(stage, array_cost=partial(_cost_for_the_start, stage))
    for stage in (PATHS, CENTERING, CLASSICAL_EIGEN)
)
LAYOUT = Stage("layout", 1, _cost)
