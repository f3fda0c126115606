"""Two signs that rows are not independent: a column that names their subject, and an
order in which each resembles the next."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, dense
from isodask_stages.evaluate.outcome import Outcomes

#: Within a subject, the outcome varies at most this share of how it varies among all rows.
_WITHIN = 0.1
#: The disagreements within its groups that chance would give, before a column is believed.
_EXPECTED = 8
#: Independent rows are nearer to their neighbours than to others half of the time.
_RESEMBLING, _STANDARD_ERRORS = 0.8, 5
#: In sorted data, the others are this share of the class away, where the trend is still straight.
_LAG, _SHORTEST_LAG = 0.04, 4


def names_subjects(groups: Array, outcome: Outcomes) -> bool:
    """Whether the rows of each group agree in their outcome, beyond chance. `groups` counts from
    0."""
    count = groups.max() + 1
    repeats = len(groups) - count
    if outcome.is_class:
        is_testable = repeats * outcome.by_chance >= _EXPECTED
    else:
        is_testable = count > 4 and repeats >= 2 * _EXPECTED
    return bool(is_testable and outcome.within(groups) <= _WITHIN * outcome.by_chance)


class Probes(NamedTuple):
    """Some rows, and for each, 2 × probes of others of its class."""

    rows: Array
    #: The one before it in the file, and the one after.
    beside: Array
    lagged: Array
    random: Array


def choose_probes(labels: Array, count: int, seed: int) -> Probes:
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    size = sizes[labels[order]]
    first = (np.cumsum(sizes) - sizes)[labels[order]]
    place = np.arange(len(order)) - first
    lag = np.maximum(_LAG * size, _SHORTEST_LAG).astype(int)
    random = np.random.default_rng(seed)
    at = random.permutation(np.flatnonzero((lag <= place) & (place < size - lag)))[:count]
    sides = np.array([[-1], [1]])
    others = first[at] + (place[at] + random.integers(1, size[at], (2, len(at)))) % size[at]
    return Probes(order[at], order[at + sides], order[at + sides * lag[at]], order[others])


def sorting_columns(earlier: Rows, later: Rows) -> Array:
    """Whether each column only rises, or only falls, from some rows to later ones of their class.
    A few may disagree, as missing values do."""
    steps = later - earlier
    counts = [dense((side * steps > 0).sum(axis=0)) for side in (1, -1)]
    fewer, more = np.sort(counts, axis=0)
    return (more > 0.1 * steps.shape[0]) & (fewer <= 0.05 * more)


def resemblance(
    probes: Probes, others: Array, squares: Callable[[Array, Array], Array]
) -> float | None:
    """The share of the probes that lie nearer to the midpoint of their two neighbours than to that
    of the two `others`. None unless that is far more than independent rows give.

    `squares` gives the squared distances of pairs of rows, or NaN for those that are missing.
    """

    def from_midpoint(pair: Array) -> Array:
        ends = squares(probes.rows, pair[0]) + squares(probes.rows, pair[1])
        return ends / 2 - squares(*pair) / 4

    margins = from_midpoint(others) - from_midpoint(probes.beside)
    margins = margins[~np.isnan(margins)]
    if not len(margins):
        return None
    share = float((np.sign(margins).mean() + 1) / 2)
    if share > max(_RESEMBLING, 0.5 + _STANDARD_ERRORS / 2 / len(margins) ** 0.5):
        return share
    return None


def find_gaps(steps: Array, usual: float) -> Array:
    """Whether each row starts something new, from its squared distance to the row before. `usual`
    is that between two rows of a class. A gap is nearer to it than to a small step, by their
    ratios."""
    return steps > np.sqrt(np.nanquantile(steps, 0.25) * usual)
