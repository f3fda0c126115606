"""A Zarr array, or a group of them, streamed."""

import base64
import math
import struct
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import zarr

from isodask.readers.base.arrays import array_source, container_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import check_bytes
from isodask.readers.base.source import Source
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError

#: Zarr's default is more threads than cores. The allocator keeps each one's freed buffers for it,
#: some tens of MB that --memory cannot plan for.
_DECODING_THREADS = 2


@dataclass(frozen=True)
class _Decoded:
    """An array in the CF convention, as xarray writes it: some values stand for missing ones, and
    the others may be packed into small integers."""

    stored: Any
    missing: list[float]
    scale: float
    offset: float
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    def __getitem__(self, key: Any) -> Array:
        values = self.stored[key]
        absent = np.isin(values, np.array(self.missing).astype(values.dtype))
        return np.where(absent, np.nan, values.astype(float) * self.scale + self.offset)


def _missing_values(array: Any) -> list[float]:
    """In format 2, xarray's `_FillValue` is the array's own. In format 3, a float is in base64."""
    given = [array.attrs.get("_FillValue"), array.attrs.get("missing_value")]
    if "_ARRAY_DIMENSIONS" in array.attrs:
        given.append(array.fill_value)
    missing = []
    for each in given:
        if isinstance(each, str) and len(each) == 12:
            each = struct.unpack("<d", base64.b64decode(each))
        if each is not None:
            numbers = np.ravel(each).astype(float)
            missing += numbers[~np.isnan(numbers)].tolist()
    return missing


def _checked(array: Any) -> Any:
    if "pickle" in repr((array.filters, array.serializer, array.compressors)).lower():
        raise InputError(
            f"The array {array.name} is stored with pickle, which is not loaded since that can "
            "run code. Save it with Zarr's default codecs."
        )
    check_bytes(f"A chunk of {array.name}", array.dtype.itemsize * math.prod(array.chunks))
    if array.dtype.kind not in "iuf":
        return array
    packing = float(array.attrs.get("scale_factor", 1)), float(array.attrs.get("add_offset", 0))
    missing = _missing_values(array)
    if missing or packing != (1, 0):
        return _Decoded(array, missing, *packing)
    return array


def read_zarr(file: File, reading: Reading) -> Source:
    zarr.config.set({"threading.max_workers": _DECODING_THREADS})
    node = zarr.open(str(file.path.absolute()), mode="r")
    if isinstance(node, zarr.Array):
        return array_source(file.path, _checked(node), reading.transpose)
    members = sorted(node.members(max_depth=None), key=itemgetter(0))
    arrays = {name: _checked(item) for name, item in members if isinstance(item, zarr.Array)}
    if node.attrs.get("encoding-type") == "anndata" or {"obs", "var", "X"} <= set(node.keys()):
        from isodask.readers.field.h5ad import read_anndata_zarr

        size = sum(math.prod(each.shape) * each.dtype.itemsize for each in arrays.values())
        check_bytes(str(file.path), size)
        return read_anndata_zarr(file, reading)
    return container_source(file.path, arrays, reading)
