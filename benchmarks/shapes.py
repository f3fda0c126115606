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


def rendered(count, parameters, random, side=32):
    """Images of a figure of three blobs that is turned, shifted sideways and, with three parameters,
    shifted upwards."""
    truth = random.random((count, parameters))
    angle, right = 2.6 * truth[:, 0], 0.7 * (truth[:, 1] - 0.5)
    up = 0.7 * (truth[:, 2] - 0.5) if parameters > 2 else 0
    grid, images = np.linspace(-1, 1, side), 0
    for reach, phase, width in (0.45, 0, 0.13), (0.3, 2.4, 0.17), (0.15, 4.4, 0.1):
        x, y = right + reach * np.cos(angle + phase), up + reach * np.sin(angle + phase)
        across, down = (np.exp(-((grid - at[:, None]) ** 2) / (2 * width**2)) for at in (x, y))
        images += down[:, :, None] * across[:, None, :]
    return images.reshape(count, -1), truth


def with_blends(rows, share, random):
    """Means of two rows, after the clean ones."""
    pairs = random.integers(len(rows), size=(2, round(share * len(rows))))
    return np.vstack([rows, rows[pairs].mean(axis=0)])


def with_speckles(images, share, random):
    """Copies in which a tenth of the pixels are black or white, after the clean images."""
    frames = images[random.integers(len(images), size=round(share * len(images)))]
    speckles = random.choice([images.min(), images.max()], frames.shape)
    return np.vstack([images, np.where(random.random(frames.shape) < 0.1, speckles, frames)])
