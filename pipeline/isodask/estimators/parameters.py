"""The options as Python parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from isodask.settings.methods import METHODS
from isodask_stages.errors import IsodaskError
from isodask_stages.metrics import SIGNED_BRAYCURTIS

#: The options that scikit-learn has another name for.
PARAMETER_NAMES = {
    "neighbors": "n_neighbors",
    "dims": "n_components",
    "landmarks": "n_landmarks",
    "starts": "n_init",
    "pca": "n_pca",
    "seed": "random_state",
    "workers": "n_jobs",
    "memory": "memory_limit",
}


def as_parameter(name: str, value: str | None) -> str:
    if name == "method" and value:
        return METHODS[value].estimator
    parameter = PARAMETER_NAMES.get(name, name)
    if value is None:
        return parameter
    if value.isdecimal():
        return f"{parameter}={value}"
    return f'{parameter}="{value}"'


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Within this, errors name parameters in place of a command's flags."""
    try:
        yield
    except IsodaskError as error:
        error.respell(as_parameter)
        raise


def options_from(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Under the options' names, and without those that are None, which stands for the default."""
    names = {parameter: option for option, parameter in PARAMETER_NAMES.items()}
    given = {
        names.get(name, name): value for name, value in parameters.items() if value is not None
    }
    if isinstance(given.get("seed"), np.random.RandomState | np.random.Generator):
        given["seed"] = int.from_bytes(given["seed"].bytes(4))
    return given


def as_in_scipy(metric: Any) -> Any:
    """SciPy's `braycurtis` also takes negative values."""
    if metric == "braycurtis":
        return SIGNED_BRAYCURTIS
    return metric
