"""Stands in for `sklearn.manifold`: ``from isodask import manifold``.

`Isomap`, `MDS`, `ClassicalMDS`, `smacof` and `trustworthiness` are isodask's, with scikit-learn's
signatures, defaults and attributes. Every other name is scikit-learn's own.
"""

from typing import Any

import sklearn.manifold

from isodask.manifold.classical import ClassicalMDS
from isodask.manifold.isomap import FittedKernelPCA, Isomap
from isodask.manifold.mds import MDS, smacof
from isodask.manifold.quality import trustworthiness

for _ours in (ClassicalMDS, FittedKernelPCA, Isomap, MDS, smacof, trustworthiness):
    _ours.__module__ = __name__  # A pickle names it by the public path, which will not move.

__all__ = list(dict.fromkeys([*sklearn.manifold.__all__, "ClassicalMDS"]))


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(sklearn.manifold, name)


def __dir__() -> list[str]:
    return __all__
