"""The folds of an evaluation. By default they follow whatever shows that rows belong together."""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation.grouping import AS_INDEPENDENT, Grouping, by_near_copies, by_order
from isodask.evaluation.near_copies import find_near_copies
from isodask.evaluation.order import Copies, examine_order, in_blocks
from isodask.inputs.learned import Vertices
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.input.ingest import store_record
from isodask.recipes.input.prepare import INPUT, fingerprint_chunk, prepare, select_rows
from isodask.recipes.input.training import ForEachRow, RowFolds, TrainingData
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.evaluate.folds import assign_folds, grouped_folds
from isodask_stages.preparation.duplicates import Fingerprints, distinct


def find_copies(prints: StepResult[Fingerprints], selected: StepResult[Vertices]) -> Copies:
    rows = selected.read.rows
    numbers = distinct(Fingerprints(prints.read.sums[rows], prints.read.hashes[rows])).vertices
    _, firsts = np.unique(numbers, return_index=True)
    return Copies(rows, selected.read.labels, numbers, np.sort(firsts))


def make_folds(
    plain: StoredPoints,
    copies: StepResult[Copies],
    given: StepResult[ForEachRow] | None,
    is_blocks: bool,
    folds: int,
    seed: int,
) -> RowFolds:
    rows, labels, content, _ = copies.load()
    if content.max() + 1 < 2 * folds:
        raise InputError(
            f"{content.max() + 1} distinct rows are too few for {folds} folds. Lower {opt.folds}."
        )
    beside = np.full(len(rows), -1)
    by_class = False
    if is_blocks:
        found, beside, by_class = in_blocks(plain, copies.load(), folds, seed)
        groups = found
    elif given:
        codes = given.read.values[rows]
        alone = (codes < 0) | (np.bincount(codes + 1)[codes + 1] == 1)
        groups = np.unique(np.where(alone, -1 - content, codes), return_inverse=True)[1]
        if groups.max() < 1:
            raise InputError(f"All rows are in one group. Give another column for {opt.groups}.")
        found = grouped_folds(groups, labels, min(folds, groups.max() + 1), seed)
    else:
        groups = content
        found = assign_folds(content, labels, folds, seed)

    def for_all_rows(values: Array) -> Array:
        out = np.full(plain.chunks.shape.rows, -1, np.int32)
        out[rows] = values
        return out

    return RowFolds(
        folds=for_all_rows(found),
        beside=for_all_rows(beside),
        groups=for_all_rows(groups),
        copies=for_all_rows(content),
        fold_count=int(found.max()) + 1,
        is_grouped=is_blocks or given is not None,
        is_by_class=by_class,
    )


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
    target: StepResult[ForEachRow] | None,
    grouping: Grouping,
    folds: int,
    settings: Settings,
) -> tuple[TrainingData, Grouping]:
    """Unless the grouping was asked for, it is that of a column or else of the rows' order. Where
    those folds would still part near-copies, the near-copies are the groups."""
    plain = plain_settings(settings)
    seed = settings.seed
    selected = run(INPUT.once(select_rows, data, plain.missing))
    prints = run(INPUT.each(data.chunks.shape.chunks, fingerprint_chunk, data.chunks, None))
    copies = run(INPUT.once(find_copies, prints, selected))
    points = prepare(run, data, plain, merge=False)

    def folded(by: Grouping) -> TrainingData:
        given = None
        if by.codes is not None:
            given = store_record(run, ForEachRow(by.codes))
        step = INPUT.once(make_folds, points, copies, given, by.is_blocks, folds, seed)
        return replace(data, folds=run(step))

    if grouping.is_asked_for:
        return folded(grouping), grouping
    if grouping.by is None:
        resemblance = run(INPUT.once(examine_order, points, copies, target, seed)).read.share
        grouping = AS_INDEPENDENT
        if resemblance is not None:
            grouping = by_order(resemblance, has_classes=target is None)
    first_try = folded(grouping)
    groups = find_near_copies(run, prepare(run, data, plain), first_try, target, seed)
    if groups is None:
        return first_try, grouping
    grouping = by_near_copies(groups)
    return folded(grouping), grouping
