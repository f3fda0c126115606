"""Names for the arrays that the stages pass around."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Rows × features in float64: a NumPy array or a SciPy CSR array.
Rows: TypeAlias = Any


def is_sparse(rows: object) -> bool:
    """Asked without importing SciPy, which would add a third of a second to every run."""
    return hasattr(rows, "tocsr")


def dense(rows: Rows) -> Array:
    return rows.toarray() if is_sparse(rows) else rows
