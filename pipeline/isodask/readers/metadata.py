"""A second table, of facts about the input's rows. Its columns are carried beside theirs."""

from dataclasses import replace

from isodask.inputs.table import Column
from isodask.readers.base.files import File
from isodask.readers.base.names import listing, unused_name
from isodask.readers.base.source import IDENTIFIER, METADATA, Source
from isodask.readers.facts import Facts, read_facts
from isodask.readers.roles.joining import Join, are_one_title, is_titled, join, key_of
from isodask.readers.roles.row_names import never_repeats, possible_names
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt


def _numbered_names(source: Source, facts: Facts) -> dict[int, Array]:
    """A column of whole numbers, under the title that the facts have first, may name the rows."""
    title = next(filter(is_titled, facts.cells), "")
    found = {}
    for at, name in enumerate(source.names or ()):
        if source.is_table and at not in source.reasons and are_one_title(name, title):
            (column,) = source.columns([at])
            if column.numbers is not None and not (column.numbers % 1).any():
                found[at] = column.values
    return found


def _check_layouts(source: Source, own: dict[str, Array], facts: Facts, what: str) -> None:
    """Once the join has failed: whether that is because one of the tables lies another way."""
    features = set(map(key_of, source.names or ()))
    in_common = (features.intersection(map(key_of, cells())) for cells in facts.cells.values())
    if source.file_columns is None and any(len(names) > 2 for names in in_common):
        raise InputError(
            f"The samples of {what} are the input's columns, not its rows. Give {opt.transpose}."
        )
    titles = set(map(key_of, facts.cells))
    for column in own.values():
        named = [name for name in map(str, column.tolist()) if key_of(name) in titles]
        if named and never_repeats(column):
            raise InputError(
                f"The first row of {what} has the sample {named[0]!r}. Give it a row of column "
                "names, above a row for each sample."
            )


def _join(own: dict[str, Array], facts: Facts, what: str) -> Join:
    if not own:
        raise InputError(
            f"The input's rows have no names, by which to join {what}. Add a column of names, or "
            f"give classes in the rows' order with {opt.labels}."
        )
    return join(own, facts.cells, what)


def _beside(source: Source, columns: dict[str, Column]) -> Source:
    """A name that the input has too stays the input's, so a feature is never also the outcome."""
    taken = {name.casefold() for name in (*(source.names or ()), *source.extras)}
    renamed = []
    for name, column in columns.items():
        if name.casefold() in taken:
            name = unused_name(f"{name}_metadata", {*columns, *source.extras})
            renamed.append(name)
        source = source.with_column(name, column, METADATA)
    if not renamed:
        return source
    return source.noting(
        f"Both tables have columns of the same name. Those of the metadata are {listing(renamed)}."
    )


def with_metadata(source: Source, reading: Reading, file: File) -> Source:
    what = f"the metadata {file.path}"
    own = possible_names(source)
    facts = read_facts(file, reading, own)
    numbered = _numbered_names(source, facts)
    own |= {source.name(at): names for at, names in numbered.items()}
    try:
        joined = _join(own, facts, what)
    except InputError:
        _check_layouts(source, own, facts, what)
        raise
    for at in numbered:
        if source.name(at) == joined.own_column:
            source = replace(source, reasons={**source.reasons, at: IDENTIFIER})
    columns = dict(zip(facts.cells, facts.typed(joined.rows), strict=True))
    del columns[joined.column]
    return _beside(source.noting(joined.note(what)), columns)
