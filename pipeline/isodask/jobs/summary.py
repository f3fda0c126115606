"""What a fit found, as the plain data behind --json, the reports and `summary_`."""

from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.stored_points import StoredPoints
from isodask.jobs.stress_summary import stress_notes, stress_summary
from isodask.recipes.base.diagnostics import Diagnostics, VarianceShares
from isodask.recipes.fit import Fit
from isodask.recipes.input.spread import FarRow, Spread, far_row_on_first_axis, measure_spread
from isodask.settings.groups import Settings
from isodask_stages.eigen.krylov import DOUBLE
from isodask_stages.errors import InputError, opt
from isodask_stages.quality import MOST_OF_THE_DISTANCES

#: Among fewer rows, it is no surprise that one holds most of an axis.
_FEW_ROWS = 20
#: At this disparity, rows are misplaced by 3% of the map's spread.
_LARGE_ERROR = 1e-3


def fit_summary(run: Runner, fit: Fit, settings: Settings, cell_names: CellNames) -> dict[str, Any]:
    """The summary's keys that describe the fit. Raises if float64 could not resolve its axes."""
    found = fit.diagnostics
    stored_points = fit.stored_points
    shape = stored_points.in_features().chunks.shape
    used = stored_points.vertices.read.used
    residuals = list(found.residual_variances)
    summary: dict[str, Any] = {
        "rows": shape.rows,
        "features": shape.features,
        "method": settings.method,
        "dims": found.dims,
        "rows_dropped": shape.rows - used,
        "cells_filled": cells_filled(stored_points),
        "eigenvalues": found.eigenvalues,
        "residual_variance": residuals[-1] if residuals else None,
        "residual_variances": residuals,
        "zero_dims": found.zero_dims,
    }
    if fit.plain_graph:
        summary["graph"] = fit.plain_graph.read.health._asdict()
    if fit.denoised:
        summary["denoise"] = fit.denoised.read.report._asdict()
    if settings.algorithm.family == "stress":
        summary |= stress_summary(fit)
    if found.eigenvalues and settings.algorithm.explains_variance:
        summary["eigenvalues"] = np.divide(found.eigenvalues, used - 1).tolist()
    if found.eigenvalues and found.shares:
        summary |= _shares_summary(found.eigenvalues, found.shares)
    if settings.takes("landmarks"):
        summary["landmarks"] = found.landmarks
        summary["landmark_error"] = found.landmark_error

    far_row = ""
    if stored_points.size >= _FEW_ROWS:
        on_first_axis = far_row_on_first_axis(stored_points, fit.placed)
        far_row = _far_row_note(on_first_axis, "the first axis", used, cell_names)
    if found.out_of_range:
        raise _out_of_range(found, far_row)

    spread = measure_spread(run, stored_points, fit.placed)
    summary |= _features_summary(spread, cell_names)
    if stored_points.projection:
        share = stored_points.projection.read.share
        summary["pca"] = {"components": settings.pca, "explained_variance": share}
    notes = _notes(summary, settings)
    if fit.stress:
        notes += stress_notes(fit.stress, settings)
    far_row = far_row or far_features_note(spread, used, cell_names)
    if far_row:
        notes.append(far_row)
    if found.zero_dims:
        cause = _why_zero(fit, settings)
        notes.append(f"The last {found.zero_dims} of {found.dims} dimensions are zero: {cause}.")
    return summary | {"notes": notes}


def cells_filled(stored_points: StoredPoints) -> int:
    if not stored_points.medians:
        return 0
    return stored_points.medians.read.cells_filled


def filling_notes(cells: int) -> list[str]:
    if not cells:
        return []
    return [f"{cells:,} missing cell(s) were filled with their columns' medians."]


def _shares_summary(eigenvalues: list[float], shares: VarianceShares) -> dict[str, Any]:
    cumulative = np.cumsum(eigenvalues)
    total = max(shares.total, cumulative[-1])  # An estimate, or rounding, may fall short.
    return {
        "explained_variance": (cumulative / total).tolist(),
        "explained_variance_is_estimate": shares.is_estimate,
        "negative_share": shares.negative,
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
    if not spread or (spread.far_row.share > 0.5 and not spread.far_row.copies):
        return None
    return {"feature": cell_names.column(spread.column), "share": spread.column_share}


def far_features_note(spread: Spread | None, rows: int, cell_names: CellNames) -> str:
    """Many equal rows are a common value, and no slip."""
    if not spread or spread.far_row.copies > rows / _FEW_ROWS:
        return ""
    return _far_row_note(spread.far_row, "the features", rows, cell_names)


def _far_row_note(far: FarRow, what: str, rows: int, cell_names: CellNames) -> str:
    """A sentence that names the row, if it holds more of the variance than is usual. Among n rows,
    none can have over 1 − 1/n."""
    surprising_share = 0.5 if rows >= _FEW_ROWS else 0.95 * (1 - 1 / rows)
    if rows < 6 or far.share <= surprising_share:
        return ""
    name = cell_names.row(far.row).capitalize()
    if far.copies:
        name += f", with its copies ({far.copies:,}),"
    return (
        f"{name} holds {far.share:.0%} of the variance of {what}. If it is no sample, or its "
        "values are wrong, correct them or leave it out."
    )


def _out_of_range(found: Diagnostics, far_row: str) -> InputError:
    remedy = far_row or "Embed the groups of rows that lie far apart one at a time."
    if found.zero_dims:
        remedy += f" Or ask for only {found.dims - found.zero_dims} with {opt.dims}."
    return InputError(
        "Some distances are so much longer than the others that float64 cannot resolve "
        f"{found.dims} axes. {remedy}"
    )


def _why_zero(fit: Fit, settings: Settings) -> str:
    found = fit.diagnostics.dims - fit.diagnostics.zero_dims
    if settings.algorithm.discriminates:
        if found == len(np.unique(fit.stored_points.vertices.read.labels)) - 1:
            return "C classes give LDA at most C − 1 axes"
        return f"the class means span only {found}"
    if settings.is_linear:
        return f"the rows span only {found}"
    if settings.algorithm.family == "stress":
        return f"{found} leave no stress"
    if settings.algorithm.family == "local":
        return "a component of the graph with m distinct rows gives at most m − 1 axes"
    return f"no further eigenvalue is above {DOUBLE.floor:g} of the largest"


def missed_distances_notes(subject: str, residual_variance: float | None) -> list[str]:
    if residual_variance is None or residual_variance <= MOST_OF_THE_DISTANCES:
        return []
    return [
        f"{subject} misses most of the distances: {residual_variance:.0%} of their variation. "
        "Rows that lie close in it need not be alike, and the data needs more axes."
    ]


def _notes(summary: dict[str, Any], settings: Settings) -> list[str]:
    notes = []
    dropped = summary["rows_dropped"]
    if dropped:
        notes.append(f"{dropped} row(s) with missing values were dropped, and have no coordinates.")
    notes += filling_notes(summary["cells_filled"])
    gaps = summary.get("pairs_missing")
    if gaps:
        notes.append(f"{gaps:,} pair(s) have no distance, and were left out of the stress.")
    error = summary.get("landmark_error") or 0
    if error > _LARGE_ERROR and settings.landmarks != "auto":
        notes.append(
            f"With {summary['landmarks']:,} landmarks, the estimated disparity from the exact "
            f"result is {error:.2g}, which is large enough to see. Give more landmarks or 'auto', "
            "or none for the exact result."
        )
    if not settings.algorithm.supervised:
        notes += missed_distances_notes("The map", summary["residual_variance"])
    components = summary.get("graph", {}).get("components", 1)
    if components > 1:
        if settings.algorithm.family == "geodesic":
            outcome = "which were joined by their shortest edges"
        else:
            outcome = "whose places relative to each other carry no meaning"
        notes.append(f"The neighbour graph has {components} components, {outcome}.")
    return notes


def run_summary(run: Runner) -> dict[str, Any]:
    """Reading and preparing the input is shown apart from the pipeline's stages."""
    stages = []
    input_seconds = 0
    for stage in run.stages():
        if stage["name"] == "input":
            input_seconds = stage["seconds"]
        else:
            stages.append(stage)
    return {"stages": stages, "input_seconds": input_seconds}
