"""What the pictures and reports show."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Picture:
    """One embedding to draw."""

    title: str
    #: rows × d, with d from 1 up. A row of NaN was dropped and is not drawn.
    coordinates: NDArray[Any]
    color_name: str | None = None
    #: Floats for a quantity (NaN where unknown), text for classes ("" where unknown).
    colors: NDArray[Any] | None = None
    #: True for the rows that were removed as noise and placed afterwards.
    denoised: NDArray[Any] | None = None


@dataclass(frozen=True)
class Score:
    """One line of scores.csv. `none` is the classifier on all features; `majority` guesses."""

    method: str
    k: int | None
    dims: int | None
    #: Held-out accuracy in each fold. The folds are the same for every score.
    folds: tuple[float, ...]
    #: Whether the gap to the best score is within the noise. True for the best itself.
    tied_with_best: bool = False
    #: The shell command that makes this embedding, already quoted.
    command: str | None = None

    @property
    def accuracy(self) -> float:
        return sum(self.folds) / len(self.folds)

    @property
    def std(self) -> float:
        squares = sum((fold - self.accuracy) ** 2 for fold in self.folds)
        return (squares / (len(self.folds) - 1)) ** 0.5


@dataclass(frozen=True)
class Comparison:
    input_name: str
    rows: int
    features: int
    label_name: str
    class_counts: dict[str, int]
    classifier: str
    #: Best first.
    scores: list[Score]
    #: Why a method could not run, by its name.
    skipped: dict[str, str] = field(default_factory=dict)
    #: One for each method. Its title says whether it shows held-out rows.
    pictures: list[Picture] = field(default_factory=list)
    #: PCA's cumulative share of the variance at 1, 2, ... dimensions.
    cumulative_variance: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
