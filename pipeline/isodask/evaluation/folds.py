"""The folds of an evaluation. By default they follow whatever shows that rows belong together."""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation.grouping import AS_INDEPENDENT, Grouping, by_near_copies, by_order
from isodask.evaluation.near_copies import find_near_copies
from isodask.evaluation.order import examine_order, in_blocks
from isodask.inputs.points import StoredPoints
from isodask.recipes.input.ingest import store_blocks
from isodask.recipes.input.prepare import (
    INPUT,
    TrainingData,
    fingerprint_chunk,
    prepare,
    select_rows,
)
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.errors import InputError, opt
from isodask_stages.evaluate.folds import assign_folds, grouped_folds
from isodask_stages.preparation.duplicates import Fingerprints, distinct


def find_copies(prints: StepResult, selected: StepResult) -> Block:
    """For the rows in use: numbers that follow their content, and the first row with each."""
    rows = selected["rows"]
    copies = distinct(Fingerprints(prints["sums"][rows], prints["hashes"][rows])).vertices
    firsts = np.sort(np.unique(copies, return_index=True)[1])
    return {"rows": rows, "labels": selected["labels"], "copies": copies, "firsts": firsts}


def make_folds(
    plain: StoredPoints,
    copies: StepResult,
    given: StepResult | None,
    is_blocks: bool,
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
    beside, by_class = np.full(len(rows), -1), False
    if is_blocks:
        found, beside, by_class = in_blocks(plain, copies, folds, seed)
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
    grouped = is_blocks or given is not None
    return block | {"count": int(found.max()) + 1, "grouped": grouped, "by_class": by_class}


def plain_settings(settings: Settings) -> Settings:
    """Standardised and with no cell missing, whatever the methods are given."""
    if settings.distance.is_precomputed:
        return Settings(metric="precomputed")
    missing = settings.missing
    if missing == "error" and settings.distance.allows_nan:
        missing = "median"
    return Settings(scale="standard", missing=missing, normalize=settings.normalize)


def with_folds(
    run: Runner,
    data: TrainingData,
    target: StepResult | None,
    grouping: Grouping,
    folds: int,
    settings: Settings,
) -> tuple[TrainingData, Grouping]:
    """Unless the grouping was asked for, it is that of a column or else of the rows' order. Where
    those folds would still part near-copies, the near-copies are the groups."""
    plain, seed = plain_settings(settings), settings.seed
    selected = run(INPUT.once(select_rows, data, plain.missing))
    prints = run(INPUT.each(data.chunks.shape.chunks, fingerprint_chunk, data.chunks, None))
    copies = run(INPUT.once(find_copies, prints, selected))
    points = prepare(run, data, plain, merge=False)

    def folded(by: Grouping) -> TrainingData:
        given = None
        if by.codes is not None:
            given = store_blocks(run, 1, lambda _: {"groups": by.codes})
        step = INPUT.once(make_folds, points, copies, given, by.is_blocks, folds, seed)
        return replace(data, folds=run(step))

    if grouping.is_asked_for:
        return folded(grouping), grouping
    if grouping.by is None:
        resemblance = run(INPUT.once(examine_order, points, copies, target, seed))["resemblance"]
        grouping = AS_INDEPENDENT if resemblance is None else by_order(resemblance, target is None)
    first_try = folded(grouping)
    groups = find_near_copies(run, prepare(run, data, plain), first_try, target, seed)
    if groups is None:
        return first_try, grouping
    grouping = by_near_copies(groups)
    return folded(grouping), grouping
