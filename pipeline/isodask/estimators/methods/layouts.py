"""The estimators of t-SNE and UMAP."""

from dataclasses import dataclass

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.methods.fields import MetricFields, NeighborsField
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class TSNE(NeighborsField, MetricFields, Reducer):
    """t-SNE: openTSNE's layout of the exact neighbours, in up to three dimensions.

    It parts clusters, whose sizes and gaps then mean little. A new row goes to the most central of
    its neighbours' places. Fitting needs ``pip install "isodask[tsne]"``.

    Parameters
    ----------
    n_neighbors : int, default=10
        Of the Isomap that it starts from. ``perplexity`` matters far more.
    {parameters}

    Attributes
    ----------
    {attributes}
    {graph_}

    References
    ----------
    van der Maaten, L. and Hinton, G. (2008). Visualizing data using t-SNE. Journal of Machine
    Learning Research 9, 2579–2605.

    Examples
    --------
    {wine}
    >>> from isodask import TSNE
    >>> model = TSNE(scale="standard").fit(X[::2])
    >>> model.transform(X[1::2]).shape
    (89, 2)
    """

    perplexity: float = Settings.perplexity


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class UMAP(MetricFields, Reducer):
    """UMAP: umap-learn's layout of the exact neighbours.

    It parts clusters, whose sizes and gaps then mean little. A new row goes to the most central of
    its neighbours' places. Fitting needs ``pip install "isodask[umap]"``.

    Parameters
    ----------
    n_neighbors : int, default=15
        The neighbours of a row, itself not counted.
    {parameters}

    Attributes
    ----------
    {attributes}
    {graph_}

    References
    ----------
    McInnes, L., Healy, J. and Melville, J. (2018). UMAP: uniform manifold approximation and
    projection for dimension reduction. arXiv:1802.03426.

    Examples
    --------
    {wine}
    >>> from isodask import UMAP
    >>> model = UMAP(scale="standard").fit(X[::2])
    >>> model.transform(X[1::2]).shape
    (89, 2)
    """

    n_neighbors: int | None = METHODS["umap"].neighbors
    min_dist: float = Settings.min_dist
