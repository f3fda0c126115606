"""The formats of the output files."""

import itertools
import math
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isodask.outputs.files import Writer
from isodask_stages.arrays import Array

TABLES = (".npy", ".csv", ".parquet", ".zarr")
COORDINATES = (*TABLES, ".h5ad")
MATRICES = (".npy", ".zarr")
PLOTS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_CHUNK_VALUES = 2**21


def as_text(value: Any) -> Any:
    """A spreadsheet runs a cell that starts with = + - or @, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    plain = risky and re.fullmatch(r" *[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)? *", value)
    if risky and not plain:
        return f"'{value}"
    return value


def write_table(path: Path, columns: Mapping[str, Any]) -> None:
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        pd.DataFrame(columns).to_parquet(path, index=False)
        return
    safe = dict(columns)
    for name, values in columns.items():
        if np.asarray(values).dtype.kind in "OUT":
            safe[name] = list(map(as_text, values))
    # With CR in the line ending, the csv module also quotes a cell that holds a lone CR.
    pd.DataFrame(safe).to_csv(
        path, index=False, header=list(map(as_text, safe)), lineterminator="\r\n"
    )


def write_coordinates(
    path: Path, coordinates: Array, before: Mapping[str, Array], after: Mapping[str, Array]
) -> None:
    """Tables also get the columns `before` and `after`. Arrays may have the shape of a grid."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, coordinates)
    elif path.suffix.lower() == ".zarr":
        import zarr

        lines = max(1, 2**16 // math.prod(coordinates.shape[1:-1]))
        zarr.create_array(
            str(path),
            data=coordinates,
            chunks=(lines, *coordinates.shape[1:]),
            config={"write_empty_chunks": True},
        )
    else:
        write_table(path, beside(before, axis_columns(coordinates) | dict(after)))


def axis_columns(coordinates: Array) -> dict[str, Array]:
    return {f"dim{axis}": column for axis, column in enumerate(coordinates.T, 1)}


def names_beside(carried: Iterable[str], own: Container[str]) -> list[str]:
    """The input's columns' names, changed where one of ours has them."""
    names: dict[str, None] = {}
    for name in carried:
        while name in own or name in names:
            name = f"{name}_input"
        names[name] = None
    return list(names)


def beside(carried: Mapping[str, Array], own: Mapping[str, Array]) -> dict[str, Array]:
    """The input's columns, and then ours."""
    return dict(zip(names_beside(carried, own), carried.values(), strict=True)) | dict(own)


def write_matrix(path: Path, strips: Iterator[Array]) -> None:
    """A square matrix, from strips of its rows. All but the last have the same height."""
    first = next(strips)
    height, size = first.shape
    strips = itertools.chain([first], strips)
    if path.suffix.lower() == ".npy":
        header = np.lib.format.header_data_from_array_1_0(first) | {"shape": (size, size)}
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(strip.data for strip in strips)
        return
    import zarr

    array = zarr.create_array(
        str(path),
        shape=(size, size),
        dtype=first.dtype,
        chunks=(height, min(size, _CHUNK_VALUES // height)),
        compressors=None,
        config={"write_empty_chunks": True},
    )
    for top, strip in zip(range(0, size, height), strips, strict=True):
        array[top : top + height] = strip


def write_graph(path: Path, graph: Any) -> None:
    import networkx

    networkx.write_graphml(graph, path)


def text_writer(text: str) -> Writer:
    """The name of a file may hold bytes that are no UTF-8."""
    return lambda path: path.write_text(text, encoding="utf-8", errors="backslashreplace")
