"""The data behind a report's scatter plots, which templates/scatter.js draws."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from isodask.reports.colors import PALETTE, Categories, Plain, natural_order, scale_for
from isodask.reports.content import Picture, RowDetails
from isodask.reports.markers import MOST_ELONGATED, Markers, markers
from isodask.reports.thumbnails import atlas

LONGEST_CELL = 200
#: With these shapes, a legend tells five times as many classes apart as there are colours.
SHAPES = "circle", "square", "triangle", "diamond", "inverted_triangle"
LISTED = len(SHAPES) * len(PALETTE)


def scatter_data(
    pictures: Sequence[Picture], details: RowDetails, most_rows: int, most_axes: int
) -> dict[str, Any]:
    """The rows that any plot shows are described once. Each plot has their positions there."""
    plots = []
    numbers = []
    for picture in pictures:
        cloud = markers(picture, most_axes)
        # The rows are shuffled, so the first are a sample. Denoised rows go last, to lie on top.
        shown = np.argsort(cloud.denoised[:most_rows], kind="stable")
        plots.append(_plot(picture, cloud, shown))
        own = cloud.rows[shown]
        numbers.append(own if picture.rows is None else picture.rows[own])
    rows = np.unique(np.concatenate([np.empty(0, int), *numbers]))
    for plot, own in zip(plots, numbers, strict=True):
        plot["at"] = np.searchsorted(rows, own).tolist()
    return {
        "rows": (rows + 1).tolist(),
        # Pairs, since a JSON object would lose the columns' order.
        "columns": [[name, _cells(values[rows])] for name, values in details.hover.items()],
        "scales": _scales(details, rows),
        "plots": plots,
        "atlas": atlas(details.images, rows) if details.images and len(rows) else None,
        "shapes": SHAPES,
        "colors": len(PALETTE),
        "mostElongated": MOST_ELONGATED,
    }


def _plot(picture: Picture, cloud: Markers, shown: NDArray[Any]) -> dict[str, Any]:
    names = None if picture.images else picture.shown_names
    return {
        "rowNames": names and [names[row] for row in cloud.rows[shown]],
        "title": picture.title,
        "dims": picture.coordinates.shape[1],
        "names": [picture.axis_name(axis) for axis in range(cloud.places.shape[1])],
        "placed": len(cloud.rows),
        "dropped": len(picture.coordinates) - len(cloud.rows),
        "axes": [_packed(axis) for axis in cloud.places[shown].T],
        "firstDenoised": int((~cloud.denoised[shown]).sum()),
    }


def _scales(details: RowDetails, rows: NDArray[Any]) -> list[dict[str, Any]]:
    """The menu of colours, which starts with the one that is shown. Names of rows are left out."""
    menu: list[dict[str, Any]] = [{**vars(Plain()), "codes": None}]
    for name, values in details.colorings.items():
        scale = scale_for(name, values, details.limits.get(name))
        entry = {**vars(scale), "codes": scale.codes(values[rows]).tolist()}
        if isinstance(scale, Categories):
            if name != details.colored_by and len(scale.labels) > min(LISTED, len(values) / 2):
                continue
            entry["listed"] = natural_order(scale.labels[:LISTED])
        menu.insert(0 if name == details.colored_by else len(menu), entry)
    return menu


def _packed(values: NDArray[Any]) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _cells(values: NDArray[Any]) -> list[str]:
    cells = zip(values.tolist(), pd.isna(values), strict=True)
    return ["" if missing else _cell(value) for value, missing in cells]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        # Large values are often identifiers or times, where every digit counts.
        if abs(value) < 1e5:
            return f"{value:.6g}"
        return f"{value:.15g}"
    text = str(value)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
