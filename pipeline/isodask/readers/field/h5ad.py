"""AnnData, as .h5ad or Zarr: cells × genes, with the `obs` columns beside them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from isodask.inputs.table import Column
from isodask.readers.base.arrays import array_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import check_bytes
from isodask.readers.base.names import choose, distinct_names, match, unused_name
from isodask.readers.base.source import INDEX, Source
from isodask.settings.groups import Reading
from isodask_stages.arrays import dense, is_sparse
from isodask_stages.errors import InputError, opt

try:
    import anndata
    import h5py
except ImportError as error:
    raise InputError('Reading AnnData needs anndata: pip install "isodask[h5ad]".') from error


def _column(series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return Column.of(series.to_numpy())
    text = series.astype("string").fillna("").to_numpy(object)
    return Column(
        text, series.to_numpy(float, na_value=np.nan) if series.dtype.kind in "iuf" else None
    )


def _gene(matrix: Any, position: int) -> Column:
    return Column.of(np.ravel(dense(matrix[:, [position]])))


def unpacked_size(file: File) -> int:
    sizes: list[int] = []
    with h5py.File(file.path, "r") as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_bytes(str(file.path), sum(sizes), file.path.stat().st_size)
    return sum(sizes)


def read_h5ad(file: File, reading: Reading) -> Source:
    unpacked_size(file)
    return _source(file, anndata.read_h5ad(file.path), reading)


def read_anndata_zarr(file: File, reading: Reading) -> Source:
    return _source(file, anndata.read_zarr(file.path), reading)


def _genes(data: Any) -> dict[str, Callable[[], Column]]:
    """Every gene's column, from X, or else from `raw`."""
    genes: dict[str, Callable[[], Column]] = {}
    for table in data.raw, data:
        if table is not None and table.X is not None:
            for position, name in enumerate(distinct_names(map(str, table.var_names))):
                genes[name] = partial(_gene, table.X, position)
    return genes


def _arrays(data: Any) -> dict[str, Any]:
    """By their paths in the file."""
    arrays = {"X": data.X}
    if data.raw is not None:
        arrays["raw/X"] = data.raw.X
    for group in "layers", "obsm", "obsp":
        for name, array in getattr(data, group).items():
            if name:
                arrays[f"{group}/{name}"] = array
    return {path: array for path, array in arrays.items() if array is not None}


def _short_name(path: str) -> str:
    if path == "raw/X":
        return "raw"
    return path.split("/", 1)[-1]


def _chosen_path(key: str | None, arrays: dict[str, Any]) -> str:
    """A name alone will do, if only one array has it."""
    if key and not match(key, arrays):
        name = match(key, dict.fromkeys(map(_short_name, arrays)))
        paths = [path for path in arrays if _short_name(path) == name]
        if len(paths) > 1:
            raise InputError(
                f"Several arrays are named {name!r}. Give {' or '.join(map(opt.key, paths))}."
            )
        if paths:
            return paths[0]
    shapes = {path: array.shape for path, array in arrays.items()}
    return choose(key, shapes, ["X"] if "X" in arrays else list(arrays))


def _source(file: File, data: Any, reading: Reading) -> Source:
    arrays = _arrays(data)
    key = _chosen_path(reading.key, arrays)
    if is_sparse(arrays[key]):
        array = arrays[key]
    else:
        array = np.asarray(arrays[key])
    source = array_source(file.path, array, reading.transpose)
    per_gene = not key.startswith(("obsm/", "obsp/"))
    genes = (data.raw if key == "raw/X" else data).var
    if reading.transpose and not per_gene:
        return source
    if reading.transpose:
        rows, features = genes, data.obs
    else:
        rows, features = data.obs, genes
    names = None
    if per_gene:
        names = distinct_names(map(str, features.index))
    own = {unused_name(rows.index.name or "name", rows.columns): rows.index.to_series()}
    own |= {str(name): series for name, series in rows.items()}
    others = {}
    if not reading.transpose:
        others = _genes(data)
    for name in names or ():
        others.pop(name, None)
    for name, series in own.items():
        others[name] = partial(_column, series)
    attached = dict.fromkeys(own, "var" if reading.transpose else "obs")
    attached[next(iter(own))] = INDEX
    source = replace(source, names=names, extras=others, attached=attached, has_genes=True)
    if reading.transpose:
        return source
    return replace(source, anndata=data)
