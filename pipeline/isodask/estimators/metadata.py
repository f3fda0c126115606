"""A data frame of facts about the rows of X, joined by their names."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from isodask.estimators import matrices
from isodask.readers.base.names import is_identifier, listing, unused_name
from isodask.readers.roles.joining import join
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, suggestion

#: As pandas calls an index without a name, once it has been through a file.
_INDEX = "Unnamed: 0"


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
        if name in (matrices.column_names(self.X) or ()) and parameter == "y":
            raise InputError(f"y is {name!r}, which X has too. Leave that column out of X.")
        return self.facts[name]


def _index_of(table: Any) -> Any:
    return getattr(table, "obs_names", getattr(table, "index", None))


def _possible_names(X: Any) -> dict[str, Array]:
    """Its index, and its columns of text or of identifiers."""
    names = {}
    index = _index_of(X)
    if isinstance(index, pd.Index):
        names[str(index.name or _INDEX)] = index.to_numpy()
    if not matrices.is_anndata(X):
        for name in matrices.column_names(X) or ():
            values = np.asarray(X[name])
            if values.ndim == 1 and (values.dtype.kind not in "biuf" or is_identifier(name)):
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
    own = _possible_names(X)
    if not own:
        raise InputError(
            "The rows of X have no names, by which to join the metadata. Give X as a data frame, "
            "with the names as its index."
        )
    cells = {unused_name(str(frame.index.name or _INDEX), frame): frame.index.to_numpy()}
    for name, values in frame.items():
        cells[str(name)] = values.to_numpy(object, na_value="")
    found = join(own, cells, "the metadata")
    facts = frame.iloc[found.rows]
    if isinstance(_index_of(X), pd.Index):
        facts = facts.set_axis(_index_of(X))
    names = matrices.column_names(X) or []
    if found.own_column in names:
        X = matrices.select_columns(X, [name for name in names if name != found.own_column])
    return Joined(X, facts, found.note("the metadata"))
