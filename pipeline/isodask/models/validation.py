"""Kernels trust their indices, so a model from a file must be shown to agree with itself.

Each check raises ValueError with what is wrong.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from isodask.models.model import Model
from isodask.models.placing import NEEDS
from isodask.settings.groups import LARGEST
from isodask_stages.graph import Graph, traverse

#: Each array's type, and the names of its axes' lengths.
_ARRAYS = {
    "vertices": ("int32", "rows"),
    "coordinates": ("float64", "vertices", "dims"),
    "rows": ("int64", "vertices"),
    "hashes": ("uint64", "vertices", "two"),
    "denoised": ("bool", "vertices"),
    "outlier_score": ("float64", "vertices"),
    "fill": ("float64", "filled"),
    "shift": ("float64", "scaled"),
    "scale": ("float64", "scaled"),
    "pca_mean": ("float64", "projected"),
    "pca_axes": ("float64", "projected", "principal"),
    "stretch": ("float64", "stretched"),
    "whitening": ("float64", "whitened", "whitened"),
    "mean": ("float64", "features"),
    "axes": ("float64", "features", "dims"),
    "loadings": ("float64", "features", "dims"),
    "kept": ("int64", "joined"),
    "starts": ("int64", "starts"),
    "heads": ("int32", "edges"),
    "weights": ("float64", "edges"),
    "sources": ("int32", "sources"),
    "projector": ("float64", "sources", "dims"),
    "offset": ("float64", "dims"),
    "components": ("int32", "vertices"),
    "counts": ("int32", "vertices"),
    "centres": ("float64", "components", "dims"),
    "piece_values": ("float64", "components", "dims"),
}
#: The arrays of indices, and the length that each counts up to.
_INDICES = {
    "rows": "rows",
    "kept": "vertices",
    "heads": "joined",
    "sources": "vertices",
    "components": "components",
}


def _require(sound: Any, what: str) -> None:
    if not sound:
        raise ValueError(f"its arrays do not agree with each other: {what}")


def check_sizes(model: Model) -> None:
    """What must hold before any training rows are read."""
    shape = model.input_shape
    numbers = [shape.rows, shape.features, shape.itemsize, shape.fullest]
    numbers += [] if shape.entries is None else [shape.entries]
    _require(all(type(number) is int and number >= 0 for number in numbers), "shape")
    _require(shape.rows == len(model.state["vertices"]), "rows")
    _require(0 < shape.features == model.columns.count < 2**31, "features")


def check_model(model: Model) -> None:
    state, settings = model.state, model.settings
    method = settings.algorithm
    _require(model.rule == method.placing or (model.rule == "along" and method.denoises), "rule")
    _require(settings.radius is None or settings.takes("radius"), "radius")
    wanted = {"fill", "shift", "scale", "vertices", "coordinates", *NEEDS[model.rule]}
    wanted |= set() if model.rule == "linear" else {"rows", "hashes"}
    wanted |= set(Graph._fields) if settings.takes("neighbors") else set()
    wanted |= {"denoised", "outlier_score"} if method.denoises else set()
    wanted |= {"stretch", "whitening"} if settings.distance.is_weighted else set()
    wanted |= {"pca_mean", "pca_axes"} if settings.pca else set()
    if absent := wanted - set(state):
        raise ValueError(f"it lacks {', '.join(sorted(absent))}")
    lengths = _check_arrays(model)
    _require(-1 <= state["vertices"].min() <= state["vertices"].max() < lengths["vertices"], "rows")
    for name in state.keys() & {"bandwidth", "width", "row_total"}:
        _require(isinstance(state[name], float) and 0 <= state[name] < np.inf, name)
    _require(
        model.preparation.normalize == settings.normalize and model.preparation.row_total,
        "normalize",
    )
    _require(state.get("dtype", "float32") in ("float32", "float64"), "dtype")
    if "starts" in state:
        graph = Graph(*(state[name] for name in Graph._fields))
        _check_graph(graph, connected=method.family == "geodesic")
    _check_description(model, lengths["dims"])
    for chunk in range(model.chunks.shape.chunks if model.has_rows else 0):
        _check_rows(model, chunk)


def _preparation_lengths(model: Model) -> dict[str, int]:
    """The arrays of a preparation that the settings did not ask for are empty."""
    settings = model.settings
    columns, features = model.input_shape.features, model.chunks.shape.features
    names = "filled", "scaled", "projected", "principal", "stretched", "whitened"
    lengths = dict.fromkeys(names, 0)
    if settings.missing == "median":
        lengths["filled"] = columns
    if settings.scale != "none":
        lengths["scaled"] = columns
    if settings.pca:
        lengths["projected"] = columns
        lengths["principal"] = settings.pca
    if settings.distance.whitens:
        lengths["whitened"] = features
    elif settings.distance.is_weighted:
        lengths["stretched"] = features
    return lengths


def _check_arrays(model: Model) -> Mapping[str, int]:
    state, shape, settings = model.state, model.chunks.shape, model.settings
    joined = len(state.get("kept", state["coordinates"]))
    lengths = {"rows": shape.rows, "features": shape.features, "two": 2}
    lengths |= {"joined": joined, "starts": joined + 1}
    lengths |= _preparation_lengths(model)
    for name in state.keys() & _ARRAYS:
        array, (dtype, *axes) = state[name], _ARRAYS[name]
        _require(isinstance(array, np.ndarray) and array.dtype == dtype, name)
        _require(array.shape == tuple(map(lengths.setdefault, axes, array.shape)), name)
        _require(array.ndim == len(axes) and np.isfinite(array).all(), name)
    _require(lengths["dims"] > 0 and joined > 1, "coordinates")
    for name in state.keys() & _INDICES:
        _require(state[name].min() >= 0 and state[name].max() < lengths[_INDICES[name]], name)
    for name in state.keys() & {"rows", "kept", "sources"}:
        _require(np.diff(np.sort(state[name])).all(), name)
    _require(settings.metric != "precomputed" or shape.rows == shape.features, "shape")
    _require(not settings.distance.is_spherical or shape.features == 2, "shape")
    _require("kept" not in state or model.rule == "along", "kept")
    return lengths


def _check_graph(graph: Graph, connected: bool) -> None:
    starts = graph.starts
    _require(starts[0] == 0 and starts[-1] == len(graph.heads), "starts")
    _require(0 <= starts.min() <= starts.max() <= len(graph.heads), "starts")
    _require((graph.degrees() >= 0).all() and (graph.weights >= 0).all(), "edges")
    tails, heads, weights = graph.edges()
    forward, backward = tails.astype(np.int64) << 32 | heads, heads.astype(np.int64) << 32 | tails
    one, other = np.argsort(forward), np.argsort(backward)
    simple = (tails != heads).all() and np.diff(forward[one]).all()
    mirrored = (forward[one] == backward[other]).all() and (weights[one] == weights[other]).all()
    _require(simple and mirrored, "edges")
    _require(not connected or not traverse(graph).components.any(), "components")


def _check_description(model: Model, dims: int) -> None:
    """The columns and the summary, as far as the commands and the estimators read them."""
    columns, summary = model.columns, model.summary
    names, positions = columns.names, columns.positions
    _require(names is None or [type(name) for name in names] == [str] * columns.count, "names")
    _require(columns.width is None or type(columns.width) is int, "columns")
    if positions is not None:
        inside = all(type(at) is int and 0 <= at < (columns.width or 0) for at in positions)
        _require(inside and len(positions) == columns.count, "columns")
    _require(isinstance(summary["residual_variance"], float | None), "summary")
    by_axis = ["eigenvalues"]
    if model.settings.algorithm.explains_variance or "explained_variance" in summary:
        by_axis.append("explained_variance")
    for name in by_axis:
        _require([isinstance(x, float | int) for x in summary[name]] == [True] * dims, name)


def _check_rows(model: Model, chunk: int) -> None:
    shape, block = model.chunks.shape, model.chunks.blocks.read(chunk)
    count, values = shape.span(chunk).stop - shape.span(chunk).start, block["values"]
    _require(values.dtype.kind in "biuf", "training rows")
    if model.settings.distance.allows_nan:
        values = np.where(np.isnan(values), 0, values)
    if model.settings.missing == "error" and values.size:
        _require(-LARGEST < float(values.min()) <= float(values.max()) < LARGEST, "training rows")
    if not shape.sparse:
        _require(values.shape == (count, shape.features) and "starts" not in block, "training rows")
        return
    _require(block["starts"].dtype == "int64" and block["columns"].dtype == "int32", "sparse rows")
    _require(block["starts"].min() >= 0 and (np.diff(block["starts"]) >= 0).all(), "sparse rows")
    rows = model.chunks[chunk]
    rows.check_format(full_check=True)
    _require(rows.shape[0] == count and rows.has_canonical_format, "sparse rows")
