"""The genes that go with each axis, where an AnnData was embedded by an array such as `X_pca`."""

from functools import reduce
from typing import Any

import numpy as np

from isodask.inputs.chunks import in_own_form
from isodask.inputs.table import Table
from isodask.recipes.input.prepare import DESCRIBED_AXES
from isodask_stages import spread
from isodask_stages.arrays import Array, spans, stored_values
from isodask_stages.thresholds import THRESHOLDS


def has_unused_genes(table: Table) -> bool:
    """The columns of such an array have only numbers, which tell a user nothing."""
    return table.anndata is not None and table.anndata.X is not None and not table.columns.names


def genes_along_axes(table: Table, coordinates: Array) -> list[list[dict[str, Any]]]:
    """As the summary's `axis_features`, of the AnnData's X. A missing value counts as 0."""
    matrix, names = table.anndata.X, table.anndata.var_names
    counts = np.isfinite(coordinates[:, 0]).astype(float)  # A dropped row counts for nothing.
    axes = spread.in_range(np.nan_to_num(coordinates[:, :DESCRIBED_AXES]))

    def sums(rows: slice) -> spread.Sums:
        values = in_own_form(matrix[rows]).astype(float)
        np.nan_to_num(stored_values(values), copy=False, posinf=0, neginf=0)
        return spread.Sums.of(values, counts[rows], axes[rows])

    step = max(1, THRESHOLDS.chunk_values * len(counts) // max(1, stored_values(matrix).size))
    total = reduce(spread.Sums.plus, map(sums, spans(len(counts), step)))
    by_axis = []
    for correlations in total.correlations(counts, axes).T:
        strongest = spread.strongest(correlations)
        by_axis.append([{"feature": str(names[at]), "correlation": r} for at, r in strongest])
    return by_axis
