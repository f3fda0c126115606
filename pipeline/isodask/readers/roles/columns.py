"""Gives each column of a `Source` its role: feature, label, colour, or carried."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from numpy.typing import NDArray

from isodask.inputs.table import Column, Columns, Table
from isodask.readers.base.names import listing, matching, unused_name
from isodask.readers.base.source import METADATA, Source
from isodask.readers.roles.counters import non_measurements, order_notes
from isodask.readers.roles.features import expected_features, remaining
from isodask.readers.roles.labels import class_notes, classes, colors
from isodask.readers.roles.places import Place, dropped_places, feature_positions, find, name_of
from isodask.readers.roles.row_names import names_column
from isodask.settings.groups import GROUPINGS, Reading
from isodask_stages.errors import InputError, opt

#: Unused columns of a streamed or sparse file are carried up to this many cells.
_MOST_UNUSED_CELLS = 4_000_000
#: So many dropped columns are carried at any size.
_ALWAYS_CARRIED = 20
_DROPPED = "dropped"


def _place(source: Source, flag: str, name: str | None) -> Place | None:
    if name is None:
        return None
    return find(source, flag, name)


def _label_place(source: Source, reading: Reading) -> Place | None:
    if reading.label and reading.labels:
        raise InputError(f"{opt.label} and {opt.labels} both give the classes. Give only one.")
    if reading.target and (reading.label or reading.labels):
        raise InputError(f"{opt.target} takes the place of {opt.label}. Give only one.")
    own = None if reading.labels or reading.target else source.label
    return _place(source, opt.label, reading.label or own)


def _wanted_features(source: Source, reading: Reading) -> Sequence[str] | None:
    """A column of lists that --features names is the whole matrix by now."""
    for name in reading.features or ():
        if source.list_name and matching(name, [source.list_name]):
            return None
    return reading.features


def _features(
    source: Source, reading: Reading, expected: Columns | None, roles: dict[Place, str]
) -> tuple[Sequence[int], dict[Place, str]]:
    """The features' positions, and the reason for each column that is known to be none."""
    named = {place for place in roles if isinstance(place, int)}
    reasons: dict[Place, str] = dict(
        chain(source.attached.items(), source.reasons.items(), roles.items())
    )
    wanted = _wanted_features(source, reading)
    if expected:
        chosen = expected_features(source, expected, named)
    else:
        candidates = remaining(source, named | set(source.reasons))
        reasons.update(non_measurements(source, candidates).items())
        if wanted is None:
            return remaining(source, {at for at in reasons if isinstance(at, int)}), reasons
        chosen = feature_positions(source, wanted, reasons)
    taken = chosen if isinstance(chosen, range) else set(chosen)
    both = [at for at in named if at in taken]
    if both:
        raise InputError(
            f"Column {source.name(both[0])!r} cannot be both a feature and {roles[both[0]]}. "
            "Give it one role."
        )
    for at in [at for at in reasons if isinstance(at, int) and at in taken]:
        del reasons[at]
    return chosen, reasons


def _check(source: Source, features: Sequence[int], reasons: dict[Place, str]) -> None:
    faulty = [at for at in source.faults if at not in reasons and at in features]
    if faulty:
        raise InputError(source.faults[faulty[0]])
    if not features:
        found = listing(f"{name_of(source, place)} ({why})" for place, why in reasons.items())
        raise InputError(
            f"No column is left as a feature: {found}. Give a table with measurements. If this "
            f"one has some, check {opt.delimiter} and {opt.decimal}."
        )


def _add_unused(source: Source, features: Sequence[int], reasons: dict[Place, str]) -> list[str]:
    """Give a reason to the columns that were simply not chosen, so that they are carried. The many
    that a pattern may drop count as those do."""
    placed = {place for place in reasons if isinstance(place, int)}
    count = source.width - len(features) - len(placed)
    dropped = [at for at in placed if reasons[at] == _DROPPED]
    if source.is_large and len(dropped) > max(_ALWAYS_CARRIED, _MOST_UNUSED_CELLS / source.rows):
        count += len(dropped)
        for at in dropped:
            del reasons[at]
    if source.is_large and count * source.rows > _MOST_UNUSED_CELLS:
        return [f"The {count:,} unused columns are too large to repeat in the output."]
    if count:
        reasons |= dict.fromkeys(remaining(source, placed | set(features)), "not chosen")
    return []


def _carry(source: Source, places: Sequence[Place]) -> dict[Place, Column]:
    """What the file has beside its matrix, then the matrix's own columns, then the metadata."""
    extras = [place for place in places if isinstance(place, str)]
    joined = [place for place in extras if source.attached.get(place) == METADATA]
    carried: dict[Place, Column] = {at: source.extras[at]() for at in extras if at not in joined}
    positions = sorted(place for place in places if isinstance(place, int))
    if positions:
        carried |= zip(positions, source.columns(positions), strict=True)
    return carried | {place: source.extras[place]() for place in joined}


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


def _roles(
    source: Source, reading: Reading, places: Mapping[str, Place | None]
) -> dict[Place, str]:
    """The columns that the options take out of the features."""
    roles: dict[Place, str] = dict.fromkeys(dropped_places(source, reading.drop), _DROPPED)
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
    if not (expected or reading.features):
        notes += order_notes(source, features)
    to_carry = list(reasons)
    if color is not None and color not in reasons:
        to_carry.append(color)
    by_place = _carry(source, to_carry)
    carried = {name_of(source, at): column for at, column in by_place.items()}
    set_aside = {name_of(source, at): reasons[at] for at in by_place if at in reasons}
    names = {role: name_of(source, at) for role, at in places.items() if at is not None}
    label_name = names.get("the label")
    target_name = names.get("the target")
    if reading.labels:
        # Arrow is slow to import.
        from isodask.readers.roles.label_files import read_labels

        label_name = unused_name("label", carried)
        carried[label_name], pairing = read_labels(reading.labels, source, reading.encoding)
        notes += pairing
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
    overlaid = [find(source, opt.overlay, name) for name in reading.overlay or ()]
    overlays = {}
    for at, column in _carry(source, overlaid).items():
        overlays[name_of(source, at)] = _colors(source, at, column, features)
    return Table(
        features=source.matrix(features),
        columns=_describe(source, features),
        carried={name: column.values for name, column in carried.items()},
        numbers={name: c.numbers for name, c in carried.items() if c.numbers is not None},
        set_aside=set_aside,
        joined=tuple(name for name, why in source.attached.items() if why == METADATA),
        label_name=label_name,
        labels=labels,
        target_name=target_name,
        groups_name=names.get("the groups"),
        color_name=color_name,
        colors=shades,
        lines=source.lines,
        notes=tuple(notes),
        overlays=overlays,
        names_column=names_column(carried, set_aside),
        image_shape=source.image_shape if features == range(source.width) else None,
        cube_shape=source.cube_shape,
        pixels=source.pixels,
        anndata=source.anndata,
    )
