"""NumPy's .npy, streamed, and .npz."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from isodask.readers.base.arrays import array_source, container_source, read_array
from isodask.readers.base.files import File
from isodask.readers.base.limits import WINDOW_BYTES
from isodask.readers.base.source import Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError


@dataclass(frozen=True)
class _OnDisk:
    """An array that gives a range along one axis: `[lo:hi]`, `[:, lo:hi]` or `[..., lo:hi]`. Each
    map of the file is small and brief, since mapped pages count as resident memory once touched."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        *others, span = np.index_exp[key]
        axis = len(self.shape) - 1 if Ellipsis in others else len(others)
        stored = self.shape
        if self.fortran:
            stored, axis = stored[::-1], len(stored) - 1 - axis
        before, size, after = stored[:axis], stored[axis], stored[axis + 1 :]
        lo, hi, _ = span.indices(size)
        inner = math.prod(after)
        if before:
            block = self._strided(slice(lo * inner, hi * inner), math.prod(before), size * inner)
        else:
            block = np.array(self._map(lo, hi, inner))
        block = block.reshape(*before, hi - lo, *after)
        return block.T if self.fortran else block

    def _map(self, lo: int, hi: int, length: int) -> NDArray[Any]:
        offset = self.offset + lo * length * self.dtype.itemsize
        return np.memmap(self.path, self.dtype, "r", offset, (hi - lo, length))

    def _strided(self, span: slice, runs: int, length: int) -> NDArray[Any]:
        """The same span of each of the file's runs of `length` values."""
        block = np.empty((runs, len(range(length)[span])), self.dtype)
        step = max(1, WINDOW_BYTES // (length * self.dtype.itemsize))
        for at in range(0, runs, step):
            block[at : at + step] = self._map(at, min(at + step, runs), length)[:, span]
        return block


def _header(name: str, stream: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, Any]:
    """Shape, Fortran order and type, checked against the `size` bytes that there are."""
    first = npy_format.read_magic(stream) == (1, 0)
    if first:
        read = npy_format.read_array_header_1_0
    else:
        read = npy_format.read_array_header_2_0
    shape, fortran, dtype = read(stream)
    claimed = math.prod(shape) * dtype.itemsize
    held = size - stream.tell()
    if not dtype.hasobject and not 0 <= claimed <= held:
        raise InputError(
            f"{name} claims the shape {shape}, or {claimed:,} bytes, but holds {held:,}. "
            "It is damaged or cut short. Save or copy it again."
        )
    return shape, fortran, dtype


def _refuse_objects(name: str) -> InputError:
    return InputError(
        f"{name} holds Python objects, which are not loaded since that can run code. "
        "Save it with .astype(float), or .astype(str) for labels."
    )


@dataclass(frozen=True)
class _Pickled:
    """Stands for an array of objects, which is an error only if it is used."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        raise _refuse_objects(self.name)


def _load(name: str, stream: IO[bytes], size: int) -> Any:
    shape, _, dtype = _header(name, stream, size)
    stream.seek(0)
    if dtype.hasobject:
        return _Pickled(name, shape, dtype)
    return npy_format.read_array(stream)


def open_npy(file: File) -> Any:
    name = str(file.path)
    handle = file.handle()
    if not isinstance(handle, Path):
        return _load(name, handle, len(file.data))
    with handle.open("rb") as stream:
        shape, fortran, dtype = _header(name, stream, handle.stat().st_size)
        if dtype.hasobject:
            raise _refuse_objects(name)
        return _OnDisk(handle.absolute(), stream.tell(), shape, fortran, dtype)


def read_npy(file: File, reading: Reading) -> Source:
    return read_array(file.path, open_npy(file), reading)


def read_npz(file: File, reading: Reading) -> Source:
    from zipfile import ZipFile

    file.check_archive()
    with ZipFile(file.handle()) as archive:
        if {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
            from scipy.sparse import load_npz

            return array_source(file.path, load_npz(file.handle()), reading.transpose)
        arrays = {}
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                name = member.filename.removesuffix(".npy")
                arrays[name] = _load(name, archive.open(member), member.file_size)
    return container_source(file.path, arrays, reading)
