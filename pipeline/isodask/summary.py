"""What a fit found, as the plain data behind --json, the reports and `summary_`."""

from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.methods import Fit
from isodask.settings import METHODS, Settings


def fit_summary(fit: Fit, settings: Settings) -> dict[str, Any]:
    found, shape = fit.solved.values() | fit.facts, fit.space.chunks.shape
    used, eigenvalues = fit.space.vertices.values()["used"], found["eigenvalues"]
    residuals = found.get("residual_variances", [])
    summary: dict[str, Any] = {
        "rows": shape.rows,
        "features": shape.features,
        "method": settings.method,
        "dims": len(eigenvalues),
        "rows_dropped": shape.rows - used,
        "eigenvalues": eigenvalues,
        "residual_variance": residuals[-1] if residuals else None,
        "residual_variances": residuals,
        "zero_dims": found.get("empty_axes", eigenvalues.count(0)),
        **{name: found[name] for name in ("graph", "denoise") if name in found},
    }
    if settings.method == "pca":
        summary["eigenvalues"] = [value / (used - 1) for value in eigenvalues]
        summary["explained_variance"] = (
            (np.cumsum(eigenvalues) / found["total"]).clip(max=1).tolist()
        )
    if "landmarks" in METHODS[settings.method]:
        exact = settings.is_linear or (settings.landmarks or fit.space.size) >= fit.space.size
        summary["landmarks"] = None if exact else settings.landmarks
    return summary | {"notes": _notes(summary)}


def _notes(summary: dict[str, Any]) -> list[str]:
    notes = []
    if dropped := summary["rows_dropped"]:
        notes.append(f"{dropped} row(s) with missing values were dropped, and have no coordinates.")
    if (components := summary.get("graph", {}).get("components", 1)) > 1:
        if "isomap" in summary["method"]:
            outcome = "which were joined by their shortest edges"
        else:
            outcome = "whose places relative to each other carry no meaning"
        notes.append(f"The neighbour graph has {components} components, {outcome}.")
    if zeros := summary["zero_dims"]:
        cause = (
            "C classes give LDA at most C − 1 axes"
            if summary["method"] == "lda"
            else ("the data has no more positive eigenvalues")
        )
        notes.append(f"The last {zeros} of {summary['dims']} dimensions are zero: {cause}.")
    return notes


def run_summary(run: Runner) -> dict[str, Any]:
    """Reading and preparing the input is shown apart from the pipeline's stages."""
    stages = run.stages()
    return {
        "stages": [stage for stage in stages if stage["name"] != "input"],
        "input_seconds": sum(stage["seconds"] for stage in stages if stage["name"] == "input"),
    }
