"""What Python gives beside X, with a value for each row."""

from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from isodask.inputs.checks import CellNames
from isodask.inputs.classes import Classes
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt


def per_row_values(name: str, given: Any, rows: int) -> tuple[Array, Array]:
    """The values, and whether each is missing."""
    import pandas as pd

    values = column_or_1d(np.asarray(given), warn=True)
    if len(values) != rows:
        raise InputError(
            f"X has {rows} rows and {name} has {len(values)}. Give one label for each row."
        )
    return values, pd.isna(values) | np.ravel(given.mask if np.ma.isMaskedArray(given) else False)


def as_words(values: Array, absent: Array) -> Array:
    """Text that is equal for equal values, and empty for a missing one."""
    known = values[~absent]
    whole = known.dtype.kind == "f" and np.isfinite(known).all() and not (known % 1).any()
    text = np.full(len(values), "", object)
    text[~absent] = (known.astype(np.int64) if whole else known).astype(str)
    return text.astype(str)


def classes_of(y: Any, rows: int, user: str, missing: str) -> Classes:
    if y is None:
        raise InputError(f"{user} requires y to be passed, but the target y is None.")
    labels, absent = per_row_values("y", y, rows)
    if absent.any() and missing != "drop":
        raise InputError(
            f"y is NaN or missing in {CellNames().row(int(absent.argmax()))}. Give every row a "
            f"label, or use {opt.missing('drop')}."
        )
    return Classes.of(as_words(labels, absent), user, missing, CellNames())
