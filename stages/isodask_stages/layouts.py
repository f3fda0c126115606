"""t-SNE and UMAP: their libraries lay out our neighbours, and never see the rows."""

import threading
import warnings
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.neighbors.lists import NeighborLists

#: For UMAP and unknown code. numba's default pool aborts if two threads use it at once.
ONE_AT_A_TIME = threading.Lock()
#: A Gaussian has next to no weight beyond so many times its perplexity in neighbours.
LISTED_FOR_A_PERPLEXITY = 3
#: In units of the usual distance to a neighbour. It stands for one that a short list lacks.
_FAR = 1e15


class Neighborhoods(NamedTuple):
    """Lists as both libraries can take them."""

    vertices: Array
    distances: Array

    @classmethod
    def of(cls, lists: NeighborLists) -> "Neighborhoods":
        """Both search for each row's bandwidth from 1, and UMAP does so in float32."""
        is_listed = lists.is_listed()
        distances = lists.distances / np.median(lists.distances[is_listed & (lists.distances > 0)])
        themselves = np.arange(len(distances), dtype=np.int32)[:, None]
        return cls(np.where(is_listed, lists.vertices, themselves), np.minimum(distances, _FAR))


def start_from(coordinates: Array, seed: int) -> Array:
    """The bulk of each axis runs from 0 to 1, and far rows are drawn in, so that they do not crowd
    the others together. A little noise parts equal places, and makes an axis of zeros random."""
    low, high = np.quantile(coordinates, [0.01, 0.99], axis=0)
    start = (coordinates - low) / np.where(high > low, high - low, 1)
    return start.clip(-0.1, 1.1) + np.random.default_rng(seed).normal(0, 1e-3, start.shape)


def tsne(near: Neighborhoods, start: Array, perplexity: float, seed: int, threads: int) -> Array:
    from openTSNE import TSNE, affinity, initialization, nearest_neighbors

    perplexity = min(perplexity, near.vertices.shape[1] / LISTED_FOR_A_PERPLEXITY)
    index = nearest_neighbors.PrecomputedNeighbors(near.vertices, near.distances)
    affinities = affinity.PerplexityBasedNN(None, perplexity, n_jobs=threads, knn_index=index)
    dims = start.shape[1]
    repulsion = "auto" if dims <= 2 else "bh"  # Its FFT stops at two dimensions.
    model = TSNE(dims, negative_gradient_method=repulsion, n_jobs=threads, random_state=seed)
    start = initialization.rescale(start - start.mean(axis=0))
    return np.array(model.fit(affinities=affinities, initialization=start))


def umap(near: Neighborhoods, start: Array, min_dist: float, seed: int, threads: int) -> Array:
    from umap.umap_ import UMAP

    # It lists each row as its own first neighbour, and takes fewer neighbours than rows.
    size, dims = start.shape
    vertices = np.c_[np.arange(size, dtype=np.int32), near.vertices[:, : size - 2]]
    distances = np.c_[np.zeros(size), near.distances[:, : size - 2]].astype(np.float32)
    model = UMAP(
        n_neighbors=vertices.shape[1],
        n_components=dims,
        min_dist=min_dist,
        init=start,
        precomputed_knn=(vertices, distances),
        random_state=seed,
        n_jobs=1,
    )
    if "compatibility_layout" in model.get_params():  # From 0.6, a seeded layout can use threads.
        model.set_params(compatibility_layout=False, n_jobs=threads)
    with ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "precomputed_knn")  # That it cannot place new rows.
        return model.fit_transform(start).astype(float)
