"""Whole command against whole command: k = 10, d = 2, an empty store, all cores."""

import statistics
import tempfile

import numpy as np
from scipy.spatial import procrustes

import measure

_SCIKIT_LEARN = """import sys, numpy as np
from sklearn.manifold import Isomap
model = Isomap(n_neighbors=10, eigen_solver="arpack", n_jobs=-1)
np.save("theirs.npy", model.fit_transform(np.load(sys.argv[1])))"""
_measured = {}


def side_by_side(name, count, given, peer="scikit-learn"):
    """Our time is the median of five runs, and the peer's is one run."""
    if (name, count, peer) not in _measured:
        path = measure.make(name, count, given)
        ours = measure.embed(path, repeats=5)
        if peer == "tapkee":
            theirs = measure.tapkee(path, method="isomap")
        else:
            theirs = measure.python("-c", _SCIKIT_LEARN, path)
        disparity = procrustes(np.load("ours.npy"), np.load("theirs.npy"))[2]
        print(
            f"{name} {count}: {ours.seconds:.2f} s, {ours.peak / 1e6:.0f} MB; {peer} "
            f"{theirs.seconds:.1f} s, {theirs.peak / 1e6:.0f} MB; "
            f"{theirs.seconds / ours.seconds:.1f}x; disparity {disparity:.0e}\n"
            f"  {measure.stage_seconds(ours)}"
        )
        _measured[name, count, peer] = ours, theirs
    return _measured[name, count, peer]


def headline(given):
    for name in ("roll", "fashion", "gaussian"):
        side_by_side(name, 20_000, given)


def tapkee(given):
    side_by_side("roll", 10_000, given, "tapkee")


def scaling(given):
    for count in (2000, 5000, 10_000, 20_000):
        side_by_side("roll", count, given)


def extras(given):
    """What more dimensions and denoising add."""
    for name in ("roll", "noisy", "fashion", "gaussian"):
        path = measure.make(name, 20_000, given)
        plain, ten, snn = (
            measure.embed(path, *words, repeats=3).seconds
            for words in ([], ["-d", 10], ["--method", "snn-isomap"])
        )
        print(f"{name}: {plain:.2f} s; d = 10 {ten / plain:.2f}x; snn-isomap {snn / plain:.2f}x")


def dimensions(given):
    for name in ("roll", "fashion", "gaussian"):
        path = measure.make(name, 20_000, given)
        for dims, repeats in (2, 7), (10, 3), (50, 3):
            measure.beside_baseline(given, path, "-d", dims, repeats=repeats)


def branches(given):
    """Graphs that are thin in some parts and of high dimension in others, beside a plain cloud."""
    for name in ("gaussian", "tail", "thick-tail", "branches"):
        for count in (6000, 12_000, 24_000, 48_000):
            run = measure.embed(measure.make(name, count, given), repeats=3)
            print(f"{name} {count}: {run.seconds:.2f} s; {measure.stage_seconds(run)}")


def comparison(given):
    """The default `compare` of 10,000 rows of 16 features in five classes."""
    from sklearn.datasets import make_classification

    rows, labels = make_classification(
        10_000, 16, n_informative=8, n_redundant=4, n_classes=5, random_state=0
    )
    np.save("table.npy", rows)
    np.save("labels.npy", labels)
    for side in measure.sides(given):
        run = measure.isodask(
            "compare", "table.npy", "--labels", "labels.npy", "-o", "out", interpreter=side
        )
        stored = run.summary["store_bytes"] / 1e6
        print(f"{side}: {run.seconds:.0f} s, {run.peak / 1e6:.0f} MB, {stored:.0f} MB stored")


def start_up(given):
    help_ = statistics.median(measure.python("-m", "isodask", "--help").seconds for _ in range(5))
    print(f"--help: {help_:.2f} s")
    for name in ("roll", "fashion"):
        path = measure.make(name, 20_000, given)
        measure.embed(path)
        print(f"{name}, cached: {measure.embed(path, empty=False, repeats=5).seconds:.2f} s")


def without_kernels(*words, **options):
    with tempfile.TemporaryDirectory() as empty:
        return measure.isodask(*words, NUMBA_CACHE_DIR=empty, **options)


def first_run(given):
    for name, count in ("roll", 2000), ("roll", 20_000), ("fashion", 20_000):
        job = "embed", measure.make(name, count, given), "-o", "ours.npy"
        added = {side: [] for side in measure.sides(given)}
        for _ in range(3):
            for side, seconds in added.items():
                first = without_kernels(*job, interpreter=side)
                seconds.append(first.seconds - measure.isodask(*job, interpreter=side).seconds)
        medians = (f"{statistics.median(seconds):.1f} s" for seconds in added.values())
        print(f"{name} {count}: compiling adds", "; baseline ".join(medians))
    run = without_kernels("compile")
    print(f"isodask compile: {run.seconds:.0f} s, {run.peak / 1e6:.0f} MB in each process")


if __name__ == "__main__":
    measure.main(
        __doc__,
        [headline, tapkee, scaling, extras, dimensions, branches, comparison, start_up, first_run],
    )
