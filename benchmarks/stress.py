"""Metric and non-metric MDS, and PCoA by Bray–Curtis, beside scikit-learn, vegan and a baseline."""

import shutil
import subprocess
import time

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist

import measure
import shapes

_FIT = """import sys, time, numpy as np
from {module} import manifold
rows = np.load(sys.argv[1]).astype(float)
model = manifold.MDS(init="classical_mds", metric_mds={is_metric})
model.fit(rows[:100])
started = time.perf_counter()
model.fit(rows)
print(time.perf_counter() - started, model.stress_, model.n_iter_)"""
_VEGAN = """suppressMessages(library(vegan))
set.seed(1)
cat(metaMDS(read.csv("table.csv", header = FALSE), autotransform = FALSE, trace = 0)$stress)"""


def scikit_learn(given):
    """Our time is the median of five runs, and scikit-learn's is one. Neither counts imports."""
    for is_metric, count in (True, 5000), (False, 2000):
        path = measure.make("components", count, given)

        def fit(module, is_metric=is_metric, path=path):
            run = measure.python("-c", _FIT.format(module=module, is_metric=is_metric), path)
            return tuple(map(float, run.output.split()))

        before = [fit("isodask") for _ in range(3)]
        theirs = fit("sklearn")
        ours = sorted([*before, fit("isodask"), fit("isodask")])[2]
        print(
            f"metric_mds={is_metric}, {count} rows: {ours[0]:.2f} s; "
            f"scikit-learn {theirs[0]:.1f} s; {theirs[0] / ours[0]:.0f}x; "
            f"stress {ours[1] / theirs[1] - 1:+.4%}; "
            f"iterations {ours[2]:.0f} and {theirs[2]:.0f}"
        )


def vegan(given):
    """On --abundances. It needs R with vegan."""
    if not (given.abundances and shutil.which("Rscript")):
        print("Skipped: it needs --abundances and Rscript.")
        return
    from isodask.readers import read_table
    from isodask.settings.groups import Reading

    table = read_table(given.abundances, Reading(transpose=True)).features
    np.savetxt("table.csv", table[:], delimiter=",")
    words = "--method", "nmds", "--metric", "braycurtis"
    ours = measure.embed("table.csv", *words, repeats=5)
    started = time.perf_counter()
    theirs = subprocess.run(["Rscript", "-e", _VEGAN], capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - started
    print(f"{ours.seconds:.1f} s, stress {ours.summary['stress']:.4f}")
    print(
        f"vegan: {seconds:.1f} s, stress {float(theirs.stdout):.4f}; {seconds / ours.seconds:.1f}x"
    )
    by_seed = [measure.embed("table.csv", *words, "--seed", seed) for seed in range(1, 11)]
    print("Other seeds:", *(f"{run.summary['stress']:.4f}" for run in by_seed))


def _communities(count):
    path = f"communities-{count}.npz"
    sparse.save_npz(path, shapes.communities(count, np.random.default_rng(0)), compressed=False)
    return path


def pcoa(given):
    path = _communities(10_000)
    np.save("dense.npy", sparse.load_npz(path).toarray())
    words = "--method", "mds", "--metric", "braycurtis"
    measure.beside_baseline(given, path, *words)
    measure.beside_baseline(given, "dense.npy", *words, repeats=1)


def _stress(dissimilarities, coordinates, by_rank):
    distances = pdist(coordinates)
    disparities = dissimilarities
    if by_rank:
        distances = distances[np.argsort(dissimilarities)]
        disparities = isotonic_regression(distances).x
    return np.linalg.norm(distances - disparities) / np.linalg.norm(distances)


def landmarks(given):
    """The stress is over all pairs, by SciPy, which takes 12 GB."""
    for name in "components", "gaussian50":
        path = measure.make(name, 20_000, given)
        dissimilarities = pdist(np.load(path))
        for method in "stress-mds", "nmds":
            stresses = []
            for words in [], ["--landmarks", 1024]:
                run = measure.embed(path, "--method", method, *words)
                stresses.append(_stress(dissimilarities, np.load("ours.npy"), method == "nmds"))
                print(
                    name, method, *words, f"{run.seconds:.1f} s, {run.peak / 1e6:.0f} MB;",
                    f"stress {stresses[-1]:.5f}, in the summary {run.summary['stress']:.5f};",
                    run.summary["iterations"], "iterations",
                )  # fmt: skip
            print(f"  {stresses[1] / stresses[0] - 1:+.2%}")


def large(given):
    jobs = [
        (_communities(100_000), "nmds", "--metric", "braycurtis", "--landmarks", 1024),
        (measure.make("components", 80_000, given), "nmds"),
    ]
    for path, *words in jobs:
        run = measure.embed(path, "--method", *words, "--memory", "2GB")
        stored = run.summary["store_bytes"] / 1e9
        print(path, *words, f"{run.seconds:.0f} s, {run.peak / 1e6:.0f} MB, {stored:.1f} GB stored")


if __name__ == "__main__":
    measure.main(__doc__, [scikit_learn, vegan, pcoa, landmarks, large])
