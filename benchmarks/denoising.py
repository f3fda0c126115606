"""SNN-Isomap with its defaults, beside plain Isomap and LOF + Isomap: repairs, and harm."""

import argparse
import warnings

import numpy as np
from scipy.io import loadmat
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor

import shapes
from isodask import Isomap, SNNIsomap


def noisy(shape, count, outliers, jitter, seed):
    random = np.random.default_rng(seed)
    if shape in ("s-curve", "helix"):
        rows, truth = getattr(shapes, shape.replace("-", "_"))(count, random)
    else:
        rows, truth = shapes.roll(count, random, hole=shape == "roll with a hole")
    rows = shapes.with_outliers(rows + random.normal(0, jitter, rows.shape), outliers, random)
    if shape == "roll in 50-D":
        rows = rows @ np.linalg.qr(random.normal(size=(50, 3)))[0].T
    return rows, truth


def after_lof(rows):
    return Isomap().fit(rows[LocalOutlierFactor().fit_predict(rows) == 1]).transform(rows)


def repairs(draws):
    cases = [
        ("roll", count, outliers, jitter)
        for count in (1000, 2000, 5000)
        for outliers, jitter in ((0.01, 0), (0.05, 0), (0.2, 0), (0, 0.5), (0, 0.7))
    ]
    cases += [(s, 2000, 0.1, 0) for s in ("s-curve", "roll with a hole", "helix", "roll in 50-D")]
    print("| shape | rows | outliers | jitter | SNN-Isomap | Isomap | LOF + Isomap | AUC |")
    for case in cases:
        scores, areas = [], []
        for seed in draws:
            rows, truth = noisy(*case, seed)
            model = SNNIsomap().fit(rows)
            results = model.embedding_, Isomap().fit_transform(rows), after_lof(rows)
            scores.append([shapes.residual_variance(result, truth) for result in results])
            if case[2]:
                areas.append(
                    roc_auc_score(np.arange(len(rows)) >= len(truth), model.outlier_score_)
                )
        cells = [f"{np.median(s):.4f} ({(s < 0.05).sum()})" for s in np.transpose(scores)]
        area = f"{np.median(areas):.2f}" if areas else ""
        print(
            f"| {case[0]} | {case[1]} | {case[2]:.0%} | {case[3]} | {' | '.join(cells)} | {area} |"
        )


def loop(shape, count, noise, seed):
    """Rows, and the angle of those on the loop, which come first."""
    random = np.random.default_rng(seed)
    angle = 2 * np.pi * random.random(count)
    rows = np.c_[np.cos(angle), np.sin(angle), random.random(count) * (shape == "cylinder")]
    if shape == "circle with a tail":
        length = random.uniform(1, 4)
        tail = 1 + length * random.random(int(count * length / (2 * np.pi)))
        rows = np.vstack([rows, np.outer(tail, [1, 0, 0])])
    return rows + random.normal(0, noise, rows.shape), angle


def is_closed(coordinates, angle):
    """No step round the loop jumps across half of the picture."""
    path = coordinates[np.argsort(angle)]
    steps = np.linalg.norm(path - np.roll(path, 1, axis=0), axis=1)
    return steps.max() < 0.5 * np.ptp(path, axis=0).max()


def closed_counts(loops):
    """How many loops Isomap keeps closed, and how many of those SNN-Isomap does."""
    closed = [
        (rows, angle) for rows, angle in loops if is_closed(Isomap().fit_transform(rows), angle)
    ]
    return len(closed), sum(is_closed(SNNIsomap().fit_transform(r), angle) for r, angle in closed)


def harm(draws, coil):
    print("\n| loop | closed by Isomap | of those, by SNN-Isomap |")
    for shape in ("circle", "circle with a tail", "cylinder"):
        sizes = [(count, noise) for count in (300, 1000) for noise in (0.01, 0.05, 0.1)]
        counts = closed_counts(loop(shape, *size, seed) for size in sizes for seed in draws)
        print(f"| {shape} | {counts[0]} | {counts[1]} |")
    if coil:
        counts = closed_counts((rows, np.arange(72)) for rows in np.split(loadmat(coil)["X"], 20))
        print(f"| COIL-20 objects | {counts[0]} | {counts[1]} |")
    rows, labels = load_digits(return_X_y=True)
    for kind in (Isomap, SNNIsomap):
        accuracy = cross_val_score(
            KNeighborsClassifier(5), kind().fit_transform(rows), labels
        ).mean()
        print(f"digits, 5-NN after {kind.__name__}: {accuracy:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--coil", help="COIL20.mat, with the images in X")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(given.first_seed, given.first_seed + given.draws)
    repairs(seeds)
    harm(seeds, given.coil)
