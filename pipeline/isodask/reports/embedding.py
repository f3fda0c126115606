"""The report on one embedding."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from isodask.reports.content import Picture
from isodask.reports.page import render
from isodask.reports.scatter import scatter_data

#: These keep the file to a size that opens at once.
MOST_ROWS, MOST_AXES = 200_000, 10


def embedding_report(
    picture: Picture, summary: Mapping[str, Any], config: str, hover: Mapping[str, NDArray[Any]]
) -> str:
    """One offline HTML page. `config` is TOML; `hover` holds columns to show for each row."""
    scatter = scatter_data([picture], hover, MOST_ROWS, MOST_AXES)
    return render("embedding.html", summary=summary, config=config, scatter=scatter)
