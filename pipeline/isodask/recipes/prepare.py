"""From stored input to the vertices of a fit: select, fill, merge and scale its rows."""

from dataclasses import dataclass, replace

import numpy as np

from isodask.checks import complete_rows
from isodask.chunks import Chunks, stack
from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.points import Space
from isodask.settings import Settings
from isodask.store.blocks import Block, Stored
from isodask_stages import scaling
from isodask_stages.errors import InputError
from isodask_stages.rows import Fingerprints, distinct, fingerprint
from isodask_stages.scaling import Moments, Preparation

#: Work on each vertex's neighbours is shared out in bands of about this many vertices.
BAND_ROWS = 8192


@dataclass(frozen=True)
class Data:
    """What a method is fitted to: all rows, or those outside one fold."""

    chunks: Chunks
    labels: Stored | None = None
    folds: Stored | None = None
    held_out: int | None = None


def select_rows(data: Data, drop: bool) -> Block:
    """The rows in use, each as a vertex of its own."""
    shape = data.chunks.shape
    used = np.ones(shape.rows, bool)
    for chunk in range(shape.chunks if drop else 0):
        used[shape.span(chunk)] = complete_rows(data.chunks[chunk])
    if data.labels:
        used &= data.labels["codes"] >= 0
    if data.folds:
        used &= ~np.isin(data.folds["folds"], (-1, data.held_out or 0))
    rows = np.flatnonzero(used)
    if len(rows) < 2:
        raise InputError(
            f"{len(rows)} of {shape.rows} rows are complete, and at least 2 are needed. "
            "Use --missing median, or --drop the columns that are mostly empty."
        )
    vertices = np.where(used, np.cumsum(used, dtype=np.int32) - 1, -1).astype(np.int32)
    block = {"rows": rows, "counts": np.ones(len(rows), np.int32), "vertices": vertices}
    labelled = {"labels": data.labels["codes"][rows]} if data.labels else {}
    return {**block, **labelled, "size": len(rows), "used": len(rows)}


def find_medians(chunks: Chunks, selected: Stored) -> Block:
    shape, used = chunks.shape, selected["vertices"] >= 0
    width = shape.features if shape.sparse else max(1, 2**23 // shape.rows)
    found = []
    for first in range(0, shape.features, width):
        parts = [
            chunks[chunk][:, first : first + width][used[shape.span(chunk)]]
            for chunk in range(shape.chunks)
        ]
        found.append(scaling.medians(stack(parts).astype(float)))
    return {"fill": np.concatenate(found)}


def fingerprint_chunk(chunk: int, chunks: Chunks, fill: Stored | None) -> Block:
    preparation = Preparation(**fill.read()) if fill else Preparation()
    raw, tile = chunks[chunk], chunks.shape.tile
    parts = [
        fingerprint(preparation.filled(raw[i : i + tile])) for i in range(0, raw.shape[0], tile)
    ]
    return Fingerprints(*map(np.concatenate, zip(*parts, strict=True)))._asdict()


def merge_rows(prints: Stored, selected: Stored, by_label: bool) -> Block:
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


def tile_groups(space: Space) -> int:
    """Tasks for one pass over the vertices."""
    return min(32, -(-space.size // space.chunks.shape.step))


def column_moments(group: int, space: Space) -> Block:
    points, counts = space.open(), space.vertices["counts"]
    tiles = share(points.tiles, group, tile_groups(space))
    parts = [scaling.moments(points.take(tile), counts[tile]) for tile in tiles[:1]]
    for tile in tiles[1:]:
        parts = [scaling.pool([*parts, scaling.moments(points.take(tile), counts[tile])])]
    return parts[0]._asdict()


def share(tiles: list[np.ndarray], group: int, groups: int) -> list[np.ndarray]:
    return tiles[group * len(tiles) // groups : (group + 1) * len(tiles) // groups]


def pooled(parts: Stored) -> Moments:
    return scaling.pool(parts.load(Moments, block) for block in range(parts.blocks))


def find_scaling(parts: Stored, how: str, metric: str) -> Block:
    shift, scale = scaling.shift_and_scale(pooled(parts), how, metric)
    return {"shift": shift, "scale": scale}


def prepare(run: Runner, data: Data, settings: Settings, merge: bool = True) -> Space:
    """With `merge`, identical rows become one vertex and the vertices get their order."""
    chunks = data.chunks
    vertices = run(once("input", select_rows, data, settings.missing == "drop"))
    fill = None
    if settings.missing == "median":
        fill = run(once("input", find_medians, chunks, vertices))
    if merge:
        prints = run(each("input", chunks.shape.chunks, fingerprint_chunk, chunks, fill))
        if settings.metric == "precomputed" and chunks.shape.sparse:
            # Two rows with the same few neighbours need not be the same point.
            vertices = run(once("input", keep_rows_apart, prints, vertices))
        else:
            vertices = run(once("input", merge_rows, prints, vertices, data.labels is not None))
    space = Space(chunks, vertices, vertices.values()["size"], fill)
    if settings.scale != "none":
        parts = run(each("input", tile_groups(space), column_moments, space))
        learned = run(once("input", find_scaling, parts, settings.scale, settings.metric))
        space = replace(space, scaling=learned)
    return replace(space, metric=settings.metric)


def keep_rows_apart(prints: Stored, selected: Stored) -> Block:
    return {**selected.read(), "hashes": prints["hashes"][selected["rows"]]}
