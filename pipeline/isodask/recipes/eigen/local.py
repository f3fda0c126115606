"""The eigen stage of LLE and Laplacian eigenmaps.

The solvers need SciPy, which is slow to import, so each task imports them for itself.
"""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.recipes.base.sizes import FLOAT64, INT32, MB, NEIGHBOR, SCIPY, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.neighbors.search import StoredLists
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.errors import opt
from isodask_stages.graph import Graph, traverse

if TYPE_CHECKING:
    from isodask_stages.eigen.spectral import Problem


def _solve(
    problem: "Problem", graph: Graph, dims: int, supervised: bool, seed: int, budget: Budget
) -> Block:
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
    return {
        "coordinates": coordinates,
        "eigenvalues": values.tolist(),
        "components": pieces.components,
        "centres": centres,
        "piece_values": np.minimum(pieces.values, 1),
        "empty_axes": int((~coordinates.any(axis=0)).sum()),
    }


def solve_lle(
    lists: StoredLists,
    graph: StepResult,
    weights: StepResult,
    dims: int,
    supervised: bool,
    seed: int,
    budget: Budget,
) -> Block:
    from isodask_stages.eigen.spectral import lle_problem

    problem = lle_problem(lists.load(), weights["weights"], graph["counts"])
    return _solve(problem, graph.load(Graph), dims, supervised, seed, budget)


def solve_laplacian(
    graph: StepResult, dims: int, supervised: bool, seed: int, budget: Budget
) -> Block:
    from isodask_stages.eigen.spectral import heat_width, laplacian_problem

    edges = graph.load(Graph)
    solved = _solve(
        laplacian_problem(edges, graph["counts"]), edges, dims, supervised, seed, budget
    )
    return {**solved, "width": heat_width(edges)}


def _options(run: Runner, settings: Settings) -> tuple[int, bool, int, Budget]:
    return int(settings.dims), settings.algorithm.supervised, settings.seed, run.budget


def locally_linear(
    run: Runner, lists: StoredLists, graph: StepResult, weights: StepResult, settings: Settings
) -> StepResult:
    return run(LLE_EIGEN.once(solve_lle, lists, graph, weights, *_options(run, settings)))


def laplacian(run: Runner, graph: StepResult, settings: Settings) -> StepResult:
    return run(LE_EIGEN.once(solve_laplacian, graph, *_options(run, settings)))


def _cost(entries_per_edge: int, sizes: Sizes) -> Cost:
    """The factorisation's need shows only in the graph, so its task checks that for itself."""
    solvers = SCIPY + 30 * MB
    matrix_copies = 6 * NEIGHBOR * sizes.edges * entries_per_edge
    lanczos_vectors = FLOAT64 * sizes.n * 50 + 8 * sizes.coordinates
    disk = sizes.coordinates + INT32 * sizes.n
    return Cost(alone=solvers + matrix_copies + lanczos_vectors, disk=disk)


#: LLE's matrix also links the rows that share a neighbour.
LLE_EIGEN = Stage("eigen", 4, partial(_cost, 4))
LE_EIGEN = Stage("eigen", 4, partial(_cost, 1))
