"""The affinities of `SpectralEmbedding`, among its training rows and from new rows to those."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from isodask.engine.runner import Runner
from isodask.estimators.base import fitting_job
from isodask.estimators.classes import ESTIMATORS
from isodask.inputs.chunks import stack
from isodask.inputs.stored_lists import Query
from isodask.recipes.input.training import TrainingData
from isodask.recipes.methods import points_for
from isodask.recipes.neighbors.search import nearest, with_index
from isodask_stages.arrays import Array, Rows, dense, is_sparse


def _nearest_others(rows: Array, count: int, n_jobs: int | None) -> Array:
    """rows × count. Identical rows are not merged, since each has its own affinities."""
    if not count:
        return np.empty((len(rows), 0), np.int32)
    estimator = ESTIMATORS["le"](n_components=1, n_jobs=n_jobs).set_params(n_neighbors=count)
    with fitting_job(estimator, rows, None) as job:

        def search(run: Runner, data: TrainingData) -> Array:
            points = with_index(run, points_for(run, data, job.settings, merge=False))
            return nearest(run, points, Query(count)).vertices()

        job.if_like_distances = None
        return job.execute(search)


def _connectivity(rows: Array, count: int, n_jobs: int | None) -> Any:
    """As `kneighbors_graph` with `include_self`."""
    size = len(rows)
    listed = np.c_[np.arange(size, dtype=np.int32), _nearest_others(rows, count - 1, n_jobs)]
    starts = np.arange(size + 1) * count
    return sparse.csr_matrix((np.ones(listed.size), listed.ravel(), starts), shape=(size, size))


@dataclass
class Affinity:
    """One of scikit-learn's, with its parameters settled."""

    kind: Any
    training: Rows
    n_neighbors: int
    gamma: float
    n_jobs: int | None

    def among_training_rows(self) -> Any:
        if self.kind == "nearest_neighbors":
            linked = _connectivity(self.training, self.n_neighbors, self.n_jobs)
            return 0.5 * (linked + linked.T)
        if self.kind == "precomputed_nearest_neighbors":
            linked = self.from_rows(self.training)
            return 0.5 * (linked + linked.T)
        if self.kind == "rbf":
            return rbf_kernel(self.training, gamma=self.gamma)
        if self.kind == "precomputed":
            return self.training
        return self.kind(self.training)

    def from_rows(self, rows: Rows) -> Any:
        """rows × training rows."""
        if self.kind in ("nearest_neighbors", "precomputed_nearest_neighbors"):
            metric = "euclidean" if self.kind == "nearest_neighbors" else "precomputed"
            search = NearestNeighbors(
                n_neighbors=self.n_neighbors, metric=metric, n_jobs=self.n_jobs
            )
            return search.fit(self.training).kneighbors_graph(rows)
        if self.kind == "rbf":
            return rbf_kernel(rows, self.training, gamma=self.gamma)
        if self.kind == "precomputed":
            return rows
        size = self.training.shape[0]
        rows = sparse.csr_array(rows) if is_sparse(self.training) else dense(rows)
        return sparse.csr_array(self.kind(stack([self.training, rows])))[size:, :size]
