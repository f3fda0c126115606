"""The estimators of classical, metric and non-metric MDS."""

from dataclasses import dataclass, field

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.methods.fields import MetricFields
from isodask.models.model import Model
from isodask.settings.groups import Settings


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class ClassicalMDS(MetricFields, Reducer):
    """Classical scaling of direct distances, also called principal coordinates analysis (PCoA).

    With the Euclidean metric it is PCA, at PCA's cost.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}

    References
    ----------
    {gower_paper}

    Examples
    --------
    {wine}
    >>> from isodask import ClassicalMDS
    >>> model = ClassicalMDS(metric="braycurtis").fit(X)
    >>> model.embedding_.shape, model.summary_["negative_share"] > 0
    ((178, 2), True)
    """

    n_components: int | float = field(default=Settings.dims, kw_only=False)
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance


@dataclass(kw_only=True, repr=False, eq=False)
class _Stress(MetricFields, Reducer):
    n_components: int | float = field(default=Settings.dims, kw_only=False)
    n_init: int | None = Settings.starts
    n_landmarks: int | str | None = Settings.landmarks

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.stress_ = model.summary["stress"]
        self.n_iter_ = model.summary["iterations"]


@with_shared_text
class StressMDS(_Stress):
    """Metric MDS: the map whose distances are nearest to the rows' own, by least squares.

    With ``metric="precomputed"``, a pair whose distance is NaN is left out.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {stress_}
    {n_iter_}

    References
    ----------
    {smacof_paper}

    Examples
    --------
    {wine}
    >>> from isodask import StressMDS
    >>> model = StressMDS(scale="standard", n_init=2).fit(X)
    >>> model.embedding_.shape, round(model.stress_, 2)
    ((178, 2), 0.23)
    """


@with_shared_text
class NonMetricMDS(_Stress):
    """Non-metric MDS (NMDS): the map whose distances best follow the order of the rows' own.

    Tied pairs need not be equally far apart in it, as in Kruskal's and vegan's. With
    ``metric="precomputed"``, a pair whose distance is NaN is left out.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {stress_}
    {n_iter_}

    References
    ----------
    {kruskal_paper}

    Examples
    --------
    {wine}
    >>> from isodask import NonMetricMDS
    >>> model = NonMetricMDS(metric="braycurtis", n_init=2).fit(X)
    >>> model.embedding_.shape, model.stress_ < 0.05
    ((178, 2), True)
    """
