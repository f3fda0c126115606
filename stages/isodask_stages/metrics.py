"""One record for each metric.

Most common metrics are a function of Σ |a − b| to the power 1 or 2, once each row has been mapped.
A search compares those *reduced* distances, which order pairs as the metric does and can be bounded
cheaply, and restores only the few that it keeps. The other metrics are measured for every pair.

The options list these names, so this module must not import NumPy.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeVar

from isodask_stages.errors import InputError, opt

T = TypeVar("T")


@dataclass(frozen=True)
class UserMetric:
    """A Python function of two rows. In a step's key, `identity` stands for it."""

    function: Callable[[Any, Any], float] = field(compare=False)
    identity: str

    def __str__(self) -> str:
        return CALLABLE


def _same(distance: Any) -> Any:
    return distance


def _trait(default: T) -> T:
    """What follows from a metric's name, and so is in no step's key."""
    return field(default=default, compare=False)


@dataclass(frozen=True)
class Metric:
    name: str
    #: Its parameters, as a JSON object.
    params: str = "{}"
    user: UserMetric | None = None
    #: 1 or 2; or 0 if it has no reduced distance.
    power: int = _trait(0)
    #: From a distance to the reduced distance, and back. They take numbers and arrays.
    reduce: Callable[[Any], Any] = _trait(_same)
    restore: Callable[[Any], Any] = _trait(_same)
    #: What is done to each row first: a name in `preparation.row_maps.ROW_MAPS`.
    row_map: str | None = _trait(None)
    #: Whether shifting a column leaves every distance as it was.
    ignores_shifts: bool = _trait(False)
    #: Whether sparse rows can stay so.
    keeps_sparse: bool = _trait(False)
    #: What its values must be, if scaling the columns would spoil that.
    compares: str | None = _trait(None)
    #: Whether its values must not be negative.
    takes_abundances: bool = _trait(False)
    #: The names of the parameters that it takes.
    takes: tuple[str, ...] = _trait(("w",))
    #: Whether it first undoes the columns' covariances, and not only their variances.
    whitens: bool = _trait(False)
    #: Whether a row is a latitude and a longitude.
    is_spherical: bool = _trait(False)
    #: Whether it leaves missing values out.
    allows_nan: bool = _trait(False)
    #: Whether its rows may be divided by their totals or lengths.
    allows_normalizing: bool = _trait(True)
    #: Whether a column with a large spread decides the distances.
    follows_units: bool = _trait(True)
    #: Whether rows of counts lie apart merely because their totals differ.
    follows_depth: bool = _trait(True)

    @property
    def is_precomputed(self) -> bool:
        return self.name == "precomputed"

    @property
    def allows_gaps(self) -> bool:
        """Whether it is a precomputed matrix in which some distances may be missing."""
        return self.is_precomputed and self.allows_nan

    @property
    def is_euclidean(self) -> bool:
        return (self.name, self.params) == ("euclidean", "{}")

    @property
    def is_weighted(self) -> bool:
        """Whether a linear map of the rows comes before its reduced distance."""
        return bool(self.power) and (self.params != "{}" or "V" in self.takes)


def _square(distance: Any) -> Any:
    return distance * distance


def _root(reduced: Any) -> Any:
    return reduced**0.5


def _double(distance: Any) -> Any:
    return 2 * distance


def _half(reduced: Any) -> Any:
    return reduced / 2


def _squared_chord(arc: float) -> float:
    return (2 * math.sin(min(arc, math.pi) / 2)) ** 2


def _arc(squared_chord: Any) -> Any:
    import numpy as np

    return 2 * np.arcsin(np.minimum(np.sqrt(squared_chord) / 2, 1))


#: The name of every `UserMetric`.
CALLABLE = "callable"
#: SciPy's formula for Bray–Curtis, on values that may be negative.
SIGNED_BRAYCURTIS = "signed_braycurtis"
EUCLIDEAN = Metric(
    "euclidean", power=2, reduce=_square, restore=_root, ignores_shifts=True, keeps_sparse=True
)
_MANHATTAN = Metric("manhattan", power=1, ignores_shifts=True, keeps_sparse=True)
# For rows of length 1, 1 − cos is half the squared distance.
_ANGLE = Metric("", power=2, reduce=_double, restore=_half, follows_depth=False)
_PRESENCE = Metric(
    "",
    row_map="present",
    keeps_sparse=True,
    compares="which values are not zero",
    follows_units=False,
    follows_depth=False,
)
_ABUNDANCE = Metric(
    "", row_map="not empty", keeps_sparse=True, compares="abundances", takes_abundances=True
)
_RECORDS = (
    EUCLIDEAN,
    _MANHATTAN,
    replace(_ANGLE, name="cosine", row_map="unit length", keeps_sparse=True),
    replace(_ANGLE, name="correlation", row_map="centred, unit length"),
    replace(EUCLIDEAN, name="sqeuclidean", reduce=_same, restore=_same),
    replace(EUCLIDEAN, name="seuclidean", takes=("V",)),
    replace(EUCLIDEAN, name="mahalanobis", takes=("V", "VI"), keeps_sparse=False, whitens=True),
    Metric(
        "haversine",
        power=2,
        reduce=_squared_chord,
        restore=_arc,
        row_map="on the sphere",
        compares="angles in radians",
        takes=(),
        is_spherical=True,
        allows_normalizing=False,
        follows_units=False,
    ),
    Metric("minkowski", takes=("p", "w")),
    Metric("chebyshev", keeps_sparse=True),
    Metric("canberra", compares="differences with the values' own size", follows_units=False),
    Metric("hamming", follows_units=False, follows_depth=False),
    replace(_ABUNDANCE, name="braycurtis"),
    replace(_ABUNDANCE, name=SIGNED_BRAYCURTIS, takes_abundances=False),
    replace(_ABUNDANCE, name="jensenshannon", row_map="shares", takes=(), follows_depth=False),
    *(
        replace(_PRESENCE, name=name)
        for name in ("jaccard", "rogerstanimoto", "russellrao", "yule")
    ),
    *(replace(_PRESENCE, name=name, row_map="some present") for name in ("dice", "sokalsneath")),
    Metric(
        "nan_euclidean",
        compares="the values that are not missing",
        takes=(),
        allows_nan=True,
        allows_normalizing=False,
    ),
    # The input holds the distances, so a search reads them and computes nothing.
    replace(
        _MANHATTAN,
        name="precomputed",
        row_map="not negative",
        takes=(),
        allows_normalizing=False,
        follows_depth=False,
    ),
)
METRICS = {metric.name: metric for metric in _RECORDS}
#: The other names that scikit-learn and SciPy have for these.
ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "matching": "hamming",
    "sokalmichener": "rogerstanimoto",
}
_MINKOWSKI = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


@lru_cache(maxsize=4)
def _named(name: str, p: float, params: str | None) -> Metric:
    metric = METRICS[ALIASES.get(name, name)]
    given = json.loads(params or "{}")
    unknown = given.keys() - metric.takes
    if unknown:
        raise InputError(
            f"{opt.metric_params} has {min(unknown)!r}, but {opt.metric(name)} takes "
            f"{' or '.join(metric.takes) or 'none'}."
        )
    if metric.name == "minkowski":
        p = given.pop("p", p)
        if not (isinstance(p, int | float) and p > 0):
            raise InputError(f"p in {opt.metric_params} is {p!r}; give a number above 0.")
        if p in _MINKOWSKI:
            metric = METRICS[_MINKOWSKI[p]]
        else:
            given["p"] = p
    return replace(metric, params=json.dumps(given, sort_keys=True))


def find_metric(name: str | UserMetric, p: float, params: str | None) -> Metric:
    """The record for these options. As in scikit-learn, a `p` among the parameters comes first."""
    if isinstance(name, UserMetric):
        return Metric(CALLABLE, user=name)
    return _named(name, p, params)
