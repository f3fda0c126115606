"""Double centering, B = −½ H S H, as what is done before and after a product with S.

With row multiplicities w, H subtracts the weighted mean, and the symmetric operator that is
solved is √w B √w. B itself is never formed.
"""

import numpy as np

from isodask_stages.arrays import Array


def before_product(vectors: Array, weights: Array) -> Array:
    """Hᵀ √w x: what S is to multiply."""
    scaled = vectors * np.sqrt(weights)[:, None]
    return scaled - np.outer(weights, scaled.sum(axis=0) / weights.sum())


def after_product(products: Array, weights: Array) -> Array:
    """−½ √w H y: from what S returned to the operator's result."""
    return (products - weights @ products / weights.sum()) * (-0.5 * np.sqrt(weights))[:, None]


def frobenius_bound(square_sum: float, means: Array, weights: Array, dtype: str) -> float:
    """At least the Frobenius norm of √w B √w, from the rows' means of S and Σ pᵢ pⱼ Sᵢⱼ², where
    p = w / Σ w. It allows for the rounding of sums over S in this type."""
    shares = weights / weights.sum()
    centred = square_sum - 2 * shares @ means**2 + (shares @ means) ** 2
    rounding = 100 * np.finfo(dtype).eps * square_sum
    return float(np.sqrt(max(centred, 0) + rounding) * weights.sum() / 2)
