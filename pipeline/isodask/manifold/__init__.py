"""Stands in for `sklearn.manifold`: ``from isodask import manifold``.

Every class and function is isodask's, with scikit-learn's signatures, defaults and attributes. Only
`TSNE` is scikit-learn's own.
"""

from typing import Any

import sklearn.manifold

from isodask.manifold.classical import ClassicalMDS
from isodask.manifold.isomap import FittedKernelPCA, Isomap
from isodask.manifold.lle import LocallyLinearEmbedding, locally_linear_embedding
from isodask.manifold.mds import MDS, smacof
from isodask.manifold.quality import trustworthiness
from isodask.manifold.spectral import SpectralEmbedding, spectral_embedding

for _ours in (
    ClassicalMDS,
    FittedKernelPCA,
    Isomap,
    LocallyLinearEmbedding,
    MDS,
    SpectralEmbedding,
    locally_linear_embedding,
    smacof,
    spectral_embedding,
    trustworthiness,
):
    _ours.__module__ = __name__  # A pickle names it by the public path, which will not move.

__all__ = list(dict.fromkeys([*sklearn.manifold.__all__, "ClassicalMDS"]))


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(sklearn.manifold, name)


def __dir__() -> list[str]:
    return __all__
