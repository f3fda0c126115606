"""The input stage, from the stored input to the vertices of a fit.

It selects the rows, fills their missing values, merges identical ones, and learns how to
normalise the rows and to scale the columns.
"""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import missing_cells, usable_rows
from isodask.inputs.chunks import Chunks, stack
from isodask.inputs.learned import ColumnScaling, Medians, Vertices, filled_tiles
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.training import TrainingData
from isodask.recipes.normalize import normalization
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import ceil_div, spans
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import Metric
from isodask_stages.preparation import scaling
from isodask_stages.preparation.duplicates import Fingerprints, distinct, fingerprint
from isodask_stages.preparation.scaling import Moments

#: The rows whose distances set the scale of a supervised dissimilarity.
SAMPLED_ROWS = 2048
#: Each task of a pass over the rows stores its sums, so they are few.
MOST_PASS_TASKS = 32
#: The summary names the features that go with so many axes.
DESCRIBED_AXES = 10
#: Merging identical rows holds so many numbers for each.
MERGING_COLUMNS = 17
#: Medians are found for strips of columns with this many values.
_MEDIAN_VALUES = 2**23


def select_rows(data: TrainingData, missing: str) -> Vertices:
    """The rows in use, each as a vertex of its own."""
    shape = data.chunks.shape
    used = np.ones(shape.rows, bool)
    if missing != "error":
        for chunk in range(shape.chunks):
            used[shape.span(chunk)] = usable_rows(data.chunks[chunk], missing)
    if data.labels:
        used &= data.codes() >= 0
    if data.folds:
        used &= data.trains_for(data.held_out or 0)
    selected = Vertices.of(used)
    if selected.size < 2:
        raise InputError(
            f"{selected.size} of {shape.rows} rows are complete, and at least 2 are needed. "
            f"Use {opt.missing('median')}, or leave out the columns that are mostly empty."
        )
    if data.labels:
        return selected._replace(labels=data.codes()[selected.rows])
    return selected


def find_medians(chunks: Chunks, selected: StepResult[Vertices]) -> Medians:
    shape = chunks.shape
    used = selected.read.of_rows >= 0
    if shape.sparse:
        width = shape.features
    else:
        width = max(1, _MEDIAN_VALUES // shape.rows)
    found = []
    filled = 0
    for strip in spans(shape.features, width):
        parts = []
        for chunk in range(shape.chunks):
            parts.append(chunks[chunk][:, strip][used[shape.span(chunk)]])
        columns = stack(parts).astype(float)
        found.append(scaling.medians(columns))
        filled += int(missing_cells(columns).sum())
    return Medians(np.concatenate(found), filled)


def fingerprint_chunk(
    chunk: int, chunks: Chunks, medians: StepResult[Medians] | None
) -> Fingerprints:
    sums, hashes = [], []
    for rows in filled_tiles(chunks, chunk, medians):
        prints = fingerprint(rows)
        sums.append(prints.sums)
        hashes.append(prints.hashes)
    return Fingerprints(np.concatenate(sums), np.concatenate(hashes))


def merge_rows(prints: StepResult[Fingerprints], selected: StepResult[Vertices]) -> Vertices:
    """Identical rows become one vertex, which counts as many times as it has rows. With labels,
    those must be equal too."""
    unmerged = selected.load()
    rows = unmerged.rows
    labels = unmerged.labels if len(unmerged.labels) else None
    hashes = prints.read.hashes[rows]
    if (hashes == hashes[0]).all():
        raise identical_rows(len(rows))
    merged = distinct(Fingerprints(prints.read.sums[rows], hashes), labels)
    of_rows = unmerged.of_rows.copy()
    of_rows[rows] = merged.vertices
    return Vertices(
        rows=rows[merged.rows],
        counts=merged.counts.astype(np.int32),
        of_rows=of_rows,
        size=len(merged.rows),
        used=len(rows),
        labels=unmerged.labels if labels is None else labels[merged.rows],
        hashes=hashes[merged.rows],
    )


def keep_rows_apart(prints: StepResult[Fingerprints], selected: StepResult[Vertices]) -> Vertices:
    vertices = selected.load()
    return vertices._replace(hashes=prints.read.hashes[vertices.rows])


def identical_rows(count: int) -> InputError:
    return InputError(
        f"All {count} rows are identical, so there is no shape to find. "
        "Check that the right columns were read."
    )


def pass_tasks(stored_points: StoredPoints) -> int:
    """Tasks for one pass over the vertices."""
    return min(MOST_PASS_TASKS, ceil_div(stored_points.size, stored_points.chunks.shape.step))


def column_moments(group: int, stored_points: StoredPoints) -> Moments:
    """Each column's mean, spread and range, over one task's share of the vertices."""
    points = stored_points.open()
    counts = stored_points.vertices.read.counts
    tiles = points.share(group, pass_tasks(stored_points))
    return scaling.pool(scaling.moments(points.take(tile), counts[tile]) for tile in tiles)


def find_scaling(parts: StepResult[Moments], how: str, metric: Metric) -> ColumnScaling:
    columns = scaling.pool(parts.load_each())
    return ColumnScaling(*scaling.shift_and_scale(columns, how, metric))


def _fingerprints(run: Runner, points: StoredPoints) -> StepResult[Fingerprints]:
    chunks = points.input or points.chunks
    return run(INPUT.each(chunks.shape.chunks, fingerprint_chunk, chunks, points.medians))


def kept_apart(run: Runner, points: StoredPoints) -> StoredPoints:
    """Still with a vertex for each row, and with the hashes by which a model knows its copies."""
    prints = _fingerprints(run, points)
    return points.with_vertices(run(INPUT.once(keep_rows_apart, prints, points.vertices)))


def merged(run: Runner, points: StoredPoints) -> StoredPoints:
    """From a vertex for each row to one for each distinct row, in the vertices' own order."""
    if points.is_graph:  # Two rows with the same few neighbours need not be the same point.
        return kept_apart(run, points)
    prints = _fingerprints(run, points)
    return points.with_vertices(run(INPUT.once(merge_rows, prints, points.vertices)))


def prepare(
    run: Runner, data: TrainingData, settings: Settings, merge: bool = True
) -> StoredPoints:
    """With `merge`, identical rows become one vertex and the vertices get their order."""
    chunks = data.chunks
    selected = run(INPUT.once(select_rows, data, settings.missing))
    points = StoredPoints(chunks, selected, selected.read.size, metric=settings.distance)
    if settings.missing == "median":
        points = replace(points, medians=run(INPUT.once(find_medians, chunks, selected)))
    if merge:
        points = merged(run, points)
    if settings.normalize != "none":
        learned = normalization(run, chunks, selected, points.medians, settings.normalize)
        points = replace(points, normalization=learned)
    if settings.scale != "none":
        parts = run(INPUT.each(pass_tasks(points), column_moments, points.in_features()))
        scaled = run(INPUT.once(find_scaling, parts, settings.scale, settings.column_metric))
        points = replace(points, scaling=scaled)
    return points


def _cost(sizes: Sizes) -> Cost:
    settings, shape = sizes.settings, sizes.shape
    # What a pass adds up: the columns' moments, and their products with the axes for the summary.
    sums = sizes.row * (min(sizes.d, DESCRIBED_AXES) + 2)
    if settings.distance.whitens:  # Their covariances too.
        sums += 2 * sizes.projected.row * sizes.projected.shape.features
    if settings.scale != "none":
        sums *= 2
    task = sizes.reading + 4 * sums + 2 * sizes.coordinates

    # Row numbers and labels. Merging identical rows adds their hashes, and sorts those.
    for_each_row = FLOAT64 * shape.rows * (4 if settings.is_linear else MERGING_COLUMNS)
    alone = for_each_row
    if settings.missing == "median":
        alone = max(alone, task + 4 * FLOAT64 * min(_MEDIAN_VALUES, shape.rows * shape.row_values))
    if settings.algorithm.dissimilarity:
        alone = max(alone, task + 4 * FLOAT64 * min(sizes.n, SAMPLED_ROWS) ** 2)
    stored_sums = sums * (min(MOST_PASS_TASKS, shape.chunks) + 1)
    return Cost(task, alone, shape.stored_bytes + for_each_row + stored_sums)


INPUT = Stage("input", 10, _cost)
