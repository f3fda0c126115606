"""How an outcome varies between rows: within groups of them, and along the file."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array

#: A column of the file is sorted if at most this share of its steps go the other way.
_EXCEPTIONS = 0.05


class Outcomes(NamedTuple):
    #: Class numbers from 0, or the values of a target.
    values: Array
    is_class: bool

    def of(self, rows: Array) -> "Outcomes":
        return Outcomes(self.values[rows], self.is_class)

    def differences(self, one: Array, other: Array) -> Array:
        """For pairs of rows: 1 for two classes, or half the squared difference of two values."""
        if self.is_class:
            return (self.values[one] != self.values[other]).astype(float)
        return (self.values[one] - self.values[other]) ** 2 / 2

    @property
    def by_chance(self) -> float:
        """The mean difference of any two rows."""
        if self.is_class:
            return float(1 - ((np.bincount(self.values) / len(self.values)) ** 2).sum())
        return float(self.values.var())

    def within(self, groups: Array) -> float:
        """The mean difference of two rows of one group. `groups` counts from 0, and some repeat."""
        sizes = np.bincount(groups)
        if self.is_class:
            owners, _, counts = self._cells(groups)
            scatter = len(groups) - (counts**2 / sizes[owners]).sum()
        else:
            means = np.bincount(groups, self.values) / sizes
            scatter = ((self.values - means[groups]) ** 2).sum()
        return float(scatter / (len(groups) - len(sizes)))

    def _cells(self, groups: Array) -> tuple[Array, Array, Array]:
        """Each group and class that occur together, and their rows."""
        classes = self.values.max() + 1
        cells, counts = np.unique(groups * classes + self.values, return_counts=True)
        return cells // classes, cells % classes, counts

    def is_binned_by(self, groups: Array) -> bool:
        """Whether the groups are only the classes by other names, or bands of the target."""
        if self.is_class:
            is_divided = np.bincount(self._cells(groups)[1]) > 1
            return bool(is_divided[self.values].mean() <= 0.5)
        low = np.full(groups.max() + 1, np.inf)
        high = np.full(groups.max() + 1, -np.inf)
        np.minimum.at(low, groups, self.values)
        np.maximum.at(high, groups, self.values)
        order = np.argsort(low)
        are_apart = (high[order][:-1] <= low[order][1:]).all()
        # Subjects with a value each are apart too, but leave most of the range between them.
        return bool(are_apart and (high - low).sum() > np.ptp(self.values) / 2)

    def is_sorted(self) -> bool:
        """Whether the file is in the outcome's own order."""
        steps = np.diff(self.values)
        if self.is_class:
            return bool(np.count_nonzero(steps) < len(np.unique(self.values)))
        fewer, more = sorted([np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)])
        return bool(fewer <= _EXCEPTIONS * more)

    def comes_in_runs(self) -> bool:
        """Whether a row's outcome is that of the next, and yet says little of a tenth of the file
        further on. Sorting by a column seldom gives that, and a series does."""
        rows = np.arange(len(self.values))

        def difference_at(lag: int) -> float:
            return float(self.differences(rows[:-lag], rows[lag:]).mean())

        lags = np.ceil(np.linspace(0.05, 0.15, 7) * len(rows)).astype(int)
        further = np.mean([difference_at(lag) for lag in lags])
        is_local = 3 * difference_at(1) < further and further > self.by_chance / 2
        return bool(is_local and not self.is_sorted())
