"""Data and drivers that many tests share."""

import contextlib
import gzip
import io
import json
import pickle
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from sklearn.datasets import make_swiss_roll

from isodask.commands import cli
from isodask.settings.methods import METHODS
from isodask_stages.thresholds import THRESHOLDS, SizeThresholds
from platforms import interpreter_of

ROOT = Path(__file__).parent.parent
#: Those whose map hardly moves with the rounding. A layout is chaotic.
STEADY_METHODS = [name for name, method in METHODS.items() if method.family != "layout"]
COMMAND = [sys.executable, "-m", "isodask"]


def roll(count=600, seed=0):
    """Rows of a Swiss roll, and their true coordinates on it."""
    rows, angle = make_swiss_roll(count, random_state=seed)
    length = (angle * np.sqrt(1 + angle**2) + np.arcsinh(angle)) / 2
    return rows, np.c_[length, rows[:, 1]]


def noisy_roll(count=1200, share=0.1, seed=0):
    rows, truth = roll(count, seed)
    strays = np.random.default_rng(seed).uniform(rows.min(0), rows.max(0), (int(share * count), 3))
    return np.vstack([rows, strays]), truth


def cloud(count=200, features=6, seed=0):
    """Its axes have clearly different variances."""
    return np.random.default_rng(seed).normal(size=(count, features)) * 0.8 ** np.arange(features)


def cloud_with_tails(count, tails=1, thickness=0.001, seed=0):
    """Half the rows in a cloud of ten dimensions, and half along thin curves that leave it."""
    random = np.random.default_rng(seed)
    parts = [random.normal(size=(count // 2, 10))]
    for _ in range(tails):
        along = random.random(count // 2 // tails)
        plane = np.linalg.qr(random.normal(size=(10, 2)))[0].T
        curve = np.c_[2 + 10 * along, 2 * np.sin(3 * along)] @ plane
        parts.append(curve + thickness * random.normal(size=curve.shape))
    return np.vstack(parts)


def classed(count=150, features=5, classes=3, gap=1.5, seed=0):
    labels = np.arange(count) % classes
    return cloud(count, features, seed) + gap * np.eye(classes, features)[labels], labels


def star(arms, rows_on_an_arm, growth, seed=0):
    """Straight arms at right angles, each a little longer than the last. So all its leading
    eigenvalues are nearly equal."""
    jitter = np.random.default_rng(seed).uniform(-0.3, 0.3, (arms, rows_on_an_arm))
    places = (np.arange(1, rows_on_an_arm + 1) + jitter) * (1 + growth * np.arange(arms))[:, None]
    return np.vstack([np.zeros(arms), *map(np.outer, places, np.eye(arms))])


def disparity(one, other):
    return procrustes(one, other)[2]


def misfit(coordinates, truth):
    return 1 - np.corrcoef(pdist(coordinates[: len(truth)]), pdist(truth))[0, 1] ** 2


def assert_same_axes(found, expected, tolerance=1e-6):
    """Equal, up to each axis's sign."""
    flipped = found * np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(flipped, expected, atol=tolerance * abs(expected).max())


def unpickled(model):
    """A copy of it through a pickle, and those of our names that the pickle holds."""
    named = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(f"{module}.{name}")
            return super().find_class(module, name)

    copy = Watching(io.BytesIO(pickle.dumps(model))).load()
    return copy, {name for name in named if "isodask" in name}


class Result(NamedTuple):
    status: int
    out: str
    err: str


def isodask(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = cli.run(list(map(str, words)))
    return Result(status, out.getvalue(), err.getvalue())


def summary_of(*words):
    result = isodask(*words, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def refusal_of(*words):
    result = isodask(*words)
    assert (result.status, result.out) == (2, ""), result
    return result.err


def statuses(summary):
    return {stage["name"]: stage["status"] for stage in summary["stages"]}


def start(*words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes | options)


@contextlib.contextmanager
def suspended(process):
    interpreter = interpreter_of(process)
    interpreter.suspend()
    try:
        yield
    finally:
        if process.poll() is None:
            interpreter.resume()


def write_csv(path, rows, **columns):
    import pandas as pd

    pd.DataFrame(rows).add_prefix("x").assign(**columns).to_csv(path, index=False)


def as_if_large(contracted=True):
    """Small inputs take the paths of large ones: many chunks, bands and blocks, float32 paths,
    and iterative solvers. Only a graph that is not mostly contracted gets paths in 16 bits."""
    small = SizeThresholds(
        chunk_values=2**13,
        tile_rows=64,
        band_rows=64,
        branches=2,
        indexed_vertices=100,
        indexed_queries=64,
        indexed_new_rows=1,
        contracted_vertices=0 if contracted else 10**6,
        thorough_sources=0,
        whole_vertices=0,
        quantised_vertices=0,
        narrowed_vertices=0,
        starting_landmarks=32,
        block_entries=0,
        task_sources=32,
        scatter_side=1,
        dense_component=50,
        tried_vertices=64,
        held_vertices=64,
    )
    return mock.patch.multiple(THRESHOLDS, **vars(small))


def cells(count=300, genes=120, kinds=3, seed=0):
    """Counts whose depth varies far more than their kinds do, and the kinds."""
    random, labels = np.random.default_rng(seed), np.arange(count) % kinds
    programs = np.exp(random.normal(-2.5, 1, genes) + random.normal(0, 0.8, (kinds, genes)))
    return random.poisson(programs[labels] * np.exp(random.normal(0.5, 0.8, (count, 1)))), labels


def write_10x(name, counts, genes, kinds=None, prefix="", suffix=""):
    from scipy import io as scipy_io
    from scipy import sparse

    scipy_io.mmwrite(matrix := io.BytesIO(), sparse.coo_array(counts.T))
    kinds = kinds or ["Gene Expression"] * len(genes)
    files = {
        "matrix.mtx": matrix.getvalue(),
        "features.tsv": "".join(
            f"E\t{g}\t{k}\n" for g, k in zip(genes, kinds, strict=True)
        ).encode(),
        "barcodes.tsv": "".join(f"cell{i}\n" for i in range(len(counts))).encode(),
    }
    (folder := Path(name)).mkdir()
    for file, content in files.items():
        (folder / f"{prefix}{file}{suffix}").write_bytes(
            gzip.compress(content) if suffix else content
        )
    return folder
