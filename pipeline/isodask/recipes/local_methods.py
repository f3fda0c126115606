"""Each local method's steps, from the neighbours to its map."""

from collections.abc import Callable

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes import weights
from isodask.recipes.eigen import local
from isodask.recipes.eigen.local import ALIGNMENT_EIGEN, SPARSE_EIGEN, LocalMap, LocalSolver
from isodask.recipes.weights import ALIGNMENT, WEIGHTS, Patches
from isodask.store.results import StepResult
from isodask_stages.weights import LLE_REGULARISATION

Solve = Callable[[Runner, Patches, LocalSolver], StepResult[LocalMap]]


def lle(
    run: Runner, patches: Patches, solver: LocalSolver, regularisation: float = LLE_REGULARISATION
) -> StepResult[LocalMap]:
    rebuilt = run(WEIGHTS.each(patches.bands, weights.rebuild_rows, patches, regularisation))
    return run(SPARSE_EIGEN.once(local.solve_lle, solver, patches.lists, rebuilt))


def ltsa(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
    aligned = run(ALIGNMENT.each(patches.bands, weights.align_tangents, patches, solver.dims))
    return run(ALIGNMENT_EIGEN.once(local.solve_alignment, solver, aligned))


def hessian_lle(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
    aligned = run(ALIGNMENT.each(patches.bands, weights.align_hessians, patches, solver.dims))
    return run(ALIGNMENT_EIGEN.once(local.solve_alignment, solver, aligned))


def modified_lle(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
    measured = run(ALIGNMENT.each(patches.bands, weights.measure_thicknesses, patches, solver.dims))
    usual = float(np.median(measured.read.values))
    aligned = run(ALIGNMENT.each(patches.bands, weights.align_weights, patches, usual))
    return run(ALIGNMENT_EIGEN.once(local.solve_alignment, solver, aligned))


def laplacian_eigenmaps(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
    return run(SPARSE_EIGEN.once(local.solve_laplacian, solver))


def diffusion_map(run: Runner, patches: Patches, solver: LocalSolver) -> StepResult[LocalMap]:
    return run(SPARSE_EIGEN.once(local.solve_diffusion, solver, patches.lists))
