"""The report on one embedding."""

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from isodask.reports.content import Picture, Rerun, RowDetails, may_have_better_start
from isodask.reports.false_color import FalseColor
from isodask.reports.page import render
from isodask.reports.scatter import scatter_data
from isodask.reports.shepard import diagram_of
from isodask.reports.thumbnails import along_axes, data_url
from isodask.settings.methods import METHODS
from isodask_stages.stress.isotonic import Shepard

#: These keep the file to a size that opens at once.
MOST_ROWS, MOST_AXES = 200_000, 10


def embedding_report(
    pictures: Sequence[Picture],
    summary: Mapping[str, Any],
    rerun: Rerun,
    details: RowDetails,
    shepard: Shepard | None = None,
) -> str:
    """One offline HTML page. A second picture is that of held-out rows."""
    axis_images = []
    if details.images:
        axes = min(MOST_AXES, summary["dims"] - summary["zero_dims"])
        axis_images = along_axes(details.images, pictures[0].coordinates[:, : max(axes, 1)])
    grid = FalseColor.of(pictures[0])
    return render(
        "embedding.html",
        summary=summary,
        rerun=rerun,
        scatter=scatter_data(pictures, details, MOST_ROWS, MOST_AXES),
        supervised=METHODS[summary["method"]].supervised,
        caution=pictures[0].caution,
        axis_images=axis_images,
        grid=grid,
        grid_url=grid and data_url(Image.fromarray(grid.image), "png"),
        left_out=details.left_out,
        may_have_better_start="stress" in summary and may_have_better_start(summary),
        shepard=diagram_of(shepard) if shepard else None,
    )
