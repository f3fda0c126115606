"""Labels as class numbers, and continuous outcomes."""

from typing import NamedTuple

import numpy as np

from isodask.inputs.checks import CellNames
from isodask.settings.groups import LARGEST
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt

_MOST_DOSES = 20


class Classes(NamedTuple):
    names: Array
    #: Each row's position in `names`, or -1 where it has no label.
    codes: Array

    @classmethod
    def of(cls, labels: Array | None, user: str, missing: str, cell_names: CellNames) -> "Classes":
        """`user` names what needs the labels, and an empty label is a missing one."""
        if labels is None:
            raise InputError(
                f"{user} needs classes. Name their column with {opt.label}, or give {opt.labels} "
                "FILE."
            )
        known = labels != ""
        if not known.all() and missing != "drop":
            raise InputError(
                f"The label is missing in {cell_names.row(int(known.argmin()))}. "
                f"Fill it in, or use {opt.missing('drop')}."
            )
        codes = np.full(len(labels), -1, np.int32)
        names, codes[known] = np.unique(labels[known], return_inverse=True)
        if len(names) < 2:
            raise InputError(
                f"{user} needs at least 2 classes, and the labels hold {len(names)} class."
            )
        if len(names) > max(2, known.sum() // 2) or _are_measurements(names):
            raise InputError(
                f"{user} needs classes, and the labels hold {len(names):,} different values in "
                f"{known.sum():,} rows, such as {str(names[0])!r} and {str(names[-1])!r}. Those "
                "are continuous values or names, not classes. Give a column of classes, or cut "
                "the values into a few ranges. An evaluation takes continuous values as its target."
            )
        return cls(names, codes)


def _are_measurements(names: Array) -> bool:
    """Many different numbers that are not all whole. A few, such as doses, may be classes."""
    try:
        return len(names) > _MOST_DOSES and bool((names.astype(float) % 1).any())
    except ValueError:
        return False


class Target(NamedTuple):
    """A continuous outcome."""

    values: Array
    #: 0 for each row, or −1 where it has no value: one class, for all that counts by class.
    codes: Array

    @classmethod
    def of(cls, name: str, numbers: Array | None, missing: str, cell_names: CellNames) -> "Target":
        if numbers is None:
            raise InputError(f"The target {name!r} holds text. For classes, give {opt.label}.")
        values = numbers.astype(float)
        known = np.abs(values) < LARGEST
        if not known.all() and missing != "drop":
            raise InputError(
                f"The target is missing or infinite in {cell_names.row(int(known.argmin()))}. "
                f"Fill it in, or use {opt.missing('drop')}."
            )
        if len(np.unique(values[known])) < 2:
            raise InputError(f"The target {name!r} never varies, so there is nothing to predict.")
        return cls(np.where(known, values, 0), known.astype(np.int32) - 1)


#: What an evaluation predicts.
Response = Classes | Target
