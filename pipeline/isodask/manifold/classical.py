"""The stand-in for `sklearn.manifold.ClassicalMDS`, and what it shares with that for `MDS`."""

from copy import deepcopy
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_symmetric
from sklearn.utils.validation import check_is_fitted

from isodask.estimators import matrices
from isodask.estimators.base import Fitting, Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.parameters import as_in_scipy, options_from
from isodask.manifold.base import StandIn
from isodask.models.model import Model
from isodask.models.rules.linear import Linear
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array, padded
from isodask_stages.eigen.axes import signs
from isodask_stages.errors import InputError


class DissimilarityReducer(StandIn):
    """One with scikit-learn's `dissimilarity_matrix_`."""

    metric_params: dict[str, Any] | None
    _derived = (*Reducer._derived, "dissimilarity_matrix_")

    @property
    def _metric(self) -> Any:
        return self.metric

    def _fit_by(self, recipe: Fitting, X: Any, y: Any) -> Self:
        try:
            return super()._fit_by(recipe, X, y)
        except InputError:
            if self._metric == "precomputed" and np.ndim(X) == 2 and not np.isnan(X).any():
                check_symmetric(np.asarray(X), raise_exception=True)  # In scikit-learn's words.
            raise

    def _options(self, matrix: Any) -> dict[str, Any]:
        self._training = matrix
        if self._metric != "precomputed" and not matrices.is_lazy(matrix):
            self._training = deepcopy(matrix)
        asked = Settings.pick({"dims": self.n_components}).dims
        given = {
            "n_components": min(asked, matrix.shape[0] - 1),
            "metric": as_in_scipy(self._metric),
            "metric_params": self.metric_params,
        }
        return options_from(given)

    @cached_property
    def dissimilarity_matrix_(self) -> Array:
        """The distances between the training rows. The fit itself does not hold them."""
        check_is_fitted(self)
        if self._metric == "precomputed":
            return np.asarray(self._training)
        params = self.metric_params or {}
        return pairwise_distances(self._training[:], metric=self._metric, **params)


@with_shared_text
class ClassicalMDS(DissimilarityReducer):
    """`isodask.ClassicalMDS` with the parameters, defaults and attributes of scikit-learn's.

    Use `isodask.ClassicalMDS` itself for landmarks, a store, or a memory limit.

    Parameters
    ----------
    {n_components}
    {metric}
    {metric_params}

    Attributes
    ----------
    {embedding_}
    {eigenvalues_}
    {dissimilarity_matrix_}
    {summary_}
    {n_features_in_}
    {feature_names_in_}

    References
    ----------
    {gower_paper}

    Examples
    --------
    {wine}
    >>> from isodask import manifold
    >>> manifold.ClassicalMDS(metric="manhattan").fit_transform(X).shape
    (178, 2)
    """

    _method = "mds"

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params

    def _adopt(self, model: Model) -> None:
        if isinstance(model.rule, Linear):  # scikit-learn takes the signs from the coordinates.
            flips = signs(model.embedding.coordinates)
            model.embedding.coordinates = flips * model.embedding.coordinates
            model.rule.axes = flips * model.rule.axes
        super()._adopt(model)
        width = min(int(self.n_components), len(self.embedding_))
        self.n_components_ = self._n_features_out = width
        self.embedding_ = padded(self.embedding_, width)
        self.eigenvalues_ = padded(self.eigenvalues_, width)

    def _returned(self, coordinates: Array, dtype: Any) -> Array:
        return padded(coordinates, self.n_components_)
