"""Embeddings as picture files."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetImage
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from isodask.reports.colors import PALETTE, UNKNOWN, Categories, Quantity, Scale, scales
from isodask.reports.content import Picture
from isodask.reports.false_color import FalseColor, false_colors
from isodask.reports.lettering import choose_fonts, fitted
from isodask.reports.markers import MOST_ELONGATED, Markers, markers
from isodask.reports.thumbnails import spread_out, thumbnails

#: Past this many rows, hidden points are left out and vector formats hold the rest as an image.
CROWD = 20_000
#: Cells along each axis, each smaller than the smallest marker.
CELLS = 400
HEIGHT_INCHES, THUMBNAIL_POINTS = 3.6, 20
INK, MUTED, RULE, FADED, WARNING = "#1c2430", "#5b6675", "#c9ced6", "#d8dbe0", "#a85208"
#: By whether values lie below a colour bar, and above it.
_ARROWS = {
    (False, False): "neither",
    (True, False): "min",
    (False, True): "max",
    (True, True): "both",
}
STYLE = {
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 9,
    "axes.titlesize": 12,
    "axes.titlelocation": "left",
    "axes.titlepad": 8,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "xtick.color": RULE,
    "ytick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "legend.frameon": False,
    "legend.handletextpad": 0.2,
    "legend.columnspacing": 1.0,
    "svg.fonttype": "none",
    "svg.hashsalt": "isodask",
}


def save_plot(pictures: Sequence[Picture], path: Path) -> None:
    """Draw the pictures side by side, in the format that the suffix names."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        figure = draw(pictures)
        if path.suffix.lower() == ".svg":
            # SVG keeps text as text, and its viewer supplies the fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        else:
            choose_fonts(figure)
        figure.savefig(path, dpi=180, bbox_inches="tight", pad_inches=0.15)


class _Panel(NamedTuple):
    picture: Picture
    cloud: Markers
    scale: Scale
    #: Each marker's place in the scale's palette.
    codes: NDArray[Any]
    shape: float | None

    @classmethod
    def of(cls, picture: Picture, scale: Scale) -> "_Panel":
        cloud = markers(picture)
        values = cloud.rows if picture.colors is None else picture.colors[cloud.rows]
        return cls(picture, cloud, scale, scale.codes(values), _shape(picture, cloud))

    @property
    def colors(self) -> NDArray[Any]:
        """Pixels with no other colours have those of their grid, and so are its key."""
        picture = self.picture
        if picture.on_grid is not None and picture.colors is None:
            colors = false_colors(picture.coordinates[self.cloud.rows], picture.coordinates)
            return colors[:, :3] / 290  # A little darker, or white would vanish.
        return to_rgba_array(list(self.scale.palette))[self.codes]

    @property
    def inches(self) -> float:
        return HEIGHT_INCHES * float(np.clip(self.shape or 1.5, 1.15, 2.1))


def draw(pictures: Sequence[Picture]) -> Figure:
    """If the rows are pixels, their grid comes first."""
    panels = [_Panel.of(*pair) for pair in zip(pictures, scales(pictures), strict=True)]
    widths = [panel.inches for panel in panels]
    grid = FalseColor.of(pictures[0])
    if grid:
        height, width = grid.size
        widths.insert(0, HEIGHT_INCHES * float(np.clip(width / height, 0.6, 2.1)))
    # Panels with one scale share a key, which hangs outside the last of them and needs room.
    last_with_scale = {id(panel.scale): panel for panel in panels}
    gap = 1.1 if grid else 0.85
    if len(last_with_scale) > 1:
        gap = 3.6
    figure = Figure((sum(widths) + gap * (len(widths) - 1), HEIGHT_INCHES))
    figure.subplots_adjust(0, 0, 1, 1, wspace=gap * len(widths) / sum(widths))
    (row,) = figure.subplots(1, len(widths), squeeze=False, width_ratios=widths)
    if grid:
        _show_grid(row[0], grid)
    with_unknown = set()
    for axes, panel in zip(row[-len(panels) :], panels, strict=True):
        picture, cloud, scale, codes, shape = panel
        if picture.beneath is not None:
            _scatter_beneath(axes, picture.beneath)
        _scatter(axes, cloud, panel.colors)
        _frame(axes, picture, to_scale=shape is not None)
        _name_rows(axes, picture, cloud)
        _show_images(axes, picture, cloud, np.array(scale.palette)[codes])
        if (codes < 0).any():
            with_unknown.add(id(scale))
        if panel is last_with_scale[id(scale)]:
            _key(axes, scale, unknown=id(scale) in with_unknown)
    return figure


def _show_grid(axes: Axes, grid: FalseColor) -> None:
    height, width = grid.size
    axes.imshow(grid.image, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axes.locator_params(integer=True)
    axes.set(title="in false colour", xlabel=textwrap.fill(grid.caption, 50), anchor="NE")


def _shape(picture: Picture, cloud: Markers) -> float | None:
    """Width over height, or None where one scale for both axes would be unreadable."""
    if picture.coordinates.shape[1] == 1 or not len(cloud.rows):
        return None
    places = cloud.places
    if picture.beneath is not None:
        places = np.vstack([places, picture.beneath[:, :2]])
    width, height = np.ptp(places, axis=0)
    if max(width, height) >= MOST_ELONGATED * min(width, height):
        return None
    return width / height


def _marker_area(count: int) -> float:
    return float(np.clip(1100 / max(count, 1) ** 0.62, 1.4, 40))


def _scatter_beneath(axes: Axes, coordinates: NDArray[Any]) -> None:
    places = markers(Picture("", coordinates)).places
    x, y = places[_uppermost(places)].T
    axes.scatter(x, y, _marker_area(len(places)), FADED, linewidths=0, rasterized=len(x) > CROWD)
    dot = Line2D([], [], color=FADED, marker="o", linestyle="")
    _footnote(axes, dot, f"training rows ({len(places):,})")


def _scatter(axes: Axes, cloud: Markers, colors: NDArray[Any]) -> None:
    count = len(cloud.rows)
    area = _marker_area(count)
    crowded = count > CROWD
    kept = np.flatnonzero(~cloud.denoised)
    strays = np.flatnonzero(cloud.denoised)
    kept = kept[_uppermost(cloud.places[kept])]
    strays = strays[_uppermost(cloud.places[strays])]
    x, y = cloud.places.T
    axes.scatter(x[kept], y[kept], area, colors[kept], linewidths=0, rasterized=crowded)
    if len(strays):
        cross: dict[str, Any] = {"marker": "x", "linewidths": min(area**0.5 / 5, 1)}
        axes.scatter(x[strays], y[strays], max(area, 3), INK, rasterized=crowded, **cross)
        key = Line2D([], [], color=INK, marker="x", markersize=5, linestyle="")
        _footnote(axes, key, f"denoised ({cloud.denoised.sum():,})")


def _name_rows(axes: Axes, picture: Picture, cloud: Markers) -> None:
    names = picture.shown_names
    if names and not picture.images:
        for row, place in zip(cloud.rows, cloud.places, strict=True):
            name = fitted(names[row], 20)
            axes.annotate(
                name, tuple(place), (0, 4), textcoords="offset points", ha="center", size=6
            )
        axes.margins(0.08)


def _show_images(axes: Axes, picture: Picture, cloud: Markers, colors: NDArray[Any]) -> None:
    """Of as many rows as leave the points between them in sight, each framed in its colour."""
    if not (picture.images and len(cloud.rows)):
        return
    axes.margins(0.07)
    axes.autoscale_view()
    axes.apply_aspect()
    points = axes.transData.transform(cloud.places) * 72 / axes.figure.dpi
    shown = spread_out(points, 1.6 * THUMBNAIL_POINTS)
    shown = shown[np.argsort(cloud.rows[shown])]
    for at, image in zip(shown, thumbnails(picture.images, cloud.rows[shown]), strict=True):
        box = OffsetImage(np.asarray(image.convert("RGB")), zoom=THUMBNAIL_POINTS / max(image.size))
        frame = {"edgecolor": colors[at], "facecolor": colors[at]}
        axes.add_artist(AnnotationBbox(box, tuple(cloud.places[at]), pad=0.06, bboxprops=frame))


def _footnote(axes: Axes, mark: Line2D, label: str) -> None:
    """Below the axis label. The figure holds it, since the classes need the panel's."""
    axes.figure.legend(
        [mark],
        [label],
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -0.36, axes.figure.dpi_scale_trans),
    )


def _uppermost(places: NDArray[Any]) -> NDArray[Any]:
    """In a crowd, the last point in each cell of a fine grid: the others would lie under it."""
    if len(places) <= CROWD:
        return np.arange(len(places))
    extent = np.ptp(places, axis=0)
    cells = ((places - places.min(axis=0)) / np.where(extent, extent, 1) * (CELLS - 1)).astype(int)
    last = np.full((CELLS, CELLS), -1)
    np.maximum.at(last, tuple(cells.T), np.arange(len(places)))
    return np.sort(last[last >= 0])


def _frame(axes: Axes, picture: Picture, to_scale: bool) -> None:
    axes.set_title(fitted(picture.title, 44), pad=20 if picture.caution else None)
    if picture.caution:
        above: dict[str, Any] = {
            "xycoords": "axes fraction",
            "xytext": (0, 6),
            "textcoords": "offset points",
        }
        axes.annotate(picture.caution, (0, 1), color=WARNING, **above)
    if picture.remark:
        _footnote(axes, Line2D([], [], linestyle=""), picture.remark)
    axes.set_xlabel(picture.axis_name(0))
    axes.locator_params(axis="x", nbins=6)  # More would collide once their numbers are long.
    if picture.coordinates.shape[1] == 1:
        axes.set(yticks=[], ylabel="spread at random")
    elif to_scale:
        axes.set(aspect="equal", adjustable="datalim", ylabel=picture.axis_name(1))
    else:
        axes.set_ylabel(f"{picture.axis_name(1)}, not to scale")


def _key(axes: Axes, scale: Scale, unknown: bool) -> None:
    entries = [(UNKNOWN, "(no value)")] if unknown else []
    if isinstance(scale, Categories):
        listed = zip(PALETTE, scale.labels, strict=False)
        entries[:0] = [(color, fitted(label, 28)) for color, label in listed]
        more = len(scale.labels) - len(PALETTE)
        if more > 0:
            entries.append(("none", f"and {more:,} more,\nin the same colours"))
        _legend(axes, entries, fitted(scale.name, 28), 1.02)
    elif isinstance(scale, Quantity):
        shades = ScalarMappable(
            Normalize(scale.low, scale.high), ListedColormap(scale.palette[:-1])
        )
        bottom = 0.12 if unknown else 0  # Room for the key of the unknown values.
        bar = axes.inset_axes((1.03, bottom, 0.03, 1 - bottom))
        arrows = _ARROWS[scale.has_lower, scale.has_higher]
        axes.figure.colorbar(shades, cax=bar, label=fitted(scale.name, 34), extend=arrows)
        if unknown:
            _legend(axes, entries, "", 0.08)


def _legend(axes: Axes, entries: Sequence[tuple[str, str]], title: str, top: float) -> None:
    dots = [Line2D([], [], color=color, marker="o", linestyle="") for color, _ in entries]
    legend = axes.legend(
        dots,
        ["label"] * len(entries),
        title=title,
        alignment="left",
        ncols=2 if len(entries) > 12 else 1,
        loc="upper left",
        bbox_to_anchor=(1.0, top),
    )
    # Set afterwards: before 3.10, matplotlib drops a label that starts with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
