"""The weights and eigen stages of LLE and Laplacian eigenmaps."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.points import Space
from isodask.recipes.prepare import BAND_ROWS, tile_groups
from isodask.settings import SUPERVISED, Settings
from isodask.store.blocks import Block, Stored
from isodask_stages.graph import Graph, traverse
from isodask_stages.neighbors import Lists
from isodask_stages.weights import LLE_REGULARISATION, barycentric

if TYPE_CHECKING:
    from isodask_stages.spectral import Problem


def rebuild_rows(band: int, space: Space, lists: Stored, bands: int) -> Block:
    points, vertices = space.open(), np.array_split(np.arange(space.size), bands)[band]
    grams = points.grams(lambda part: points.take(vertices[part]), lists["vertices"][vertices])
    return {"weights": np.concatenate([barycentric(part, LLE_REGULARISATION) for part in grams])}


def _solve(
    problem: "Problem", graph: Graph, dims: int, supervised: bool, seed: int, budget: Budget
) -> Block:
    from isodask_stages import spectral

    reserve = partial(
        budget.reserve, purpose="The sparse factorisation", remedy="use isomap with --landmarks"
    )
    pieces = spectral.solve(problem, traverse(graph), dims, seed, reserve)
    coordinates, values, centres = (spectral.together if supervised else spectral.side_by_side)(
        pieces, problem.mass
    )
    return {
        "coordinates": coordinates,
        "eigenvalues": values.tolist(),
        "components": pieces.components,
        "centres": centres,
        "piece_values": np.minimum(pieces.values, 1),
        "empty_axes": int((~coordinates.any(axis=0)).sum()),
    }


def solve_lle(
    lists: Stored,
    graph: Stored,
    weights: Stored,
    dims: int,
    supervised: bool,
    seed: int,
    budget: Budget,
) -> Block:
    from isodask_stages.spectral import lle_problem

    problem = lle_problem(lists.load(Lists), weights["weights"], graph["counts"])
    return _solve(problem, graph.load(Graph), dims, supervised, seed, budget)


def solve_laplacian(graph: Stored, dims: int, supervised: bool, seed: int, budget: Budget) -> Block:
    from isodask_stages.spectral import heat_width, laplacian_problem

    edges = graph.load(Graph)
    solved = _solve(
        laplacian_problem(edges, graph["counts"]), edges, dims, supervised, seed, budget
    )
    return {**solved, "width": heat_width(edges)}


def _options(run: Runner, settings: Settings) -> tuple[int, bool, int, Budget]:
    return int(settings.dims), settings.method in SUPERVISED, settings.seed, run.budget


def locally_linear(
    run: Runner, space: Space, lists: Stored, graph: Stored, settings: Settings
) -> Stored:
    bands = max(tile_groups(space), min(2, space.size // BAND_ROWS))
    weights = run(each("weights", bands, rebuild_rows, space, lists, bands))
    return run(once("eigen", solve_lle, lists, graph, weights, *_options(run, settings)))


def laplacian(run: Runner, graph: Stored, settings: Settings) -> Stored:
    return run(once("eigen", solve_laplacian, graph, *_options(run, settings)))
