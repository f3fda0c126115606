"""The output as AnnData: the input's own, or a new one, with the coordinates in `obsm`."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from isodask.inputs.table import Table
from isodask.outputs.formats import names_beside
from isodask.readers.base.names import distinct_names, unused_name
from isodask.readers.roles.labels import keeps_distinct
from isodask_stages.arrays import Array, is_sparse
from isodask_stages.errors import InputError, opt

#: anndata keeps this name for itself.
_INDEX = "_index"


def is_h5ad(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() == ".h5ad"


def check_h5ad(output: Path | None) -> None:
    if is_h5ad(output) and not find_spec("anndata"):
        raise InputError(
            f'{opt.output} is {output}, which needs anndata: pip install "isodask[h5ad]".'
        )


def memory_for_h5ad(table: Table) -> float:
    """A new one holds the features, which may have been streamed so far."""
    matrix = table.features
    is_held = table.anndata is not None or is_sparse(matrix) or isinstance(matrix, np.ndarray)
    if is_held:
        return 0
    return 2.0 * matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize


def _obs_column(table: Table, name: str) -> Any:
    """Numbers where they say all that the text does."""
    import pandas as pd

    column = table.column(name)
    if name == table.label_name and table.labels is not None:
        return pd.Categorical(np.where(table.labels == "", np.array(None), table.labels))
    return column.numbers if keeps_distinct(column) else column.values


def _storable(name: str) -> str:
    """HDF5 would see a path in a slash."""
    return name.replace("/", "_")


def _new(table: Table) -> Any:
    import anndata
    import pandas as pd

    rows, features = table.features.shape
    index: Any = range(rows)
    if table.names_column:
        index = table.carried[table.names_column]
    carried = [name for name in table.carried if name != table.names_column]
    _, *names = distinct_names([_INDEX, *map(_storable, carried)])
    columns = (_obs_column(table, name) for name in carried)
    obs = pd.DataFrame(dict(zip(names, columns, strict=True)), _index(index))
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

    if table.anndata is None:
        data = _new(table)
    else:
        data = table.anndata
        for name in table.joined:
            data.obs[unused_name(_storable(name), {_INDEX, *data.obs})] = _obs_column(table, name)
    data.obsm[f"X_{method.replace('-', '_')}"] = coordinates
    data.obs.columns = names_beside(data.obs.columns, marks)
    for name, values in marks.items():
        data.obs[name] = values
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path)
