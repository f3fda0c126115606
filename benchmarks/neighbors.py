"""The neighbour search, and inputs that are awkward for it."""

import numpy as np
from scipy import sparse

import measure
from measure import beside_baseline

_SCIKIT_LEARN = """import time, numpy as np
from sklearn.decomposition import PCA
rows, started = np.load("wide.npy"), time.perf_counter()
PCA(2).fit_transform(rows)
print(time.perf_counter() - started)"""


def large(given):
    beside_baseline(
        given, measure.make("components", 250_000, given), "--landmarks", 512, repeats=1
    )
    beside_baseline(
        given,
        measure.make("fashion", 70_000, given),
        "--landmarks",
        32,
        repeats=1,
        stage="neighbors",
    )


def nothing_to_skip(given):
    beside_baseline(
        given, measure.make("gaussian50", 50_000, given), "--landmarks", 32, stage="neighbors"
    )


def rotated_roll(given):
    for name in ("rotated", "roll"):
        beside_baseline(given, measure.make(name, 50_000, given), "--landmarks", 256)


def interleaved_classes(given):
    for count in (15_000, 60_000, 240_000):
        np.save("labels.npy", np.arange(count) % 3)
        options = "--method", "s-isomap", "--labels", "labels.npy", "--landmarks", 256
        beside_baseline(given, measure.make("roll", count, given), *options, repeats=1)


def sparse_ties(given):
    """Five entries a row among 50,000 columns, so that most pairs of rows have none in common."""
    random = np.random.default_rng(0)
    places = np.repeat(np.arange(20_000), 5), random.integers(50_000, size=100_000)
    for name, values in {"ones": np.ones(100_000), "reals": 0.5 + random.random(100_000)}.items():
        sparse.save_npz(f"{name}.npz", sparse.csr_array((values, places)))
        for metric in ("euclidean", "cosine"):
            beside_baseline(given, f"{name}.npz", "--metric", metric, "--landmarks", 64)


def wide_pca(given):
    np.save("wide.npy", np.random.default_rng(0).normal(size=(400, 200_000)))
    for _ in range(3):
        ours, theirs = (
            measure.embed("wide.npy", "--method", "pca"),
            measure.python("-c", _SCIKIT_LEARN),
        )
        print(
            f"{ours.seconds:.2f} s, {ours.peak / 1e6:.0f} MB; scikit-learn {theirs.seconds:.2f} s, "
            f"of which {float(theirs.output):.2f} s to fit, {theirs.peak / 1e6:.0f} MB"
        )


def growth(given):
    for count in (100_000, 250_000, 500_000, 1_000_000):
        path = measure.make("components", count, given)
        beside_baseline(given, path, "--landmarks", "auto", "--memory", "4GB", repeats=1)


if __name__ == "__main__":
    parts = large, nothing_to_skip, rotated_roll, interleaved_classes, sparse_ties, wide_pca, growth
    measure.main(__doc__, parts)
