"""A Parquet file or a folder of parts, as a table."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from isodask.inputs.table import Column, Columns
from isodask.readers.arrays.parquet_parts import Parts, is_list_type, is_number_type
from isodask.readers.base.arrays import Streamed, image_shape, matrix_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import check_shape
from isodask.readers.base.lists import with_list_as_features
from isodask.readers.base.names import UNNAMED, distinct_names
from isodask.readers.base.orientation import (
    JUDGED_ROWS,
    FileColumns,
    has_samples_in_columns,
    names_features,
    naming_column,
    orientation_notes,
)
from isodask.readers.base.sample_columns import SampleBlock, find_block
from isodask.readers.base.source import EMPTY, INDEX, LISTS, TEXT, ListColumn, Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError

_PARTITION = "a partition"


def _list_source(parts: Parts, name: str) -> Source:
    """A column of lists as the matrix."""
    first = parts.first_list(name)
    check_shape((parts.rows, len(first)))
    matrix = parts.matrix([name], len(first), np.result_type(first, np.float32))
    shape = getattr(parts.schema.field(name).type, "shape", ())
    return replace(matrix_source(matrix), image_shape=image_shape(shape))


def _table_source(parts: Parts) -> Source:
    schema = parts.schema
    nulls = parts.nulls()
    fields = list(schema)
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    described = (schema.pandas_metadata or {}).get("columns", [])
    categories = {each["name"] for each in described if each["pandas_type"] == "categorical"}
    faults = {
        at: f"Column {field.name!r} holds {field.type}, not numbers. Leave it out."
        for at, field in enumerate(fields)
        if not is_number_type(field.type) and field.type not in (pa.bool_(), pa.null())
    }
    reasons = dict.fromkeys(faults, TEXT)
    lists = {}
    for at, field in enumerate(fields):
        if is_list_type(field.type):
            reasons[at] = LISTS
            lists[at] = ListColumn(math.inf, partial(_list_source, parts, field.name))
        elif field.name in categories and at not in faults:
            reasons[at] = "categories"
        elif field.name in index or (at == 0 and field.name in UNNAMED):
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
        lists=lists,
    )


def _with_partitions(source: Source, parts: Parts) -> Source:
    """polars writes a partition's key into the parts too, and others only in the folders' names."""
    reasons, extras, attached = dict(source.reasons), {}, {}
    for key in dict.fromkeys(itertools.chain(*parts.keys)):
        if key in parts.schema.names:
            reasons[parts.schema.names.index(key)] = _PARTITION
        else:
            extras[key] = partial(parts.partition, key)
            attached[key] = _PARTITION
    return replace(source, reasons=reasons, extras=extras, attached=attached)


def _turned(path: Path, table: Source, block: SampleBlock) -> Source:
    """A range of rows is a range of the file's columns."""
    samples = block.samples
    shape = (len(samples), table.rows)
    check_shape(shape)

    def read(lo: int, hi: int) -> NDArray[Any]:
        return table.matrix(samples[lo:hi])[:].T

    source = matrix_source(Streamed(path, shape, table.matrix(samples).dtype, read))
    source = replace(source, file_columns=table.names, notes=block.notes)
    if block.feature_names is not None:
        (column,) = table.columns([block.feature_names])
        source = replace(source, names=distinct_names(map(str, column.values.tolist())))
    names = np.array([table.name(at) for at in samples], object)
    return source.with_column("name", Column(names), INDEX)


def _file_columns(table: Source) -> FileColumns:
    """pandas stores its index last."""

    def numbers(positions: Sequence[int]) -> NDArray[Any]:
        return table.matrix(positions)[:JUDGED_ROWS].astype(float)

    indexes = [at for at, why in table.reasons.items() if why == INDEX]
    names = table.all_names()
    naming = naming_column(names)
    if indexes and not names_features(names[naming]):
        naming = indexes[0]
    row_names = []
    if names_features(names[naming]):
        row_names = table.columns([naming])[0].values[:JUDGED_ROWS].tolist()
    return FileColumns(names, table.reasons.keys(), numbers, naming, row_names)


def read_parquet(file: File, reading: Reading, expected: Columns | None) -> Source:
    parts = Parts(file.path)
    names = parts.schema.names
    check_shape((parts.rows, len(names)))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{file.path} has two columns named {twice!r}. Rename one.")
    table = _with_partitions(_table_source(parts), parts)
    table = with_list_as_features(table, reading, expected, reading.key)
    columns = _file_columns(table)
    if has_samples_in_columns(columns, reading, expected):
        return _turned(file.path, table, find_block(columns, reading))
    return table.noting(*orientation_notes(columns.heading, reading))
