"""Non-metric MDS without sorting the pairs.

Each dissimilarity is put into a *level* once. A level is either a *tie*, which is one value that
many pairs share, or a narrow *bin*. Isotonic regression then needs only a few sums for each level.
Up to `USUAL_LEVELS` pairs, each value is a level, and so the ranks are exact.

All pairs of a bin get one disparity. Those of a tie need not, as in Kruskal's primary approach: the
tie gets an interval, and each of its pairs the point of that which is nearest to its distance.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.native import kernel
from isodask_stages.native.lanes import LANES
from isodask_stages.stress.isotonic import TIED, starts_of_ties

#: So many leave the stress within about 10⁻⁴ of that from the exact ranks.
USUAL_LEVELS = 4096
#: As many as uint16 can number.
MOST_LEVELS = 2**16 - 1
#: The dissimilarity and the disparity of a pair that is left out of the stress.
LEFT_OUT = -1.0


class Levels(NamedTuple):
    """Level 0 holds the zeros. One more, after the last, holds the pairs that are left out."""

    #: Where each level begins, in rising order.
    floors: Array
    #: A dissimilarity that stands for it.
    values: Array
    is_tie: Array

    @classmethod
    def of(cls, sample: Array) -> "Levels":
        """They share a sample of the dissimilarities equally."""
        rising = np.sort(sample)
        count = min(len(rising), USUAL_LEVELS - 2)
        picks = rising[((np.arange(count) + 0.5) * len(rising) / count).astype(int)]
        picks = np.r_[0.0, 0.0, picks]
        firsts = np.flatnonzero(starts_of_ties(picks))
        lasts = np.r_[firsts[1:], len(picks)] - 1
        is_tie = lasts > firsts
        beginnings = picks[firsts] * (1 - TIED / 4)
        after_ties = np.nextafter(picks[lasts[is_tie]] * (1 + TIED / 4), np.inf)
        floors = np.union1d(beginnings, after_ties)
        return cls(floors, floors, np.isin(floors, beginnings[is_tie]))

    @classmethod
    def without_ties(cls, sample: Array) -> "Levels":
        """Equal dissimilarities get equal disparities: Kruskal's secondary approach. Each value is
        a level, unless there are too many."""
        values = np.unique(np.append(sample, 0.0))
        # Halfway, since a pair may round differently when it is measured again.
        floors = np.append(
            0, np.nextafter((values[:-1] + values[1:]) / 2, np.inf).clip(max=values[1:])
        )
        if len(values) > MOST_LEVELS:
            floors = values = cls.of(sample).floors
        return cls(floors, values, np.zeros(len(floors), bool))


def levels_of(dissimilarities: Array, floors: Array) -> Array:
    """In uint16. The array has a multiple of 32 entries."""
    padded = np.full(1 << (len(floors) - 1).bit_length(), np.inf)
    padded[: len(floors)] = floors
    bits = np.abs(dissimilarities).view(np.int64).reshape(-1, LANES)  # −0 has a bit of its own.
    found = np.empty(dissimilarities.shape, np.uint16)
    _search(bits, padded.view(np.int64), np.empty(LANES, np.int64), found.reshape(bits.shape))
    found[dissimilarities == LEFT_OUT] = len(floors)
    return found


@kernel
def _search(bits: Array, floors: Array, levels: Array, found: Array) -> int:
    """32 binary searches take turns, so that none waits for its own last step.

    Floats that are not negative are in the order of their bits. Subtracting those takes no branch,
    where a comparison would, and the processor would guess half of those wrongly.
    """
    for row in range(len(found)):
        for lane in range(LANES):
            levels[lane] = 0
        step = len(floors) // 2
        while step:
            for lane in range(LANES):
                further = levels[lane] + step
                all_ones_if_too_far = (bits[row, lane] - floors[np.uint64(further)]) >> 63
                levels[lane] = further - (step & all_ones_if_too_far)
            step //= 2
        for lane in range(LANES):
            found[row, lane] = levels[lane]
    return 0


class Disparities(NamedTuple):
    """Each level's interval. That of a bin is one point. Metric MDS has no levels."""

    lower: Array = NOTHING
    upper: Array = NOTHING

    @classmethod
    def of(cls, lower: Array, upper: Array) -> "Disparities":
        return cls(np.append(lower, LEFT_OUT), np.append(upper, LEFT_OUT))

    def scaled(self, factor: float) -> "Disparities":
        if not len(self.lower):
            return self
        return Disparities.of(factor * self.lower[:-1], factor * self.upper[:-1])
