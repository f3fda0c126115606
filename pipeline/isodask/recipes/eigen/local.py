"""The eigen stage of the local methods: LLE and its variants, Laplacian eigenmaps and diffusion.

The solvers need SciPy, which is slow to import, so each task imports them for itself.
"""

from dataclasses import dataclass, field, replace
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
from isodask_stages import diffusion
from isodask_stages.arrays import Array, whole_groups
from isodask_stages.errors import opt
from isodask_stages.graph import traverse
from isodask_stages.sparse_products import Compressed
from isodask_stages.weights import heat_affinities

if TYPE_CHECKING:
    from isodask_stages.eigen.sparse.problems import Problem
    from isodask_stages.eigen.sparse.solver import ComponentEmbeddings


class LocalMap(NamedTuple):
    coordinates: Array
    diagnostics: Diagnostics
    #: Each vertex's component of the graph.
    components: Array
    #: components × d: where the centre of each lies, and its own eigenvalues.
    centres: Array
    piece_values: Array
    #: Of a diffusion map.
    kernel: diffusion.Kernel | None = None


@dataclass(frozen=True)
class LocalSolver:
    """What every local method's task solves its problem with."""

    graph: StepResult[NeighborGraph]
    dims: int
    #: Whether the first axes tell the graph's components apart. If not, those lie side by side.
    is_joint: bool
    seed: int
    budget: Budget = field(compare=False)

    @classmethod
    def of(cls, run: Runner, graph: StepResult[NeighborGraph], settings: Settings) -> "LocalSolver":
        budget = run.budget_alone(SPARSE_EIGEN.name)
        return cls(graph, int(settings.dims), settings.algorithm.supervised, settings.seed, budget)

    def pieces(self, problem: "Problem") -> "ComponentEmbeddings":
        from isodask_stages.eigen.sparse.problems import Room
        from isodask_stages.eigen.sparse.solver import solve

        reserve = partial(
            self.budget.reserve,
            purpose="The sparse factorisation",
            remedy=f"use {opt.method('isomap')} with {opt.landmarks}",
        )
        room = Room(reserve, self.budget.threads)
        return solve(problem, traverse(self.graph.read.graph), self.dims, self.seed, room)

    def arranged(self, pieces: "ComponentEmbeddings", mass: Array) -> LocalMap:
        from isodask_stages.eigen.sparse.components import side_by_side, together

        arrange = together if self.is_joint else side_by_side
        coordinates, values, centres = arrange(pieces, mass)
        zero_dims = int((~coordinates.any(axis=0)).sum())
        diagnostics = Diagnostics(self.dims, zero_dims, values.tolist())
        piece_values = np.minimum(pieces.values, 2)  # A model holds no infinity.
        return LocalMap(coordinates, diagnostics, pieces.components, centres, piece_values)

    def solve(self, problem: "Problem") -> LocalMap:
        return self.arranged(self.pieces(problem), problem.mass)


def solve_lle(
    solver: LocalSolver, lists: StoredLists, weights: StepResult[Reconstruction]
) -> LocalMap:
    from isodask_stages.eigen.sparse.problems import lle_problem

    return solver.solve(lle_problem(lists.load(), weights.read.weights, solver.graph.read.counts))


def solve_alignment(solver: LocalSolver, bands: StepResult[Compressed]) -> LocalMap:
    from isodask_stages.eigen.sparse.problems import problem_of

    counts = solver.graph.read.counts
    matrix = sum(band.to_rows(len(counts)) for band in bands.load_each())
    return solver.solve(problem_of(matrix, counts))


def solve_laplacian(solver: LocalSolver) -> LocalMap:
    from isodask_stages.eigen.sparse.problems import laplacian_problem

    graph = solver.graph.read
    return solver.solve(laplacian_problem(heat_affinities(graph.graph, graph.counts)))


def solve_diffusion(solver: LocalSolver, lists: StoredLists) -> LocalMap:
    """An axis is λ ψ, where the walk has the eigenvalue λ and the Laplacian 1 − λ. Under the walk's
    stationary distribution, ψ has a mean square of 1."""
    from isodask_stages.eigen.sparse.problems import laplacian_problem

    graph = solver.graph.read
    widths = diffusion.local_widths(lists.load())
    kernel, affinities, degrees = diffusion.random_walk(graph.graph, widths, graph.counts)
    problem = laplacian_problem(affinities, degrees)
    del affinities
    pieces = solver.pieces(problem)
    values = np.where(np.isfinite(pieces.values), 1 - pieces.values, 0)
    damped = pieces._replace(coordinates=pieces.coordinates * abs(values)[pieces.components])
    solved = solver.arranged(damped, degrees / degrees.sum())
    of_largest = values[np.bincount(pieces.components, degrees).argmax()]
    diagnostics = solved.diagnostics._replace(eigenvalues=of_largest.tolist())
    return solved._replace(diagnostics=diagnostics, kernel=kernel)


def _cost(graphs: float, sizes: Sizes) -> Cost:
    """The matrix takes so many graphs' room, in all its copies. The factorisation's need shows only
    in the graph, so its task checks that for itself."""
    block = sizes.column * whole_groups(2 * sizes.d + 8)
    alone = 2 * SCIPY + graphs * sizes.graph + 4 * block
    return Cost(alone=alone, disk=sizes.coordinates + 3 * sizes.column)


def _alignment_cost(sizes: Sizes) -> Cost:
    """Its matrix links all the rows that share a patch."""
    return _cost(2 * min(sizes.k, sizes.n / sizes.k), sizes)


SPARSE_EIGEN = Stage("eigen", 6, partial(_cost, 6))
ALIGNMENT_EIGEN = replace(SPARSE_EIGEN, array_cost=_alignment_cost)
