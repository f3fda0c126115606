"""The folds of an evaluation. By default they follow whatever shows that rows belong together."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.classes import Classes, Response
from isodask.inputs.points import GRAM_VALUES, Points, StoredPoints
from isodask.recipes.ingest import store_blocks
from isodask.recipes.prepare import INPUT, TrainingData, fingerprint_chunk, prepare, select_rows
from isodask.settings.groups import BLOCKS, INDEPENDENT, Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.errors import InputError, opt
from isodask_stages.evaluate import dependence
from isodask_stages.evaluate.folds import assign_folds, block_folds, grouped_folds
from isodask_stages.preparation.duplicates import Fingerprints, distinct

_MOST_PROBES, _FEWEST_PROBES = 2000, 200
_OVERRULE = f"If the rows are independent, give {opt.groups(INDEPENDENT)}."


class Grouping(NamedTuple):
    """Which rows share a fold."""

    #: A column's name, "none" or "blocks". None until the order of the rows has been examined.
    by: str | None
    #: For the summary: which folds these are, why, and how to overrule that.
    reason: str = ""
    #: For a column, each row's value as a number, or −1 where it has none.
    codes: Array | None = None
    #: Whether it was found from the data.
    found: bool = False


def _numbered(words: Array) -> Array:
    return np.where(words == "", -1, np.unique(words, return_inverse=True)[1]).astype(np.int32)


def _each_alone(codes: Array) -> Array:
    """Counting from 0, with a group of its own for each row that has none."""
    own = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return np.unique(own, return_inverse=True)[1]


def by_keyword(keyword: str) -> Grouping:
    if keyword == BLOCKS:
        return Grouping(BLOCKS, "Each fold is a block of consecutive rows of each class, as asked.")
    return Grouping(INDEPENDENT, "The rows are taken to be independent, as asked.")


def by_column(name: str, words: Array) -> Grouping:
    """`words` are equal for rows of one group, and empty for a row that is in none."""
    return Grouping(name, f"Rows with the same {name!r} share a fold, as asked.", _numbered(words))


def from_columns(columns: Iterable[tuple[str, Array]], response: Response, folds: int) -> Grouping:
    """By the column that names the rows' subjects, if one does. Of several, the coarsest that still
    fills the folds."""
    used, is_class = response.codes >= 0, isinstance(response, Classes)
    outcome = (response.codes if isinstance(response, Classes) else response.values)[used]
    counts, codes = {}, {}
    for name, words in columns:
        groups = _each_alone(_numbered(words[used]))
        if dependence.names_subjects(groups, outcome, is_class):
            counts[name], codes[name] = int(groups.max()) + 1, _numbered(words)
    if not counts:
        return Grouping(None)
    name = min(counts, key=lambda name: (counts[name] < folds, counts[name]))
    reason = (
        f"Rows with the same {name!r} share a fold: its {counts[name]:,} values repeat, and each "
        f"keeps to {'one class' if is_class else 'a narrow range of the target'}, as a subject's "
        f"rows do. {_OVERRULE}"
    )
    return Grouping(name, reason, codes[name], found=True)


def find_copies(prints: StepResult, selected: StepResult) -> Block:
    """For the rows in use: numbers that follow their content, and the first row with each."""
    rows = selected["rows"]
    copies = distinct(Fingerprints(prints["sums"][rows], prints["hashes"][rows])).vertices
    firsts = np.sort(np.unique(copies, return_index=True)[1])
    return {"rows": rows, "labels": selected["labels"], "copies": copies, "firsts": firsts}


def _points_in_order(plain: StoredPoints, copies: StepResult) -> tuple[Points, Array]:
    """The distinct rows in the order of the file, and their labels."""
    firsts = copies["firsts"]
    return replace(plain.open(), rows=copies["rows"][firsts]), copies["labels"][firsts]


def _squares(points: Points, ignored: Array | None, one: Array, other: Array) -> Array:
    """The squared distances of pairs of rows, without the ignored columns."""
    out = np.empty(len(one))
    for tile in points.tiles_of(one):
        left, each = points.take(one[tile]), np.arange(len(tile))
        if points.metric.is_precomputed:
            out[tile] = left[each, points.rows[other[tile]]] ** 2
            continue
        right = points.take(other[tile])
        if ignored is not None:
            left, right = (rows[:, np.flatnonzero(~ignored)] for rows in (left, right))
        out[tile] = pair_distances(left, each, right, each, 2)
    return out


def _probes(points: Points, labels: Array, seed: int) -> dependence.Probes:
    count = np.clip(GRAM_VALUES // points.chunks.shape.row_values, _FEWEST_PROBES, _MOST_PROBES)
    return dependence.choose_probes(labels, count, seed)


def examine_order(
    plain: StoredPoints, copies: StepResult, target: StepResult | None, seed: int
) -> Block:
    """Whether rows resemble their neighbours in the file, beyond what sorting them explains."""
    points, labels = _points_in_order(plain, copies)
    probes, precomputed = _probes(points, labels, seed), points.metric.is_precomputed
    if not len(probes.rows) or (precomputed and points.chunks.shape.sparse):
        return {"resemblance": None}
    pairs, keys = np.sort([probes.rows, probes.random[0]], axis=0), None
    if not precomputed:
        keys = dependence.sorting_columns(*map(points.take, pairs[:, : points.chunks.shape.tile]))
    is_sorted = keys is not None and keys.any()
    if target:
        is_sorted |= dependence.sorting_columns(*target["values"][points.rows[pairs], None])[0]
    if keys is not None and keys.all():
        return {"resemblance": None}
    others = probes.lagged if is_sorted else probes.random
    return {"resemblance": dependence.resemblance(probes, others, partial(_squares, points, keys))}


def _in_blocks(plain: StoredPoints, copies: StepResult, folds: int, seed: int) -> Array:
    """2 × rows, as from `block_folds`. A copy of a row goes with the first."""
    points, labels = _points_in_order(plain, copies)
    probes, gaps = _probes(points, labels, seed), np.zeros(points.size, bool)
    if len(probes.rows) and not (points.metric.is_precomputed and points.chunks.shape.sparse):
        usual = np.median(_squares(points, None, probes.rows, probes.random[0]))
        steps = _squares(points, None, np.arange(1, points.size), np.arange(points.size - 1))
        gaps[1:] = dependence.find_gaps(steps, usual)
    by_content = np.empty((2, points.size), int)
    by_content[:, copies["copies"][copies["firsts"]]] = block_folds(labels, gaps, folds)
    return by_content[:, copies["copies"]]


def make_folds(
    plain: StoredPoints,
    copies: StepResult,
    given: StepResult | None,
    in_blocks: bool,
    folds: int,
    seed: int,
) -> Block:
    """For each row: its fold, any other that it lies too close beside, the group that shares its
    inner fold too, and its number among the distinct rows. All are −1 for a row that takes no
    part."""
    rows, labels, content = (copies[name] for name in ("rows", "labels", "copies"))
    if content.max() + 1 < 2 * folds:
        raise InputError(
            f"{content.max() + 1} distinct rows are too few for {folds} folds. Lower {opt.folds}."
        )
    beside = np.full(len(rows), -1)
    if in_blocks:
        found, beside = _in_blocks(plain, copies, folds, seed)
        groups = found
    elif given:
        codes = given["groups"][rows]
        alone = (codes < 0) | (np.bincount(codes + 1)[codes + 1] == 1)
        groups = np.unique(np.where(alone, -1 - content, codes), return_inverse=True)[1]
        if groups.max() < 1:
            raise InputError(f"All rows are in one group. Give another column for {opt.groups}.")
        found = grouped_folds(groups, labels, min(folds, groups.max() + 1), seed)
    else:
        groups, found = content, assign_folds(content, labels, folds, seed)
    block = {}
    by_name = {"folds": found, "beside": beside, "groups": groups, "copies": content}
    for name, values in by_name.items():
        block[name] = np.full(plain.chunks.shape.rows, -1, np.int32)
        block[name][rows] = values
    return block | {"count": int(found.max()) + 1, "grouped": in_blocks or given is not None}


def _plain_points(run: Runner, data: TrainingData, settings: Settings) -> StoredPoints:
    """Standardised and with no cell missing, whatever the methods are given."""
    plain = Settings(metric="precomputed")
    if not settings.distance.is_precomputed:
        missing = "median" if settings.distance.allows_nan else "error"
        missing = missing if settings.missing == "error" else settings.missing
        plain = Settings(scale="standard", missing=missing, normalize=settings.normalize)
    return prepare(run, data, plain, merge=False)


def with_folds(
    run: Runner,
    data: TrainingData,
    target: StepResult | None,
    grouping: Grouping,
    folds: int,
    settings: Settings,
) -> tuple[TrainingData, Grouping]:
    selected = run(INPUT.once(select_rows, data, settings.missing))
    prints = run(INPUT.each(data.chunks.shape.chunks, fingerprint_chunk, data.chunks, None))
    copies, plain = (
        run(INPUT.once(find_copies, prints, selected)),
        _plain_points(run, data, settings),
    )
    if grouping.by is None:
        examined = run(INPUT.once(examine_order, plain, copies, target, settings.seed))
        grouping = _from_order(examined["resemblance"], target is None)
    given = None
    if grouping.codes is not None:
        given = store_blocks(run, 1, lambda _: {"groups": grouping.codes})
    in_blocks = given is None and grouping.by == BLOCKS
    step = INPUT.once(make_folds, plain, copies, given, in_blocks, folds, settings.seed)
    return replace(data, folds=run(step)), grouping


def _from_order(resemblance: float | None, has_classes: bool) -> Grouping:
    if resemblance is None:
        return Grouping(
            INDEPENDENT,
            "The rows are taken to be independent, as neither a column nor their order shows "
            f"otherwise. If several come from one subject, name its column with {opt.groups}; if "
            f"they are in time order, give {opt.groups(BLOCKS)}.",
        )
    return Grouping(
        BLOCKS,
        f"Each fold is a block of consecutive rows: {resemblance:.0%} of the rows resemble their "
        f"neighbours in the file more than others{' of their class' * has_classes}, as repeated "
        f"measurements and time series do. {_OVERRULE} If a column names their subjects, give "
        f"that as {opt.groups}.",
        found=True,
    )
