"""Seeded shapes with known true coordinates."""

import numpy as np
from scipy import sparse


def _spiral_length(angle):
    return (angle * np.sqrt(1 + angle**2) + np.arcsinh(angle)) / 2


def roll(count, random, hole=False):
    along, across = random.random((2, 2 * count))
    outside = ~((abs(along - 0.5) < 0.15) & (abs(across - 0.5) < 0.17) & hole)
    angle, height = 1.5 * np.pi * (1 + 2 * along[outside][:count]), 21 * across[outside][:count]
    rows = np.c_[angle * np.cos(angle), height, angle * np.sin(angle)]
    return rows, np.c_[_spiral_length(angle), height]


def hard_roll(kind, random):
    """Rows with strays, and the number of clean ones, which come first."""
    if kind.endswith("% of all rows outliers"):
        count = 2000 - 20 * int(kind[:2])
        return with_outliers(roll(count, random)[0], 2000 / count - 1, random), count
    if kind == "a bridge of 30 rows":
        angle, height = random.uniform(1.7, 2.3) * np.pi, np.full(30, random.uniform(4, 17))
        radius = random.uniform(angle, angle + 2 * np.pi, 30)
        bridge = np.c_[radius * np.cos(angle), height, radius * np.sin(angle)]
        return np.r_[roll(1500, random)[0], bridge + random.normal(0, 0.3, (30, 3))], 1500
    if kind == "one turn":
        angle = np.pi * (1.5 + 2 * random.random(2000))
    else:  # The density falls tenfold along it.
        angle = 1.5 * np.pi * (1 + 2 * random.random(60_000))
        length = _spiral_length(angle)
        chance = angle * 10 ** (-length / np.ptp(length))
        angle = random.choice(angle, 2500, replace=False, p=chance / chance.sum())
    rows = np.c_[angle * np.cos(angle), 21 * random.random(len(angle)), angle * np.sin(angle)]
    return with_outliers(rows, 0.05, random), len(rows)


def thick_roll(count, dims, random):
    """A roll of a turn and a quarter, with `dims` − 1 straight directions."""
    angle = np.pi * random.uniform(1.5, 4, count)
    return np.c_[
        angle * np.cos(angle), angle * np.sin(angle), 12 * random.random((count, dims - 1))
    ]


def tree(random):
    """Six straight branches in ten dimensions, with noise."""
    tips, branches = [np.zeros(10)], []
    for _ in range(6):
        start, direction = tips[random.integers(len(tips))], random.normal(size=10)
        tips.append(start + direction)
        branches.append(start + random.random((200, 1)) * direction)
    return np.vstack(branches) + random.normal(0, random.uniform(0.02, 0.2), (1200, 10))


def cloud_with_tails(count, tails, thickness, random):
    """Half the rows in a cloud of ten dimensions, and half along curves that leave it."""
    parts = [random.normal(size=(count // 2, 10))]
    for _ in range(tails):
        along = random.random(count // 2 // tails)
        plane = np.linalg.qr(random.normal(size=(10, 2)))[0].T
        curve = np.c_[2 + 25 * along, 4 * np.sin(3 * along)] @ plane
        parts.append(curve + thickness * random.normal(size=curve.shape))
    return random.permutation(np.vstack(parts))


def sheet_and_cluster(random):
    sheet = np.c_[random.random((1500, 2)) * [35, 25], np.zeros(1500)]
    centre = np.r_[random.random(2) * [35, 25], random.uniform(6, 15)]
    return np.r_[sheet, centre + random.normal(0, 0.6, (random.integers(50, 400), 3))]


def s_curve(count, random):
    angle, height = 3 * np.pi * (random.random(count) - 0.5), 2 * random.random(count)
    return np.c_[np.sin(angle), height, np.sign(angle) * (np.cos(angle) - 1)], np.c_[angle, height]


def helix(count, random):
    angle = 8 * np.pi * random.random(count)
    return np.c_[np.cos(angle), np.sin(angle), 0.15 * angle], angle[:, None]


def sphere(count, dims, random):
    """Of one dimension, it is a ring."""
    rows = random.normal(size=(count, dims + 1))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def torus(count, random):
    around, tube = random.uniform(0, 2 * np.pi, (2, count))
    reach = random.uniform(2, 4) + np.cos(tube)
    return np.c_[reach * np.cos(around), reach * np.sin(around), np.sin(tube)]


def joined_clusters(random):
    """Three to six clouds, each tied to an earlier one by a few rows."""
    features = random.integers(4, 12)
    centres = random.normal(0, 6, (random.integers(3, 7), features))
    parts = [
        centre + random.normal(size=(random.integers(150, 400), features)) for centre in centres
    ]
    for later in range(1, len(centres)):
        ends = centres[later], centres[random.integers(later)]
        bridge = np.linspace(*ends, random.integers(5, 10))[1:-1]
        parts.append(bridge + random.normal(0, 0.5, bridge.shape))
    return np.vstack(parts)


def unlike_clusters(random):
    """Two to six clouds in 30 columns, each of another dimension and width."""
    parts = []
    for dims in random.choice(np.arange(1, 13), random.integers(2, 7), replace=False):
        cloud = random.normal(0, random.uniform(0.5, 2), (random.integers(250, 600), dims))
        parts.append(cloud @ np.linalg.qr(random.normal(size=(30, dims)))[0].T)
    return np.vstack([part + random.normal(0, 3, 30) for part in parts])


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
    """Images of a random figure of three blobs that is turned, shifted sideways and, with three
    parameters, shifted upwards."""
    truth = random.random((count, parameters))
    angle, right = 2.6 * truth[:, 0], 0.7 * (truth[:, 1] - 0.5)
    up = 0.7 * (truth[:, 2] - 0.5) if parameters > 2 else 0
    grid, images = np.linspace(-1, 1, side), 0
    for reach, phase, width in random.uniform([0.15, 0, 0.1], [0.45, 2 * np.pi, 0.18], (3, 3)):
        x, y = right + reach * np.cos(angle + phase), up + reach * np.sin(angle + phase)
        across, down = (np.exp(-((grid - at[:, None]) ** 2) / (2 * width**2)) for at in (x, y))
        images += down[:, :, None] * across[:, None, :]
    return images.reshape(count, -1), truth


def cells_with_doublets(random):
    """Counts of 1,500 cells along one path of development, and then 90 sums of two of them."""
    rates = 0.05 + 6 * np.exp(-(((random.random((1500, 1)) - np.linspace(0, 1, 300)) / 0.08) ** 2))
    cells = random.poisson(rates * random.lognormal(0, 0.4, (1500, 1)))
    return np.r_[cells, cells[random.integers(1500, size=(2, 90))].sum(axis=0)], 1500


def with_blends(rows, share, random):
    """Means of two rows, after the clean ones."""
    pairs = random.integers(len(rows), size=(2, round(share * len(rows))))
    return np.vstack([rows, rows[pairs].mean(axis=0)])


def with_speckles(images, share, random):
    """Copies in which a tenth of the pixels are black or white, after the clean images."""
    frames = images[random.integers(len(images), size=round(share * len(images)))]
    speckles = random.choice([images.min(), images.max()], frames.shape)
    return np.vstack([images, np.where(random.random(frames.shape) < 0.1, speckles, frames)])


def communities(count, random, species=2000, filled=0.05):
    """Sparse counts of species, at sites that each mix three communities."""
    pure = random.gamma(0.3, 1, (3, species))
    parts = []
    for first in range(0, count, 5000):
        rates = random.dirichlet([0.5] * 3, min(5000, count - first)) @ pure
        is_present = random.random(rates.shape) < filled * rates / rates.mean(axis=1, keepdims=True)
        parts.append(sparse.csr_array(is_present * random.geometric(0.2, rates.shape), dtype="f4"))
    return sparse.vstack(parts, format="csr")
