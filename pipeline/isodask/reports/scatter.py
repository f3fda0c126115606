"""The data behind a report's scatter plots, which templates/scatter.js draws."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from isodask.reports.colors import PALETTE, Quantity, Scale, scales
from isodask.reports.content import Picture
from isodask.reports.markers import MOST_ELONGATED, markers

LONGEST_CELL = 200


def scatter_data(
    pictures: Sequence[Picture], hover: Mapping[str, NDArray[Any]], most_rows: int, most_axes: int
) -> dict[str, Any]:
    colorings = scales(pictures)
    distinct = [scale for i, scale in enumerate(colorings) if scale not in colorings[:i]]
    plots = [
        {"scale": distinct.index(scale), **_plot(picture, scale, hover, most_rows, most_axes)}
        for picture, scale in zip(pictures, colorings, strict=True)
    ]
    return {
        "scales": [vars(scale) for scale in distinct],
        "plots": plots,
        "listed": len(PALETTE),
        "mostElongated": MOST_ELONGATED,
    }


def _plot(
    picture: Picture, scale: Scale, hover: Mapping[str, NDArray[Any]], most: int, axes: int
) -> dict[str, Any]:
    cloud = markers(picture, scale, axes)
    # The rows are shuffled, so the first are a sample. Denoised rows go last, to lie on top.
    shown = np.argsort(cloud.denoised[:most], kind="stable")
    rows = cloud.rows[shown]
    # The tooltip reads a class from its code, but a shade is too coarse to give a quantity.
    columns = {name: values for name, values in hover.items() if name != scale.name}
    if isinstance(scale, Quantity):
        columns = {scale.name or "value": np.asarray(picture.colors), **columns}
    return {
        "title": picture.title,
        "dims": picture.coordinates.shape[1],
        "placed": len(cloud.rows),
        "dropped": len(picture.coordinates) - len(cloud.rows),
        "rows": (rows + 1).tolist(),
        "axes": [_packed(axis) for axis in cloud.places[shown].T],
        "codes": cloud.codes[shown].tolist(),
        "firstDenoised": int((~cloud.denoised[shown]).sum()),
        # Pairs, since a JSON object would lose the columns' order.
        "columns": [[name, _cells(values[rows])] for name, values in columns.items()],
    }


def _packed(values: NDArray[Any]) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _cells(values: NDArray[Any]) -> list[str]:
    cells = zip(values.tolist(), pd.isna(values), strict=True)
    return ["" if missing else _cell(value) for value, missing in cells]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        # Large values are often identifiers or times, where every digit counts.
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
    text = str(value)
    return text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…"
