"""What is made of whole rows of the geodesic distances: the matrix itself, and its difference from
the embedded distances. Both take the batches of a `Sweeper` in float64."""

import numpy as np

from isodask_stages.arrays import Array, unit_of
from isodask_stages.graph import Graph
from isodask_stages.native import kernel
from isodask_stages.paths.dijkstra import anchors

#: These columns of a batch stay in cache while it is transposed.
_COLUMNS = 64
#: The most that rounding may change a usual edge, as a share of its length.
_COARSEST = 2.0**-34


def with_exact_sums(graph: Graph) -> Graph:
    """The connected graph, with its weights rounded to the last bit of its longest path.

    No sum along a shortest path is then rounded. So a distance has the same bits from either end,
    and whichever other rows are asked for with it.
    """
    longest = 2 * anchors(graph, np.zeros(1, int)).distances.max()
    usual = np.median(graph.weights[graph.weights > 0])
    step = min(unit_of(longest) * 2.0**-52, unit_of(usual) * _COARSEST)
    return graph._replace(weights=np.round(graph.weights / step) * step)


@kernel
def copy_rows(batch: Array, unit: float, rows: Array, places: Array, out: Array) -> int:
    """Lane l of the batch becomes out[rows[l]], whose column j is that of places[j], or NaN."""
    for first in range(0, len(places), _COLUMNS):
        for lane, row in enumerate(rows):
            for column in range(first, min(first + _COLUMNS, len(places))):
                place = places[column]
                out[row, column] = batch[place, lane] * unit if place >= 0 else np.nan
    return 0


def gap_sums(batch: Array, sources: Array, coordinates: Array, counts: Array) -> Array:
    """2 × sources: over all rows, the sums of E and of E², where E is the squared geodesic distance
    less the squared embedded one."""
    lengths = np.einsum("ij,ij->i", coordinates, coordinates)
    gaps = np.square(batch[:, : len(sources)])
    gaps += coordinates @ (2 * coordinates[sources].T)
    gaps -= lengths[:, None]
    gaps -= lengths[sources]
    return np.stack([counts @ gaps, counts @ np.square(gaps, out=gaps)])


def centred_norm(sums: Array, counts: Array) -> float:
    """The Frobenius norm of −½ H E H, from every source's `gap_sums`."""
    totals, squares = sums
    rows = counts.sum()
    square = counts @ squares - 2 * (counts @ totals**2) / rows + (counts @ totals / rows) ** 2
    return float(np.sqrt(max(square, 0)) / 2)
