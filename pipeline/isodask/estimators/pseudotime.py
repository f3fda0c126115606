"""What the Isomaps and the diffusion map have beside the others: a pseudotime."""

import reprlib
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.models.placement import Asked
from isodask.models.pseudotime import Clock, root_among
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError


class OrderingReducer(Reducer):
    @with_shared_text
    def pseudotime(self, root: Any, X: Any = None) -> Array:
        """How far along the shape each row lies, from 0 at the root to 1 at the farthest.

        The Isomaps measure it along geodesics, and a diffusion map by its random walk.

        Parameters
        ----------
        root : int, or array-like of int or bool
            A training row, counted from 0 in the order of the training rows. Of several, such as
            ``cell_types == "stem"``, the root is the most central in the map.
        X : array-like or sparse matrix of shape (n_queries, n_features), default=None
            New rows, as for ``transform``. None means the training rows.

        Returns
        -------
        pseudotime : ndarray of shape (n_samples,) or (n_queries,)
            NaN for a row that is dropped, or that lies in another component of a diffusion map's
            graph. A new row beyond the farthest training row gets 1.

        Examples
        --------
        {line}
        >>> model.pseudotime(0).round(2)
        array([0.  , 0.17, 0.5 , 1.  ])
        >>> model.pseudotime(0, [[3.6]]).round(2)
        array([0.6])
        """
        check_is_fitted(self)
        row = root_among(self._model, self._row_numbers("root", root).ravel())
        if X is None:
            return Clock(self._model, row).of_training_rows()
        placed, _ = self._place(X, Asked(root=row))
        return placed.pseudotimes

    def _row_numbers(self, name: str, given: Any) -> Array:
        count = len(self.embedding_)
        index: Any = given if isinstance(given, slice) else np.asarray(given)
        try:
            return np.asarray(np.arange(count)[index if np.size(index) else []])
        except (IndexError, TypeError):
            raise InputError(
                f"{name} is {reprlib.repr(given)}. Give whole numbers from 0 to {count - 1:,}, "
                "which count the training rows."
            ) from None
