"""Exact, fast and resumable manifold learning."""

from typing import TYPE_CHECKING, Any

from isodask_stages.errors import InputError, RunError

if TYPE_CHECKING:
    from isodask.estimators import (
        LDA,
        LLE,
        PCA,
        ClassicalMDS,
        Isomap,
        LaplacianEigenmaps,
        SNNIsomap,
        SupervisedIsomap,
        SupervisedLaplacianEigenmaps,
        SupervisedLLE,
        load_model,
    )

__version__ = "0.1.0"
__all__ = [
    "LDA",
    "LLE",
    "PCA",
    "ClassicalMDS",
    "InputError",
    "Isomap",
    "LaplacianEigenmaps",
    "RunError",
    "SNNIsomap",
    "SupervisedIsomap",
    "SupervisedLLE",
    "SupervisedLaplacianEigenmaps",
    "load_model",
]


def __getattr__(name: str) -> Any:
    """The estimators import scikit-learn, which takes longer than most commands."""
    if name not in __all__:
        raise AttributeError(f"module 'isodask' has no attribute {name!r}")
    from isodask import estimators

    return getattr(estimators, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
