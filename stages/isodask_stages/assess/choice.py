"""The number of neighbours at which Isomap both fits and is stable.

A small k breaks the graph, and a large one cuts across folds. Just below that, the map still fits
but a refit may cut across. Far above it, the map is stable and wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

from isodask_stages.assess.stability import Stability
from isodask_stages.quality import elbow

#: A k fits if its residual variance is within this factor of the lowest, and this margin. One short
#: cut across a fold adds more.
_FITS, _MARGIN = 2, 0.01


class FitAtK(NamedTuple):
    components: int
    #: In one dimension, in two, and so on.
    residual_variances: list[float]


def _most_whole(fits: Sequence[FitAtK]) -> list[int]:
    fewest = min(fit.components for fit in fits)
    return [at for at, fit in enumerate(fits) if fit.components == fewest]


def axes_to_judge(fits: Sequence[FitAtK]) -> int:
    """The lowest elbow. More axes would absorb the short cuts of a k that is too large."""
    return min(elbow(fits[at].residual_variances) for at in _most_whole(fits))


def best_of(fits: Sequence[FitAtK], refits: Sequence[Stability | None]) -> int:
    """A position in both, which are in the order of k. Where no k that fits is robust, it is the
    one that comes nearest."""
    dims = axes_to_judge(fits)
    residuals = {at: fits[at].residual_variances[dims - 1] for at in _most_whole(fits)}
    enough = _FITS * min(residuals.values()) + _MARGIN
    candidates = [at for at in residuals if residuals[at] <= enough]
    errors, robust = {}, []
    for at in candidates:
        # Where no refit could be made, it counts as the largest disparity that there is.
        stability = refits[at] or Stability(1.0, 1.0, 0, 0)
        errors[at] = residuals[at] + stability.median + stability.worst
        if stability.is_robust:
            robust.append(at)
    if robust:
        errors = {at: errors[at] for at in robust}
    # Both drift down as k grows, and so towards the first short cut. The first near the best wins.
    return next(at for at in errors if errors[at] <= min(errors.values()) + _MARGIN)
