"""Whether some folds part rows that are near-copies, and the groups that keep those together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation.evaluate import EVALUATE
from isodask.evaluation.grouping import stored_outcome
from isodask.inputs.searching import open_searcher
from isodask.inputs.stored_lists import Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64
from isodask.recipes.input.prepare import INPUT
from isodask.recipes.input.training import ForEachRow, TrainingData
from isodask.recipes.neighbors.search import nearest, with_index
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, sample_of
from isodask_stages.errors import opt
from isodask_stages.evaluate.near_copies import (
    MOST_NEIGHBORS,
    find_gaps,
    largest_group,
    near_copies,
    would_leak,
)
from isodask_stages.neighbors.lists import Tags

#: Only so many rows are searched at first, so that independent rows cost a time linear in n.
_SAMPLED_ROWS = 500
#: A shorter list would not show what a usual gap is.
_FEWEST_NEIGHBORS = 12
#: Bytes for one neighbour in a list, with the gaps and the links that are made of it.
_LINKING = 10 * FLOAT64


class Leak(NamedTuple):
    #: The largest group that is needed to keep near-copies from leaking, or 0 if none leak.
    largest: int


def _most_copies(labels: Array) -> Array:
    """For each row. Groups must be several to a class, and enough to fill the folds."""
    return np.minimum(np.bincount(labels)[labels] // 3, len(labels) // 8)


def probe_near_copies(
    distinct: StoredPoints, data: TrainingData, target: StepResult[ForEachRow] | None, seed: int
) -> Leak:
    searcher = open_searcher(distinct)
    points = searcher.points
    labels = data.codes()[points.rows]
    folds = data.row_folds.folds[points.rows]
    outcome = stored_outcome(target, points.rows, labels)
    count = int(np.clip(points.size // 8 + 1, _FEWEST_NEIGHBORS, MOST_NEIGHBORS))
    if points.size <= count:
        return Leak(0)
    sample = sample_of(points.size, _SAMPLED_ROWS, seed).astype(np.int32)
    lists = searcher.neighbors_of(sample, Tags.of(searcher.points.size), count)
    gaps = find_gaps(lists.distances, _most_copies(labels)[sample])
    neighbors = np.where(lists.vertices < points.size, lists.vertices, sample[:, None])
    parted = folds[neighbors] != folds[sample, None]
    differences = outcome.differences(sample[:, None], neighbors)
    if not would_leak(gaps, parted, differences, outcome.by_chance):
        return Leak(0)
    return Leak(largest_group(gaps))


def link_near_copies(
    distinct: StoredPoints, lists: StoredLists, labels: StepResult[ForEachRow], largest: int
) -> ForEachRow:
    """Each row's group."""
    found = lists.load()
    vertices = distinct.vertices.load()
    gaps = find_gaps(found.distances, _most_copies(labels.read.values[vertices.rows]))
    groups = near_copies(found, gaps, largest)
    return ForEachRow(
        np.where(vertices.of_rows >= 0, groups[vertices.of_rows], -1).astype(np.int32)
    )


def find_near_copies(
    run: Runner,
    distinct: StoredPoints,
    data: TrainingData,
    target: StepResult[ForEachRow] | None,
    seed: int,
) -> Array | None:
    """Each row's group. None if the folds of `data` let no near-copies leak."""
    assert data.labels
    largest = run(INPUT.once(probe_near_copies, distinct, data, target, seed)).read.largest
    if not largest:
        return None
    count = int(np.clip(largest, _FEWEST_NEIGHBORS, MOST_NEIGHBORS))
    run.budget.reserve(
        _LINKING * count * distinct.size,
        "Finding the rows that are near-copies",
        f"name their subjects with {opt.groups}",
    )
    searching = replace(run, stage_name=EVALUATE.name)
    lists = nearest(searching, with_index(searching, distinct), Query(count))
    return run(INPUT.once(link_near_copies, distinct, lists, data.labels, largest)).read.values
