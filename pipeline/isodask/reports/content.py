"""What the pictures and reports show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from isodask_stages.quality import NO_STRESS

#: One of a summary's `scores`.
Score = Mapping[str, Any]
SCORE_NAMES = {"accuracy": "accuracy", "balanced": "balanced accuracy", "r2": "R²"}
#: By the choice of classifier, and whether the outcome is continuous.
LEARNERS = {
    ("svm", False): "an RBF SVM",
    ("knn", False): "a k-NN classifier",
    ("svm", True): "support-vector regression",
    ("knn", True): "k-NN regression",
}


#: The most pixels in all of a report's thumbnails.
ATLAS_PIXELS = 25_000_000
#: False colour shows so many axes.
CHANNELS = 3
#: Up to this many rows are named on a picture.
NAMED_ROWS = 50


@dataclass(frozen=True)
class Images:
    """Rows that are pictures."""

    #: rows × pixels, which is read by slices of rows.
    pixels: Any
    #: height × width, and perhaps × channels.
    shape: tuple[int, ...]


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
    #: Where it shows only some of the input's rows: their numbers, from 0.
    rows: NDArray[Any] | None = None
    #: Each axis's share of the variance, where that is known.
    shares: Sequence[float] = ()
    shares_are_estimates: bool = False
    #: For each row: its name, and what it looks like.
    names: NDArray[Any] | None = None
    images: Images | None = None
    #: Where the rows are pixels: their grid × up to three axes, with NaN for those left out.
    on_grid: NDArray[Any] | None = None
    #: The ends of a quantity's colour scale, where they do not follow from its values.
    limits: tuple[float, float] | None = None
    #: The coordinates of the training rows, to draw in grey beneath new ones.
    beneath: NDArray[Any] | None = None
    #: A sentence on what the picture hides.
    caution: str = ""
    #: A figure of the whole map, such as its stress.
    remark: str = ""

    @property
    def shown_names(self) -> list[str] | None:
        if self.names is None or len(self.names) > NAMED_ROWS:
            return None
        return [shortened(str(name), 20) for name in self.names.tolist()]

    def axis_name(self, axis: int) -> str:
        name = f"dimension {axis + 1}"
        if axis >= len(self.shares):
            return name
        share = self.shares[axis]
        if self.shares_are_estimates:
            return f"{name} (about {share:.1%} of the variance)"
        return f"{name} ({share:.1%} of the variance)"


@dataclass(frozen=True)
class RowDetails:
    """What a report knows of every row of the input, by the names of its columns."""

    #: As they are shown under the pointer.
    hover: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    #: What the rows can be coloured by, as in `Picture.colors`, and what they are at first.
    colorings: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    colored_by: str | None = None
    images: Images | None = None
    #: The carried columns that the page has no room for.
    left_out: Sequence[str] = ()
    #: For some of the colourings, as in `Picture.limits`.
    limits: Mapping[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Rerun:
    """What makes a report again: a shell command, already quoted, and the same as TOML."""

    command: str
    config: str


@dataclass(frozen=True)
class Comparison:
    #: That of the command. docs/outputs.md has its keys.
    summary: Mapping[str, Any]
    #: For each score: the shell command that makes its embedding, already quoted.
    commands: Sequence[str | None]
    #: One for each method, at its best k. Its title says whether it shows held-out rows.
    pictures: Sequence[Picture] = ()
    #: PCA's cumulative share of the variance at 1, 2, ... dimensions.
    cumulative_variance: Sequence[float] = ()
    details: RowDetails = field(default_factory=RowDetails)


def shortened(text: str, length: int) -> str:
    """Cut in the middle, since names often differ only at the end."""
    tail = length // 2
    if len(text) <= length:
        return text
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


def stress_label(summary: Mapping[str, Any]) -> str:
    about = "about " if summary["stress_is_estimate"] else ""
    return f"stress {about}{summary['stress']:.4f}"


def may_have_better_start(summary: Mapping[str, Any]) -> bool:
    """Whether only one of several starts led to the map, which still has some stress."""
    is_alone = summary["best_found"] == 1 < len(summary["start_stresses"])
    return bool(is_alone and summary["stress"] > NO_STRESS)


def percent(share: float) -> str:
    return f"{share:.1%}"


def show_score(value: float, kind: str) -> str:
    if kind == "r2":
        return f"{value:.3f}"
    return percent(value)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def method_name(score: Score) -> str:
    return score["method"] + (f" (k = {score['k']})" if score["k"] else "")
