"""What Python gives beside X, with a value for each row."""

import warnings
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from isodask.estimators.matrices import index_of
from isodask.inputs.checks import CellNames
from isodask.inputs.classes import Classes
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt


def per_row_values(name: str, given: Any, rows: int) -> tuple[Array, Array]:
    """The values, and whether each is missing."""
    import pandas as pd

    if isinstance(given, list | tuple) and any(isinstance(value, str) for value in given):
        given = np.array(given, object)  # NumPy's strings all take the longest one's size.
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
    if whole:
        known = known.astype(np.int64)
    text = np.full(len(values), "", object)
    text[~absent] = [str(value) for value in known]
    return text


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


def index_in_another_order(name: str, given: Any, X: Any) -> str | None:
    """What to say if pandas would pair these values with other rows of X than their places do."""
    import pandas as pd

    rows = index_of(X)
    own = getattr(given, "index", None)
    if not (isinstance(rows, pd.Index) and isinstance(own, pd.Index)):
        return None
    if own.equals(rows) or len(own) != len(rows) or not own.isin(rows).all():
        return None
    return (
        f"{name} has the index of X in another order. To pair them by index, give "
        f"{name}.loc[X.index]; to pair them by position, {name}.to_numpy()."
    )


def warn_if_misaligned(y: Any, X: Any, stacklevel: int) -> None:
    misalignment = index_in_another_order("y", y, X)
    if misalignment:
        warnings.warn(f"{misalignment} It is matched by position.", stacklevel=stacklevel)
