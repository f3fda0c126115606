"""The parameters that several estimators share."""

from dataclasses import dataclass
from typing import Any

from isodask.settings.groups import Settings


@dataclass(kw_only=True, repr=False, eq=False)
class NeighborsField:
    n_neighbors: int | None = Settings.neighbors


@dataclass(kw_only=True, repr=False, eq=False)
class MetricFields:
    metric: Any = Settings.metric
    p: float = Settings.p
    metric_params: dict[str, Any] | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class GraphFields(MetricFields):
    #: None, so that a sparse precomputed graph is cut only if that is asked for.
    n_neighbors: int | None = None
    radius: float | None = Settings.radius


@dataclass(kw_only=True, repr=False, eq=False)
class PathFields:
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance
    path_method: str = Settings.path_method


@dataclass(kw_only=True, repr=False, eq=False)
class DissimilarityFields(NeighborsField):
    alpha: float = Settings.alpha
    beta: float | None = Settings.beta
