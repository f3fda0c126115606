"""What a fit found, as the plain data behind --json, the reports and `summary_`."""

from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.points import StoredPoints
from isodask.recipes.methods import Fit
from isodask.recipes.spread import survey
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
    holder = _holder_of_first_axis(fit, cell_names)
    if found.get("out_of_range"):
        raise _out_of_range(summary, holder)
    surveyed = survey(run, fit.stored_points, fit.placed)
    summary |= _features_summary(surveyed, cell_names)
    if projection := fit.stored_points.projection:
        summary["pca"] = {"components": settings.pca, "explained_variance": projection["share"]}
    notes = [
        *_notes(summary, settings),
        *filter(None, [holder or far_row_note(surveyed, used, cell_names)]),
    ]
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


def _features_summary(surveyed: dict[str, Any], cell_names: CellNames) -> dict[str, Any]:
    by_axis = [
        [{"feature": cell_names.column(at), "correlation": value} for at, value in axis]
        for axis in surveyed.get("axes", [])
    ]
    return {"axis_features": by_axis, "largest_column": largest_column(surveyed, cell_names)}


def largest_column(surveyed: dict[str, Any], cell_names: CellNames) -> dict[str, Any] | None:
    """The one with most of the variance. None where that is only through one far row."""
    if not surveyed or (surveyed["row"][1] > 0.5 and not surveyed["copies"]):
        return None
    return {"feature": cell_names.column(surveyed["column"][0]), "share": surveyed["column"][1]}


def far_row_note(surveyed: dict[str, Any], rows: int, cell_names: CellNames) -> str:
    """A sentence that names the row with most of the features' variance, if one has. Among n rows,
    none can have over 1 − 1/n."""
    if not surveyed or rows < 6 or surveyed["copies"] > rows / 20:
        return ""
    row, share = surveyed["row"]
    if share <= (0.5 if rows >= _FEW_ROWS else 0.95 * (1 - 1 / rows)):
        return ""
    return (
        f"{cell_names.row(row).capitalize()} holds {share:.0%} of the variance of the features. "
        "If it is no sample, or its values are wrong, correct them or leave it out."
    )


def _holder_of_first_axis(fit: Fit, cell_names: CellNames) -> str:
    """A sentence that names the row with most of the first axis's variance, if one has."""
    if fit.stored_points.size < _FEW_ROWS:
        return ""
    # One array is reused throughout, as the rows may be many.
    counts, squares, first = (
        fit.stored_points.vertices["counts"],
        np.empty(fit.stored_points.size),
        0,
    )
    for block in range(fit.placed.blocks):
        part = fit.placed.read(block, "coordinates")["coordinates"][:, 0]
        squares[first : first + len(part)], first = part, first + len(part)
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


def _out_of_range(summary: dict[str, Any], holder: str) -> InputError:
    found = summary["dims"] - summary["zero_dims"]
    fewer = f" Or ask for only {found} with {opt.dims}." if summary["zero_dims"] else ""
    remedy = holder or "Embed the groups of rows that lie far apart one at a time."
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
    if (
        error := summary.get("landmark_error") or 0
    ) > _LARGE_ERROR and settings.landmarks != "auto":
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
