"""Whether a model from a file agrees with itself. Each check raises ValueError with what is wrong.

Each of its parts says what its own fields must hold. The rest of the model is checked here.
"""

import numpy as np

from isodask.models.model import Model
from isodask.models.rules.linear import Linear
from isodask.models.rules.local import Along
from isodask.models.schema import (
    Indices,
    Kind,
    Lengths,
    NotNegative,
    Numbers,
    check_values,
    require,
)
from isodask.settings.groups import LARGEST
from isodask_stages.graph import Edges, Graph, traverse

_PREPARATION: dict[str, Kind] = {
    "fill": Numbers("float64", "filled"),
    "row_total": NotNegative(),
    "zero_share": NotNegative(),
    "shift": Numbers("float64", "scaled"),
    "scale": Numbers("float64", "scaled"),
    "pca_mean": Numbers("float64", "projected"),
    "pca_axes": Numbers("float64", "projected", "principal"),
    "stretch": Numbers("float64", "stretched"),
    "whitening": Numbers("float64", "whitened", "whitened"),
}
_GRAPH: dict[str, Kind] = {
    "starts": Numbers("int64", "starts"),
    "heads": Indices("int32", "edges", into="joined"),
    "weights": Numbers("float64", "edges"),
}


def check_sizes(model: Model) -> None:
    """What must hold before any training rows are read."""
    shape = model.input_shape
    numbers = [shape.rows, shape.features, shape.itemsize, shape.fullest]
    if shape.entries is not None:
        numbers.append(shape.entries)
    require(all(type(number) is int and number >= 0 for number in numbers), "shape")
    require(shape.rows == len(model.embedding.vertices), "rows")
    require(0 < shape.features == model.columns.count < 2**31, "features")


def check_model(model: Model) -> None:
    settings, shape = model.settings, model.chunks.shape
    _check_settings(model)
    lengths = {"rows": shape.rows, "features": shape.features, "two": 2}
    for part in model.parts():
        part.check(lengths)
    lengths.setdefault("joined", lengths["vertices"])  # Unless denoising removed some.
    require(lengths.get("dims + 1", lengths["dims"] + 1) == lengths["dims"] + 1, "outlines")
    require(lengths.get("isolated", 1) > 0 and lengths.get("outlined", 2) > 1, "sample")
    require(lengths["dims"] > 0 and lengths["joined"] > 1, "coordinates")
    check_values(model.preparation._asdict(), _PREPARATION, _preparation_lengths(model))
    if model.graph is not None:
        lengths["starts"] = lengths["joined"] + 1
        check_values(model.graph._asdict(), _GRAPH, lengths)
        _check_graph(model.graph, connected=settings.algorithm.family == "geodesic")
    _check_description(model, lengths["dims"])
    if model.root is not None:
        require(settings.algorithm.has_pseudotime and type(model.root) is int, "root")
        require(0 <= model.root < shape.rows and model.embedding.vertices[model.root] >= 0, "root")
    if model.has_rows:
        for chunk in range(shape.chunks):
            _check_rows(model, chunk)


def _check_settings(model: Model) -> None:
    settings, shape = model.settings, model.chunks.shape
    if isinstance(model.rule, Along):
        require(settings.algorithm.denoises, "rule")
    else:
        require(model.rule.name == settings.algorithm.placing, "rule")
    if model.sample.state():
        require((model.sample.outlines is not None) == isinstance(model.rule, Linear), "sample")
    if settings.radius is not None:
        require(settings.takes("radius"), "radius")
    if settings.distance.is_precomputed:
        require(shape.rows == shape.features, "shape")
    if settings.normalize == "clr":
        require(not model.input_shape.sparse, "shape")
    if settings.distance.is_spherical:
        require(shape.features == 2, "shape")
    require(model.preparation.normalize == settings.normalize, "normalize")
    require(model.preparation.row_total and model.preparation.zero_share, "normalize")


def _preparation_lengths(model: Model) -> Lengths:
    """The arrays of a preparation that the settings did not ask for are empty."""
    settings = model.settings
    columns = model.input_shape.features
    features = model.chunks.shape.features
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


def _check_graph(graph: Graph, connected: bool) -> None:
    starts = graph.starts
    require(starts[0] == 0 and starts[-1] == len(graph.heads), "starts")
    require(0 <= starts.min() <= starts.max() <= len(graph.heads), "starts")
    require((graph.degrees() >= 0).all() and (graph.weights >= 0).all(), "edges")
    tails, heads, weights = graph.edges()
    forward = Edges(tails, heads, weights).keys()
    backward = Edges(heads, tails, weights).keys()
    one, other = np.argsort(forward), np.argsort(backward)
    simple = (tails != heads).all() and np.diff(forward[one]).all()
    mirrored = (forward[one] == backward[other]).all() and (weights[one] == weights[other]).all()
    require(simple and mirrored, "edges")
    require(not connected or not traverse(graph).components.any(), "components")


def _check_description(model: Model, dims: int) -> None:
    """The columns and the summary, as far as the commands and the estimators read them."""
    columns, summary = model.columns, model.summary
    names, positions = columns.names, columns.positions
    if names is not None:
        require(len(names) == columns.count and all(type(name) is str for name in names), "names")
    require(columns.width is None or type(columns.width) is int, "columns")
    if positions is not None:
        inside = all(type(at) is int and 0 <= at < (columns.width or 0) for at in positions)
        require(inside and len(positions) == columns.count, "columns")
    require(isinstance(summary["residual_variance"], float | None), "summary")
    if model.settings.algorithm.family == "stress":
        require(isinstance(summary["stress"], float) and "iterations" in summary, "summary")
    by_axis = []
    if model.settings.algorithm.has_eigenvalues:
        by_axis.append("eigenvalues")
    if model.settings.algorithm.explains_variance or "explained_variance" in summary:
        by_axis.append("explained_variance")
    for name in by_axis:
        require(len(summary[name]) == dims, name)
        require(all(isinstance(value, float | int) for value in summary[name]), name)


def _check_rows(model: Model, chunk: int) -> None:
    shape = model.chunks.shape
    block = model.chunks.blocks.load(chunk)
    count = shape.span(chunk).stop - shape.span(chunk).start
    values = block.values
    require(values.dtype.kind in "biuf", "training rows")
    if model.settings.distance.allows_nan:
        values = np.where(np.isnan(values), 0, values)
    if model.settings.missing == "error" and values.size:
        require(-LARGEST < float(values.min()) <= float(values.max()) < LARGEST, "training rows")
    starts, columns = block.starts, block.columns
    require(shape.sparse == (starts is not None) == (columns is not None), "training rows")
    if starts is None or columns is None:
        require(values.shape == (count, shape.features), "training rows")
        return
    require(starts.dtype == "int64" and columns.dtype == "int32", "sparse rows")
    require(starts.min() >= 0 and (np.diff(starts) >= 0).all(), "sparse rows")
    rows = block.rows(shape.features)
    rows.check_format(full_check=True)
    require(rows.shape[0] == count and rows.has_canonical_format, "sparse rows")
