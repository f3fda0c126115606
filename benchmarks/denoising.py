"""SNN-Isomap with its defaults, beside plain Isomap and LOF + Isomap: repairs, and harm."""

import argparse
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.io import loadmat
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor

import measure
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


def repairs(draws, given):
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


def show_errors(name, make, draws, **options):
    """`make` gives rows, and the number of clean ones. The truth is Isomap on those alone."""
    errors, areas = [], []
    for seed in draws:
        rows, count = make(np.random.default_rng(seed))
        truth, model = Isomap(**options).fit_transform(rows[:count]), SNNIsomap(**options).fit(rows)
        results = model.embedding_, Isomap(**options).fit_transform(rows)
        errors.append([shapes.residual_variance(result, truth) for result in results])
        areas.append(roc_auc_score(np.arange(len(rows)) >= count, model.outlier_score_))
    cells = [f"{np.median(each):.3f} ({(each < 0.05).sum()})" for each in np.transpose(errors)]
    print(f"| {name} | {' | '.join(cells)} | {np.median(areas):.3f} |", flush=True)


def spoiled(rows, spoil, share, random):
    return spoil(rows, share, random), len(rows)


def rendered(parameters, spoil, random):
    return spoiled(shapes.rendered(500 * parameters, parameters, random)[0], spoil, 0.08, random)


def thick_roll(dims, random):
    return spoiled(shapes.thick_roll(6000, dims, random), shapes.with_blends, 0.05, random)


def coil_objects(given):
    return loadmat(given.coil)["X"].reshape(20, 72, -1)


def hard_cases(draws, given):
    print("\n| input | SNN-Isomap | Isomap | AUC |")
    for share in (0.05, 0.15) if given.faces else ():
        make = partial(spoiled, loadmat(given.faces)["dataY"].T, shapes.with_blends, share)
        show_errors(f"Faces, {share:.0%} blends", make, draws, n_neighbors=6, n_components=3)
    for dims, spoil in product((2, 3), (shapes.with_blends, shapes.with_speckles)):
        name = f"Rendered, {dims} parameters, {spoil.__name__.replace('_', ' ')}"
        show_errors(name, partial(rendered, dims, spoil), draws, n_components=dims)
    kinds = "40% of all rows outliers", "50% of all rows outliers", "a bridge of 30 rows"
    for kind in (*kinds, "density falling tenfold", "one turn"):
        show_errors(f"Roll, {kind}", partial(shapes.hard_roll, kind), draws)
    for dims in (3, 4, 5):
        name = f"Roll of {dims} dimensions, 5% blends"
        show_errors(name, partial(thick_roll, dims), draws, n_components=dims)
    counts = {"normalize": "counts", "n_pca": 20}
    show_errors("Cells on one path, 6% doublets", shapes.cells_with_doublets, draws, **counts)
    if given.coil:
        objects = iter(coil_objects(given))

        def with_six_blends(random):
            return spoiled(next(objects), shapes.with_blends, 6 / 72, random)

        show_errors("A COIL-20 object, six blends", with_six_blends, range(20), n_neighbors=4)


def clean_inputs(given):
    digits, images = load_digits(), measure.fashion(given.fashion)

    def some_digits(random):
        classes = random.choice(10, random.integers(2, 11), replace=False)
        return digits.data[np.isin(digits.target, classes)]

    def some_objects(random):
        return np.vstack(random.choice(coil_objects(given), random.integers(1, 21), replace=False))

    inputs = {
        "Digits, 2 to 10 classes": some_digits,
        "Fashion-MNIST, 2,000 images": lambda random: random.choice(images, 2000, replace=False),
        "A tree": shapes.tree,
        "A sheet with a separate cluster": shapes.sheet_and_cluster,
        "Rendered, 3 parameters": lambda random: shapes.rendered(1500, 3, random)[0],
    }
    if given.faces:
        faces = loadmat(given.faces)["dataY"].T
        inputs["Faces, 500 to 698"] = lambda r: r.choice(faces, r.integers(500, 699), replace=False)
    return inputs | ({"COIL-20, 1 to 20 objects": some_objects} if given.coil else {})


def clean_data(draws, given):
    print("\n| clean input | draws left as plain Isomap |")
    for name, make in clean_inputs(given).items():
        fits = (SNNIsomap().fit(make(np.random.default_rng(seed))) for seed in draws)
        print(f"| {name} | {sum(not fit.summary_['denoise']['applied'] for fit in fits)} |")


def loop(shape, count, noise, seed):
    """Rows, and the angle of those on the loop, which come first."""
    random = np.random.default_rng(seed)
    angle = 2 * np.pi * random.random(count)
    height = {"cylinder": 1, "wide cylinder": 2}.get(shape, 0)
    rows = np.c_[np.cos(angle), np.sin(angle), height * random.random(count)]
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


def loops(draws, given):
    print("\n| loop | closed by Isomap | of those, by SNN-Isomap |")
    for shape in ("circle", "circle with a tail", "cylinder", "wide cylinder"):
        sizes = product((150, 250) if shape == "wide cylinder" else (300, 1000), (0.01, 0.05, 0.1))
        counts = closed_counts(loop(shape, *size, seed) for size in sizes for seed in draws)
        print(f"| {shape} | {counts[0]} | {counts[1]} |")
    if given.coil:
        counts = closed_counts((rows, np.arange(72)) for rows in coil_objects(given))
        print(f"| COIL-20 objects | {counts[0]} | {counts[1]} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (repairs, hard_cases, clean_data, loops)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=3000)
    parser.add_argument("--coil", help="COIL20.mat, with the images in X")
    parser.add_argument("--faces", help="the Isomap faces as .mat, in the columns of dataY")
    parser.add_argument("--fashion", type=Path, default=measure.FASHION)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in given.parts or parts:
        parts[name](range(given.first_seed, given.first_seed + given.draws), given)
