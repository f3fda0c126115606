"""The range of a colour scale: the bulk of the values, or a full turn if they are angles."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: From a start, in radians and in degrees.
_TURNS = (0.0, 2 * np.pi), (-np.pi, np.pi), (0.0, 360.0), (-180.0, 180.0)
_ANGLE = re.compile(
    r"(?<![a-z])(angle|theta|phi|psi|phase|azimuth|bearing|heading|direction|orientation|rotation"
    r"|longitude|lon|hue|deg|degrees|rad|radians|[θφψ])(?![a-z])"
)
#: The share of a turn that may be empty where its ends meet: in a column that is named as an angle,
#: and in any other.
_NAMED_GAP, _UNNAMED_GAP = 0.25, 0.02
#: Values beyond so many interquartile ranges from the quartiles are Tukey's "far out".
_FAR_OUT = 3


class Range(NamedTuple):
    low: float
    high: float
    is_cyclic: bool = False


def _full_turn(name: str, distinct: NDArray[Any]) -> Range | None:
    """The turn that the values go all the way round. Without a name to say so, its ends must meet
    about as closely as the values do elsewhere."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    for low, high in _TURNS:
        turn = high - low
        rounding = 1e-3 * turn
        if distinct[0] < low - rounding or distinct[-1] > high + rounding:
            continue
        allowed = min(_UNNAMED_GAP * turn, 2 * np.diff(distinct).max())
        if _ANGLE.search(words):
            allowed = _NAMED_GAP * turn
        if turn - (distinct[-1] - distinct[0]) <= allowed:
            return Range(low, high, is_cyclic=True)
    return None


def range_for(name: str, values: NDArray[Any]) -> Range:
    # Each value counts once, or a gene's many zeros would be the whole bulk.
    distinct = np.unique(values[np.isfinite(values)]).astype(float)
    if not len(distinct):
        return Range(0.0, 1.0)
    least, most = float(distinct[0]), float(distinct[-1])
    if least == most:
        margin = abs(least) / 2 or 1.0
        return Range(least - margin, most + margin)
    turn = _full_turn(name, distinct)
    if turn:
        return turn
    first, third = np.quantile(distinct, [0.25, 0.75]).tolist()
    reach = _FAR_OUT * (third - first)
    return Range(max(least, first - reach), min(most, third + reach))
