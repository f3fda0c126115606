"""One record for each method. docs/architecture.md says how to add one."""

from typing import Literal, NamedTuple

from isodask_stages.metrics import Metric

#: Geodesic methods scale shortest paths, and direct ones the distances themselves. Stress methods
#: fit a map to those distances. Local methods keep neighbourhoods, and linear ones project.
Family = Literal["geodesic", "direct", "stress", "local", "linear"]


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
}
COMPARED_METHODS = tuple(name for name, method in METHODS.items() if method.is_compared)
#: The options that only some methods take.
METHOD_OPTIONS = {option for method in METHODS.values() for option in method.options}

#: The methods of other libraries that `compare` knows by name, with the options that they take.
BASELINES = {"kernel-pca": (), "umap": _METRIC, "tsne": _METRIC}


def options_of(method: str) -> tuple[str, ...]:
    """A transformer of the user's takes none."""
    if method in METHODS:
        return METHODS[method].options
    return BASELINES.get(method, ())
