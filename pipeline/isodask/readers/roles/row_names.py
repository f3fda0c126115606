"""Which of the columns beside the features name the rows."""

from collections.abc import Mapping

from isodask.inputs.table import Column
from isodask.readers.base.source import COUNTER, FILE_NAME, IDENTIFIER, INDEX, TEXT, Source
from isodask.readers.roles.counters import non_measurements
from isodask.readers.roles.features import remaining
from isodask_stages.arrays import Array

#: The reasons for which such a column is set aside, the likeliest first.
_KINDS = INDEX, IDENTIFIER, TEXT, FILE_NAME


def never_repeats(values: Array) -> bool:
    return len(set(values.tolist())) == len(values)


def names_column(carried: Mapping[str, Column], set_aside: Mapping[str, str]) -> str | None:
    """The index if there is one, or else the first identifier or text that never repeats."""
    for kind in _KINDS:
        for name, why in set_aside.items():
            if why == kind and never_repeats(carried[name].values):
                return name
    return None


def possible_names(source: Source) -> dict[str, Array]:
    """Every column that another table might know the rows by."""
    kinds = *_KINDS, COUNTER
    columns = {name: source.extras[name]() for name, why in source.attached.items() if why in kinds}
    reasons = {**source.reasons, **non_measurements(source, remaining(source, source.reasons))}
    positions = sorted(at for at, why in reasons.items() if why in kinds)
    if positions:
        columns |= zip(map(source.name, positions), source.columns(positions), strict=True)
    return {name: column.values for name, column in columns.items()}
