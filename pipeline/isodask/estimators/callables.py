"""A metric that is a Python function, and how a store tells it from any other."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from isodask.engine.identity import identity_of
from isodask.inputs.checks import complete_rows
from isodask.inputs.chunks import conform
from isodask.inputs.table import Matrix
from isodask_stages.metrics import UserMetric

_PROBED_ROWS = 16


def metric_identity(function: Callable[[Any, Any], float], matrix: Matrix) -> str:
    """Its results on a few rows show a change in a library, or in a file that it reads."""
    own, step = identity_of(function), max(1, matrix.shape[0] // _PROBED_ROWS)
    rows = (conform(matrix[at : at + 1], False) for at in range(0, matrix.shape[0], step))
    probes = [row[0].astype(float) for row in rows if complete_rows(row)[0]]
    return identity_of((own, [float(function(a, b)) for a, b in itertools.pairwise(probes)]))


def with_user_metric(given: dict[str, Any], matrix: Matrix, persists: bool) -> dict[str, Any]:
    """The options, with a function and its parameters as one metric. Unless the store `persists`,
    no step outlives the job, and the function needs no identity."""
    if not callable(function := given.get("metric")):
        return given
    if params := given.get("metric_params"):
        function = partial(function, **params)
    metric = UserMetric(function, metric_identity(function, matrix) if persists else "")
    return {name: value for name, value in given.items() if name != "metric_params"} | {
        "metric": metric
    }
