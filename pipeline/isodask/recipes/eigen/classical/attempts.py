"""The order in which classical scaling tries number types and numbers of landmarks.

Only a solution shows whether float32 resolves its axes, or whether its landmarks are enough. So the
cheapest attempt comes first, and each that falls short decides the next.
"""

from dataclasses import dataclass, replace

from isodask.recipes.base.sizes import first_dtype, source_count
from isodask.settings.groups import Settings

#: With more landmarks than this share of the rows, or than this number, `auto` solves exactly.
_LARGEST_SHARE, _MOST_LANDMARKS = 0.25, 8192


@dataclass(frozen=True)
class Attempt:
    #: The type of the distances.
    dtype: str
    #: None for the exact solution.
    landmarks: int | None


@dataclass(frozen=True)
class Unresolved:
    """The rounding of float32 hides an axis, or mixes two."""


@dataclass(frozen=True)
class TooFewLandmarks:
    #: The estimated disparity from the exact solution.
    error: float


Shortfall = Unresolved | TooFewLandmarks


def first_attempt(size: int, settings: Settings) -> Attempt:
    """In float32 where there are enough distances for that to pay."""
    count = source_count(size, settings)
    return Attempt(first_dtype(size, settings), count if count < size else None)


def next_attempt(failed: Attempt, shortfall: Shortfall, size: int, settings: Settings) -> Attempt:
    if isinstance(shortfall, Unresolved):
        if failed.landmarks is None:
            return Attempt("float64", None)
        return replace(first_attempt(size, settings), dtype="float64")
    assert failed.landmarks
    excess = shortfall.error / settings.tolerance
    growth = 2 if excess < 3 else 4  # The error falls about as 1 / landmarks.
    count = growth * failed.landmarks
    if count > min(_LARGEST_SHARE * size, _MOST_LANDMARKS):
        return first_attempt(size, replace(settings, landmarks=None))
    return replace(failed, landmarks=count)
