"""The stand-ins for `sklearn.manifold.MDS` and `smacof`, as scikit-learn 1.9 has them."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import sklearn.manifold
from joblib import effective_n_jobs
from sklearn.utils import check_array, check_random_state

from isodask.estimators import matrices
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.parameters import in_python_terms
from isodask.manifold.classical import ClassicalMDS, DissimilarityReducer
from isodask.recipes.given_starts import from_given_starts
from isodask.settings import options as o
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError
from isodask_stages.stress.descent import Smacof

#: scikit-learn's defaults for the parameters that it is changing.
_WARN, _DEPRECATED = "warn", "deprecated"


def _check_parameters(estimator: "MDS") -> None:
    parsers = {
        "n_init": o.whole(1),
        "max_iter": o.whole(1),
        "eps": o.between(0, np.inf),
        "init": o.choice(("random", "classical_mds", _WARN)),
        "dissimilarity": o.choice(("euclidean", "precomputed", _DEPRECATED)),
        "metric_mds": o.choice(("true", "false")),
        "normalized_stress": o.choice(("true", "false", "auto")),
    }
    for name, parse in parsers.items():
        value = getattr(estimator, name)
        try:
            parse(value)
        except ValueError as error:
            raise InputError(f"The '{name}' parameter is {value!r}; {error}") from None


def _coming_changes(estimator: "MDS") -> Iterator[str]:
    """scikit-learn's own warnings, by whose words programs filter them."""
    if estimator.init == _WARN:
        yield "The default value of `init` will change from 'random' to 'classical_mds'. Give one."
    if estimator.dissimilarity != _DEPRECATED:
        if estimator.metric not in (True, False, "euclidean"):
            raise InputError("You provided both `dissimilarity` and `metric`. Give only `metric`.")
        yield "The `dissimilarity` parameter is deprecated. Give `metric` in its place."
    if isinstance(estimator.metric, bool):
        yield f"Use metric_mds={estimator.metric} instead of metric={estimator.metric}."


@with_shared_text
class MDS(DissimilarityReducer, sklearn.manifold.MDS):
    """Metric or non-metric MDS with the parameters, starts and iterates of scikit-learn's.

    `isodask.StressMDS` and `isodask.NonMetricMDS` usually find a lower stress, and also take
    landmarks, a store, or a memory limit.

    Parameters
    ----------
    {n_components}
    metric_mds : bool, default=True
        False fits only the order of the dissimilarities. Equal ones then get equal disparities.
    n_init : int, default=1
        The random starts.
    init : {'random', 'classical_mds'}, default='warn'
        The start. The default is random, with scikit-learn's warning that this will change.
    max_iter : int, default=300
        The most iterations from one start.
    {verbose}
    eps : float, default=1e-06
        It stops when an iteration gains under this share of the squared distances' sum.
    {n_jobs}
    random_state : int, RandomState or None, default=None
        Seeds the random starts.
    dissimilarity : {'euclidean', 'precomputed'}, default='deprecated'
        An older name for ``metric``.
    {metric}
    {metric_params}
    normalized_stress : bool or 'auto', default='auto'
        Whether ``stress_`` is Kruskal's stress-1. With 'auto', it is so for non-metric MDS.

    Attributes
    ----------
    {embedding_}
    stress_ : float
        The sum of the pairs' squared misfits, or with ``normalized_stress`` the stress-1.
    {n_iter_}
    {dissimilarity_matrix_}
    {summary_}
    {n_features_in_}
    {feature_names_in_}

    References
    ----------
    {smacof_paper}

    {kruskal_paper}

    Examples
    --------
    {wine}
    >>> from isodask import manifold
    >>> model = manifold.MDS(init="classical_mds").fit(X[:150])
    >>> model.embedding_.shape, model.transform(X[150:]).shape
    ((150, 2), (28, 2))
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int = 1,
        init: str = _WARN,
        max_iter: int = 300,
        verbose: int = 0,
        eps: float = 1e-6,
        n_jobs: int | None = None,
        random_state: Any = None,
        dissimilarity: str = _DEPRECATED,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        normalized_stress: bool | str = "auto",
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.dissimilarity = dissimilarity
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress

    @property
    def _metric(self) -> Any:
        if self.dissimilarity != _DEPRECATED:
            return self.dissimilarity
        if isinstance(self.metric, bool):
            return "euclidean"
        return self.metric

    @property
    def _is_metric(self) -> bool:
        if isinstance(self.metric, bool):
            return self.metric
        return self.metric_mds

    @property
    def _method(self) -> str:  # type: ignore[override]
        return "stress-mds" if self._is_metric else "nmds"

    @with_shared_text
    def fit(self, X: Any, y: Any = None, init: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        {X}
        {y}
        {init_array}

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from isodask import manifold
        >>> model = manifold.MDS(1, init="random").fit([[0], [1], [5]], init=[[3], [2], [1]])
        >>> model.embedding_.ravel().round(1)
        array([ 2.,  1., -3.])
        """
        _check_parameters(self)
        for message in _coming_changes(self):
            warnings.warn(message, FutureWarning, stacklevel=2)
        matrix = matrices.checked(X, fewest_rows=2, user=self)
        size, features = matrix.shape
        if size == features and self._metric != "precomputed":
            message = (
                "The provided input is a square matrix, and its columns are taken for features."
            )
            warnings.warn(f"{message} For distances, give metric='precomputed'.", stacklevel=2)
        if init is None and self.init == "classical_mds":
            init = self._classical_start(X)

        normalized = self.normalized_stress
        if normalized == "auto":
            normalized = not self._is_metric
        solver = Smacof(int(self.max_iter), float(self.eps))
        starts = self._starts(init, size)
        self._fit_by(partial(from_given_starts, starts, solver, bool(normalized)), X, y)
        self.stress_ = self.summary_["stress" if normalized else "raw_stress"]
        self.n_iter_ = self.summary_["iterations"]
        return self

    @with_shared_text
    def fit_transform(self, X: Any, y: Any = None, init: Any = None) -> Array:
        """Embed the rows of X, and return their coordinates.

        Parameters
        ----------
        {X}
        {y}
        {init_array}

        Returns
        -------
        coordinates : ndarray of shape (n_samples, n_components)
            A copy of ``embedding_``.

        Examples
        --------
        >>> from isodask import manifold
        >>> manifold.MDS(1, init="classical_mds").fit_transform([[0], [1], [5]]).ravel().round(1)
        array([-2., -1.,  3.])
        """
        return self.fit(X, y, init).embedding_.copy()

    def _classical_start(self, X: Any) -> Array:
        classical = ClassicalMDS(
            int(self.n_components), metric=self._metric, metric_params=self.metric_params
        )
        classical.n_jobs = self.n_jobs
        return classical.fit(X).embedding_

    def _starts(self, given: Any, size: int) -> list[Array]:
        if given is None:
            return self._random_starts(size)
        start = check_array(given, dtype=float, input_name="init")
        if len(start) != size:
            raise InputError(f"The init matrix should be of shape ({size}, {start.shape[1]}).")
        if self.n_init != 1:
            message = f"Explicit initial positions passed: there is one start, not {self.n_init}."
            warnings.warn(message, stacklevel=3)
        return [start]

    def _random_starts(self, size: int) -> list[Array]:
        """Those of scikit-learn, which seeds each by itself if they are to run side by side."""
        random = check_random_state(self.random_state)
        generators = [random] * self.n_init
        if effective_n_jobs(self.n_jobs) != 1:
            seeds = random.randint(np.iinfo(np.int32).max, size=self.n_init)
            generators = list(map(np.random.RandomState, seeds))
        with in_python_terms():
            dims = Settings.pick({"dims": self.n_components}).dims
        return [generator.uniform(size=(size, dims)) for generator in generators]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._metric == "precomputed"
        return tags


def smacof(
    dissimilarities: Any,
    *,
    metric: bool = True,
    n_components: int = 2,
    init: Any = None,
    n_init: int = 1,
    n_jobs: int | None = None,
    max_iter: int = 300,
    verbose: int = 0,
    eps: float = 1e-6,
    random_state: Any = None,
    return_n_iter: bool = False,
    normalized_stress: bool | str = "auto",
) -> tuple[Any, ...]:
    """`MDS` of precomputed dissimilarities, as a function.

    Parameters
    ----------
    dissimilarities : array-like of shape (n_samples, n_samples)
        Symmetric, with a zero diagonal.
    metric : bool, default=True
        False fits only their order.
    n_components, n_init, n_jobs, max_iter, verbose, eps, random_state, normalized_stress
        As in `MDS`.
    init : array-like of shape (n_samples, n_components), default=None
        The start, in place of random ones.
    return_n_iter : bool, default=False
        Whether to return the iterations too.

    Returns
    -------
    coordinates : ndarray of shape (n_samples, n_components)
        The map of least stress.
    stress : float
        As `MDS.stress_`.
    n_iter : int
        Only with ``return_n_iter``.

    Examples
    --------
    >>> from isodask import manifold
    >>> coordinates, stress = manifold.smacof([[0, 3, 4], [3, 0, 5], [4, 5, 0]], random_state=0)
    >>> coordinates.shape, stress < 0.001
    ((3, 2), True)
    """
    model = MDS(
        n_components,
        metric_mds=metric,
        n_init=n_init,
        init="random",
        max_iter=max_iter,
        verbose=verbose,
        eps=eps,
        n_jobs=n_jobs,
        random_state=random_state,
        metric="precomputed",
        normalized_stress=normalized_stress,
    ).fit(dissimilarities, init=init)
    if return_n_iter:
        return model.embedding_, model.stress_, model.n_iter_
    return model.embedding_, model.stress_
