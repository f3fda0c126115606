"""Single cells, from counts to a map, beside scanpy. `--scanpy` is a Python that has it."""

import anndata
import numpy as np
from scipy import sparse
from scipy.spatial import procrustes

import measure

_SCANPY = """
import time, numpy as np, scanpy
cells, times = scanpy.read_h5ad("cells.h5ad"), [time.perf_counter()]
scanpy.pp.normalize_total(cells)
scanpy.pp.log1p(cells)
times.append(time.perf_counter())
scanpy.pp.pca(cells, 50)
times.append(time.perf_counter())
scanpy.pp.neighbors(cells, n_neighbors=11)
print("normalize, pca, neighbors:", *np.diff([*times, time.perf_counter()]).round(1))
np.save("components.npy", cells.obsm["X_pca"])
"""


def counts(cells, genes, filled):
    """Each cell mixes 40 programs of falling strength, and has a depth of its own."""
    random = np.random.default_rng(0)
    base = random.normal(0, 1.5, genes).astype(np.float32)
    strengths = 0.5 / np.sqrt(np.arange(1, 41))[:, None]
    programs = (random.normal(size=(40, genes)) * strengths).astype(np.float32)

    def rates(count):
        shares = np.exp(base + random.normal(size=(count, 40)).astype(np.float32) @ programs)
        return shares * (random.lognormal(0, 0.4, (count, 1)) / shares.mean(axis=1)[:, None])

    sample, levels = rates(100), np.geomspace(0.03, 0.3, 40)
    level = np.interp(filled, [1 - np.exp(-each * sample).mean() for each in levels], levels)
    parts = (random.poisson(level * rates(1000)) for _ in range(cells // 1000))
    return sparse.vstack([sparse.csr_matrix(part.astype(np.float32)) for part in parts])


def from_counts(given):
    matrix = counts(100_000, 20_000, 0.05)
    print(f"{matrix.shape}, {matrix.nnz / np.prod(matrix.shape):.1%} filled")
    anndata.AnnData(matrix).write_h5ad("cells.h5ad")
    del matrix
    words = "--normalize", "counts", "--pca", 50, "--landmarks", "auto", "--memory", "4GB"
    run = measure.embed("cells.h5ad", *words)
    print(f"isodask: {run.seconds:.0f} s, {run.peak / 1e6:.0f} MB; {measure.stage_seconds(run)}")
    print("  {landmarks} landmarks, error {landmark_error:.1e}".format(**run.summary))
    if given.scanpy:
        ours = np.load("ours.npy")
        run = measure.python("-c", _SCANPY, interpreter=given.scanpy)
        print(f"scanpy: {run.seconds:.0f} s, {run.peak / 1e6:.0f} MB; {run.output}")
        measure.embed("components.npy", "--landmarks", 2048)
        print(
            "disparity from the map of its components: "
            f"{procrustes(ours, np.load('ours.npy'))[2]:.1e}"
        )


if __name__ == "__main__":
    measure.main(__doc__, [from_counts])
