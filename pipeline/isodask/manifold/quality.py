"""`trustworthiness`, without the n × n matrices."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_chunked
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_array, check_consistent_length

from isodask_stages.arrays import Array
from isodask_stages.assess.neighborhoods import ranks_in_row, row_scores
from isodask_stages.errors import InputError

#: Megabytes of distances that `trustworthiness` holds at once.
_STRIP_SIZE = 128


def trustworthiness(
    X: Any, X_embedded: Any, *, n_neighbors: int = 5, metric: Any = "euclidean"
) -> float:
    """How few of the neighbours in a map are far apart in the data, from 0 to 1.

    It has scikit-learn's value, but holds the distances from only a few rows at a time.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows; with ``metric="precomputed"``, their distances.
    X_embedded : array-like or sparse matrix of shape (n_samples, n_components)
        Their coordinates.
    n_neighbors : int, default=5
        The neighbours of each row in the map. It must be under n_samples / 2.
    metric : str or callable, default="euclidean"
        That of X: anything that `sklearn.metrics.pairwise_distances` takes.

    Returns
    -------
    trustworthiness : float
        1 if every neighbour in the map is one in the data.

    References
    ----------
    Venna, J. and Kaski, S. (2001). Neighborhood preservation in nonlinear projection methods: an
    experimental study. ICANN 2001, 485–491.

    Examples
    --------
    >>> from sklearn.datasets import make_s_curve
    >>> from isodask import manifold
    >>> X, _ = make_s_curve(300, random_state=0)
    >>> manifold.trustworthiness(X, manifold.Isomap(n_neighbors=10).fit_transform(X)) > 0.99
    True
    """
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    check_consistent_length(X, X_embedded)
    size = X.shape[0]
    if not isinstance(n_neighbors, Integral) or not 1 <= n_neighbors < size / 2:
        raise InputError(
            f"n_neighbors ({n_neighbors}) should be less than n_samples / 2 ({size / 2}), and a "
            "whole number from 1."
        )
    near = NearestNeighbors(n_neighbors=n_neighbors).fit(X_embedded).kneighbors(None, None, False)

    def rank(strip: Array, first: int) -> Array:
        return np.array([ranks_in_row(row, own, near[own]) for own, row in enumerate(strip, first)])

    strips = pairwise_distances_chunked(
        X, reduce_func=rank, metric=metric, working_memory=_STRIP_SIZE
    )
    return float(row_scores(np.concatenate(list(strips)), size).mean())
