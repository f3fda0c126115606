"""The output as AnnData: the input's own, or a new one, with the coordinates in `obsm`."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from isodask.inputs.table import Table
from isodask.outputs.formats import beside
from isodask.readers.source import distinct_names
from isodask_stages.arrays import Array, is_sparse
from isodask_stages.errors import InputError, opt


def is_h5ad(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".h5ad"


def check_h5ad(output: Path | None) -> None:
    if is_h5ad(output) and not find_spec("anndata"):
        raise InputError(
            f"{opt.output} is {output}, which needs anndata: pip install 'isodask[h5ad]'."
        )


def memory_for_h5ad(table: Table) -> float:
    """A new one holds the features, which may have been streamed so far."""
    matrix = table.features
    is_held = table.anndata is not None or is_sparse(matrix) or isinstance(matrix, np.ndarray)
    return 0 if is_held else 2.0 * matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize


def _new(table: Table, marks: Mapping[str, Array]) -> Any:
    import anndata
    import pandas as pd

    rows, features = table.features.shape
    columns = {name: table.numbers.get(name, values) for name, values in table.carried.items()}
    if (
        table.label_name and table.labels is not None
    ):  # Classes, even if they are written as numbers.
        columns[table.label_name] = pd.Categorical(
            np.where(table.labels == "", np.array(None), table.labels)
        )
    index = table.carried[table.names_column] if table.names_column else range(rows)
    columns.pop(table.names_column or "", None)
    columns = beside(columns, marks)
    names = distinct_names(name.replace("/", "_") for name in columns)  # HDF5 would see a path.
    obs = pd.DataFrame(dict(zip(names, columns.values(), strict=True)), _index(index))
    var = pd.DataFrame(index=_index(table.columns.names or range(features)))
    return anndata.AnnData(
        table.features if is_sparse(table.features) else table.features[:], obs, var
    )


def _index(names: Any) -> Any:
    import pandas as pd

    return pd.Index(list(map(str, names)), dtype=object)


def write_h5ad(
    path: Path, table: Table, method: str, coordinates: Array, marks: Mapping[str, Array]
) -> None:
    import anndata

    data = _new(table, marks) if table.anndata is None else table.anndata
    data.obsm[f"X_{method.replace('-', '_')}"] = coordinates
    for name, values in marks.items():
        data.obs[name] = values
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)
