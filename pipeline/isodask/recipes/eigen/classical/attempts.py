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


def needs_float64(dtype: str, resolved: bool) -> bool:
    """Nothing is finer than float64, so its result stands even where it is not resolved."""
    return dtype == "float32" and not resolved


def _growth(landmarks: int, excess: float) -> int:
    """The error falls about as 1 / landmarks, and faster among the first thousand."""
    if excess < 3:
        return 2
    if excess < 6 or landmarks < 1000:
        return 4
    return 8


@dataclass(frozen=True)
class Schedule:
    size: int
    settings: Settings
    #: Whether to try the distances in float32.
    has_float32: bool

    def first(self) -> Attempt:
        """In float32 where there are enough distances for that to pay."""
        if self.has_float32:
            dtype = first_dtype(self.size, self.settings)
        else:
            dtype = "float64"
        count = source_count(self.size, self.settings)
        if count == self.size:
            return Attempt(dtype, None)
        return Attempt(dtype, count)

    def after(self, failed: Attempt, shortfall: Shortfall) -> Attempt:
        if isinstance(shortfall, Unresolved):
            if failed.landmarks is None:
                return Attempt("float64", None)
            return replace(self.first(), dtype="float64")
        assert failed.landmarks
        excess = shortfall.error / self.settings.tolerance
        count = failed.landmarks * _growth(failed.landmarks, excess)
        if count > min(_LARGEST_SHARE * self.size, _MOST_LANDMARKS):
            exactly = replace(self.settings, landmarks=None)
            return replace(self, settings=exactly).first()
        return replace(failed, landmarks=count)
