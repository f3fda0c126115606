"""The cells of a Parquet file or a folder of parts, streamed."""

import itertools
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from isodask.inputs.table import Column
from isodask.readers.base.arrays import Streamed
from isodask.readers.base.cells import parse
from isodask.readers.base.limits import WINDOW_BYTES
from isodask_stages.errors import InputError


def _open(path: Path) -> Any:
    # With a buffer and no pre-buffering, a row group is read a page at a time, not whole.
    return pq.ParquetFile(
        path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
    )


def is_number_type(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list_type(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)  # A tensor is stored as a list.
    return pa.types.is_nested(kind) and is_number_type(getattr(kind, "value_type", pa.null()))


def _numbers(array: Any) -> NDArray[Any]:
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # A direct cast does not give the nearest float.
    if not (pa.types.is_integer(array.type) or pa.types.is_floating(array.type)):
        array = array.cast(pa.float64())
    return array.to_numpy(zero_copy_only=False)


def _stored(array: Any) -> Any:
    """Without an extension's type, such as that of a tensor."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    return getattr(array, "storage", array)


def _as_text(array: Any, show: Callable[[Any], str]) -> Column:
    text = np.full(len(array), "", object)
    for row, cell in enumerate(array.to_pylist()):
        if cell is not None:
            text[row] = show(cell)
    return Column(text)


def _carried(array: Any) -> Column:
    if getattr(array.type, "extension_name", "") == "arrow.uuid":
        return _as_text(_stored(array), lambda cell: str(uuid.UUID(bytes=cell)))
    if hasattr(array.type, "storage_type") or pa.types.is_dictionary(array.type):
        array = _stored(array)
        if pa.types.is_dictionary(array.type):
            array = array.dictionary_decode()
    if pa.types.is_floating(array.type) or (
        pa.types.is_integer(array.type) and not array.null_count
    ):
        return Column.of(_numbers(array))
    if pa.types.is_nested(array.type) or "binary" in str(array.type):
        return _as_text(array, str)
    text = array.cast(pa.large_string()).fill_null("").to_numpy(zero_copy_only=False)
    return Column(text, _numbers(array) if is_number_type(array.type) else None)


def _is_hidden(name: str) -> bool:
    return name[0] in "._" and "=" not in name


def _with_padded_numbers(name: Path) -> str:
    """So that part 10 sorts after part 9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))


def _part_names(folder: Path) -> list[Path]:
    names = []
    for part in folder.rglob("*"):
        name = part.relative_to(folder)
        if part.is_file() and not any(map(_is_hidden, name.parts)):
            names.append(name)
    return sorted(names, key=_with_padded_numbers)


def _partition_keys(name: Path) -> dict[str, str]:
    """The values that the names of a part's folders give, as in year=2024."""
    return dict(unquote(folder).split("=", 1) for folder in name.parts[:-1] if "=" in folder)


def _common_schema(paths: list[Path]) -> Any:
    """A part in which a column has no value, or only whole ones, may give it another type."""
    common = pq.read_schema(paths[0])
    for path in paths[1:]:
        schema = pq.read_schema(path)
        unlike = InputError(f"{path} has other columns than {paths[0]}. Move it away.")
        if sorted(schema.names) != sorted(common.names):
            raise unlike
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            raise unlike from None
    return common


class Parts:
    """The row groups of one or more files with the same columns."""

    def __init__(self, path: Path) -> None:
        names = _part_names(path)
        parts = [path / name for name in names]
        self.path = path
        self.paths = [part.absolute() for part in parts or [path]]
        files = [pq.read_metadata(part) for part in self.paths]
        self.schema = _common_schema(self.paths)
        self.groups = [list(map(file.row_group, range(file.num_row_groups))) for file in files]
        self.sizes = [file.num_rows for file in files]
        self.rows = sum(self.sizes)
        self.keys = list(map(_partition_keys, names))

    def partition(self, key: str) -> Column:
        words = [keys.get(key, "").replace("__HIVE_DEFAULT_PARTITION__", "") for keys in self.keys]
        parsed = parse(pa.array(words, pa.large_string()), ".")
        numbers = None
        if parsed.word is None:
            numbers = np.repeat(parsed.numbers, self.sizes)
        return Column(np.repeat(np.array(words, object), self.sizes), numbers)

    def nulls(self) -> dict[str, float]:
        """Each column's count of nulls, or NaN where the statistics do not tell."""
        counts: dict[str, float] = {}
        for group in itertools.chain(*self.groups):
            for chunk in map(group.column, range(group.num_columns)):
                known = chunk.is_stats_set and chunk.statistics.has_null_count
                count = chunk.statistics.null_count if known else np.nan
                counts[chunk.path_in_schema] = counts.get(chunk.path_in_schema, 0) + count
        return counts

    def batches(self, names: list[str], size: int, row: int = 0) -> Iterator[tuple[int, Any]]:
        """Each batch with its first row, from the row group that holds `row` onwards."""
        at = 0
        for path, groups in zip(self.paths, self.groups, strict=True):
            file = _open(path)
            for index, group in enumerate(groups):
                if at + group.num_rows <= row:
                    at += group.num_rows
                    continue
                for batch in file.iter_batches(size, [index], names, use_threads=False):
                    yield at, batch
                    at += len(batch)

    def columns(self, positions: Sequence[int]) -> list[Column]:
        names = [self.schema.names[position] for position in positions]
        schema = pa.schema(map(self.schema.field, names))
        batches = (batch.select(names).cast(schema) for _, batch in self.batches(names, 2**16))
        table = pa.Table.from_batches(batches, schema)
        return [_carried(table[name]) for name in names]

    def first_list(self, name: str) -> NDArray[Any]:
        _, batch = next(self.batches([name], 1))
        return _numbers(_stored(batch.column(0)).flatten())

    def matrix(self, names: list[str], width: int, dtype: Any) -> Streamed:
        cursor = _Cursor(self, names, width, dtype)
        return Streamed(self.path, (self.rows, width), dtype, cursor.read)


class _Cursor:
    """A row group decodes only from its start, so ascending reads share one pass through it."""

    def __init__(self, parts: Parts, names: list[str], width: int, dtype: Any) -> None:
        self.names, self.width, self.dtype = names, width, dtype
        size = min(2**16, max(1, WINDOW_BYTES // (8 * width)))
        self.restart = partial(parts.batches, names, size)
        self.lock = threading.Lock()
        self.state: tuple[Iterator[tuple[int, Any]], int, Any] | None = None

    def read(self, lo: int, hi: int) -> NDArray[Any]:
        block = np.empty((hi - lo, self.width), self.dtype)
        with self.lock:
            state, self.state = self.state, None  # A failed read leaves no cursor behind.
            if state is None or not state[1] <= lo <= state[1] + 4 * max(len(state[2]), hi - lo):
                state = (self.restart(lo), lo, pa.record_batch([]))
            batches, at, batch = state
            row = lo
            while row < hi:
                while at + len(batch) <= row:
                    at, batch = next(batches)
                part = batch.slice(row - at, hi - row)
                block[row - lo : row - lo + len(part)] = self._values(part)
                row += len(part)
            self.state = (batches, at, batch)
        return block

    def _values(self, batch: Any) -> NDArray[Any]:
        first = _stored(batch.column(0))
        if not is_list_type(first.type):
            return np.array([_numbers(batch[name]) for name in self.names], self.dtype).T
        if pc.list_value_length(first).unique().to_pylist() != [self.width]:
            raise InputError(
                f"The lists in {self.names[0]!r} do not all have {self.width:,} values. "
                "Remove the rows where they are missing or of another length."
            )
        return _numbers(first.flatten()).reshape(-1, self.width)
