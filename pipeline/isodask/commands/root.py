"""The rows that --root names, and the pseudotime as a column and as a colour."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from isodask.inputs.table import Column, Table
from isodask.models.pseudotime import Clock
from isodask.readers.roles.labels import classes
from isodask.reports.content import Picture
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, as_flag, opt, suggestion

PSEUDOTIME = "pseudotime"


class Root(NamedTuple):
    """The most central of its rows is the root."""

    rows: Array
    notes: tuple[str, ...] = ()


def asks_for_its_color(given: Mapping[str, Any]) -> bool:
    return (Reading.pick(given).color or "").lower() == PSEUDOTIME


def for_the_reader(given: Mapping[str, Any]) -> Mapping[str, Any]:
    """The options, without a colour that is no column of the input."""
    if asks_for_its_color(given):
        return {**given, "color": None}
    return given


def colored(picture: Picture, times: Array, given: Mapping[str, Any]) -> Picture:
    """By the pseudotime, if that is asked for or the picture has no other colours."""
    if asks_for_its_color(given) or picture.colors is None:
        return replace(picture, color_name=PSEUDOTIME, colors=times, limits=(0.0, 1.0))
    return picture


def _rows_with(column: Column, value: str) -> Array:
    """In the same letter case, if any are."""
    words = classes(column).astype(np.dtypes.StringDType())
    matches = (words == value) | (column.values.astype(words.dtype) == value)
    if not matches.any():
        matches = np.strings.lower(words) == value.lower()
    return np.flatnonzero(matches)


def _by_column(table: Table, root: str) -> Root:
    name, _, value = (part.strip() for part in root.partition("="))
    by_folded_name = {known.casefold(): known for known in table.carried}
    if name not in table.carried:
        name = by_folded_name.get(name.casefold(), name)
    if name not in table.carried:
        raise InputError(
            f"{opt.root} is {root!r}, but the input has no column {name!r} beside its features."
            f"{suggestion(name, table.carried)} If it is one of them, add {opt.drop(name)}."
        )
    column = table.column(name)
    rows = _rows_with(column, value)
    if not len(rows):
        values = list(dict.fromkeys(classes(column)))
        advice = suggestion(value, values) or f" Give one of its values, such as {values[0]!r}."
        raise InputError(f"{opt.root} is {root!r}, but no row has {value!r} in {name}.{advice}")
    return Root(rows)


def find_root(table: Table, root: str) -> Root:
    """A row's name comes before its number."""
    root = root.strip()
    count = table.features.shape[0]
    is_number = root.isdecimal() and 1 <= float(root) <= count
    names: list[str] = []
    if table.names_column:
        column = table.column(table.names_column)
        names = classes(column).tolist()
        rows = _rows_with(column, root)
        if len(rows) and is_number and rows[0] + 1 != int(root):
            other = f"{table.names_column}={names[int(root) - 1]}"
            note = (
                f"The root {root} was taken for a row's name, not its number. For the row of that "
                f"number, give {as_flag('root', other)}."
            )
            return Root(rows, (note,))
        if len(rows):
            return Root(rows)
    if is_number:
        return Root(np.array([int(root) - 1]))
    if "=" in root:
        return _by_column(table, root)
    raise InputError(
        f"{opt.root} is {root!r}, which is no row. Give a row's name, its number from 1 to "
        f"{count:,}, or COLUMN=VALUE.{suggestion(root, names)}"
    )


def pseudotime_summary(table: Table, clock: Clock) -> dict[str, Any]:
    name = None
    if table.names_column:
        name = str(table.carried[table.names_column][clock.root])
    is_unreached = clock.model.embedding.per_row(np.isnan(clock.of_vertices), False)
    return {"root": clock.root + 1, "root_name": name, "rows_unreached": int(is_unreached.sum())}


def unreached_notes(count: int) -> list[str]:
    if not count:
        return []
    return [
        f"{count:,} row(s) have no pseudotime, since no path in the graph leads to them from the "
        "root. More neighbours may join them."
    ]
