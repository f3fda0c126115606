"""Arrays of any dimension and storage as rows × features, and files that hold several."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column, Matrix
from isodask.readers.base.files import readable
from isodask.readers.base.limits import WINDOW_BYTES, check_shape
from isodask.readers.base.source import Source, choose, listing
from isodask.settings.groups import Reading
from isodask_stages.arrays import dense, is_sparse
from isodask_stages.errors import InputError, opt


@dataclass(frozen=True)
class Streamed:
    """A `Matrix` whose rows stay in the file until they are asked for."""

    path: Path
    shape: tuple[int, int]
    dtype: Any
    read: Callable[[int, int], NDArray[Any]]

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        lo, hi, _ = rows.indices(self.shape[0])
        if hi <= lo:
            return np.empty((0, self.shape[1]), self.dtype)
        with readable(self.path):
            return np.ascontiguousarray(self.read(lo, hi), self.dtype)


def _feature_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in "biuf":
        raise InputError(
            f"The array holds {dtype} values, but features are real numbers. Save a plain array "
            "of floats or integers; for complex numbers, save their parts or magnitudes."
        )
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return dtype.newbyteorder("=")


def _sparse_rows(array: Any, transpose: bool) -> Any:
    from scipy.sparse import csr_array

    if transpose:
        array = array.T
    check_shape(array.shape)
    if array.format in ("csr", "csc", "bsr"):
        array.check_format(full_check=True)  # SciPy's kernels trust the indices.
    return csr_array(array, dtype=_feature_type(array.dtype))


def _dense_rows(path: Path, array: Any, transpose: bool) -> Matrix:
    """Samples lie along the first axis, or the last if transposed; the other axes flatten."""
    dtype = _feature_type(array.dtype)
    rows, *rest = (array.shape[::-1] if transpose else array.shape) or (0,)
    shape = (rows, math.prod(rest))
    check_shape(shape)

    def read(lo: int, hi: int) -> NDArray[Any]:
        if transpose:
            block = np.moveaxis(array[..., lo:hi], -1, 0)
        else:
            block = array[lo:hi]
        return block.reshape(hi - lo, -1)

    matrix = Streamed(path, shape, dtype, read)
    return matrix[:] if isinstance(array, np.ndarray) else matrix


def _take(matrix: Any, positions: Sequence[int]) -> Any:
    rows, width = matrix.shape
    if positions == range(width):
        return matrix
    index = np.asarray(positions, np.intp)
    if not isinstance(matrix, Streamed):
        if is_sparse(matrix):
            return matrix[:, index]
        return matrix.take(index, axis=1)
    step = max(1, WINDOW_BYTES // (width * matrix.dtype.itemsize))

    def read(lo: int, hi: int) -> NDArray[Any]:
        starts = range(lo, hi, step)
        return np.concatenate([matrix[at : min(at + step, hi)][:, index] for at in starts])

    return replace(matrix, shape=(rows, len(index)), read=read)


def matrix_source(matrix: Matrix) -> Source:
    def columns(positions: Sequence[int]) -> list[Column]:
        block = _take(matrix, positions)[:]
        return list(map(Column.of, dense(block).T))

    rows, width = matrix.shape
    return Source(rows, width, partial(_take, matrix), columns, is_large=True)


def image_shape(shape: Sequence[int]) -> tuple[int, ...] | None:
    """A sample's shape, if it is that of a grey or a colour image."""
    is_image = (
        len(shape) >= 2 and min(shape[:2]) >= 4 and tuple(shape[2:]) in ((), (1,), (3,), (4,))
    )
    return tuple(shape) if is_image else None


def array_source(path: Path, array: Any, transpose: bool = False) -> Source:
    """From a SciPy sparse array, or anything that slices as NumPy's arrays do."""
    if is_sparse(array):
        return matrix_source(_sparse_rows(array, transpose))
    each = array.shape[:-1] if transpose else array.shape[1:]
    return replace(
        matrix_source(_dense_rows(path, array, transpose)), image_shape=image_shape(each)
    )


def vector(name: str, array: Any, rows: int) -> Column:
    """An array that should hold one value for each row."""
    if math.prod(array.shape) != rows or rows not in array.shape:
        raise InputError(
            f"{name} has {' × '.join(f'{size:,}' for size in array.shape) or 1} values, but the "
            f"data has {rows:,} rows. Give one value for each row, or {opt.transpose} if the data "
            "has a sample in each column."
        )
    values = np.asarray(array.toarray() if is_sparse(array) else array[:]).ravel()
    if values.dtype.kind == "S":
        return Column(np.char.decode(values, "utf-8"))
    return Column.of(values if values.dtype.isnative else values.astype(values.dtype.name))


def container_source(path: Path, arrays: Mapping[str, Any], reading: Reading) -> Source:
    """From named arrays: one is the matrix, and the others may be labels or colours."""
    numeric = [name for name, array in arrays.items() if array.dtype.kind in "biufc"]
    matrices = [name for name in numeric if np.greater(arrays[name].shape, 1).sum() > 1]
    shapes = {name: array.shape for name, array in arrays.items()}
    key = choose(reading.key, shapes, matrices or numeric)
    source = array_source(path, arrays[key], reading.transpose)
    extras = {
        name: partial(vector, name, array, source.rows)
        for name, array in arrays.items()
        if name != key
    }
    if extras and not reading.key:
        source = source.noting(f"Read the array {key}; the file also holds {listing(extras)}.")
    return replace(source, extras=extras)
