"""Whole commands, each in a process of its own, and the inputs that the benchmarks share."""

import argparse
import gzip
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

import shapes
from isodask.store.temporary import disk_folder

FASHION = "/usr/share/datasets/fashion-mnist"
# A child's peak memory counts its parent's at the fork, so a small process starts each command.
_LAUNCH = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    peak: int
    output: str

    @property
    def summary(self):
        return json.loads(self.output)


def python(*words, interpreter=sys.executable, **environment):
    command = [sys.executable, "-c", _LAUNCH, interpreter, *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, last = done.stdout.rstrip().rpartition("\n")
    return Run(float(last.split()[0]), int(last.split()[1]), output)


def isodask(*words, empty=True, **environment):
    if empty:
        shutil.rmtree(".isodask", ignore_errors=True)
    return python("-m", "isodask", *words, "--json", **environment)


def embed(path, *words, repeats=1, **options):
    """The run of median time. Its coordinates are in ours.npy."""
    runs = [isodask("embed", path, "-o", "ours.npy", *words, **options) for _ in range(repeats)]
    return sorted(runs)[repeats // 2]


def sides(given):
    """The Pythons to time: this one, and the baseline's if there is one."""
    return [sys.executable, *filter(None, [given.baseline])]


def beside_baseline(given, path, *words, repeats=3, stage=None):
    """Print the median time of a command or of one stage, and the baseline's. They take turns."""
    runs = []
    for _ in range(repeats):
        runs.append([embed(path, *words, interpreter=side) for side in sides(given)])

    def seconds(run):
        stages = {each["name"]: each["seconds"] for each in run.summary["stages"]}
        return stages[stage] if stage else run.seconds

    ours, *theirs = (sorted(side, key=seconds)[repeats // 2] for side in zip(*runs, strict=True))
    against = [f"; baseline {seconds(r):.2f} s, {seconds(r) / seconds(ours):.2f}x" for r in theirs]
    print(path, *words, f"{stage or 'whole'}: {seconds(ours):.2f} s" + "".join(against))
    stored = ours.summary["store_bytes"] / 1e6
    print(f"  {ours.peak / 1e6:.0f} MB, {stored:.0f} MB stored; {stage_seconds(ours)}")
    if ours.summary["landmark_error"]:
        print("  {landmarks} landmarks, error {landmark_error:.1e}".format(**ours.summary))


def tapkee(path, **options):
    script = f"""import numpy as np, tapkee
np.save("theirs.npy", tapkee.embed(np.load({str(path)!r}).T, num_neighbors=10, **{options!r}))"""
    return python("-c", script)


def stage_seconds(run):
    return ", ".join(f"{stage['name']} {stage['seconds']:.2f}" for stage in run.summary["stages"])


def fashion(folder):
    files = (folder / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k"))
    data = b"".join(gzip.decompress(file.read_bytes())[16:] for file in files)
    return np.frombuffer(data, np.uint8).reshape(-1, 784)


def shifted_components(images, count):
    """The images in 15 shifts of up to two pixels, on their first 50 principal components: up to a
    million rows that are shaped like single-cell data."""
    mean = images.mean(axis=0)
    axes = np.linalg.eigh(np.cov(images[:20_000].T))[1][:, ::-1][:, :50].astype(np.float32)
    shifts = sorted(itertools.product(range(-2, 3), repeat=2), key=lambda shift: np.hypot(*shift))
    moved = (np.roll(images.reshape(-1, 28, 28), shift, (1, 2)) for shift in shifts[:15])
    rows = np.vstack([(part.reshape(-1, 784) - mean).astype(np.float32) @ axes for part in moved])
    return rows[np.random.default_rng(0).permutation(len(rows))[:count]]


def rotated(rows, features, random):
    return rows @ np.linalg.qr(random.normal(size=(features, rows.shape[1])))[0].T


def make(name, count, given):
    """Write an input, and return its path."""
    random = np.random.default_rng(0)
    rows = {
        "roll": lambda: shapes.roll(count, random)[0],
        "noisy": lambda: shapes.with_outliers(
            shapes.roll(int(count / 1.05), random)[0], 0.05, random
        ),
        "gaussian": lambda: random.normal(size=(count, 10)),
        "gaussian50": lambda: random.normal(size=(count, 50)),
        "tail": lambda: shapes.cloud_with_tails(count, 1, 0.001, random),
        "thick-tail": lambda: shapes.cloud_with_tails(count, 1, 0.05, random),
        "branches": lambda: shapes.cloud_with_tails(count, 4, 0.01, random),
        "rotated": lambda: rotated(shapes.roll(count, random)[0], 12, random),
        "components": lambda: shifted_components(fashion(given.fashion), count),
        "fashion": lambda: fashion(given.fashion)[:count].astype(np.float32),
    }[name]()
    np.save(path := Path(f"{name}-{count}.npy"), rows)
    return path


def warm_up(given):
    """Compile the kernels, so that no timing includes that. A baseline may lack the command."""
    isodask("compile")
    if given.baseline:
        for name in ("fashion", "gaussian", "roll"):
            for words in [], ["--landmarks", 64]:
                embed(make(name, 9000, given), *words, interpreter=given.baseline)


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory(dir=disk_folder()) as folder, chdir(folder):
        yield


def main(about, parts, if_named=()):
    """Run the parts that are named on the command line, or else all of `parts`."""
    parser = argparse.ArgumentParser(description=about)
    known = {part.__name__: part for part in (*parts, *if_named)}
    parser.add_argument("parts", nargs="*", help=", ".join(known))
    parser.add_argument(
        "--fashion",
        type=lambda text: Path(text).resolve(),
        default=FASHION,
        help="the folder of Fashion-MNIST's IDX files (default: Debian's dataset-fashion-mnist)",
    )
    parser.add_argument(
        "--baseline",
        type=lambda text: Path(text).absolute(),
        help="the Python of an environment with another version of isodask, to time beside this",
    )
    parser.add_argument(
        "--scanpy",
        type=lambda text: Path(text).absolute(),
        help="the Python of an environment with scanpy",
    )
    parser.add_argument(
        "--abundances",
        type=lambda text: Path(text).absolute(),
        help="a table with a species in each row and a sample in each column",
    )
    parser.add_argument(
        "--examples",
        type=lambda text: Path(text).absolute(),
        default="/usr/share/doc/python-sklearn-doc",
        help="a folder with scikit-learn's examples (default: Debian's python-sklearn-doc)",
    )
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with scratch_folder():
        warm_up(given)
        for name in given.parts or [part.__name__ for part in parts]:
            print(f"\n## {name}")
            known[name](given)
