"""Which columns are the features, as a saved model expects them."""

from collections.abc import Container, Sequence

from isodask.inputs.table import Columns
from isodask.readers.base.names import distinct_names, listing
from isodask.readers.base.source import INDEX, Source
from isodask_stages.errors import InputError, opt, suggestion


def remaining(source: Source, excluded: Container[int]) -> Sequence[int]:
    everything = range(source.width)
    if not excluded:
        return everything
    return [at for at in everything if at not in excluded]


def _by_name(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    places = {name.casefold(): at for at, name in enumerate(names)}
    exact = {name: at for at, name in enumerate(names)}
    found: dict[int, None] = {}
    absent = []
    for name in wanted:
        at = exact.get(name, places.get(name.casefold()))
        if at is None or at in found:
            absent.append(name)
        else:
            found[at] = None
    if absent:
        near = suggestion(absent[0], (name for name, at in exact.items() if at not in found))
        raise InputError(
            f"The model needs columns that the file lacks: {listing(absent)}.{near} "
            "Add or rename them."
        )
    return list(found)


def expected_features(source: Source, expected: Columns, named: set[int]) -> Sequence[int]:
    """`named` are the columns that the options gave another role."""
    if expected.names and source.names:
        if source.names == distinct_names(expected.names):  # From Python, they may repeat.
            return range(source.width)
        return _by_name(source.names, expected.names)
    unfit = named | {at for at, reason in source.reasons.items() if reason == INDEX}
    if (
        expected.positions
        and source.width == expected.width
        and unfit.isdisjoint(expected.positions)
    ):
        return expected.positions
    for excluded in (unfit, named | set(source.reasons)):
        if source.width - len(excluded) == expected.count:
            return remaining(source, excluded)
    layout = ""
    if expected.positions:
        layout = f", or all {expected.width:,} columns of its own file"
    raise InputError(
        f"The file has {source.width:,} columns, but the model needs {expected.count:,} features"
        f"{layout}. Give the same columns, or leave others out with {opt.drop}."
    )
