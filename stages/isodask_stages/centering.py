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
