"""Each method's estimator by its name, and the one that a model file holds."""

import json
import os
from collections import ChainMap
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.matrices import are_distinct
from isodask.estimators.methods import isomaps, laplacian, layouts, linear, lle, mds
from isodask.estimators.parameters import PARAMETER_NAMES
from isodask.models.file import read_model
from isodask.settings.methods import METHODS

_DEFINED = ChainMap(*map(vars, (isomaps, laplacian, layouts, linear, lle, mds)))
ESTIMATORS: dict[str, type[Reducer]] = {
    name: _DEFINED[method.estimator] for name, method in METHODS.items()
}
for _name, _kind in ESTIMATORS.items():
    # A pickle names its class by the public path, which will not move.
    _kind._method = _name
    _kind.__module__ = "isodask"


@with_shared_text
def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a fitted estimator. The file is checked, and no code in it is run.

    Parameters
    ----------
    path : str or path-like
        A file from an estimator's ``save``, or from ``isodask embed --save-model``.

    Returns
    -------
    estimator : object
        Of the method's class, with the fit's options as its parameters.

    Examples
    --------
    {line}
    >>> model.save("line.model")
    >>> from isodask import load_model
    >>> load_model("line.model").n_neighbors
    1
    """
    model = read_model(Path(path))
    kind = ESTIMATORS[model.settings.method]
    saved = {PARAMETER_NAMES.get(name, name): value for name, value in vars(model.settings).items()}
    saved["metric_params"] = saved["metric_params"] and json.loads(saved["metric_params"])
    if model.default_neighbors:
        saved["n_neighbors"] = None
    estimator = kind(**{f.name: saved[f.name] for f in fields(kind) if f.name in saved})
    if model.columns.names and are_distinct(model.columns.names):
        estimator.feature_names_in_ = np.array(model.columns.names, object)
    estimator._adopt(model)
    return estimator
