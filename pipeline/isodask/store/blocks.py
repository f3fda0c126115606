"""A block on disk: a Zarr v3 group of single-chunk arrays with CRC-32C checksums.

Any Zarr library reads these. They are written and read directly because the `zarr` package
takes 0.4 s to import, copies each chunk several times, and reads a missing chunk as zeros.

The group's own zarr.json is written last and marks the block as complete. It holds each array's
shape, type and checksum, and the block's small values.
"""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from crc32c import crc32c

from isodask.store.file_info import FileInfo
from isodask.store.files import Files
from isodask_stages.arrays import Array


class DamagedBlock(Exception):
    """A block that was complete is missing or fails its checksum. The argument is its step."""


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def write_group(files: Files, folder: str, content: Mapping[str, Any], **remarks: Any) -> None:
    """`remarks` are for people and benchmarks. No key depends on them."""
    attributes = {"isodask": content, "seal": digest(content), **remarks}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    files.write(f"{folder}zarr.json", json.dumps(group).encode())


def read_group(files: Files, folder: str) -> dict[str, Any] | None:
    """What `write_group` wrote, or None if it is missing or damaged."""
    data = files.read(f"{folder}zarr.json")
    if data is None:
        return None
    text = data.tobytes()
    if not _is_sealed(text):
        return None
    return json.loads(text)["attributes"]["isodask"]


@lru_cache(maxsize=256)
def _is_sealed(text: bytes) -> bool:
    """The same few groups are read again and again."""
    try:
        attributes = json.loads(text)["attributes"]
        return digest(attributes["isodask"]) == attributes["seal"]
    except (ValueError, KeyError, TypeError):
        return False


def _chunk_name(folder: str, name: str, shape: list[int]) -> str:
    return f"{folder}{name}/c" + "/0" * len(shape)


@lru_cache(maxsize=256)
def _array_metadata(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    chunk = [max(1, length) for length in shape]
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": dtype.name,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default"},
        "fill_value": False if dtype.kind == "b" else 0,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "crc32c"}],
    }
    return json.dumps(metadata).encode()


def write_block(
    files: Files, folder: str, block: Mapping[str, Any], started: float | None = None
) -> None:
    """Write the arrays, and then the zarr.json that marks the block as complete. It records the
    task's seconds, if `started` has the `time.perf_counter` of its start."""
    arrays: dict[str, Any] = {}
    values = {}
    for name, value in block.items():
        if not isinstance(value, np.ndarray):
            values[name] = value
            continue
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        data = array.reshape(-1).view(np.uint8).data
        shape = list(array.shape)
        arrays[name] = {"shape": shape, "dtype": array.dtype.str, "crc": crc32c(data)}
        files.write(f"{folder}{name}/zarr.json", _array_metadata(array.shape, array.dtype))
        if array.size:
            checksum = arrays[name]["crc"].to_bytes(4, "little")
            files.write(_chunk_name(folder, name, shape), data, checksum)
    seconds = started and round(time.perf_counter() - started, 4)
    write_group(files, folder, {"arrays": arrays, "values": values}, seconds=seconds)


def _size(about: Mapping[str, Any]) -> int:
    return math.prod(about["shape"]) * np.dtype(about["dtype"]).itemsize


def _read_array(files: Files, folder: str, name: str, about: Mapping[str, Any]) -> Array | None:
    size = _size(about)
    if not size:
        return np.empty(about["shape"], about["dtype"])
    data = files.read(_chunk_name(folder, name, about["shape"]))
    if data is None or data[size:].tobytes() != about["crc"].to_bytes(4, "little"):
        return None
    if crc32c(data[:size].data) != about["crc"]:
        return None
    return data[:size].view(about["dtype"]).reshape(about["shape"])


def check_block(
    files: Files, folder: str, listing: Mapping[str, FileInfo], thorough: bool = False
) -> str | None:
    """The digest of a sound block, or None.

    Unless `thorough`, a chunk is read only if it changed after its block was marked complete.
    Whatever a task reads is checked then anyway.
    """
    marked = listing.get(f"{folder}zarr.json")
    if marked is None:
        return None
    mark = read_group(files, folder)
    if mark is None:
        return None
    for name, about in mark["arrays"].items():
        size = _size(about)
        if not size:
            continue
        entry = listing.get(_chunk_name(folder, name, about["shape"]))
        if entry is None or entry.size != size + 4:
            return None
        suspect = thorough or entry.modified > marked.modified
        if suspect and _read_array(files, folder, name, about) is None:
            return None
    return digest(mark)


class StoredBlock:
    """A complete block, whose arrays are read and checked one at a time."""

    def __init__(self, files: Files, step: str, block: int) -> None:
        self._files = files
        self._step = step
        self._folder = f"{step}/{block}/"
        mark = read_group(files, self._folder)
        if mark is None:
            raise DamagedBlock(step)
        self._values = mark["values"]
        self._arrays = mark["arrays"]

    def names(self) -> list[str]:
        return [*self._values, *self._arrays]

    def __contains__(self, name: str) -> bool:
        return name in self._values or name in self._arrays

    def __getitem__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        array = _read_array(self._files, self._folder, name, self._arrays[name])
        if array is None:
            raise DamagedBlock(self._step)
        return array
