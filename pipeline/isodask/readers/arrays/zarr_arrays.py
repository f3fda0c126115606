"""A Zarr array, or a group of them, streamed."""

import base64
import math
import struct
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import zarr

from isodask.readers.base.arrays import container_source, read_array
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
    #: What its values are before they are unpacked. `_Unsigned` makes that differ from their type.
    packed_type: np.dtype[Any]
    #: `_FillValue` is written in the stored type, and `missing_value` in the packed one.
    fill_values: list[float]
    missing_values: list[float]
    scale: float
    offset: float
    dtype = np.dtype(float)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored.shape

    def __getitem__(self, key: Any) -> Array:
        stored = self.stored[key]
        packed = stored.astype(self.packed_type)
        absent = _is_one_of(stored, self.fill_values)
        absent |= _is_one_of(packed, self.fill_values + self.missing_values)
        return np.where(absent, np.nan, packed.astype(float) * self.scale + self.offset)


def _is_one_of(values: Array, markers: list[float]) -> Array:
    """A marker is rounded as floats are. One that integers cannot hold marks none of them."""
    if values.dtype.kind != "f":
        return np.isin(values, markers)
    with np.errstate(over="ignore"):
        return np.isin(values, np.array(markers, values.dtype))


def _markers(given: Any) -> list[float]:
    """In format 3, xarray writes a float in base64."""
    if given is None:
        return []
    if isinstance(given, str) and len(given) == 12:
        given = struct.unpack("<d", base64.b64decode(given))
    numbers = np.ravel(given).astype(float)
    return numbers[~np.isnan(numbers)].tolist()


def _decoded(array: Any) -> Any:
    attributes = array.attrs
    fill_values = _markers(attributes.get("_FillValue"))
    if "_ARRAY_DIMENSIONS" in attributes:  # In format 2, xarray uses the array's own.
        fill_values += _markers(array.fill_value)
    missing_values = _markers(attributes.get("missing_value"))
    packing = float(attributes.get("scale_factor", 1)), float(attributes.get("add_offset", 0))
    packed_type = array.dtype
    kind = {"true": "u", "false": "i"}.get(str(attributes.get("_Unsigned")))
    if kind and array.dtype.kind in "iu":
        packed_type = np.dtype(f"{kind}{array.dtype.itemsize}")
    if fill_values or missing_values or packing != (1, 0) or packed_type != array.dtype:
        return _Decoded(array, packed_type, fill_values, missing_values, *packing)
    return array


def _checked(array: Any) -> Any:
    if "pickle" in repr((array.filters, array.serializer, array.compressors)).lower():
        raise InputError(
            f"The array {array.name} is stored with pickle, which is not loaded since that can "
            "run code. Save it with Zarr's default codecs."
        )
    check_bytes(f"A chunk of {array.name}", array.dtype.itemsize * math.prod(array.chunks))
    if array.dtype.kind not in "iuf":
        return array
    return _decoded(array)


def read_zarr(file: File, reading: Reading) -> Source:
    zarr.config.set({"threading.max_workers": _DECODING_THREADS})
    node = zarr.open(str(file.path.absolute()), mode="r")
    if isinstance(node, zarr.Array):
        return read_array(file.path, _checked(node), reading)
    members = sorted(node.members(max_depth=None), key=itemgetter(0))
    arrays = {name: _checked(item) for name, item in members if isinstance(item, zarr.Array)}
    if node.attrs.get("encoding-type") == "anndata" or {"obs", "var", "X"} <= set(node.keys()):
        from isodask.readers.field.h5ad import read_anndata_zarr

        size = sum(math.prod(each.shape) * each.dtype.itemsize for each in arrays.values())
        check_bytes(str(file.path), size)
        return read_anndata_zarr(file, reading)
    return container_source(file.path, arrays, reading)
