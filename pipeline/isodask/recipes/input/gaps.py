"""The missing entries of a precomputed matrix, for the methods that leave those out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.input.prepare import INPUT
from isodask_stages.errors import InputError


class MissingPairs(NamedTuple):
    pairs: int


def count_gaps(stored_points: StoredPoints) -> MissingPairs:
    """Raises if they part the rows into groups, since nothing would place one beside another."""
    points = stored_points.open()
    counts = stored_points.vertices.read.counts.astype(np.int64)
    everyone = np.arange(points.size)
    groups = everyone.copy()
    entries = 0
    for tile in points.tiles:
        is_missing = np.isnan(points.distances_to(points.take(tile), everyone))
        entries += int(counts[tile] @ (is_missing @ counts))
        for row in is_missing:
            if not groups.any():  # All are joined.
                break
            joined = groups[~row]
            if joined.min() < joined.max():
                groups[np.isin(groups, joined)] = joined.min()

    names, sizes = np.unique(groups, return_counts=True)
    if len(names) > 1:
        row = CellNames().row(int(points.rows[groups == names[sizes.argmin()]].min()))
        raise InputError(
            f"The missing distances part the rows into {len(names):,} groups with none between "
            f"them. The smallest has {sizes.min():,} row(s), from {row}. Give some distances "
            "between the groups, or embed each by itself."
        )
    return MissingPairs(entries // 2)


def with_gaps(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    gaps = run(INPUT.once(count_gaps, stored_points))
    return replace(stored_points, missing_pairs=gaps.read.pairs)
