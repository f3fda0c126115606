"""Seeded shapes with known true coordinates."""

import numpy as np


def _spiral_length(angle):
    return (angle * np.sqrt(1 + angle**2) + np.arcsinh(angle)) / 2


def roll(count, random, hole=False):
    along, across = random.random((2, 2 * count))
    outside = ~((abs(along - 0.5) < 0.15) & (abs(across - 0.5) < 0.17) & hole)
    angle, height = 1.5 * np.pi * (1 + 2 * along[outside][:count]), 21 * across[outside][:count]
    rows = np.c_[angle * np.cos(angle), height, angle * np.sin(angle)]
    return rows, np.c_[_spiral_length(angle), height]


def s_curve(count, random):
    angle, height = 3 * np.pi * (random.random(count) - 0.5), 2 * random.random(count)
    return np.c_[np.sin(angle), height, np.sign(angle) * (np.cos(angle) - 1)], np.c_[angle, height]


def helix(count, random):
    angle = 8 * np.pi * random.random(count)
    return np.c_[np.cos(angle), np.sin(angle), 0.15 * angle], angle[:, None]


def with_outliers(rows, share, random):
    """Strays, uniform in the bounding box, after the clean rows."""
    size = round(share * len(rows)), rows.shape[1]
    return np.vstack([rows, random.uniform(rows.min(0), rows.max(0), size)])


def residual_variance(coordinates, truth, sample=1000):
    """Against the true distances of the clean rows, which come first."""
    from scipy.spatial.distance import pdist

    rows = np.random.default_rng(0).permutation(len(truth))[:sample]
    return 1 - np.corrcoef(pdist(coordinates[rows]), pdist(truth[rows]))[0, 1] ** 2
