"""A Parquet file or a folder of parts, streamed."""

import itertools
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from isodask.readers.base.arrays import Streamed, image_shape, matrix_source
from isodask.readers.base.cells import parse
from isodask.readers.base.files import File
from isodask.readers.base.layouts import axis_note, count_axes
from isodask.readers.base.limits import WINDOW_BYTES, check_shape
from isodask.readers.base.source import EMPTY, INDEX, TEXT, Source, distinct_names, match
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt


def _open(path: Path) -> Any:
    # With a buffer and no pre-buffering, a row group is read a page at a time, not whole.
    return pq.ParquetFile(
        path, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
    )


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_vector(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)  # A tensor is stored as a list.
    return pa.types.is_nested(kind) and _is_number(getattr(kind, "value_type", pa.null()))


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
    return Column(text, _numbers(array) if _is_number(array.type) else None)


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


class _Parts:
    """The row groups of one or more files with the same columns."""

    def __init__(self, path: Path) -> None:
        names = _part_names(path)
        parts = [path / name for name in names]
        self.path = path
        self.paths = [part.absolute() for part in parts or [path]]
        files = [pq.read_metadata(part) for part in self.paths]
        self.schema = pq.read_schema(self.paths[0])
        self.groups = [list(map(file.row_group, range(file.num_row_groups))) for file in files]
        self.sizes = [file.num_rows for file in files]
        self.rows = sum(self.sizes)
        self.keys = list(map(_partition_keys, names))
        for part, file in zip(self.paths, files, strict=True):
            if not file.schema.equals(files[0].schema):
                raise InputError(f"{part} has other columns than {self.paths[0]}. Move it away.")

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
        table = pa.Table.from_batches(batch for _, batch in self.batches(names, 2**16))
        return [_carried(table[name]) for name in names]

    def matrix(self, names: list[str], width: int, dtype: Any) -> Streamed:
        cursor = _Cursor(self, names, width, dtype)
        return Streamed(self.path, (self.rows, width), dtype, cursor.read)


class _Cursor:
    """A row group decodes only from its start, so ascending reads share one pass through it."""

    def __init__(self, parts: _Parts, names: list[str], width: int, dtype: Any) -> None:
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
        if not _is_vector(first.type):
            return np.array([_numbers(batch[name]) for name in self.names], self.dtype).T
        if pc.list_value_length(first).unique().to_pylist() != [self.width]:
            raise InputError(
                f"The lists in {self.names[0]!r} do not all have {self.width:,} values. "
                "Remove the rows where they are missing or of another length."
            )
        return _numbers(first.flatten()).reshape(-1, self.width)


def _vector_source(parts: _Parts, name: str) -> Source:
    """A column of lists is the matrix, as embeddings are usually saved."""
    first = _stored(next(parts.batches([name], 1))[1].column(0)).flatten()
    check_shape((parts.rows, len(first)))
    dtype = np.result_type(_numbers(first), np.float32)
    others = {other: at for at, other in enumerate(parts.schema.names) if other != name}

    def column(position: int) -> Column:
        return parts.columns([position])[0]

    extras = {}
    attached = {}
    for other, position in others.items():
        extras[other] = partial(column, position)
        if not _is_vector(parts.schema.field(other).type):
            attached[other] = f"beside {name}"
    source = matrix_source(parts.matrix([name], len(first), dtype))
    shape = image_shape(getattr(parts.schema.field(name).type, "shape", ()))
    source = replace(source, image_shape=shape, extras=extras, attached=attached)
    return source.noting(f"Read the lists in the column {name} as the features.")


def _table_source(parts: _Parts) -> Source:
    schema = parts.schema
    nulls = parts.nulls()
    fields = list(schema)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    described = (schema.pandas_metadata or {}).get("columns", [])
    categories = {each["name"] for each in described if each["pandas_type"] == "categorical"}
    faults = {
        at: f"Column {field.name!r} holds {field.type}, not numbers. Leave it out."
        for at, field in enumerate(fields)
        if not _is_number(field.type) and field.type not in (pa.bool_(), pa.null())
    }
    reasons = dict.fromkeys(faults, TEXT)
    for at, field in enumerate(fields):
        if field.name in categories and at not in faults:
            reasons[at] = "categories"
        elif field.name in index or (at == 0 and field.name in ("", "Unnamed: 0")):
            reasons[at] = INDEX
        elif field.type == pa.null() or nulls.get(field.name) == parts.rows:
            reasons[at] = EMPTY

    def dtype(field: Any) -> Any:
        whole = pa.types.is_integer(field.type) and nulls.get(field.name) == 0
        exact = whole or pa.types.is_floating(field.type)
        if exact:
            return field.type.to_pandas_dtype()
        return np.float64

    def matrix(positions: Sequence[int]) -> Streamed:
        common = np.result_type(*{dtype(fields[at]) for at in positions})
        return parts.matrix([fields[at].name for at in positions], len(positions), common)

    return Source(
        parts.rows,
        len(fields),
        matrix,
        parts.columns,
        names=distinct_names(schema.names),
        is_table=True,
        is_large=True,
        reasons=reasons,
        faults=faults,
    )


def read_parquet(file: File, reading: Reading) -> Source:
    parts = _Parts(file.path)
    names = parts.schema.names
    check_shape((parts.rows, len(names)))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{file.path} has two columns named {twice!r}. Rename one.")
    vectors = [field.name for field in parts.schema if _is_vector(field.type)]
    if reading.key or (vectors and not reading.features):
        source = _vector_source(parts, _vector_name(reading.key, vectors))
    else:
        source = _table_source(parts)
    if reading.transpose:
        return _transposed(file.path, source, reading)
    keys = [key for key in dict.fromkeys(itertools.chain(*parts.keys)) if key not in names]
    return replace(
        source,
        extras={**source.extras, **{key: partial(parts.partition, key) for key in keys}},
        attached={**source.attached, **dict.fromkeys(keys, "a partition")},
    )


def _vector_name(key: str | None, vectors: list[str]) -> str:
    if not key and len(vectors) == 1:
        return vectors[0]
    name = match(key, vectors) if key else None
    if name is None:
        raise InputError(
            f"{opt.key} chooses a column that holds lists of numbers, and the file has "
            f"{', '.join(vectors) or 'none'}. {'Name one' if vectors else 'Leave it out'}."
        )
    return name


def _transposed(path: Path, source: Source, reading: Reading) -> Source:
    """Each numeric column is a sample, so a range of rows is a range of the file's columns."""
    kept = [at for at in range(source.width) if at not in source.reasons]
    if kept:
        first = source.matrix(kept[:12])[:].T.astype(float)
    else:
        first = np.empty((0, 0))
    axes = 0
    if reading.header != "no":
        axes = count_axes(first)
    kept = kept[axes:]
    shape = (len(kept), source.rows)
    check_shape(shape)

    def read(lo: int, hi: int) -> NDArray[Any]:
        return source.matrix(kept[lo:hi])[:].T

    names = np.array([source.name(at) for at in kept], object)
    turned = matrix_source(Streamed(path, shape, source.matrix(kept).dtype, read))
    if axes:
        turned = turned.noting(axis_note(axes, True))
    return turned.with_column("name", Column(names), INDEX)
