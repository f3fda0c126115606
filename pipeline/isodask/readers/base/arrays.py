"""Arrays of any dimension and storage as rows × features, and files that hold several."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column, Matrix, Pixels
from isodask.readers.base.files import readable
from isodask.readers.base.limits import WINDOW_BYTES, check_shape
from isodask.readers.base.names import by, choose, listing
from isodask.readers.base.source import Source
from isodask.settings.groups import Reading
from isodask_stages.arrays import ceil_div, dense, is_sparse, rows_by_windows
from isodask_stages.errors import InputError, opt, spell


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


def take_rows(matrix: Any, rows: NDArray[Any]) -> Streamed:
    """Some rows of a streamed matrix, in rising order. They may lie far apart."""
    width = matrix.shape[1]
    step = max(1, WINDOW_BYTES // (width * matrix.dtype.itemsize))

    def read(lo: int, hi: int) -> NDArray[Any]:
        return np.concatenate(list(rows_by_windows(matrix, rows[lo:hi], step)))

    return Streamed(matrix.path, (len(rows), width), matrix.dtype, read)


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
    source = matrix_source(_dense_rows(path, array, transpose))
    return replace(source, image_shape=image_shape(each))


def _seems_bands_first(shape: Sequence[int]) -> bool:
    if len(shape) != 3:
        return False
    first, middle, last = shape
    return first != middle == last or 2 * first <= min(middle, last)


def _pixel_source(path: Path, array: Any, bands_first: bool) -> Source:
    """Every pixel is a row. They are read by whole lines of the grid."""
    if is_sparse(array) or len(array.shape) < 2:
        raise InputError(f"{opt.pixels} takes a dense array of height × width × features.")
    if bands_first:
        bands, *grid = array.shape
    else:
        *grid, bands = array.shape
    shape = math.prod(grid), bands
    check_shape(shape)
    line = math.prod(grid[1:])

    def read(lo: int, hi: int) -> NDArray[Any]:
        first, stop = lo // line, ceil_div(hi, line)
        if bands_first:
            lines = np.moveaxis(array[:, first:stop], 0, -1)
        else:
            lines = array[first:stop]
        return lines.reshape(-1, bands)[lo - first * line : hi - first * line]

    source = matrix_source(Streamed(path, shape, _feature_type(array.dtype), read))
    if not bands_first and _seems_bands_first(array.shape):
        note = f"The last axis of {by(array.shape)} is read as the bands. If they come first, give"
        source = source.noting(spell(f"{note} {opt.transpose}."))
    return replace(source, pixels=Pixels(tuple(grid), np.arange(shape[0])))


def _may_be_a_cube(shape: Sequence[int]) -> bool:
    """Rather than a stack of square images."""
    return len(shape) >= 3 and (shape[0] == shape[1] or shape[1] != shape[2])


def read_array(path: Path, array: Any, reading: Reading) -> Source:
    """With its samples, or its pixels, as the rows."""
    if reading.pixels:
        return _pixel_source(path, array, reading.transpose)
    source = array_source(path, array, reading.transpose)
    if _may_be_a_cube(array.shape) and not reading.transpose:
        return replace(source, cube_shape=tuple(array.shape))
    return source


def _flat(array: Any) -> Column:
    values = np.asarray(array.toarray() if is_sparse(array) else array[:]).ravel()
    if values.dtype.kind == "S":
        return Column(np.char.decode(values, "utf-8"))
    return Column.of(values if values.dtype.isnative else values.astype(values.dtype.name))


def _without_ones(shape: Sequence[int]) -> list[int]:
    return [size for size in shape if size != 1]


def vector(name: str, array: Any, source: Source) -> Column:
    """An array that should hold one value for each of the source's rows, or for each pixel."""
    if source.pixels:
        wanted = source.pixels.shape
        remedy = f"the grid is {by(wanted)}. Give one value for each pixel."
    else:
        wanted = (source.rows,)
        remedy = f"the data has {source.rows:,} rows. Give one value for each row."
    if _without_ones(array.shape) == _without_ones(wanted):
        column = _flat(array)
        return column[source.pixels.places] if source.pixels else column
    if source.cube_shape and tuple(array.shape) == source.cube_shape[:-1]:
        remedy += f" If each pixel is a row, give {opt.pixels}."
    elif not source.pixels and _without_ones(array.shape) == [source.width]:
        remedy += f" If the data has a sample in each column, give {opt.transpose}."
    raise InputError(f"{name} has {by(array.shape) or 1} values, but {remedy}")


def container_source(path: Path, arrays: Mapping[str, Any], reading: Reading) -> Source:
    """From named arrays: one is the matrix, and the others may be labels or colours."""
    numeric = [name for name, array in arrays.items() if array.dtype.kind in "biufc"]
    matrices = [name for name in numeric if np.greater(arrays[name].shape, 1).sum() > 1]
    if reading.pixels:
        matrices = [name for name in matrices if len(arrays[name].shape) > 2]
    shapes = {name: array.shape for name, array in arrays.items()}
    key = choose(reading.key, shapes, matrices or numeric)
    source = read_array(path, arrays[key], reading)
    extras = {
        name: partial(vector, name, array, source) for name, array in arrays.items() if name != key
    }
    if extras and not reading.key:
        source = source.noting(f"Read the array {key}; the file also holds {listing(extras)}.")
    return replace(source, extras=extras)
