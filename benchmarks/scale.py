"""Large inputs, clusters and faults."""

import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial import procrustes

import measure
import shapes

# The fault rounds are those of the tests.
sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
import clusters
from support import ROOT


def show(what, run):
    disk = run.summary["store_bytes"] / 1e9
    print(
        f"{what}: {run.seconds:.1f} s, {run.peak / 1e6:.0f} MB, {disk:.2f} GB stored\n  "
        f"{measure.stage_seconds(run)}"
    )


def all_of_fashion(given):
    np.save("all.npy", measure.fashion(given.fashion))
    show("70,000 images, exact", measure.embed("all.npy", "--memory", "4GB"))


def million(given):
    landmarks = "--landmarks", 256, "--memory", "3GB"
    for name, count, method in [
        ("roll", 10**5, "isomap"),
        ("roll", 10**6, "isomap"),
        ("noisy", 10**6, "snn-isomap"),
    ]:
        path, clean = (
            measure.make(name, count, given),
            count if name == "roll" else int(count / 1.05),
        )
        run = measure.embed(
            path, *landmarks, "--method", method, repeats=3 if name == "roll" else 1
        )
        truth = shapes.roll(clean, np.random.default_rng(0))[1]
        show(f"{method}, {name}, {count:,}", run)
        print(
            "  residual variance against the truth "
            f"{shapes.residual_variance(np.load('ours.npy'), truth):.1e}"
        )
        if count == 10**5:
            theirs = measure.tapkee(path, method="l-isomap", landmark_ratio=256 / count)
            print(f"  tapkee {theirs.seconds:.1f} s, {theirs.seconds / run.seconds:.1f}x")


def landmarks(given):
    path, found = measure.make("roll", 20_000, given), []
    for words in [], ["--landmarks", 500]:
        measure.embed(path, *words)
        found.append(np.load("ours.npy"))
    print(f"500 landmarks against exact, 20,000 rows: disparity {procrustes(*found)[2]:.1e}")


def comparisons(given):
    from sklearn.datasets import make_classification

    rows, labels = make_classification(10_000, 16, n_informative=10, n_classes=8, random_state=0)
    np.savez("classes.npz", rows=rows, labels=labels)
    for path, label in (ROOT / "data" / "wine.data", 1), ("classes.npz", "labels"):
        show(Path(path).name, measure.isodask("compare", path, "--label", label, "-o", "study"))


def workers(given):
    path, seconds = measure.make("fashion", 40_000, given), []
    for count in (1, 2):
        with clusters.Cluster(count) as cluster:
            measure.embed(measure.make("fashion", 5000, given), "--scheduler", cluster.address)
            show(
                f"{count} one-core workers",
                run := measure.embed(path, "--scheduler", cluster.address),
            )
        seconds.append(run.seconds)
    print(f"two against one: {seconds[0] / seconds[1]:.2f}x")


def faults(given):
    job, random = ("embed", measure.make("roll", 4000, given)), np.random.default_rng(0)
    measure.isodask(*job, "--store", "undisturbed", "-o", "undisturbed.npy")
    rounds, rewritten = Counter(), Counter()
    with clusters.Cluster() as cluster:
        for fault in random.choice(clusters.FAULTS, 100).tolist():
            rewritten[fault] += clusters.disturb(
                cluster, job, "struck", fault, random, "undisturbed"
            )
            rounds[fault] += 1
            shutil.rmtree("struck")
    for fault, count in rounds.items():
        print(
            f"{fault}: {count} rounds with the undisturbed result; {rewritten[fault]} finished "
            "blocks rewritten"
        )


if __name__ == "__main__":
    measure.main(__doc__, [all_of_fashion, million, landmarks, comparisons, workers, faults])
