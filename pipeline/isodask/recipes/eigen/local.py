"""The eigen stage of LLE and Laplacian eigenmaps.

The solvers need SciPy, which is slow to import, so each task imports them for itself.
"""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.stored_lists import StoredLists
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.sizes import SCIPY, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.graph import NeighborGraph
from isodask.recipes.weights import Reconstruction
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import opt
from isodask_stages.graph import Graph, traverse

if TYPE_CHECKING:
    from isodask_stages.eigen.spectral import Problem


class LocalMap(NamedTuple):
    coordinates: Array
    diagnostics: Diagnostics
    #: Each vertex's component of the graph.
    components: Array
    #: components × d: where the centre of each lies, and its own eigenvalues.
    centres: Array
    piece_values: Array
    #: Of the heat kernel, for Laplacian eigenmaps.
    width: float = 0.0


def _solve(
    problem: "Problem", graph: Graph, dims: int, supervised: bool, seed: int, budget: Budget
) -> LocalMap:
    from isodask_stages.eigen import components, spectral

    reserve = partial(
        budget.reserve,
        purpose="The sparse factorisation",
        remedy=f"use {opt.method('isomap')} with {opt.landmarks}",
    )
    pieces = spectral.solve(problem, traverse(graph), dims, seed, reserve)
    if supervised:
        coordinates, values, centres = components.together(pieces, problem.mass)
    else:
        coordinates, values, centres = components.side_by_side(pieces, problem.mass)
    zero_dims = int((~coordinates.any(axis=0)).sum())
    diagnostics = Diagnostics(dims, zero_dims, values.tolist())
    return LocalMap(
        coordinates, diagnostics, pieces.components, centres, np.minimum(pieces.values, 1)
    )


def solve_lle(
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    weights: StepResult[Reconstruction],
    dims: int,
    supervised: bool,
    seed: int,
    budget: Budget,
) -> LocalMap:
    from isodask_stages.eigen.spectral import lle_problem

    problem = lle_problem(lists.load(), weights.read.weights, graph.read.counts)
    return _solve(problem, graph.read.graph, dims, supervised, seed, budget)


def solve_laplacian(
    graph: StepResult[NeighborGraph], dims: int, supervised: bool, seed: int, budget: Budget
) -> LocalMap:
    from isodask_stages.eigen.spectral import heat_width, laplacian_problem

    edges = graph.read.graph
    problem = laplacian_problem(edges, graph.read.counts)
    solved = _solve(problem, edges, dims, supervised, seed, budget)
    return solved._replace(width=heat_width(edges))


def _options(run: Runner, settings: Settings) -> tuple[int, bool, int, Budget]:
    return int(settings.dims), settings.algorithm.supervised, settings.seed, run.budget


def locally_linear(
    run: Runner,
    lists: StoredLists,
    graph: StepResult[NeighborGraph],
    weights: StepResult[Reconstruction],
    settings: Settings,
) -> StepResult[LocalMap]:
    return run(LLE_EIGEN.once(solve_lle, lists, graph, weights, *_options(run, settings)))


def laplacian(
    run: Runner, graph: StepResult[NeighborGraph], settings: Settings
) -> StepResult[LocalMap]:
    return run(LE_EIGEN.once(solve_laplacian, graph, *_options(run, settings)))


def _cost(graphs: int, sizes: Sizes) -> Cost:
    """The matrix takes so many graphs' room, in all its copies. The factorisation's need shows only
    in the graph, so its task checks that for itself."""
    lanczos_vectors = 50 * sizes.column + 8 * sizes.coordinates
    alone = 2 * SCIPY + graphs * sizes.graph + lanczos_vectors
    return Cost(alone=alone, disk=sizes.coordinates + sizes.column)


#: LLE's matrix also links the rows that share a neighbour.
LLE_EIGEN = Stage("eigen", 5, partial(_cost, 16))
LE_EIGEN = Stage("eigen", 5, partial(_cost, 4))
