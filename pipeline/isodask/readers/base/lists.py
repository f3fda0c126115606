"""A column with a list of numbers in each cell, as a table's features."""

import math
from dataclasses import replace
from functools import partial

from isodask.inputs.table import Column, Columns
from isodask.readers.base.names import listing, matching
from isodask.readers.base.source import LISTS, Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt


def _named(table: Source, names: list[str]) -> set[int]:
    known = table.all_names()
    return {at for name in names for at in matching(name, known)}


def _by_default(table: Source, reading: Reading) -> list[int]:
    """The lists that far outnumber the other columns of numbers, as an embedding outnumbers a
    score beside it, and a pair of coordinates does not outnumber a table of measurements."""
    taken = _named(table, [*reading.drop, *reading.named_columns()])
    others = table.width - len(taken | table.reasons.keys())
    free = [at for at in table.lists if at not in taken]
    return [at for at in free if table.lists[at].weight > 2 * others]


def _chosen(
    table: Source, reading: Reading, expected: Columns | None, key: str | None
) -> list[int]:
    if key:
        chosen = _named(table, [key]) & table.lists.keys()
        if not chosen:
            held = listing(map(table.name, table.lists))
            raise InputError(
                f"{opt.key} chooses a column that holds lists of numbers, and the file has "
                f"{held or 'none'}. {'Name one' if held else 'Leave it out'}."
            )
        return sorted(chosen)
    if reading.features:
        named = _named(table, list(reading.features))
        return sorted(named) if named <= table.lists.keys() else []
    if expected and expected.names:
        return []
    if expected:
        fitting = expected.count, math.inf
        return [at for at, lists in table.lists.items() if lists.weight in fitting]
    return _by_default(table, reading)


def _column(table: Source, at: int) -> Column:
    return table.columns([at])[0]


def with_list_as_features(
    table: Source, reading: Reading, expected: Columns | None, key: str | None = None
) -> Source:
    """With the other columns beside it. The table itself, if its features are no list."""
    if not (table.lists or key):
        return table
    chosen = _chosen(table, reading, expected, key)
    if not chosen:
        return table
    if len(chosen) > 1:
        remedies = " or ".join(opt.features(repr(table.name(at))) for at in chosen[:3])
        raise InputError(f"Several columns hold lists of numbers. Choose one: {remedies}.")
    name = table.name(chosen[0])
    extras, attached = {}, {}
    for at in range(table.width):
        if at not in chosen:
            extras[table.name(at)] = partial(_column, table, at)
        if table.reasons.get(at) != LISTS:
            attached[table.name(at)] = table.reasons.get(at, f"beside {name}")
    return replace(
        table.lists[chosen[0]].source(),
        extras={**extras, **table.extras},
        attached={**attached, **table.attached},
        list_name=name,
        table_names=table.all_names(),
        lines=table.lines,
        notes=(*table.notes, f"Read the lists in the column {name} as the features."),
    )
