"""A Zarr array, or a group of them, streamed."""

import math
from typing import Any

import zarr

from isodask.readers.arrays import array_source, container_source
from isodask.readers.files import File
from isodask.readers.limits import check_bytes
from isodask.readers.source import Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError


def _checked(array: Any) -> Any:
    if "pickle" in repr((array.filters, array.serializer, array.compressors)).lower():
        raise InputError(
            f"The array {array.name} is stored with pickle, which is not loaded since that can "
            "run code. Save it with Zarr's default codecs."
        )
    check_bytes(f"A chunk of {array.name}", array.dtype.itemsize * math.prod(array.chunks))
    return array


def read_zarr(file: File, reading: Reading) -> Source:
    node = zarr.open(str(file.path.absolute()), mode="r")
    if isinstance(node, zarr.Array):
        return array_source(file.path, _checked(node), reading.transpose)
    members = sorted(node.members(max_depth=None), key=lambda member: member[0])
    arrays = {name: _checked(item) for name, item in members if isinstance(item, zarr.Array)}
    return container_source(file.path, arrays, reading)
