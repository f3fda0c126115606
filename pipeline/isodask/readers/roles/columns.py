"""Gives each column of a `Source` its role: feature, label, colour, or carried."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from isodask.inputs.table import Column, Columns, Table
from isodask.readers.base.source import IDENTIFIER, INDEX, TEXT, Source, listing, match, unused_name
from isodask.readers.roles.features import expected_features, identifiers, remaining, row_counters
from isodask.readers.roles.labels import class_notes, classes, colors
from isodask.settings.groups import GROUPINGS, Reading
from isodask_stages.errors import InputError, opt, suggestion

#: A column's position, or the name of an array beside the matrix.
Place = int | str
#: Unused columns of a streamed or sparse file are carried up to this many cells.
_MOST_UNUSED_CELLS = 4_000_000


def _find(source: Source, flag: str, name: str, extras: Sequence[str] = ()) -> Place:
    known = [*(source.names or ()), *extras]
    found = match(name, dict.fromkeys(known))
    if found is not None:
        if found in extras:
            return found
        return known.index(found)
    if name.lower() == "last":
        return source.width - 1
    number = name.lower().removeprefix("column")
    if number.isdecimal() and 1 <= int(number) <= source.width:
        return int(number) - 1
    names = ""
    if known:
        names = f"one of {listing([*extras, *(source.names or ())])}; "
    raise InputError(
        f"{flag} is {name!r}, but there is no such column.{suggestion(name, known)} "
        f"Give {names}a position from 1 to {source.width:,}, or 'last'."
    )


def _positions(source: Source, flag: str, names: Sequence[str]) -> list[int]:
    return list(dict.fromkeys(int(_find(source, flag, name)) for name in names))


def _place(source: Source, flag: str, name: str | None) -> Place | None:
    if name is None:
        return None
    return _find(source, flag, name, list(source.extras))


def _label_place(source: Source, reading: Reading) -> Place | None:
    if reading.label and reading.labels:
        raise InputError(f"{opt.label} and {opt.labels} both give the classes. Give only one.")
    if reading.target and (reading.label or reading.labels):
        raise InputError(f"{opt.target} takes the place of {opt.label}. Give only one.")
    own = None if reading.labels or reading.target else source.label
    return _place(source, opt.label, reading.label or own)


def _features(
    source: Source, reading: Reading, expected: Columns | None, roles: dict[Place, str]
) -> tuple[Sequence[int], dict[Place, str]]:
    """The features' positions, and the reason for each column that is known to be none."""
    named = {place for place in roles if isinstance(place, int)}
    reasons: dict[Place, str] = dict(
        chain(source.attached.items(), source.reasons.items(), roles.items())
    )
    if expected is None and reading.features is None:
        candidates = remaining(source, named | set(source.reasons))
        reasons |= dict.fromkeys(identifiers(source, candidates), IDENTIFIER)
        reasons |= dict.fromkeys(row_counters(source, candidates), "numbers the rows")
        return remaining(source, {place for place in reasons if isinstance(place, int)}), reasons
    if expected is None:
        chosen: Sequence[int] = _positions(source, opt.features, reading.features or ())
    else:
        chosen = expected_features(source, expected, named)
    both = [at for at in named if at in chosen]
    if both:
        raise InputError(
            f"Column {source.name(both[0])!r} cannot be both a feature and {roles[both[0]]}. "
            "Give it one role."
        )
    return chosen, {
        place: why
        for place, why in reasons.items()
        if isinstance(place, str) or place not in chosen
    }


def _check(source: Source, features: Sequence[int], reasons: dict[Place, str]) -> None:
    faulty = [at for at in source.faults if at in features]
    if faulty:
        raise InputError(source.faults[faulty[0]])
    if not features:
        found = listing(f"{_name(source, place)} ({why})" for place, why in reasons.items())
        raise InputError(
            f"No column is left as a feature: {found}. Check {opt.delimiter} and {opt.decimal}, "
            f"or name the columns with {opt.features}."
        )


def _name(source: Source, place: Place) -> str:
    if isinstance(place, int):
        return source.name(place)
    return unused_name(place, source.names or ())


def _add_unused(source: Source, features: Sequence[int], reasons: dict[Place, str]) -> list[str]:
    """Give a reason to the columns that were simply not chosen, so that they are carried."""
    placed = {place for place in reasons if isinstance(place, int)}
    count = source.width - len(features) - len(placed)
    if source.is_large and count * source.rows > _MOST_UNUSED_CELLS:
        return [f"The {count:,} unused columns are too large to repeat in the output."]
    if count:
        reasons |= dict.fromkeys(remaining(source, placed | set(features)), "not chosen")
    return []


def _carry(source: Source, places: Sequence[Place]) -> dict[Place, Column]:
    carried: dict[Place, Column] = {
        place: source.extras[place]() for place in places if isinstance(place, str)
    }
    positions = sorted(place for place in places if isinstance(place, int))
    if positions:
        carried |= zip(positions, source.columns(positions), strict=True)
    return carried


def _describe(source: Source, features: Sequence[int]) -> Columns:
    names = None
    if source.names:
        names = tuple(map(source.name, features))
    positions = None
    if features != range(source.width):
        positions = tuple(features)
    return Columns(len(features), names, positions, source.width)


def _colors(source: Source, place: Place, column: Column, features: Sequence[int]) -> NDArray[Any]:
    """A measurement is a quantity, even if it has only a few whole values, as a gene's counts
    do."""
    if isinstance(place, int):
        is_measured = place in features
    else:
        is_measured = place not in source.attached
    if source.has_genes and is_measured and column.numbers is not None:
        return column.numbers.astype(float)
    return colors(column, False)


def _never_repeats(column: Column) -> bool:
    return len(set(column.values.tolist())) == len(column.values)


def _names_column(carried: Mapping[str, Column], set_aside: Mapping[str, str]) -> str | None:
    """The index if there is one, or else the first identifier or text that never repeats."""
    kinds = INDEX, IDENTIFIER, TEXT, "the image's file"
    for kind in kinds:
        for name, why in set_aside.items():
            if why == kind and _never_repeats(carried[name]):
                return name
    return None


def _roles(
    source: Source, reading: Reading, places: Mapping[str, Place | None]
) -> dict[Place, str]:
    """The columns that the options take out of the features."""
    dropped = (_find(source, opt.drop, name, list(source.extras)) for name in reading.drop)
    roles: dict[Place, str] = dict.fromkeys(dropped, "dropped")
    for role, place in places.items():
        stays = role == "the colour" and source.has_genes and isinstance(place, int)
        if place is not None and not stays:
            roles[place] = role
    return roles


def build_table(source: Source, reading: Reading, expected: Columns | None) -> Table:
    grouped_by = None
    if (reading.groups or "").lower() not in GROUPINGS:
        grouped_by = reading.groups
    color = _place(source, opt.color, reading.color)
    places = {
        "the colour": color,
        "the groups": _place(source, opt.groups, grouped_by),
        "the target": _place(source, opt.target, reading.target),
        "the label": _label_place(source, reading),
    }
    roles = _roles(source, reading, places)
    features, reasons = _features(source, reading, expected, roles)
    _check(source, features, reasons)
    notes = [*source.notes, *_add_unused(source, features, reasons)]
    to_carry = list(reasons)
    if color is not None and color not in reasons:
        to_carry.append(color)
    by_place = _carry(source, to_carry)
    carried = {_name(source, at): column for at, column in by_place.items()}
    set_aside = {_name(source, at): reasons[at] for at in by_place if at in reasons}
    names = {role: _name(source, at) for role, at in places.items() if at is not None}
    label_name = names.get("the label")
    target_name = names.get("the target")
    if reading.labels:
        from isodask.readers.roles.label_files import read_labels  # Arrow is slow to import.

        label_name = unused_name("label", carried)
        carried[label_name] = read_labels(reading.labels, source.rows, reading.encoding)
        set_aside[label_name] = "the label"
    labels = None
    if label_name:
        labels = classes(carried[label_name])
        notes += class_notes(label_name, labels)
    color_name = names.get("the colour") or label_name or target_name
    shades = None
    if color_name:
        shades = colors(carried[color_name], color_name == label_name)
    if color is not None and color_name != label_name:
        shades = _colors(source, color, by_place[color], features)
    overlaid = [
        _find(source, opt.overlay, name, list(source.extras)) for name in reading.overlay or ()
    ]
    overlays = {}
    for at, column in _carry(source, overlaid).items():
        overlays[_name(source, at)] = _colors(source, at, column, features)
    return Table(
        features=source.matrix(features),
        columns=_describe(source, features),
        carried={name: column.values for name, column in carried.items()},
        numbers={name: c.numbers for name, c in carried.items() if c.numbers is not None},
        set_aside=set_aside,
        label_name=label_name,
        labels=labels,
        target_name=target_name,
        groups_name=names.get("the groups"),
        color_name=color_name,
        colors=shades,
        lines=source.lines,
        notes=tuple(notes),
        overlays=overlays,
        names_column=_names_column(carried, set_aside),
        image_shape=source.image_shape if features == range(source.width) else None,
        anndata=source.anndata,
    )
