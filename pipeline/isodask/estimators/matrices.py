"""What an estimator is given, as a matrix and its columns' names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from isodask.inputs.table import Columns
from isodask_stages.arrays import is_sparse
from isodask_stages.errors import InputError


def column_names(X: Any) -> list[str] | None:
    """Those of a data frame, an Arrow table or an AnnData, if all are text."""
    if is_anndata(X):
        names = list(X.var_names)
        unnamed = names == list(map(str, range(len(names))))  # AnnData numbers such columns.
        return None if unnamed else names
    names = list(X.column_names if _is_arrow(X) else getattr(X, "columns", ()))
    if names and all(isinstance(name, str) for name in names):
        return names
    return None


def index_of(X: Any) -> Any:
    """What pandas or AnnData names its rows by. For other types it is no pandas index."""
    return getattr(X, "obs_names", getattr(X, "index", None))


def are_distinct(names: Sequence[str]) -> bool:
    return len(set(names)) == len(names)


def columns_for_transformers(X: Any, count: int) -> Columns:
    """With their names only if a transformer could select by those."""
    names = column_names(X)
    if names and are_distinct(names):
        return Columns(count, tuple(names))
    return Columns(count)


def in_order_of(fitted: Sequence[str], X: Any) -> Any:
    """X with the columns of the fit, if it has them all by name."""
    names = column_names(X)
    if not names or not fitted or names == list(fitted):
        return X
    counts = Counter(names) | Counter(fitted)
    repeated = [name for name in fitted if counts[name] > 1]
    if repeated:
        raise InputError(
            f"Several columns are named {repeated[0]!r}, so they cannot be matched by name. Give "
            "the columns in the order of the fit, or give each a name of its own."
        )
    if set(fitted) <= set(names):
        return select_columns(X, list(fitted))
    return X


def select_columns(X: Any, names: list[str]) -> Any:
    if is_anndata(X):
        return X[:, names]
    if _is_arrow(X):
        return X.select(names)
    return X[names]


def is_anndata(X: Any) -> bool:
    return hasattr(type(X), "var_names") and hasattr(type(X), "obsm")


def _is_arrow(X: Any) -> bool:
    return hasattr(type(X), "column_names")


def values_of(X: Any) -> Any:
    """X without what wraps its numbers. Masked cells become NaN, and Dask stays lazy."""
    if is_anndata(X):
        X = X.X
        if X is None:
            raise InputError("The AnnData has no X. Give one of its layers or obsm arrays.")
    if hasattr(type(X), "to_memory"):  # AnnData's sparse matrix in a file.
        X = X.to_memory()
    elif _is_arrow(X):
        X = X.to_pandas()
    elif hasattr(type(X), "to_dask_array"):
        plain = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in X.dtypes)
        X = (X if plain else X.astype(float)).to_dask_array(lengths=True)
    if not is_dask(X):
        return _unmasked(X)
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if is_sparse(X._meta):
        return SparseBlocks(X)
    if np.ma.isMaskedArray(X._meta):
        return X.map_blocks(_unmasked, meta=_unmasked(X._meta))
    return X


def checked(X: Any, fewest_rows: int, user: Any) -> Any:
    """`values_of`, as a matrix of numbers. `user` is the estimator, or the function's name."""
    matrix = values_of(X)
    if is_lazy(matrix):
        return matrix
    if hasattr(type(matrix), "set_axis") and matrix.ndim == 2:
        matrix = matrix.set_axis(range(matrix.shape[1]), axis=1)  # Its names may repeat.
    options = {"accept_sparse": "csr", "ensure_all_finite": False, "estimator": user}
    matrix = check_array(matrix, ensure_min_samples=fewest_rows, **options)
    if matrix.dtype.kind in "biuf":
        return matrix
    return matrix.astype(float)


def is_dask(X: Any) -> bool:
    return hasattr(type(X), "__dask_graph__")


def _unmasked(X: Any) -> Any:
    if not np.ma.isMaskedArray(X):
        return X
    return np.ma.filled(X.astype(X.dtype if X.dtype.kind == "f" else float), np.nan)


def is_lazy(matrix: Any) -> bool:
    """Whether it is read a chunk at a time, as Dask, Zarr and HDF5 arrays are."""
    chunked = isinstance(matrix, SparseBlocks) or hasattr(type(matrix), "chunks")
    return chunked and len(matrix.shape) == 2 and matrix.dtype.kind in "biuf"


@dataclass(frozen=True)
class SparseBlocks:
    """A Dask array of sparse chunks as a sparse `Matrix`. Dask itself cannot slice or join every
    kind of sparse chunk."""

    array: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    @cached_property
    def nnz(self) -> int:
        from dask.base import compute

        return sum(compute(*(block.nnz for block in self.array.to_delayed().flat)))

    def __getitem__(self, rows: slice, /) -> Any:
        from dask.base import compute
        from scipy.sparse import block_array

        start, stop, _ = rows.indices(self.shape[0])
        edges = np.cumsum([0, *self.array.chunks[0]])
        first = np.searchsorted(edges, start, "right") - 1
        last = np.searchsorted(edges, stop)
        strips = compute(*self.array.to_delayed()[first:last].tolist())
        joined = block_array([[block.tocsr() for block in strip] for strip in strips], format="csr")
        return joined[start - edges[first] : stop - edges[first]]

    def tocsr(self) -> Any:
        return self[:]
