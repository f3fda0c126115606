"""How well an embedding keeps the data's distances."""

import numpy as np

from isodask_stages.arrays import Array

#: The pairs that a residual variance is computed from.
SAMPLED_PAIRS = 60_000
#: Above this residual variance, a map misses most of the distances.
MOST_OF_THE_DISTANCES = 0.5
#: No picture would show a fall from a lower stress.
NO_STRESS = 1e-3


def sample_pairs(sources: Array, size: int, of_sources: int, seed: int) -> Array:
    """2 × pairs, by rising source: these sources' share of a sample in which `of_sources` of the
    `size` vertices are sources. If there are few pairs, it has them all."""
    if of_sources * size <= 2 * SAMPLED_PAIRS:
        count = len(sources) * size
        targets = np.tile(np.arange(size, dtype=np.int32), len(sources))
    else:
        count = 2 * SAMPLED_PAIRS * len(sources) // of_sources + 1
        targets = np.random.default_rng([seed, sources[0]]).integers(size, size=count, dtype="i4")
    for_each_source = np.diff(np.arange(len(sources) + 1) * count // len(sources))
    pairs = np.stack([np.repeat(sources.astype(np.int32), for_each_source), targets])
    # Where every vertex is a source, each pair could be drawn from either end.
    return pairs.compress(pairs[0] < pairs[1] if of_sources == size else pairs[0] != pairs[1], 1)


def residual_variances(
    distances: Array, pairs: Array, coordinates: Array, counts: Array | None = None
) -> list[float]:
    """1 − r² between these pairs' distances and their embedded ones, for each dimension up to d.

    `counts` gives each row of `coordinates` its multiplicity.
    """
    first, second = pairs
    if counts is None:
        weights = np.ones(len(first))
    else:
        weights = counts[first] * counts[second] * 1.0
    weights /= weights.sum()

    def standardised(values: Array) -> Array:
        deviations = values - weights @ values
        spread = np.sqrt(weights @ deviations**2)
        if spread > 1e-9 * values.max():
            return deviations / spread
        return np.zeros_like(values)

    target = standardised(distances.astype(float))
    squares = np.zeros(len(first))
    result = []
    for axis in np.ascontiguousarray(coordinates.T):
        squares += (axis[first] - axis[second]) ** 2
        embedded = standardised(np.sqrt(squares))
        # Equal distances have no correlation, but an embedding that keeps them equal is perfect.
        correlation = 1
        if target.any() or embedded.any():
            correlation = weights @ (target * embedded)
        result.append(max(0.0, 1 - float(correlation) ** 2))
    return result


def hides_structure(variance: float, distances: Array) -> bool:
    """Whether an axis of this variance would show beside the shorter of these distances.

    If not, an axis that rounding hides is as good as zero.
    """
    apart = distances[distances > 0]
    return bool(variance and len(apart) and np.sqrt(variance) > 0.02 * np.quantile(apart, 0.05))


def elbow(residuals: list[float]) -> int:
    """The first dimension that leaves under a tenth of what more dimensions could gain."""
    gain = residuals[0] - min(residuals)
    enough = min(residuals) + max(0.1 * gain, 0.002)
    return next(dims for dims, residual in enumerate(residuals, 1) if residual <= enough)


def has_elbow(residuals: list[float]) -> bool:
    """Whether the curve has levelled off by its end, or has next to nothing left to lose."""
    if min(residuals) > MOST_OF_THE_DISTANCES:  # So few axes draw nothing, however level it is.
        return False
    last_steps = np.diff(residuals)[-2:]
    falling = len(last_steps) == 0 or -last_steps.mean() > 0.04 * (residuals[0] - min(residuals))
    return bool(residuals[-1] < 0.02 or not falling)
