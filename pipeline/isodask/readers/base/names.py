"""The names of columns, arrays and sheets, and how an option finds one."""

import fnmatch
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from isodask_stages.errors import InputError, opt, suggestion

#: The names under which pandas and R write an index.
UNNAMED = "", "Unnamed: 0"
#: In words: id, sample id, sampleid, subject, image number; but not lipid, or the gene ID2.
_IDENTIFIER = re.compile(
    r"(.* )?(u?id|identifier)|id (no|nr|num|number|code)|id of .*"
    r"|(sample|subject|patient|participant|case|row|record|cell|site|user) ?id"
    r"|(subject|patient|participant)( no| nr| num| number)?"
    r"|sample (no|nr|num|number)|(.* )?(image|object) ?number"
)


def unused_name(name: str, taken: Container[str]) -> str:
    candidate, copy = name, 1
    while candidate in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate


def distinct_names(written: Iterable[str]) -> tuple[str, ...]:
    """A name of its own for each column: x and x_2 for duplicates, column3 for a blank."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, text in enumerate(written):
        name = " ".join(text.split()) or f"column{position + 1}"
        copies[name] += 1
        if copies[name] > 1:
            name = f"{name}_{copies[name]}"
        names[unused_name(name, names)] = None
    return tuple(names)


def match(name: str, known: Iterable[str]) -> str | None:
    """The known name that is `name`, exactly or else in another letter case."""
    found = [other for other in known if other.casefold() == name.strip().casefold()]
    if len(found) > 1 and name not in found:
        raise InputError(f"{name!r} could be any of {listing(found)}. Give its exact letter case.")
    if name in found:
        return name
    return next(iter(found), None)


def is_one_of(name: str, known: Iterable[str]) -> bool:
    return match(name, dict.fromkeys(known)) is not None


def is_pattern(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def matching(wanted: str, known: Sequence[str]) -> list[int]:
    """The positions of a name, or else of all that fit it as a shell's pattern, in any letter case.
    Brackets are first taken as they stand, as in `* [mm]`."""
    name = match(wanted, dict.fromkeys(known))
    if name is not None:
        return [at for at, other in enumerate(known) if other == name]
    if not is_pattern(wanted):
        return []
    for pattern in wanted.replace("[", "[[]"), wanted:
        fits = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
        found = [at for at, other in enumerate(known) if fits(other)]
        if found:
            return found
    return []


def in_words(name: str) -> str:
    """`SampleID`, `sample_id` and `#Sample ID` are all `sample id`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()


def is_identifier(name: str) -> bool:
    return _IDENTIFIER.fullmatch(in_words(name)) is not None


def listing(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    listed = ", ".join(names[:most])
    if len(names) > most:
        listed += f" and {len(names) - most:,} more"
    return listed


def by(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape)


def choose(key: str | None, shapes: Mapping[str, Sequence[int]], likely: Sequence[str]) -> str:
    """The array or sheet that --key names, or else the only likely one."""
    if not shapes:
        raise InputError("The file holds no array or sheet with data. Give one that does.")
    if key is None and len(likely) == 1:
        return likely[0]
    if key is not None:
        name = match(key, shapes)
        if name is not None:
            return name
    held = listing(f"{name} ({by(shape)})" for name, shape in shapes.items())
    if key is None:
        raise InputError(f"The file holds {held}. Choose one with {opt.key}.")
    raise InputError(f"{opt.key} is {key!r}, but the file holds {held}.{suggestion(key, shapes)}")
