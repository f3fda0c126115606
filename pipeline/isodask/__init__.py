"""Exact, fast and resumable manifold learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from isodask.settings.methods import METHODS
from isodask_stages.errors import InputError, RunError

if TYPE_CHECKING:
    from isodask.assessing.assess import assess
    from isodask.comparing import compare

__version__ = "0.2.0"
_METHOD_OF = {method.estimator: name for name, method in METHODS.items()}
__all__ = ["InputError", "RunError", "assess", "compare", "load_model", *_METHOD_OF]


def __getattr__(name: str) -> Any:
    """The estimators import scikit-learn, which takes longer than most commands."""
    if name == "manifold":
        return import_module("isodask.manifold")
    if name == "assess":
        return import_module("isodask.assessing.assess").assess
    if name == "compare":
        return import_module("isodask.comparing").compare
    if name == "load_model":
        return import_module("isodask.estimators.classes").load_model
    if name in _METHOD_OF:
        return import_module("isodask.estimators.classes").ESTIMATORS[_METHOD_OF[name]]
    raise AttributeError(f"module 'isodask' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "manifold", "__version__"]
