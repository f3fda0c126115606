"""The input stage, from the stored input to the vertices of a fit.

It selects the rows, fills their missing values, merges identical ones, and learns how to
normalise the rows and to scale the columns.
"""

from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import missing_cells, usable_rows
from isodask.inputs.chunks import Chunks, Shape, stack
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, INT32, INT64, MB, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.normalize import normalization
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import Metric
from isodask_stages.preparation import scaling
from isodask_stages.preparation.duplicates import Fingerprints, distinct, fingerprint
from isodask_stages.preparation.scaling import Moments, Preparation

#: The rows whose distances set the scale of a supervised dissimilarity.
SAMPLED_ROWS = 2048
#: Each task of a pass over the rows stores its sums, so they are few.
MOST_PASS_TASKS = 32
#: The summary names the features that go with so many axes.
DESCRIBED_AXES = 10
#: Medians are found for strips of columns with this many values.
_MEDIAN_VALUES = 2**23


@dataclass(frozen=True)
class TrainingData:
    """What a method is fitted to: all rows, or those outside one fold."""

    chunks: Chunks
    labels: StepResult | None = None
    folds: StepResult | None = None
    held_out: int | None = None

    def trains_for(self, fold: int) -> Array:
        """Whether each row is among that fold's training rows."""
        assert self.folds
        return ~np.isin(self.folds["folds"], (-1, fold)) & (self.folds["beside"] != fold)


def select_rows(data: TrainingData, missing: str) -> Block:
    """The rows in use, each as a vertex of its own."""
    shape = data.chunks.shape
    used = np.ones(shape.rows, bool)
    if missing != "error":
        for chunk in range(shape.chunks):
            used[shape.span(chunk)] = usable_rows(data.chunks[chunk], missing)
    if data.labels:
        used &= data.labels["codes"] >= 0
    if data.folds:
        used &= data.trains_for(data.held_out or 0)
    rows = np.flatnonzero(used)
    if len(rows) < 2:
        raise InputError(
            f"{len(rows)} of {shape.rows} rows are complete, and at least 2 are needed. "
            f"Use {opt.missing('median')}, or leave out the columns that are mostly empty."
        )
    vertices = np.where(used, np.cumsum(used, dtype=np.int32) - 1, -1).astype(np.int32)
    block = {"rows": rows, "counts": np.ones(len(rows), np.int32), "vertices": vertices}
    labelled = {"labels": data.labels["codes"][rows]} if data.labels else {}
    return {**block, **labelled, "size": len(rows), "used": len(rows)}


def find_medians(chunks: Chunks, selected: StepResult) -> Block:
    shape, used = chunks.shape, selected["vertices"] >= 0
    width = shape.features if shape.sparse else max(1, _MEDIAN_VALUES // shape.rows)
    found, filled = [], 0
    for first in range(0, shape.features, width):
        parts = [
            chunks[chunk][:, first : first + width][used[shape.span(chunk)]]
            for chunk in range(shape.chunks)
        ]
        columns = stack(parts).astype(float)
        found.append(scaling.medians(columns))
        filled += int(missing_cells(columns).sum())
    return {"fill": np.concatenate(found), "cells_filled": filled}


def fingerprint_chunk(chunk: int, chunks: Chunks, fill: StepResult | None) -> Block:
    preparation = Preparation.of(fill.read() if fill else {})
    raw, tile = chunks[chunk], chunks.shape.tile
    parts = [
        fingerprint(preparation.filled(raw[i : i + tile])) for i in range(0, raw.shape[0], tile)
    ]
    return Fingerprints(*map(np.concatenate, zip(*parts, strict=True)))._asdict()


def merge_rows(prints: StepResult, selected: StepResult, by_label: bool) -> Block:
    """Identical rows become one vertex, which counts as many times as it has rows."""
    rows, vertices = selected["rows"], selected["vertices"].copy()
    labels = selected["labels"] if by_label else None
    hashes = prints["hashes"][rows]
    merged = distinct(Fingerprints(prints["sums"][rows], hashes), labels)
    if (hashes == hashes[0]).all():
        raise identical_rows(len(rows))
    vertices[rows] = merged.vertices
    return {
        "rows": rows[merged.rows],
        "counts": merged.counts.astype(np.int32),
        "vertices": vertices,
        "hashes": hashes[merged.rows],
        **({} if labels is None else {"labels": labels[merged.rows]}),
        "size": len(merged.rows),
        "used": len(rows),
    }


def identical_rows(count: int) -> InputError:
    return InputError(
        f"All {count} rows are identical, so there is no shape to find. "
        "Check that the right columns were read."
    )


def pass_tasks(stored_points: StoredPoints) -> int:
    """Tasks for one pass over the vertices."""
    return min(MOST_PASS_TASKS, -(-stored_points.size // stored_points.chunks.shape.step))


def column_moments(group: int, stored_points: StoredPoints) -> Block:
    """Each column's mean, spread and range, over one task's share of the vertices."""
    points, counts = stored_points.open(), stored_points.vertices["counts"]
    tiles = share(points.tiles, group, pass_tasks(stored_points))
    parts = [scaling.moments(points.take(tile), counts[tile]) for tile in tiles[:1]]
    for tile in tiles[1:]:
        parts = [scaling.pool([*parts, scaling.moments(points.take(tile), counts[tile])])]
    return parts[0]._asdict()


def share(tiles: list[np.ndarray], group: int, groups: int) -> list[np.ndarray]:
    """One group's share of the tiles."""
    return tiles[group * len(tiles) // groups : (group + 1) * len(tiles) // groups]


def pooled(parts: StepResult) -> Moments:
    return scaling.pool(parts.load(Moments, block) for block in range(parts.blocks))


def find_scaling(parts: StepResult, how: str, metric: Metric) -> Block:
    shift, scale = scaling.shift_and_scale(pooled(parts), how, metric)
    return {"shift": shift, "scale": scale}


def prepare(
    run: Runner, data: TrainingData, settings: Settings, merge: bool = True
) -> StoredPoints:
    """With `merge`, identical rows become one vertex and the vertices get their order."""
    chunks = data.chunks
    selected = vertices = run(INPUT.once(select_rows, data, settings.missing))
    fill = None
    if settings.missing == "median":
        fill = run(INPUT.once(find_medians, chunks, vertices))
    if merge:
        prints = run(INPUT.each(chunks.shape.chunks, fingerprint_chunk, chunks, fill))
        if settings.metric == "precomputed" and chunks.shape.sparse:
            # Two rows with the same few neighbours need not be the same point.
            vertices = run(INPUT.once(keep_rows_apart, prints, vertices))
        else:
            vertices = run(INPUT.once(merge_rows, prints, vertices, data.labels is not None))
    stored_points = StoredPoints(chunks, vertices, vertices.values()["size"], fill)
    if settings.normalize != "none":
        learned = normalization(run, chunks, selected, fill, settings.normalize)
        stored_points = replace(stored_points, normalization=learned)
    if settings.scale != "none":
        parts = run(INPUT.each(pass_tasks(stored_points), column_moments, stored_points))
        learned = run(INPUT.once(find_scaling, parts, settings.scale, settings.column_metric))
        stored_points = replace(stored_points, scaling=learned)
    return replace(stored_points, metric=settings.distance)


def keep_rows_apart(prints: StepResult, selected: StepResult) -> Block:
    return {**selected.read(), "hashes": prints["hashes"][selected["rows"]]}


def _copy_bytes(shape: Shape) -> float:
    if shape.entries is None:
        return shape.rows * shape.features * shape.itemsize
    return shape.entries * (shape.itemsize + INT32) + INT64 * shape.rows


def _pass_cost(sizes: Sizes) -> Cost:
    """The passes that add up the columns: their moments, their products with the axes for the
    summary, and under a whitening metric their covariances."""
    shape, metric = sizes.shape, sizes.settings.distance
    tasks = min(MOST_PASS_TASKS, shape.chunks)
    column = FLOAT64 * shape.features  # One number for each.
    axes = min(sizes.d, DESCRIBED_AXES)
    moments = 8 * column  # A tile's, and those pooled so far.
    products = 3 * axes * column + 2 * sizes.coordinates
    task = sizes.reading + sizes.tile + moments + products
    disk = 0.0
    if not metric.is_precomputed:
        disk += tasks * (2 + axes) * column
    if metric.whitens:
        covariances = FLOAT64 * (sizes.settings.pca or shape.features) ** 2
        task += 6 * covariances  # With LAPACK's copies.
        disk += (1 + tasks) * covariances
    return Cost(task, disk=disk)


def _cost(sizes: Sizes) -> Cost:
    settings, rows = sizes.settings, sizes.shape.rows
    copy, passes = _copy_bytes(sizes.shape), _pass_cost(sizes)
    labels = rows * INT32
    disk = copy + labels + passes.disk
    alone = passes.task
    if settings.missing == "median" and copy > 30 * MB:
        alone += 4 * FLOAT64 * _MEDIAN_VALUES
    selection = rows * (INT64 + 3 * INT32)  # Row numbers, counts, vertices and labels.
    if settings.is_linear:
        return Cost(passes.task, alone, disk + selection)
    if settings.algorithm.supervised:
        alone += 3.3 * FLOAT64 * min(sizes.n, SAMPLED_ROWS) ** 2  # The sampled distances.
    hashes, sums = rows * 2 * INT64, rows * FLOAT64
    stored = 2 * selection + 2 * hashes + sums
    merging = stored + hashes + sums + rows * 4 * INT64  # With the arrays that sort them.
    return Cost(passes.task, max(alone, merging), disk + stored)


INPUT = Stage("input", 8, _cost)
