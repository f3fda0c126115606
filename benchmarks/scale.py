"""Large inputs, clusters and faults."""

import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from scipy.spatial import procrustes

import critical_path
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
    measure.beside_baseline(given, measure.make("fashion", 70_000, given), repeats=1)


def exact_roll(given):
    show(
        "Roll, 250,000, exact",
        measure.embed(measure.make("roll", 250_000, given), "--memory", "2GB"),
    )


def exact_million(given):
    """It takes most of an hour on two cores. The run is killed once, inside its pass."""
    job = "embed", measure.make("roll", 10**6, given), "-o", "ours.npy"
    shutil.rmtree(".isodask", ignore_errors=True)
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "isodask", *map(str, job)]) as process:
        while len(list(Path(".isodask").glob("eigen-*/*/product"))) < 100:
            assert process.poll() is None
            time.sleep(2)
        peak = psutil.Process(process.pid).memory_info().rss
        process.kill()
    print(f"killed after {time.perf_counter() - started:.0f} s, at {peak / 1e6:.0f} MB")
    show("resumed", run := measure.isodask(*job, empty=False))
    print(
        " ",
        *(f"{s['name']} {s['blocks_reused']}/{s['blocks']} reused" for s in run.summary["stages"]),
    )
    in_steps = sum(stage["seconds"] for stage in run.summary["stages"])
    critical_path.replay(".isodask", 128, outside=run.seconds - in_steps)
    exact = np.load("ours.npy")
    show("256 landmarks", run := measure.embed(job[1], "--landmarks", 256))
    disparity = procrustes(exact, np.load("ours.npy"))[2]
    print(f"  disparity {disparity:.1e}, estimated as {run.summary['landmark_error']:.1e}")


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
    measure.main(
        __doc__,
        [all_of_fashion, exact_roll, million, comparisons, workers, faults],
        [exact_million],
    )
