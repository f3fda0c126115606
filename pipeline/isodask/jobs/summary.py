"""What a fit found, as the plain data behind --json, the reports and `summary_`."""

from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.points import StoredPoints
from isodask.recipes.input.spread import Spread, measure_spread
from isodask.recipes.methods import Fit
from isodask.settings.groups import Settings
from isodask_stages.eigen.krylov import DOUBLE
from isodask_stages.errors import InputError, opt

#: Among fewer rows, it is no surprise that one holds most of an axis.
_FEW_ROWS = 20
#: At this disparity, rows are misplaced by 3% of the map's spread.
_LARGE_ERROR = 1e-3


def fit_summary(run: Runner, fit: Fit, settings: Settings, cell_names: CellNames) -> dict[str, Any]:
    """The summary's keys that describe the fit. Raises if float64 could not resolve its axes."""
    found, shape = fit.found(), fit.stored_points.in_features().chunks.shape
    used, eigenvalues = fit.stored_points.vertices.values()["used"], found["eigenvalues"]
    residuals = found.get("residual_variances", [])
    summary: dict[str, Any] = {
        "rows": shape.rows,
        "features": shape.features,
        "method": settings.method,
        "dims": len(eigenvalues),
        "rows_dropped": shape.rows - used,
        "cells_filled": cells_filled(fit.stored_points),
        "eigenvalues": eigenvalues,
        "residual_variance": residuals[-1] if residuals else None,
        "residual_variances": residuals,
        "zero_dims": found.get("empty_axes", eigenvalues.count(0)),
        **{name: found[name] for name in ("graph", "denoise") if name in found},
    }
    if settings.algorithm.explains_variance:
        summary["eigenvalues"] = [value / (used - 1) for value in eigenvalues]
    if "total" in found:
        summary |= _shares_summary(found, settings)
    if settings.takes("landmarks"):
        summary |= {name: found.get(name) for name in ("landmarks", "landmark_error")}
    far_row = _first_axis_note(fit, cell_names)
    if found.get("out_of_range"):
        raise _out_of_range(summary, far_row)
    spread = measure_spread(run, fit.stored_points, fit.placed)
    summary |= _features_summary(spread, cell_names)
    if projection := fit.stored_points.projection:
        summary["pca"] = {"components": settings.pca, "explained_variance": projection["share"]}
    notes = _notes(summary, settings)
    far_row = far_row or far_row_note(spread, used, cell_names)
    if far_row:
        notes.append(far_row)
    if zeros := summary["zero_dims"]:
        cause = _why_zero(fit, settings, summary["dims"] - zeros)
        notes.append(f"The last {zeros} of {summary['dims']} dimensions are zero: {cause}.")
    return summary | {"notes": notes}


def cells_filled(stored_points: StoredPoints) -> int:
    return stored_points.fill["cells_filled"] if stored_points.fill else 0


def filling_notes(cells: int) -> list[str]:
    if not cells:
        return []
    return [f"{cells:,} missing cell(s) were filled with their columns' medians."]


def _shares_summary(found: dict[str, Any], settings: Settings) -> dict[str, Any]:
    cumulative = np.cumsum(found["eigenvalues"])
    total = max(found["total"], cumulative[-1])  # An estimate, or rounding, may fall short.
    return {
        "explained_variance": (cumulative / total).tolist(),
        "explained_variance_is_estimate": found.get("total_is_estimate", False),
        "negative_share": 0.0 if settings.is_linear else found["negative_share"],
    }


def _features_summary(spread: Spread | None, cell_names: CellNames) -> dict[str, Any]:
    by_axis = []
    if spread:
        for strongest in spread.axes:
            by_axis.append(
                [{"feature": cell_names.column(at), "correlation": r} for at, r in strongest]
            )
    return {"axis_features": by_axis, "largest_column": largest_column(spread, cell_names)}


def largest_column(spread: Spread | None, cell_names: CellNames) -> dict[str, Any] | None:
    """The one with most of the variance. None where that is only through one far row."""
    if not spread or (spread.row_share > 0.5 and not spread.copies):
        return None
    return {"feature": cell_names.column(spread.column), "share": spread.column_share}


def far_row_note(spread: Spread | None, rows: int, cell_names: CellNames) -> str:
    """A sentence that names the row with most of the features' variance, if one has. Among n rows,
    none can have over 1 − 1/n."""
    if not spread or rows < 6 or spread.copies > rows / 20:
        return ""
    surprising_share = 0.5 if rows >= _FEW_ROWS else 0.95 * (1 - 1 / rows)
    if spread.row_share <= surprising_share:
        return ""
    return (
        f"{cell_names.row(spread.row).capitalize()} holds {spread.row_share:.0%} of the variance "
        "of the features. If it is no sample, or its values are wrong, correct them or leave it "
        "out."
    )


def _first_axis_note(fit: Fit, cell_names: CellNames) -> str:
    """A sentence that names the row with most of the first axis's variance, if one has."""
    if fit.stored_points.size < _FEW_ROWS:
        return ""
    counts = fit.stored_points.vertices["counts"]
    squares = np.empty(fit.stored_points.size)  # Changed in place, as the rows may be many.
    first = 0
    for block in range(fit.placed.blocks):
        part = fit.placed.read(block, "coordinates")["coordinates"][:, 0]
        squares[first : first + len(part)] = part
        first += len(part)
    squares /= max(squares.max(), -squares.min()) or 1
    squares -= np.einsum("i,i->", counts, squares) / counts.sum()
    squares **= 2
    squares *= counts
    top = int(squares.argmax())
    if squares[top] <= 0.5 * squares.sum():
        return ""
    row = cell_names.row(int((fit.stored_points.vertices["vertices"] == top).argmax()))
    copies = f", with its copies ({counts[top] - 1:,})," if counts[top] > 1 else ""
    return (
        f"{row.capitalize()}{copies} holds {squares[top] / squares.sum():.0%} of the variance of "
        "the first axis. If its values are wrong, correct them or leave it out."
    )


def _out_of_range(summary: dict[str, Any], far_row: str) -> InputError:
    found = summary["dims"] - summary["zero_dims"]
    fewer = f" Or ask for only {found} with {opt.dims}." if summary["zero_dims"] else ""
    remedy = far_row or "Embed the groups of rows that lie far apart one at a time."
    return InputError(
        "Some distances are so much longer than the others that float64 cannot resolve "
        f"{summary['dims']} axes. {remedy}{fewer}"
    )


def _why_zero(fit: Fit, settings: Settings, found: int) -> str:
    if settings.algorithm.discriminates:
        if found == len(np.unique(fit.stored_points.vertices["labels"])) - 1:
            return "C classes give LDA at most C − 1 axes"
        return f"the class means span only {found}"
    if settings.is_linear:
        return f"the rows span only {found}"
    if settings.algorithm.family == "local":
        return "a component of the graph with m distinct rows gives at most m − 1 axes"
    return f"no further eigenvalue is above {DOUBLE.floor:g} of the largest"


def _notes(summary: dict[str, Any], settings: Settings) -> list[str]:
    notes = []
    if dropped := summary["rows_dropped"]:
        notes.append(f"{dropped} row(s) with missing values were dropped, and have no coordinates.")
    notes += filling_notes(summary["cells_filled"])
    error = summary.get("landmark_error") or 0
    if error > _LARGE_ERROR and settings.landmarks != "auto":
        notes.append(
            f"With {summary['landmarks']:,} landmarks, the estimated disparity from the exact "
            f"result is {error:.2g}, which is large enough to see. Give more landmarks or 'auto', "
            "or none for the exact result."
        )
    if (components := summary.get("graph", {}).get("components", 1)) > 1:
        if settings.algorithm.family == "geodesic":
            outcome = "which were joined by their shortest edges"
        else:
            outcome = "whose places relative to each other carry no meaning"
        notes.append(f"The neighbour graph has {components} components, {outcome}.")
    return notes


def run_summary(run: Runner) -> dict[str, Any]:
    """Reading and preparing the input is shown apart from the pipeline's stages."""
    stages = run.stages()
    return {
        "stages": [stage for stage in stages if stage["name"] != "input"],
        "input_seconds": sum(stage["seconds"] for stage in stages if stage["name"] == "input"),
    }
