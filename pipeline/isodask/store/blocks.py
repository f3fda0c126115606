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
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from crc32c import crc32c

from isodask.store.file_info import FileInfo
from isodask.store.files import Files
from isodask_stages.arrays import Array

#: Arrays, and small values that JSON can hold.
Block = Mapping[str, Any]
Record = TypeVar("Record", bound=tuple[Any, ...])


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
    if data is None or not _is_sealed(text := data.tobytes()):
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


def write_block(files: Files, folder: str, block: Block, started: float | None = None) -> None:
    """Write the arrays, and then the zarr.json that marks the block as complete. It records the
    task's seconds, if `started` has the `time.perf_counter` of its start."""
    arrays: dict[str, Any] = {}
    values = {}
    for name, value in block.items():
        if not isinstance(value, np.ndarray):
            values[name] = value
            continue
        array = np.ascontiguousarray(value, value.dtype.newbyteorder("<"))
        data, shape = array.reshape(-1).view(np.uint8).data, list(array.shape)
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
    if not (size := _size(about)):
        return np.empty(about["shape"], about["dtype"])
    data = files.read(_chunk_name(folder, name, about["shape"]))
    if data is None or data[size:].tobytes() != about["crc"].to_bytes(4, "little"):
        return None
    intact = crc32c(data[:size].data) == about["crc"]
    return data[:size].view(about["dtype"]).reshape(about["shape"]) if intact else None


def check_block(
    files: Files, folder: str, listing: Mapping[str, FileInfo], thorough: bool = False
) -> str | None:
    """The digest of a sound block, or None.

    Unless `thorough`, a chunk is read only if it changed after its block was marked complete.
    Whatever a task reads is checked then anyway.
    """
    marked = listing.get(f"{folder}zarr.json")
    if marked is None or (mark := read_group(files, folder)) is None:
        return None
    for name, about in mark["arrays"].items():
        if not (size := _size(about)):
            continue
        entry = listing.get(_chunk_name(folder, name, about["shape"]))
        if entry is None or entry.size != size + 4:
            return None
        suspect = thorough or entry.modified > marked.modified
        if suspect and _read_array(files, folder, name, about) is None:
            return None
    return digest(mark)


@dataclass(frozen=True)
class StepResult:
    """Where a finished step's blocks are. Tasks are handed these, never the arrays."""

    files: Files
    name: str
    blocks: int
    #: A digest of what the blocks hold.
    content: str

    def _mark(self, block: int) -> dict[str, Any]:
        if (mark := read_group(self.files, f"{self.name}/{block}/")) is None:
            raise DamagedBlock(self.name)
        return mark

    def values(self, block: int = 0) -> dict[str, Any]:
        """A block's small values, without its arrays."""
        return self._mark(block)["values"]

    def read(self, block: int = 0, *names: str) -> dict[str, Any]:
        """The named arrays and values of a block, or all of them."""
        mark = self._mark(block)
        found = {name: value for name, value in mark["values"].items() if name in (names or [name])}
        for name, about in mark["arrays"].items():
            if name in (names or [name]):
                found[name] = _read_array(self.files, f"{self.name}/{block}/", name, about)
                if found[name] is None:
                    raise DamagedBlock(self.name)
        return found

    def __getitem__(self, name: str) -> Any:
        """One array, joined across the blocks."""
        parts = [self.read(block, name)[name] for block in range(self.blocks)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def load(self, record: type[Record], block: int = 0) -> Record:
        """The named tuple whose fields a block holds."""
        return record(**self.read(block, *record._fields))  # type: ignore[attr-defined]
