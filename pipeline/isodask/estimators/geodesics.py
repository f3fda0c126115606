"""What the estimators of the Isomap family have beside the others: their geodesic distances."""

from functools import cached_property
from typing import Any

from sklearn.utils.validation import check_is_fitted

from isodask.engine.budget import allowed_memory, resident_memory, show_size
from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.parameters import in_python_terms
from isodask.estimators.pseudotime import OrderingReducer
from isodask.models.geodesics import RowGeodesics
from isodask.settings.groups import Resources
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt


class GeodesicReducer(OrderingReducer):
    _derived = (*Reducer._derived, "_geodesics", "dist_matrix_")

    @cached_property
    def _geodesics(self) -> RowGeodesics:
        check_is_fitted(self)
        return RowGeodesics(self._model)

    @cached_property
    def dist_matrix_(self) -> Array:
        """The n × n geodesic distances, which are computed when they are first asked for."""
        return self.geodesic_distances(slice(None))

    @with_shared_text
    def geodesic_distances(self, rows: Any, targets: Any = None) -> Array:
        """Some of ``dist_matrix_``, without the time and the memory for the rest.

        They are float64, and exact with landmarks too. They are those of the prepared rows, and NaN
        for a dropped row. A row that `SNNIsomap` removed is reached through the nearest kept row.
        `SupervisedIsomap` sums its dissimilarities.

        Parameters
        ----------
        rows : int, array-like of int or bool, or slice
            Training rows, counted from 0 in the order of X.
        targets : int, array-like of int or bool, or slice, default=None
            The training rows to measure to. None means all.

        Returns
        -------
        distances : ndarray of shape (n_rows, n_targets)
            The lengths of the shortest paths through the graph. A single number in place of
            ``rows`` or ``targets`` leaves its axis out.

        Examples
        --------
        {line}
        >>> model.geodesic_distances([0, 2], targets=[1, 3])
        array([[1., 6.],
               [2., 3.]])
        """
        geodesics = self._geodesics
        rows = self._row_numbers("rows", rows)
        targets = self._row_numbers("targets", slice(None) if targets is None else targets)
        dtype = self.embedding_.dtype
        with in_python_terms(), self._running.progress() as progress:
            self._check_room(rows.size, targets.size, dtype.itemsize)
            found = geodesics.between(
                rows.ravel(), targets.ravel(), dtype.type, self._running.cores(), progress
            )
        return found.reshape(rows.shape + targets.shape)[()]

    @with_shared_text
    def shortest_path(self, start: int, end: int) -> Array:
        """The training rows along the geodesic from one to another.

        Parameters
        ----------
        start, end : int
            Training rows, counted from 0 in the order of X.

        Returns
        -------
        rows : ndarray of int
            From ``start`` to ``end``, with both.

        Examples
        --------
        {line}
        >>> model.shortest_path(3, 0).tolist()
        [3, 2, 1, 0]
        """
        geodesics = self._geodesics
        ends = self._row_numbers("start", start), self._row_numbers("end", end)
        if ends[0].ndim or ends[1].ndim:
            raise InputError(f"start and end are {start!r} and {end!r}. Give one row number each.")
        return geodesics.path(*map(int, ends))

    @with_shared_text
    def reconstruction_error(self) -> float:
        """How far the embedded distances are from the geodesic ones, as scikit-learn defines it.

        With K(D) = −½ H D² H, it is the Frobenius norm of K(D) − K(D_fit), divided by n. That takes
        one sweep from every row, also with landmarks, and never holds the matrix.

        Returns
        -------
        error : float
            In the squared units of the distances.

        Examples
        --------
        {line}
        >>> model.reconstruction_error() < 1e-9
        True
        """
        with self._running.progress() as progress:
            return float(self._geodesics.reconstruction_error(self._running.cores(), progress))

    def _check_room(self, rows: int, targets: int, itemsize: int) -> None:
        spare = Resources.pick({"memory": self.memory_limit}).memory
        if spare is None:
            spare = allowed_memory() - resident_memory()
        need = rows * targets * itemsize
        if need > spare:
            raise InputError(
                f"The {rows:,} × {targets:,} geodesic distances need {show_size(need)} of memory, "
                f"and {show_size(spare)} is allowed. Take fewer rows at a time with "
                "`geodesic_distances(rows)`, write them to a file with the distances option of "
                f"`isodask embed`, or raise {opt.memory}."
            )
