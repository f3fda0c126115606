"""The estimators of LLE and its variants."""

from dataclasses import dataclass

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.methods.fields import NeighborsField
from isodask.settings.groups import Settings


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class LLE(NeighborsField, Reducer):
    """Locally linear embedding: a map in which each row is rebuilt from the same neighbours.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    {lle_paper}

    Examples
    --------
    {curve}
    >>> from isodask import LLE
    >>> model = LLE(n_neighbors=12).fit(X)
    >>> model.embedding_.shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLLE(NeighborsField, Reducer):
    """LLE, with other classes further away by ``alpha`` times the largest distance.

    The labels shape the map, so judge it only by rows that ``transform`` places.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    de Ridder, D., Kouropteva, O., Okun, O., Pietikäinen, M. and Duin, R. P. W. (2003). Supervised
    locally linear embedding. ICANN/ICONIP 2003, 333–341.

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedLLE
    >>> model = SupervisedLLE(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """

    alpha: float = Settings.alpha


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class LTSA(NeighborsField, Reducer):
    """Local tangent space alignment: a map that is affine on each neighbourhood's tangent plane.

    It unrolls a smooth sheet, also one with holes. It needs ``n_components + 2`` neighbours.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    Zhang, Z. and Zha, H. (2004). Principal manifolds and nonlinear dimensionality reduction via
    tangent space alignment. SIAM Journal on Scientific Computing 26, 313–338.

    Examples
    --------
    {curve}
    >>> from isodask import LTSA
    >>> LTSA(n_neighbors=12).fit_transform(X).shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class HessianLLE(NeighborsField, Reducer):
    """Hessian LLE: the map with the least curvature along each neighbourhood's tangent plane.

    It unrolls a smooth sheet, also one with holes. In d dimensions it needs d (d + 3) / 2
    neighbours.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    Donoho, D. L. and Grimes, C. (2003). Hessian eigenmaps: locally linear embedding techniques for
    high-dimensional data. PNAS 100, 5591–5596.

    Examples
    --------
    {curve}
    >>> from isodask import HessianLLE
    >>> HessianLLE(n_neighbors=12).fit_transform(X).shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class ModifiedLLE(NeighborsField, Reducer):
    """Modified LLE: each row is rebuilt by several sets of weights, which distorts less than one.

    It needs ``n_components`` neighbours.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    Zhang, Z. and Wang, J. (2006). MLLE: modified locally linear embedding using multiple weights.
    Advances in Neural Information Processing Systems 19, 1593–1600.

    Examples
    --------
    {curve}
    >>> from isodask import ModifiedLLE
    >>> ModifiedLLE(n_neighbors=12).fit_transform(X).shape
    (300, 2)
    """
