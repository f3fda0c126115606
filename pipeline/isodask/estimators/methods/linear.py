"""The estimators of PCA and LDA."""

from dataclasses import dataclass, field

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.models.model import Model
from isodask.models.rules.linear import Linear
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array


@dataclass(kw_only=True, repr=False, eq=False)
class _Projection(Reducer):
    n_components: int | float = field(default=Settings.dims, kw_only=False)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        assert isinstance(model.rule, Linear)
        prepared, axes = model.preparation, model.rule.axes
        mean = prepared._replace(normalize="none").restore(
            model.rule.mean, model.input_shape.sparse
        )
        if len(prepared.pca_axes):
            axes = prepared.pca_axes @ axes
        if len(prepared.scale):
            axes = axes * prepared.scale[:, None]
        self.mean_: Array = mean
        self.components_: Array = axes.T


@with_shared_text
class PCA(_Projection):
    """Principal component analysis: the orthogonal axes along which the rows vary most.

    Parameters
    ----------
    n_components : int or float, default=2
        The dimensions of the map; or, if it is below 1, the share of the variance to keep.
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {components_}
    {mean_}
    explained_variance_ : ndarray of shape (n_components,)
        The variance along each axis.
    {explained_variance_ratio_}

    References
    ----------
    Pearson, K. (1901). On lines and planes of closest fit to systems of points in space.
    Philosophical Magazine 2, 559–572.

    Examples
    --------
    {wine}
    >>> from isodask import PCA
    >>> model = PCA(0.9, scale="standard").fit(X)
    >>> model.n_components_
    8
    """

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.explained_variance_ = self.eigenvalues_


@with_shared_text
class LDA(_Projection):
    """Linear discriminant analysis: Fisher's axes that part the classes, with a small ridge.

    C classes give C − 1 axes. Any more are zero.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {components_}
    {mean_}

    References
    ----------
    Fisher, R. A. (1936). The use of multiple measurements in taxonomic problems. Annals of
    Eugenics 7, 179–188.

    Examples
    --------
    {wine}
    >>> from isodask import LDA
    >>> model = LDA().fit(X, y)
    >>> model.components_.shape
    (2, 13)
    """
