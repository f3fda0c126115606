"""The columns that an option names."""

import os
from collections.abc import Container, Sequence

from isodask.readers.base.names import is_one_of, is_pattern, listing, match, matching, unused_name
from isodask.readers.base.source import Source
from isodask_stages.errors import InputError, opt, suggestion

#: A column's position, or the name of an array beside the matrix.
Place = int | str


def name_of(source: Source, place: Place) -> str:
    if isinstance(place, int):
        return source.name(place)
    return unused_name(place, source.names or ())


def _absent(source: Source, flag: str, name: str, extras: Sequence[str]) -> InputError:
    known = [*extras, *(source.names or ())]
    problem = f"{flag} is {name!r}, but there is no such column."
    if flag == opt.features and matching(name, source.names or ()):
        return InputError(f"{flag} is {name!r}, which fits only columns that are set aside.")
    if flag == opt.label and os.path.isfile(name):
        return InputError(f"{problem} For a file, give {opt.labels(name)} in its place.")
    names = f"one of {listing(known)}; " if known else ""
    return InputError(
        f"{problem}{suggestion(name, known)} Give {names}a position from 1 to {source.width:,}, "
        "or 'last'."
    )


def _position(name: str, count: int) -> int | None:
    number = name.lower().removeprefix("column")
    if name.lower() == "last":
        number = str(count)
    if number.isdecimal() and 1 <= int(number) <= count:
        return int(number) - 1
    return None


def _find(source: Source, flag: str, name: str, extras: Sequence[str]) -> Place:
    known = [*(source.names or ()), *extras]
    found = match(name, dict.fromkeys(known))
    if found is not None:
        if found in extras:
            return found
        return known.index(found)
    position = _position(name, source.width)
    if position is None:
        raise _absent(source, flag, name, extras)
    return position


def find(source: Source, flag: str, name: str) -> Place:
    """Beside a column of lists, a position is that of a column, not of a number in the lists."""
    position = _position(name, len(source.table_names))
    if position is not None and name not in source.extras:
        name = source.table_names[position]
    return _find(source, flag, name, list(source.extras))


def _is_a_pattern(name: str, known: Sequence[str]) -> bool:
    return is_pattern(name) and not is_one_of(name, known)


def dropped_places(source: Source, wanted: Sequence[str]) -> list[Place]:
    """If the samples were in columns, --drop has already left out those that it names."""
    places: list[Place] = [*range(len(source.names or ())), *source.attached]
    known = [*(source.names or ()), *source.attached]
    dropped: list[Place] = []
    for name in wanted:
        found = [places[at] for at in matching(name, known)]
        is_in_the_file = not name.isdecimal() and matching(name, source.file_columns or ())
        if found and (is_in_the_file or _is_a_pattern(name, known)):
            dropped += found
        elif not is_in_the_file:
            dropped.append(find(source, opt.drop, name))
    return dropped


def feature_positions(source: Source, wanted: Sequence[str], unfit: Container[Place]) -> list[int]:
    """A pattern passes over the `unfit` columns, and a name does not."""
    names = source.names or ()
    positions: list[int] = []
    for name in wanted:
        found = []
        if _is_a_pattern(name, names):
            found = [at for at in matching(name, names) if at not in unfit]
        positions += found or [int(_find(source, opt.features, name, ()))]
    return list(dict.fromkeys(positions))
