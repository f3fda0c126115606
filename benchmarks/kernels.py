"""In a warm process: small fits, transform, and shortest paths alone."""

import statistics
import time

import numpy as np
from scipy.sparse.csgraph import dijkstra
from sklearn import manifold
from sklearn.neighbors import kneighbors_graph

import measure
import shapes
from isodask import LLE, Isomap, LaplacianEigenmaps
from isodask_stages.graph import Edges, build_graph
from isodask_stages.paths.arranging import arrange, effort_for
from isodask_stages.paths.scipy_networkx import to_scipy
from isodask_stages.paths.sweep import Sweeper

PEER = {"n_neighbors": 10, "eigen_solver": "arpack", "n_jobs": -1}


def timed(work, *arguments, repeats=1):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work(*arguments)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def report(what, ours, theirs):
    print(f"{what}: {ours:.4f} s against {theirs:.4f} s, {theirs / ours:.2f}x")


def roll(count, seed=0):
    return shapes.roll(count, np.random.default_rng(seed))[0]


def estimators(given):
    """On so few rows, scikit-learn is quickest with one job."""
    pair = Isomap(), manifold.Isomap(**PEER | {"n_jobs": None})
    for count in (200, 500, 1000, 2000):
        report(
            f"fit_transform, {count}",
            *(timed(m.fit_transform, roll(count), repeats=21) for m in pair),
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


def all_paths(graph):
    sweeper = Sweeper(arrange(graph, effort_for(graph.size, graph.size), "float32"))
    for _ in sweeper.batches(np.arange(graph.size)):
        pass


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
            timed(all_paths, graph, repeats=3),
            theirs,
        )


if __name__ == "__main__":
    measure.main(__doc__, [estimators, local_methods, paths])
