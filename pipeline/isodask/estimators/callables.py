"""A metric that is a Python function, and how a store tells it from any other."""

import itertools
import sys
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from isodask.engine.identity import identity_of, installed_versions, unique_identity
from isodask.inputs.checks import complete_rows
from isodask.inputs.chunks import conform
from isodask.inputs.table import Matrix
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.metrics import UserMetric

#: A store reuses a function's steps only if it gives the same results on so many rows.
_PROBED_ROWS = 16
#: Python's audit events for reading a file, a database, the network or another program.
_READING = {"open", "sqlite3.connect", "socket.connect", "subprocess.Popen"}
_this_thread = threading.local()


@cache
def _watch_for_reading() -> None:
    def notice(event: str, _: Any) -> None:
        if event in _READING:
            _this_thread.has_read = True

    sys.addaudithook(notice)


def _probe_rows(matrix: Matrix, components: int | None) -> list[Array]:
    """As wide as the rows that the metric will get."""
    step = max(1, matrix.shape[0] // _PROBED_ROWS)
    rows = (conform(matrix[at : at + 1], False) for at in range(0, matrix.shape[0], step))
    return [row[0, :components].astype(float) for row in rows if complete_rows(row)[0]]


def metric_identity(
    function: Callable[[Any, Any], float], matrix: Matrix, components: int | None = None
) -> str:
    """It is tried on a few rows, to see whether it reads anything. Its results there also show a
    change that a library keeps to itself."""
    pairs = list(itertools.pairwise(_probe_rows(matrix, components)))
    _watch_for_reading()
    try:
        function(*pairs[0])  # What it loads only once is then part of its state.
        _this_thread.has_read = False
        results = [float(function(a, b)) for a, b in pairs]
    except Exception:  # It may need prepared rows. If it fails on those too, the fit will say so.
        return unique_identity()
    if _this_thread.has_read:
        return unique_identity()
    return identity_of((function, results, installed_versions()))


def with_user_metric(given: dict[str, Any], matrix: Matrix, persists: bool) -> dict[str, Any]:
    """The options, with a function and its parameters as one metric. Unless the store `persists`,
    no step outlives the job, and the function needs no identity."""
    function = given.get("metric")
    if not callable(function):
        return given
    params = given.get("metric_params")
    if params:
        function = partial(function, **params)
    identity = ""
    if persists:
        identity = metric_identity(function, matrix, Settings.pick({"pca": given.get("pca")}).pca)
    others = {name: value for name, value in given.items() if name != "metric_params"}
    return others | {"metric": UserMetric(function, identity)}
