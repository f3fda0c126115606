"""A data frame of facts about the rows of X, joined by their names."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isodask.estimators import matrices
from isodask.readers.base.names import is_identifier, listing, unused_name
from isodask.readers.roles.joining import are_one_title, is_titled, join
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, suggestion

#: The title of an index without a name.
_INDEX = "column0"


class Joined(NamedTuple):
    #: Without a column that names its rows.
    X: Any
    #: In the order of X, and with its index.
    facts: pd.DataFrame
    note: str

    def column(self, parameter: str, name: str) -> pd.Series:
        if name not in self.facts:
            names = list(map(str, self.facts))
            raise InputError(
                f"{parameter} is {name!r}, which is no column of the metadata."
                f"{suggestion(name, names)} It has {listing(names)}."
            )
        return self.facts[name]

    def outcome(self, name: str) -> pd.Series:
        if name in (matrices.column_names(self.X) or ()):
            raise InputError(f"y is {name!r}, which X has too. Leave that column out of X.")
        return self.column("y", name)


def _possible_names(X: Any, first_title: str) -> dict[str, Array]:
    """Its index, and its columns of text, of identifiers, or with the metadata's first title."""
    names = {}
    index = matrices.index_of(X)
    if isinstance(index, pd.Index):
        names[str(index.name or _INDEX)] = index.to_numpy()
    if matrices.is_anndata(X):
        return names
    for name in matrices.column_names(X) or ():
        values = np.asarray(X[name])
        is_titled_so = is_identifier(name) or are_one_title(name, first_title)
        is_text = values.dtype.kind not in "biuf"
        if values.ndim == 1 and (is_text or (is_titled_so and not (values % 1).any())):
            names[name] = values
    return names


def _as_frame(metadata: Any) -> pd.DataFrame:
    if hasattr(metadata, "to_pandas"):
        return metadata.to_pandas()
    if not isinstance(metadata, pd.DataFrame):
        raise InputError(f"metadata is a {type(metadata).__name__}. Give a data frame.")
    return metadata


def join_metadata(X: Any, metadata: Any) -> Joined:
    frame = _as_frame(metadata)
    cells = {unused_name(str(frame.index.name or _INDEX), frame): frame.index.to_numpy}
    for name, values in frame.items():
        cells[str(name)] = partial(values.to_numpy, object, na_value="")
    own = _possible_names(X, next(filter(is_titled, cells), ""))
    if not own:
        raise InputError(
            "The rows of X have no names, by which to join the metadata. Give X as a data frame, "
            "with the names as its index."
        )
    found = join(own, cells, "the metadata")
    facts = frame.iloc[found.rows]
    index = matrices.index_of(X)
    if isinstance(index, pd.Index):
        facts = facts.set_axis(index)
    names = matrices.column_names(X) or []
    if found.own_column in names:
        X = matrices.select_columns(X, [name for name in names if name != found.own_column])
    return Joined(X, facts, found.note("the metadata"))
