"""Every option and its default, once. The CLI, configs and estimators all read them here."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from isodask.settings import options as o
from isodask.settings.methods import (
    COMPARED_METHODS,
    KERNEL_PCA,
    METHOD_OPTIONS,
    METHODS,
    Method,
    options_of,
)
from isodask.settings.options import Options, option
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import ALIASES, EUCLIDEAN, METRICS, Metric, UserMetric, find_metric

#: What `groups` may be in place of a column: independent rows, and rows in time order.
INDEPENDENT, BLOCKS = GROUPINGS = "none", "blocks"
PATH_METHODS = ("fast", "dijkstra", "floyd", "networkx")
#: Squares of larger values, summed over many rows, would overflow float64.
LARGEST = 1e140
#: Of the stress methods, unless their number is given.
MOST_STARTS = 20
_ONLY_IF_NAMED = [name for name in (*METHODS, KERNEL_PCA) if name not in COMPARED_METHODS]
_OWN_NEIGHBORS = ", ".join(
    f"{method.neighbors} for {name}" for name, method in METHODS.items() if method.neighbors
)
_SCALE = (o.choice(("none", "standard", "minmax")), "scale columns: none, standard or minmax")


def _metric(value: Any) -> str | UserMetric:
    if isinstance(value, UserMetric):
        return value
    return o.choice([*METRICS, *ALIASES])(value)


@dataclass(frozen=True)
class Reading(Options):
    """Reading the input"""

    label: str | None = option(
        None, o.text, "the class column: a name, a position from 1, or 'last'", "COLUMN"
    )
    labels: Path | None = option(None, o.path, "the classes, from a file of their own", "FILE")
    metadata: Path | None = option(
        None, o.path, "a table of facts about the rows, joined by their names", "FILE"
    )
    metadata_key: str | None = option(None, o.text, "its sheet, in a file with several", "NAME")
    target: str | None = option(None, o.text, "a continuous outcome, in place of a label", "COLUMN")
    groups: str | None = option(
        None,
        o.text,
        "rows that share a value share a fold; or none, or blocks (default: found from the data)",
        "COLUMN",
    )
    color: str | None = option(None, o.text, "colours the plots, in place of the label", "COLUMN")
    overlay: tuple[str, ...] | None = option(
        None, o.listed(o.text), "more columns or genes that the report can colour by", "A,B"
    )
    drop: tuple[str, ...] = option(
        (), o.repeated, "leave out a column, or those like 'Area*'; repeatable", "COLUMN"
    )
    features: tuple[str, ...] | None = option(
        None, o.listed(o.text), "use exactly these columns, or those like 'Area*'", "A,B,C"
    )
    delimiter: str | None = option(None, o.text, "the separator of a text file", "CHAR")
    decimal: str | None = option(None, o.choice(".,"), "the decimal mark of a text file", "CHAR")
    encoding: str | None = option(None, o.text, "the encoding of a text file", "NAME")
    header: str | None = option(
        None, o.choice(("yes", "no")), "whether the first row names the columns", "yes|no"
    )
    key: str | None = option(None, o.text, "the array or sheet, in a file with several", "NAME")
    transpose: bool = option(False, o.switch, "the file has a sample in each column")
    samples: tuple[str, ...] | None = option(
        None, o.listed(o.text), "these columns are the samples, such as 'LFQ *'", "PATTERN"
    )
    pixels: bool = option(False, o.switch, "each pixel is a row; the last axis has the features")
    mask: str | None = option(
        None, o.text, "an array or a file that is 0 at the pixels to leave out, or none", "GRID"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.samples:
            object.__setattr__(self, "transpose", True)
        if self.mask and not self.pixels:
            raise InputError(f"{opt.mask} belongs to {opt.pixels}. Add that, or leave it out.")
        if self.metadata_key and not self.metadata:
            raise InputError(
                f"{opt.metadata_key} belongs to {opt.metadata}. Add that, or leave it out."
            )

    def named_columns(self) -> list[str]:
        """Those that get a role. Some of the options also take a keyword."""
        single = self.label, self.color, self.target, self.groups
        names = filter(None, (*single, *(self.features or ()), *(self.overlay or ())))
        return [name for name in names if name.lower() not in ("last", *GROUPINGS)]


@dataclass(frozen=True)
class Settings(Options):
    """The method"""

    method: str = option("isomap", o.choice(METHODS), ", ".join(METHODS), "NAME")
    neighbors: int = option(
        10,
        o.whole(1),
        f"neighbours of a row, itself not counted; {_OWN_NEIGHBORS}",
        "N",
        "-k",
    )
    radius: float | None = option(None, o.positive, "neighbours within R, in place of -k", "R")
    dims: int | float = option(
        2, o.count_or_share, "output dimensions; for pca, also a share of the variance", "N", "-d"
    )
    metric: str | UserMetric = option("euclidean", _metric, ", ".join(METRICS), "NAME")
    p: float = option(2.0, o.exponent, "the exponent of the minkowski metric", "X")
    metric_params: str | None = option(
        None, o.arrays_by_name, "the metric's weights w, variances V or precision VI", "JSON"
    )
    join: str = option(
        "tree", o.choice(("tree", "pairs")), "link components by a tree, or all pairs", "HOW"
    )
    landmarks: int | str | None = option(
        None, o.whole_or_auto(2), "distances from N rows only, or auto: not exact", "N"
    )
    tolerance: float = option(
        1e-4, o.share, "for --landmarks auto: the disparity from the exact result to reach", "X"
    )
    starts: int | None = option(
        None,
        o.whole(1, 1000),
        f"for stress-mds and nmds (default: {MOST_STARTS}, or fewer if the first all agree)",
        "N",
    )
    path_method: str = option("fast", o.choice(PATH_METHODS), ", ".join(PATH_METHODS), "NAME")
    edge_threshold: float | None = option(
        None, o.between(0, 10), "drop edges below X times the median strength, with no guard", "X"
    )
    point_threshold: float | None = option(
        None, o.between(0, 10), "drop rows below X times the median strength, with no guard", "X"
    )
    alpha: float = option(0.5, o.between(0, 1), "how labels alter the dissimilarity", "X")
    beta: float | None = option(
        None, o.positive, "scale of squared distances (default: the squared mean distance)", "X"
    )
    perplexity: float = option(
        30.0, o.between(1, 10_000), "for tsne: about how many neighbours count", "X"
    )
    min_dist: float = option(0.1, o.between(0, 1), "for umap: how closely rows may pack", "X")
    missing: str = option(
        "error", o.choice(("error", "drop", "median")), "empty cells: error, drop or median", "HOW"
    )
    normalize: str = option(
        "none",
        o.choice(("none", "counts", "hellinger", "clr", "l2")),
        "each row first: none, counts (to the median total, then log1p), hellinger, clr or l2",
        "HOW",
    )
    scale: str = option("none", *_SCALE, "HOW")
    pca: int | None = option(None, o.whole(1), "then project to N principal components", "N")
    seed: int = option(0, o.whole(0, 2**32 - 1), "seeds every random choice", "N")

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """With the method's own default for the neighbours."""
        settings = super().pick(given)
        own = METHODS[settings.method].neighbors
        if own and "neighbors" not in given:
            return replace(settings, neighbors=own)
        return settings

    @property
    def distance(self) -> Metric:
        """The metric's record, with its parameters."""
        metric = find_metric(self.metric, self.p, self.metric_params)
        if metric.is_precomputed and METHODS[self.method].skips_missing_pairs:
            return replace(metric, allows_nan=True)
        return metric

    @property
    def algorithm(self) -> Method:
        """The method's record, as it is under this metric."""
        return METHODS[self.method].under(self.distance)

    @property
    def column_metric(self) -> Metric:
        """The metric that sees the columns themselves. With `pca`, only its projection does."""
        return EUCLIDEAN if self.pca else self.distance

    @property
    def is_linear(self) -> bool:
        return self.algorithm.family == "linear"

    def most_dims(self, rows: int) -> int:
        """The most that these rows allow, with the method's neighbours or landmarks."""
        method = self.algorithm
        if isinstance(self.landmarks, int):
            rows = min(rows, self.landmarks)
        most = int(min(rows - 1, method.most_dims))
        return bisect_right(range(1, most + 1), self.neighbors, key=method.fewest_neighbors)

    def takes(self, option: str) -> bool:
        return option in self.algorithm.options

    def with_whole_graph(self, matrix: object) -> "Settings":
        """For when no k was given: a sparse precomputed graph then keeps all its edges, which is
        what a radius above every distance does."""
        is_graph = self.distance.is_precomputed and hasattr(matrix, "tocsr")
        if is_graph and self.radius is None and self.takes("radius"):
            return replace(self, radius=LARGEST)
        return self

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.dims, float) and not self.algorithm.explains_variance:
            raise InputError(
                f"{opt.dims} is {self.dims}, but only pca takes a share of the variance. "
                "Give a whole number."
            )
        if isinstance(self.landmarks, int) and self.landmarks <= self.dims:
            raise InputError(
                f"{opt.landmarks} is {self.landmarks}, too few for {self.dims} dimensions. "
                f"Give at least {self.dims + 1}."
            )
        self._check_metric()

    def _check_values_are_kept(self) -> None:
        """Refuse a preparation that spoils the values which the metric compares."""
        metric = self.distance
        values = metric.compares
        if metric.is_precomputed:
            values = "distances that were given"
        if not values:
            return
        if self.scale != "none":
            spoiler = opt.scale
        elif self.pca is not None:
            spoiler = opt.pca
        elif self.normalize == "clr":  # It centres each row.
            spoiler = opt.normalize("clr")
        elif self.normalize != "none" and not metric.allows_normalizing:
            spoiler = opt.normalize
        else:
            return
        raise InputError(
            f"{opt.metric(self.metric)} compares {values}, which {spoiler} would spoil. Leave one "
            "of them out."
        )

    def _check_metric(self) -> None:
        if (self.metric, self.p) == ("minkowski", math.inf):  # JSON has no infinity.
            object.__setattr__(self, "metric", "chebyshev")
            object.__setattr__(self, "p", Settings.p)
        if self.metric == "euclidean" and self.p != Settings.p:
            raise _stray_p()
        self._check_values_are_kept()
        if self.distance.is_precomputed and self.algorithm.denoises:
            raise InputError(
                f"{self.method} places rows by their features, so it cannot take "
                f"{opt.metric('precomputed')}. Give the features, or use {opt.method('isomap')}."
            )
        if self.distance.is_precomputed and self.missing != "error":
            raise InputError(f"Precomputed distances take no {opt.missing}. Fill in the matrix.")


@dataclass(frozen=True)
class Evaluation(Options):
    """The evaluation"""

    folds: int = option(5, o.whole(2), "stratified folds", "N")
    classifier: str = option("svm", o.choice(("svm", "knn")), "svm or knn", "NAME")
    score: str = option(
        "accuracy",
        o.choice(("accuracy", "balanced", "r2")),
        "what ranks and tunes: accuracy or balanced; for a target, always r2",
        "NAME",
    )


@dataclass(frozen=True)
class CompareOptions(Options):
    """What to compare"""

    methods: tuple[str, ...] = option(
        COMPARED_METHODS,
        o.listed(o.choice([*METHODS, KERNEL_PCA])),
        f"the methods; if named, also {', '.join(_ONLY_IF_NAMED)}",
        "A,B,C",
    )
    neighbors: tuple[int, ...] | None = option(
        None, o.counts, "neighbours, such as 5,10,20 (default: each method's own)", "LIST", "-k"
    )
    dims: tuple[int, ...] | None = option(
        None, o.counts, "such as 2,5,10 or 1-10 (default: a spread for the data)", "LIST", "-d"
    )
    scale: str = option("standard", *_SCALE, "HOW")


@dataclass(frozen=True)
class Resources(Options):
    """Where it runs"""

    store: str = option(".isodask", o.location, "where stages persist: a folder or URL", "PATH")
    workers: int | None = option(None, o.whole(1, 4096), "cores (default: all allowed)", "N")
    memory: int | None = option(
        None, o.size, "memory for the whole run, such as 2GB (default: all allowed)", "SIZE"
    )
    scheduler: str | None = option(None, o.text, "run on this Dask cluster", "ADDRESS")
    dashboard: bool = option(False, o.switch, "serve the Dask dashboard on loopback")


@dataclass(frozen=True)
class Products(Options):
    """Other things to make"""

    plot: Path | None = option(None, o.path, "a picture: .png, .svg, .pdf or .jpg", "FILE")
    report: Path | None = option(None, o.path, "an offline report: .html", "FILE")
    save_model: Path | None = option(None, o.path, "a model, for `isodask transform`", "FILE")
    graph: Path | None = option(None, o.path, "the neighbour graph: .graphml", "FILE")
    distances: Path | None = option(None, o.path, "the geodesic distances: .npy or .zarr", "FILE")
    root: str | None = option(
        None, o.text, "a pseudotime from this row: its name, its number, or COLUMN=VALUE", "ROW"
    )
    assess: bool = option(False, o.switch, "say how far the map can be trusted, and each row")
    evaluate: bool = option(False, o.switch, "score a classifier on held-out rows")

    @property
    def needs_assessment(self) -> bool:
        return self.assess or self.report is not None

    @property
    def needs_model(self) -> bool:
        return bool(self.save_model or self.graph or self.distances)


@dataclass(frozen=True)
class Output(Options):
    """The result"""

    output: Path | None = option(None, o.path, "where to write it", "PATH", "-o")
    dry_run: bool = option(False, o.switch, "print the plan, and compute nothing")
    json: bool = option(False, o.switch, "print the summary as one JSON object")


@dataclass(frozen=True)
class Tuning(Options):
    """What to try"""

    neighbors: tuple[int, ...] = option(
        (4, 6, 8, 10, 15, 20, 30), o.counts, "neighbours, such as 5,10,20 or 4-12", "LIST", "-k"
    )
    dims: int = option(8, o.whole(1), "the most dimensions to consider", "N", "-d")
    landmarks: int = option(256, o.whole(2), "distances from N rows only", "N")


@dataclass(frozen=True)
class Sampling(Options):
    """Generated shapes"""

    rows: int = option(2000, o.whole(2, 10**8), "rows on the shape", "N")
    outliers: float = option(0.0, o.between(0, 1), "stray rows to add, as a share of those", "X")
    jitter: float = option(0.0, o.between(0, 100), "Gaussian noise on every coordinate", "X")


@dataclass(frozen=True)
class Pruning(Options):
    """What prune removes, beside the leftovers of killed runs"""

    older_than: float | None = option(None, o.age, "steps unused for this long: 30d, 12h", "AGE")
    max_size: int | None = option(None, o.size, "the oldest steps, down to this size", "SIZE")


def _stray_p() -> InputError:
    return InputError(f"{opt.p} belongs to {opt.metric('minkowski')}. Add that, or leave it out.")


def check_taken(options: Mapping[str, Any], methods: Iterable[str]) -> None:
    """Refuse an option that none of the methods takes."""
    given, methods = set(options), list(methods)
    taken = set().union(*map(options_of, methods))
    if str(options.get("metric")).lower() == "euclidean":  # The others know no other metric.
        taken.add("metric")
    refused = (given & METHOD_OPTIONS) - taken
    if refused:
        name = min(refused)
        takers = ", ".join(method for method in METHODS if name in METHODS[method].options)
        raise InputError(
            f"{getattr(opt, name)} is not an option of {', '.join(methods)}. "
            f"Leave it out, or use one of: {takers}."
        )
    if "tolerance" in given and str(options.get("landmarks")).strip().lower() != "auto":
        raise InputError(
            f"{opt.tolerance} belongs to {opt.landmarks('auto')}. Add that, or leave it out."
        )
    if "p" in given and str(options.get("metric")).strip().lower() != "minkowski":
        raise _stray_p()
    if {"neighbors", "radius"} <= given and len(methods) == 1:
        raise InputError(
            f"{opt.neighbors} and {opt.radius} both choose the neighbours. Give only one."
        )
