"""Near-copies: rows that are far closer to each other than to any other, as replicates are.

Among independent rows of dimension m, j log(rⱼ₊₁ / rⱼ) is exponential with mean 1 / m, where rⱼ is
the distance to a row's j-th neighbour. After a row's near-copies comes a gap far wider than that.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists
from isodask_stages.union_find import unite

#: The neighbours that are looked at. A larger group of near-copies is not found.
MOST_NEIGHBORS = 128
#: The ranks that the usual gap is measured on. Further out, the density is no longer even.
_NEAR_RANKS = 12
#: A gap is clear if chance gives one so wide to this share of the rows, and the distance grows by
#: this factor over it.
_BY_CHANCE, _SMALLEST_STEP = 0.03, 1.1
#: The share of the rows that must show a clear gap. Independent rows seldom reach it.
_SHARE_WITH_A_GAP = 0.12
#: Near-copies leak if their outcomes differ this many times less than those beyond the gap do. The
#: difference must be this share of what chance gives, and this many standard errors.
_LEAK, _NOTABLE, _STANDARD_ERRORS = 3, 0.15, 3


class Gaps(NamedTuple):
    #: How many of each row's neighbours come before its gap.
    counts: Array
    is_clear: Array


def find_gaps(distances: Array, most: Array) -> Gaps:
    """Each row's last clear gap. `distances` rise along each row, and a row may have at `most` so
    many near-copies. Parting near-copies leaks, and joining others costs little. So a row with no
    clear gap gets its widest, or the usual count if that is more."""
    with np.errstate(invalid="ignore"):  # A list that is not full ends in infinities.
        steps = np.diff(np.log(np.maximum(distances, 1e-300)), axis=1)
    steps[~np.isfinite(steps)] = 0
    ranks = np.arange(1, steps.shape[1] + 1)
    spacings = ranks * steps
    usual = np.median(spacings[:, :_NEAR_RANKS].mean(axis=0))
    steps[ranks > most[:, None]] = 0
    chances = _BY_CHANCE / ranks**2  # The few near ranks take most of it.
    clear = (spacings > -np.log(chances) * usual) & (steps > np.log(_SMALLEST_STEP))
    last_clear = (ranks * clear).max(axis=1)
    widest = steps.argmax(axis=1) + 1
    is_clear = last_clear > 0
    usual_count = 1
    if is_clear.any():
        usual_count = int(np.median(last_clear[is_clear]))
    return Gaps(np.maximum(widest, np.where(is_clear, last_clear, usual_count)), is_clear)


def would_leak(gaps: Gaps, parted: Array, differences: Array, by_chance: float) -> bool:
    """Whether many rows have a near-copy in another fold that gives their outcome away.

    For each neighbour, `parted` says whether it is in another fold, and `differences` how far its
    outcome is from the row's own. `by_chance` is how far that of any two rows is.
    """
    first_parted = np.where(parted.any(axis=1), parted.argmax(axis=1), parted.shape[1])
    rows = np.flatnonzero(gaps.is_clear & (first_parted < gaps.counts))
    if len(rows) < _SHARE_WITH_A_GAP * len(parted):
        return False
    before = differences[rows, first_parted[rows]]
    beyond = differences[rows, gaps.counts[rows]]
    error = np.std(beyond - before) / np.sqrt(len(rows))
    is_notable = beyond.mean() - before.mean() > max(_NOTABLE * by_chance, _STANDARD_ERRORS * error)
    return bool(is_notable and _LEAK * before.mean() < beyond.mean())


def largest_group(gaps: Gaps) -> int:
    """Twice the size of most clear groups. It keeps stray links from chaining all rows."""
    return 2 * (1 + int(np.quantile(gaps.counts[gaps.is_clear], 0.75)))


def near_copies(lists: NeighborLists, gaps: Gaps, largest: int) -> Array:
    """A group for each row, by single linkage over the neighbours before its gap."""
    before_gap = np.arange(lists.vertices.shape[1]) < gaps.counts[:, None]
    tails, ranks = np.nonzero(before_gap & (lists.vertices != NO_NEIGHBOR))
    order = np.argsort(lists.distances[tails, ranks], kind="stable")
    heads = lists.vertices[tails, ranks]
    roots, _ = unite(tails[order], heads[order], len(before_gap), largest)
    return np.unique(roots, return_inverse=True)[1]
