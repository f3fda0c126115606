"""One record for each method. docs/architecture.md says how to add one."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

from isodask_stages.metrics import Metric

#: Geodesic methods scale shortest paths, and direct ones the distances themselves. Stress methods
#: fit a map to those distances. Local methods keep neighbourhoods by the eigenvectors of a sparse
#: matrix, and layouts by another library's optimiser. Linear methods project.
Family = Literal["geodesic", "direct", "stress", "local", "layout", "linear"]


class Method(NamedTuple):
    #: Its class in `isodask.estimators.classes`.
    estimator: str
    family: Family
    #: How it is fitted: a name in `isodask.recipes.methods.RECIPES`.
    recipe: str
    #: How it places new rows: a name in `isodask.models.rules.RULES`.
    placing: str
    #: The options that it takes, beyond those that all take.
    options: tuple[str, ...] = ()
    supervised: bool = False
    #: How labels alter distances: a name in `isodask.recipes.neighbors.supervised.DISSIMILARITIES`.
    dissimilarity: str | None = None
    #: Whether it may remove rows. It then marks and scores each, and needs their features.
    denoises: bool = False
    #: Whether its first d axes are its map in d dimensions. If not, each d takes a fit of its own.
    nests: bool = True
    #: Whether each axis has one.
    has_eigenvalues: bool = True
    #: Whether its eigenvalues are variances, so that --dims may be a share of their sum.
    explains_variance: bool = False
    #: Whether it standardises the columns, and gives one axis fewer than there are classes.
    discriminates: bool = False
    #: Whether only the order of the distances counts.
    by_rank: bool = False
    #: Whether `compare` runs it unless the methods are named.
    is_compared: bool = True
    #: The recipe of a linear method that gives the same result under the Euclidean metric.
    euclidean_recipe: str | None = None
    #: Its own default, if it has one.
    neighbors: int | None = None
    #: Those that it needs for so many dimensions, and the most dimensions that it can give at all.
    fewest_neighbors: Callable[[int], int] = lambda dims: 1
    most_dims: float = math.inf
    #: The package that it needs. The extra that installs it has the method's name.
    package: str | None = None

    @property
    def has_pseudotime(self) -> bool:
        return self.family == "geodesic" or self.recipe == "diffusion"

    @property
    def skips_missing_pairs(self) -> bool:
        """Whether precomputed distances may have NaN."""
        return self.family == "stress"

    def under(self, metric: Metric) -> "Method":
        if metric.is_euclidean and self.euclidean_recipe:
            return self._replace(family="linear", recipe=self.euclidean_recipe, placing="linear")
        return self


_METRIC = ("metric", "p", "metric_params")
_GRAPH = ("neighbors", "radius", *_METRIC)
_PATHS = ("landmarks", "tolerance", "path_method")
_STRESS = Method(
    "StressMDS",
    "stress",
    "stress",
    "stress",
    (*_METRIC, "landmarks", "starts"),
    nests=False,
    has_eigenvalues=False,
    is_compared=False,
)


def _variant_of_lle(estimator: str, recipe: str, fewest_neighbors: Callable[[int], int]) -> Method:
    return Method(
        estimator,
        "local",
        recipe,
        "barycentric",
        ("neighbors",),
        nests=False,
        is_compared=False,
        fewest_neighbors=fewest_neighbors,
    )


def _layout(estimator: str, package: str, option: str) -> Method:
    return Method(
        estimator,
        "layout",
        "layout",
        "medoid",
        ("neighbors", *_METRIC, option),
        nests=False,
        has_eigenvalues=False,
        is_compared=False,
        package=package,
    )


METHODS = {
    "isomap": Method("Isomap", "geodesic", "isomap", "geodesic", (*_GRAPH, *_PATHS, "join")),
    "snn-isomap": Method(
        "SNNIsomap",
        "geodesic",
        "snn-isomap",
        "geodesic",
        (*_GRAPH, *_PATHS, "edge_threshold", "point_threshold"),
        denoises=True,
    ),
    "s-isomap": Method(
        "SupervisedIsomap",
        "geodesic",
        "isomap",
        "supervised",
        ("neighbors", *_PATHS, "alpha", "beta"),
        supervised=True,
        dissimilarity="exponential",
    ),
    "pca": Method("PCA", "linear", "pca", "linear", explains_variance=True),
    "mds": Method(
        "ClassicalMDS",
        "direct",
        "mds",
        "direct",
        (*_METRIC, "landmarks", "tolerance"),
        euclidean_recipe="pca",
    ),
    "lda": Method("LDA", "linear", "lda", "linear", supervised=True, discriminates=True),
    "lle": Method("LLE", "local", "lle", "barycentric", ("neighbors",)),
    "slle": Method(
        "SupervisedLLE",
        "local",
        "lle",
        "supervised",
        ("neighbors", "alpha"),
        supervised=True,
        dissimilarity="penalty",
    ),
    "le": Method("LaplacianEigenmaps", "local", "le", "nystrom", _GRAPH),
    "sle": Method(
        "SupervisedLaplacianEigenmaps",
        "local",
        "le",
        "supervised",
        ("neighbors", "alpha", "beta"),
        supervised=True,
        dissimilarity="exponential",
    ),
    "stress-mds": _STRESS,
    "nmds": _STRESS._replace(estimator="NonMetricMDS", by_rank=True),
    "ltsa": _variant_of_lle("LTSA", "ltsa", lambda dims: dims + 2),
    "hlle": _variant_of_lle("HessianLLE", "hlle", lambda dims: dims * (dims + 3) // 2),
    "mlle": _variant_of_lle("ModifiedLLE", "mlle", lambda dims: dims),
    "diffusion": Method(
        "DiffusionMap", "local", "diffusion", "diffusion", _GRAPH, is_compared=False
    ),
    "tsne": _layout("TSNE", "openTSNE", "perplexity")._replace(most_dims=3),
    "umap": _layout("UMAP", "umap-learn", "min_dist")._replace(neighbors=15),
}
COMPARED_METHODS = tuple(name for name, method in METHODS.items() if method.is_compared)
#: The options that only some methods take.
METHOD_OPTIONS = {option for method in METHODS.values() for option in method.options}

#: scikit-learn's method that `compare` also knows by name.
KERNEL_PCA = "kernel-pca"


def options_of(method: str) -> tuple[str, ...]:
    """Another library's transformer takes none."""
    if method in METHODS:
        return METHODS[method].options
    return ()
