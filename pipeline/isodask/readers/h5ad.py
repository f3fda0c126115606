"""AnnData's .h5ad: cells × genes, with the `obs` columns beside them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from isodask.inputs.table import Column
from isodask.readers.arrays import array_source
from isodask.readers.files import File
from isodask.readers.limits import check_bytes
from isodask.readers.source import INDEX, Source, choose, distinct_names, unused_name
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError

try:
    import anndata
    import h5py
except ImportError as error:
    raise InputError("Reading .h5ad needs anndata: pip install 'isodask[h5ad]'.") from error


def _column(series: Any) -> Column:
    if series.dtype.kind in "iuf":
        return Column.of(series.to_numpy())
    return Column(series.astype("string").fillna("").to_numpy(object))


def _check_size(file: File) -> None:
    sizes: list[int] = []
    with h5py.File(file.path, "r") as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_bytes(str(file.path), sum(sizes), file.path.stat().st_size)


def read_h5ad(file: File, reading: Reading) -> Source:
    _check_size(file)
    data = anndata.read_h5ad(file.path)
    arrays = {"X": data.X, **data.layers, **data.obsm, **data.obsp}
    arrays = {name: array for name, array in arrays.items() if name and array is not None}
    shapes = {name: array.shape for name, array in arrays.items()}
    key = choose(reading.key, shapes, ["X"] if "X" in arrays else list(arrays))
    array = arrays[key] if hasattr(arrays[key], "tocsr") else np.asarray(arrays[key])
    source = array_source(file.path, array, reading.transpose)
    per_gene = key == "X" or key in data.layers
    if reading.transpose and not per_gene:
        return source
    rows, features = (data.var, data.obs) if reading.transpose else (data.obs, data.var)
    index = unused_name(rows.index.name or "name", rows.columns)
    extras = {name: partial(_column, series) for name, series in rows.items()}
    return replace(
        source,
        names=distinct_names(map(str, features.index)) if per_gene else None,
        extras=extras | {index: partial(_column, rows.index.to_series())},
        attached={index: INDEX},
    )
