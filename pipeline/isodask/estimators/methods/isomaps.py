"""The estimators of the Isomap family."""

from dataclasses import dataclass

from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.geodesics import GeodesicReducer
from isodask.estimators.methods.fields import DissimilarityFields, GraphFields, PathFields
from isodask.models.model import Model
from isodask.settings.groups import Settings


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class Isomap(PathFields, GraphFields, GeodesicReducer):
    """Isomap: classical scaling of the shortest paths through a neighbour graph.

    It is exact unless ``n_landmarks`` is given, and never holds the n × n matrix.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}

    References
    ----------
    {isomap_paper}

    Examples
    --------
    {curve}
    >>> from isodask import Isomap
    >>> model = Isomap(n_neighbors=10).fit(X)
    >>> model.embedding_.shape, model.residual_variance_ < 0.01
    ((300, 2), True)
    """

    join: str = Settings.join


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SNNIsomap(PathFields, GraphFields, GeodesicReducer):
    """Isomap after removing the rows and edges that short-circuit the manifold.

    Those are found by their shared nearest neighbours (SNN). Without thresholds, nothing is removed
    unless that helps. A removed row is placed afterwards.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}
    denoised_ : ndarray of bool of shape (n_samples,)
        Whether each row was removed.
    outlier_score_ : ndarray of shape (n_samples,)
        Higher for rows that lie off the manifold, or between its parts.

    References
    ----------
    {isomap_paper}

    Jarvis, R. A. and Patrick, E. A. (1973). Clustering using a similarity measure based on shared
    near neighbors. IEEE Transactions on Computers C-22, 1025–1034.

    Examples
    --------
    {curve}
    >>> from isodask import SNNIsomap
    >>> model = SNNIsomap().fit(X)
    >>> int(model.denoised_.sum())  # Clean data is left alone.
    0
    """

    edge_threshold: float | None = Settings.edge_threshold
    point_threshold: float | None = Settings.point_threshold

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        assert model.marks
        marks = model.marks.per_row(model.embedding)
        self.denoised_ = marks.denoised
        self.outlier_score_ = marks.outlier_score


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedIsomap(PathFields, DissimilarityFields, GeodesicReducer):
    """S-Isomap: Isomap on a dissimilarity that parts the classes.

    The labels shape the map, so judge it only by rows that ``transform`` places. Its geodesic
    distances are sums of dissimilarities.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}

    References
    ----------
    {s_isomap_paper}

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedIsomap
    >>> model = SupervisedIsomap(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """
