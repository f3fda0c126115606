"""The summary of `isodask embed`, as text."""

from collections.abc import Mapping
from typing import Any

from isodask.commands import evaluating, text
from isodask.reports.content import may_have_better_start, stress_label

_LISTED_AXES = 3
_PCA_LINE = "From {components} principal components, with {explained_variance:.1%} of the variance"
_GRAPH_LINE = (
    "Graph: {vertices:,} vertices, {edges:,} edges, {components} component(s), {duplicates:,} "
    "duplicate rows; degrees {degree_min} to {degree_max}, median {degree_median:g}"
)
_REFITS_LINE = "Disparity of refits: median {refit_disparity:.2g}, worst {refit_disparity_max:.2g}"
_NEIGHBORS_LINE = "Trustworthiness {trustworthiness:.3f}, continuity {continuity:.3f}"
_DENOISE_LINE = (
    "Denoising removed {rows_removed:,} rows and {edges_removed:,} edges, as {reason}; residual "
    "variance went from {residual_variance_before:.3g} to {residual_variance_after:.3g}"
)


def embedding_lines(summary: Mapping[str, Any], of_images: bool) -> list[str]:
    landmarks = ""
    if summary.get("landmarks"):
        landmarks = f", from {summary['landmarks']} landmarks"
    assessment = summary.get("assessment")
    lines = [text.printable(assessment["verdict"])] if assessment else []
    lines += [
        *text.input_lines(summary),
        f"Embedded by {summary['method']} in {summary['dims']} dimensions{landmarks}",
    ]
    if summary.get("landmark_error") is not None:
        lines.append(f"Estimated disparity from the exact result: {summary['landmark_error']:.2g}")
    if "stress" in summary:
        lines.append(_stress_line(summary))
    if "pseudotime" in summary:
        lines.append(_root_line(**summary["pseudotime"]))
    pca = summary.get("pca")
    if pca:
        lines.append(_PCA_LINE.format(**pca))
    graph = summary.get("graph")
    if graph:
        lines.append(_GRAPH_LINE.format(**graph))
    denoise = summary.get("denoise")
    if denoise and denoise["applied"]:
        lines.append(_DENOISE_LINE.format(**denoise))
    elif denoise:
        lines.append(f"Denoising removed nothing: {denoise['reason']}")
    shares = "Cumulative share of the variance by dimension"
    if summary.get("explained_variance_is_estimate"):
        shares += ", estimated"
    for title, key in (
        ("Residual variance by dimension", "residual_variances"),
        (shares, "explained_variance"),
    ):
        values = summary.get(key)
        if values:
            shown = [f"{value:.3g}" for value in values]
            if len(shown) > 12:
                shown = [*shown[:10], "...", shown[-1]]
            lines.append(f"{title}: {', '.join(shown)}")
    if assessment:
        lines += _assessment_lines(assessment)
    if not of_images:  # A pixel's number tells nothing. A report draws the axes instead.
        lines += _axis_lines(summary["axis_features"])
    negative = summary.get("negative_share")
    if negative:
        lines.append(f"Negative eigenvalues hold {100 * negative:.3g}% of the spectrum")
    evaluation = summary.get("evaluation")
    if evaluation:
        lines += evaluating.evaluation_lines(evaluation)
    return lines + text.closing_lines(summary)


def _stress_line(summary: Mapping[str, Any]) -> str:
    stress = stress_label(summary).capitalize()
    starts, found = len(summary["start_stresses"]), summary["best_found"]
    if starts == 1:
        return f"{stress}, from one start"
    if may_have_better_start(summary):
        return f"{stress}; only 1 of {starts} starts led to this map. More --starts may do better"
    return f"{stress}; {found} of {starts} starts led to this map"


def _root_line(root: int, root_name: str | None, **_: Any) -> str:
    line = f"Pseudotime from row {root:,}"
    if root_name is None:
        return line
    return f"{line}, named {text.printable(root_name)}"


def _assessment_lines(assessment: Mapping[str, Any]) -> list[str]:
    lines = []
    if assessment["refit_disparity"] is not None:
        lines.append(_REFITS_LINE.format(**assessment))
    if assessment["trustworthiness"] is not None:
        lines.append(_NEIGHBORS_LINE.format(**assessment))
    return lines


def _axis_lines(by_axis: list[list[dict[str, Any]]]) -> list[str]:
    lines = []
    for axis, features in enumerate(by_axis[:_LISTED_AXES], 1):
        named = (
            f"{text.feature_name(f['feature'])} ({f['correlation']:+.2f})" for f in features[:3]
        )
        if features:
            lines.append(f"Dimension {axis} goes with {', '.join(named)}")
    return lines
