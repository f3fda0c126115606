"""The report on one embedding."""

from collections.abc import Mapping, Sequence
from typing import Any

from isodask.reports.content import Picture, RowDetails
from isodask.reports.page import render
from isodask.reports.scatter import scatter_data
from isodask.settings.methods import METHODS

#: These keep the file to a size that opens at once.
MOST_ROWS, MOST_AXES = 200_000, 10


def embedding_report(
    pictures: Sequence[Picture], summary: Mapping[str, Any], config: str, details: RowDetails
) -> str:
    """One offline HTML page. `config` is TOML. A second picture is that of held-out rows."""
    scatter = scatter_data(pictures, details, MOST_ROWS, MOST_AXES)
    supervised = METHODS[summary["method"]].supervised
    return render(
        "embedding.html", summary=summary, config=config, scatter=scatter, supervised=supervised
    )
