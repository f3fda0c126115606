"""The estimators of Laplacian eigenmaps and diffusion maps."""

from dataclasses import dataclass

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.methods.fields import DissimilarityFields, GraphFields
from isodask.estimators.pseudotime import OrderingReducer


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class LaplacianEigenmaps(GraphFields, Reducer):
    """Laplacian eigenmaps: the smoothest functions on the graph, with heat-kernel weights.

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
    {le_paper}

    Examples
    --------
    {curve}
    >>> from isodask import LaplacianEigenmaps
    >>> model = LaplacianEigenmaps().fit(X)
    >>> model.embedding_.shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLaplacianEigenmaps(DissimilarityFields, Reducer):
    """Laplacian eigenmaps on S-Isomap's dissimilarity.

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
    {le_paper}

    {s_isomap_paper}

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedLaplacianEigenmaps
    >>> model = SupervisedLaplacianEigenmaps(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class DiffusionMap(GraphFields, OrderingReducer):
    """A diffusion map: rows lie close if a random walk on the graph soon leads between them.

    The walk does not favour dense regions. Each axis is one of its eigenvectors, times the
    eigenvalue. ``pseudotime`` uses all the axes, so ask for about ten if the data has branches.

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
    Coifman, R. R. and Lafon, S. (2006). Diffusion maps. Applied and Computational Harmonic Analysis
    21, 5–30.

    Haghverdi, L., Büttner, M., Wolf, F. A., Buettner, F. and Theis, F. J. (2016). Diffusion
    pseudotime robustly reconstructs lineage branching. Nature Methods 13, 845–848.

    Examples
    --------
    {curve}
    >>> from isodask import DiffusionMap
    >>> times = DiffusionMap(n_components=5).fit(X).pseudotime(root=7)
    >>> float(times[7]), float(times.max())
    (0.0, 1.0)
    """
