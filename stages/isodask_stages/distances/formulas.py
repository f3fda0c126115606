"""The metrics of abundance and of presence, and Chebyshev's, from the rows' overlaps.

They have SciPy's definitions. Each takes two sets of rows and the columns' weights, and gives the
distances left × right.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.distances.entries import Entries
from isodask_stages.distances.overlaps import DIVERGENCE, LARGEST_GAP, SHARED, compare_rows
from isodask_stages.metrics import SIGNED_BRAYCURTIS


class Tile(NamedTuple):
    """Rows whose values have been multiplied by their columns' weights."""

    entries: Entries
    totals: Array

    @classmethod
    def of(cls, entries: Entries) -> "Tile":
        return cls(entries, entries.totals())

    def side(self, sign: int) -> "Tile":
        """The sizes of its values of this sign."""
        values = np.maximum(sign * self.entries.values, 0)
        return Tile.of(self.entries._replace(values=values))


def _shared(left: Tile, right: Tile, weights: Array) -> Array:
    return compare_rows(left.entries, right.entries, len(weights), SHARED)


def _bray_curtis(left: Tile, right: Tile, weights: Array) -> Array:
    """Σ |a − b| is Σ a + Σ b − 2 Σ min(a, b)."""
    both = np.add.outer(left.totals, right.totals)
    gaps = -2 * _shared(left, right, weights)
    gaps += both
    return np.divide(gaps, both, out=gaps)


def _signed_bray_curtis(left: Tile, right: Tile, weights: Array) -> Array:
    """Values of one sign cancel in Σ |a − b|, and those of opposite signs in Σ |a + b|."""
    if (left.entries.values >= 0).all() and (right.entries.values >= 0).all():
        return _bray_curtis(left, right, weights)
    a_up, a_down = left.side(1), left.side(-1)
    b_up, b_down = right.side(1), right.side(-1)
    both = np.add.outer(a_up.totals + a_down.totals, b_up.totals + b_down.totals)
    alike = _shared(a_up, b_up, weights) + _shared(a_down, b_down, weights)
    opposed = _shared(a_up, b_down, weights) + _shared(a_down, b_up, weights)
    return (both - 2 * alike) / (both - 2 * opposed)


def _jensen_shannon(left: Tile, right: Tile, weights: Array) -> Array:
    """The rows are shares already."""
    divergence = compare_rows(left.entries, right.entries, len(weights), DIVERGENCE)
    return np.sqrt(np.maximum(divergence / 2, 0))


def _chebyshev(left: Tile, right: Tile, weights: Array) -> Array:
    features = len(weights)
    largest = compare_rows(left.entries, right.entries, features, LARGEST_GAP)
    if len(left.entries.values) == left.entries.row_count * features:  # No column was skipped.
        return largest
    return np.maximum(largest, compare_rows(right.entries, left.entries, features, LARGEST_GAP).T)


class _Presences(NamedTuple):
    """For each pair of rows: the weight of the columns that both fill, and that only one does."""

    both: Array
    only_left: Array
    only_right: Array
    #: The weight of all columns.
    columns: float

    @property
    def differing(self) -> Array:
        return self.only_left + self.only_right

    @property
    def neither(self) -> Array:
        return self.columns - self.both - self.differing


def _or_zero(numerator: Array, denominator: Array) -> Array:
    return np.where(numerator > 0, numerator / denominator, 0)


def _jaccard(found: _Presences) -> Array:
    return _or_zero(found.differing, found.both + found.differing)


def _dice(found: _Presences) -> Array:
    return found.differing / (2 * found.both + found.differing)


def _rogers_tanimoto(found: _Presences) -> Array:
    return 2 * found.differing / (found.columns + found.differing)


def _russell_rao(found: _Presences) -> Array:
    return (found.columns - found.both) / found.columns


def _sokal_sneath(found: _Presences) -> Array:
    return 2 * found.differing / (found.both + 2 * found.differing)


def _yule(found: _Presences) -> Array:
    discordant = found.only_left * found.only_right
    return _or_zero(2 * discordant, found.both * found.neither + discordant)


def _by_presence(
    formula: Callable[[_Presences], Array], left: Tile, right: Tile, weights: Array
) -> Array:
    """The rows held 0 or 1 before they were weighted."""
    both = _shared(left, right, weights)
    only_left = left.totals[:, None] - both
    return formula(_Presences(both, only_left, right.totals - both, weights.sum()))


FORMULAS: dict[str, Callable[[Tile, Tile, Array], Array]] = {
    "braycurtis": _bray_curtis,
    SIGNED_BRAYCURTIS: _signed_bray_curtis,
    "jensenshannon": _jensen_shannon,
    "chebyshev": _chebyshev,
    "jaccard": partial(_by_presence, _jaccard),
    "dice": partial(_by_presence, _dice),
    "rogerstanimoto": partial(_by_presence, _rogers_tanimoto),
    "russellrao": partial(_by_presence, _russell_rao),
    "sokalsneath": partial(_by_presence, _sokal_sneath),
    "yule": partial(_by_presence, _yule),
}
