"""In a warm process: small fits, transform, the paths stage alone, and the machine's limits."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn import manifold
from sklearn.neighbors import kneighbors_graph
from threadpoolctl import threadpool_limits

import measure
import shapes
from isodask import LLE, Isomap, LaplacianEigenmaps
from isodask.engine.budget import allowed_cores
from isodask_stages.graph import Edges, build_graph
from isodask_stages.paths.scipy_networkx import to_scipy
from isodask_stages.paths.sweep import Sweeper, arrange
from isodask_stages.triangle import Triangle

PEER = {"n_neighbors": 10, "eigen_solver": "arpack", "n_jobs": -1}


def timed(work, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def report(what, ours, theirs):
    print(f"{what}: {ours:.3f} s against {theirs:.3f} s, {theirs / ours:.1f}x")


def roll(count, seed=0):
    return shapes.roll(count, np.random.default_rng(seed))[0]


def estimators(given):
    pair = Isomap(), manifold.Isomap(**PEER)
    for count in (500, 2000):
        report(
            f"fit_transform, {count}",
            *(timed(m.fit_transform, roll(count), repeats=9) for m in pair),
        )
    fitted = [model.fit(roll(10_000)) for model in pair]
    report(
        "transform, 10,000 on 10,000",
        *(timed(m.transform, roll(10_000, 1), repeats=3) for m in fitted),
    )


def local_methods(given):
    rows = roll(50_000)
    for pair in (
        (LLE(), manifold.LocallyLinearEmbedding(**PEER)),
        (LaplacianEigenmaps(), manifold.SpectralEmbedding(**PEER)),
    ):
        report(
            f"{type(pair[0]).__name__}, 50,000",
            *(timed(m.fit_transform, rows, repeats=3) for m in pair),
        )


def whole_triangle(graph):
    sweeper, triangle = (
        Sweeper(arrange(graph, graph.size, "float32")),
        Triangle(graph.size, graph.size),
    )
    places = np.arange(graph.size, dtype=np.int32)
    for first, last in map(triangle.span, range(triangle.blocks)):
        sweeper.squared_block(places[first:last], places[first:])


def paths(given):
    """One core, in memory, with the layout's time. SciPy's is scaled up from 1,000 sources."""
    random, size = np.random.default_rng(0), 20_000
    angle = 2 * np.pi * (np.arange(size) + random.random(size)) / size
    inputs = {
        "roll": roll(size),
        "ring": np.c_[np.cos(angle), np.sin(angle)],
        "hubs": random.normal(size=(size, 100)),
    }
    for name, rows in inputs.items():
        entries = kneighbors_graph(rows, 10, mode="distance").tocoo()
        graph = build_graph(size, Edges(entries.row, entries.col, entries.data))
        theirs = timed(dijkstra, to_scipy(graph), True, np.arange(0, size, 20)) * 20
        report(
            f"{name} (largest degree {graph.degrees().max()})",
            timed(whole_triangle, graph, repeats=3),
            theirs,
        )


def limits(given):
    """The machine's rates on all cores, beside those of the stages on 20,000 rows."""
    cores, square = allowed_cores(), np.ones((4096, 4096), np.float32)
    with threadpool_limits(cores):
        gemm = 4096**3 / timed(np.matmul, square, square + 1, repeats=5) / 1e9
    block, files = np.ones(2**22, np.float32), [Path(f"block{i}") for i in range(48)]
    with ThreadPoolExecutor(cores) as pool:

        def rate(work):
            return len(files) * block.nbytes / timed(lambda: list(pool.map(work, files))) / 1e9

        source = np.ones((len(files), block.size), np.float32)
        copy = rate(lambda file: source[files.index(file)].copy().size)
        write, read = rate(block.tofile), rate(lambda file: np.fromfile(file, np.uint8).size)
    sync = len(files) * block.nbytes / timed(os.sync) / 1e9
    print(
        f"GEMM {gemm:.0f} G multiply-adds/s; GB/s: copy {copy:.1f}, write {write:.2f}, read "
        f"{read:.1f}, flush {sync:.1f}"
    )
    stored = 4 * Triangle(20_000, 20_000).entries / 1e9
    for name in ("roll", "fashion", "gaussian"):
        run = measure.embed(measure.make(name, 20_000, given), repeats=3)
        seconds = {stage["name"]: stage["seconds"] for stage in run.summary["stages"]}
        passes = len(list(Path(".isodask").glob("eigen-*/0/product")))
        products = 20_000**2 / 2 * run.summary["features"] / 1e9
        print(
            f"{name}: neighbors {products / seconds['neighbors']:.0f} G/s; paths "
            f"{stored / seconds['paths']:.2f} GB/s; eigen "
            f"{passes * stored / seconds['eigen']:.1f} GB/s in {passes} passes"
        )


if __name__ == "__main__":
    measure.main(__doc__, [estimators, local_methods, paths, limits])
