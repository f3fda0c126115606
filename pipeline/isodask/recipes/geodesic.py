"""From a graph to Isomap's coordinates, in the precision that they need."""

from isodask.engine.runner import Runner
from isodask.recipes.classical import classical_scaling
from isodask.recipes.squares import Squares, shortest_paths, triangle_of
from isodask.settings import Settings
from isodask.store.blocks import Stored
from isodask_stages.triangle import Triangle

#: A triangle with no more entries than this costs too little for float32 to be worth a try.
SMALL_TRIANGLE = 2**19


def first_dtype(triangle: Triangle) -> str:
    return "float64" if triangle.entries <= SMALL_TRIANGLE else "float32"


def geodesic_scaling(run: Runner, graph: Stored, size: int, settings: Settings) -> Stored:
    """Shortest paths and their classical scaling, in float32 if that resolves every axis.

    Only the solution shows whether it does. If not, both are done again in float64.
    """
    triangle = triangle_of(size, settings.landmarks)

    def solve(squares: Squares) -> Stored:
        return classical_scaling(run, squares, int(settings.dims), settings.seed)

    dtype = first_dtype(triangle)
    solved = solve(shortest_paths(run, graph, triangle, dtype, settings))
    if dtype == "float64" or solved.values()["resolved"]:
        return solved
    return solve(shortest_paths(run, graph, triangle, "float64", settings))
