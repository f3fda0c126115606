"""Write the models, the pickles and the store that `test_released.py` opens.

Run it once for each release, with that release installed: `python write.py RELEASE.zip`.
`.ci/check-platforms` also runs it on each platform.
"""

import pickle
import shutil
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial import distance

from isodask import LLE, PCA, Isomap, SNNIsomap, SupervisedIsomap, manifold
from isodask.commands import cli
from isodask.settings.methods import METHODS

#: The layouts need a library to be fitted, but not to place new rows.
_LIBRARIES = {"tsne": "openTSNE", "umap": "umap"}
#: Each model's input and options.
JOBS = {
    **{method: f"rows.npy --labels labels.npy --method {method}" for method in METHODS},
    "landmarks": "rows.npy --landmarks 20",
    "radius": "rows.npy --radius 2.5",
    "manhattan-mds": "rows.npy --method mds --metric manhattan",
    "denoised": "rows.npy --method snn-isomap --point-threshold 0.6",
    "scaled-pca": "rows.npy --method pca --scale standard --missing median",
    "precomputed": "distances.npy --metric precomputed",
    "sparse-cosine": "sparse.npz --metric cosine --scale standard",
    "sparse-pca": "sparse.npz --method pca --scale standard",
    "components": "rows.npy --normalize l2 --pca 3",
    "mahalanobis": "rows.npy --metric mahalanobis",
    "correlation": "rows.npy --metric correlation --method le",
    "negative-braycurtis": "rows.npy --metric signed_braycurtis --method mds",
    "rooted": "rows.npy --method diffusion --root 1",
}


def estimators():
    return {
        "default": Isomap(),
        "given-k": Isomap(n_neighbors=7, n_landmarks=20),
        "function": Isomap(metric=distance.cityblock),
        "denoised": SNNIsomap(point_threshold=0.6),
        "supervised": SupervisedIsomap(),
        "lle": LLE(),
        "pca": PCA(scale="standard"),
        "drop-in": manifold.Isomap(n_neighbors=8, p=1),
        "drop-in-mds": manifold.MDS(init="classical_mds"),
        "drop-in-classical": manifold.ClassicalMDS(),
        "drop-in-lle": manifold.LocallyLinearEmbedding(),
        "drop-in-spectral": manifold.SpectralEmbedding(),
    }


def isodask(words):
    if cli.run(words.split()):
        sys.exit(f"Failed: isodask {words}")


def write_inputs():
    labels = np.arange(70) % 3
    rows = np.random.default_rng(0).normal(size=(70, 4)) * [2, 1, 0.7, 0.4] + np.eye(3, 4)[labels]
    np.save("labels.npy", labels[:60])
    for prefix, part in ("", rows[:60]), ("new-", rows[60:]):
        np.save(f"{prefix}rows.npy", part)
        np.save(f"{prefix}distances.npy", distance.cdist(part, rows[:60]))
        sparse.save_npz(f"{prefix}sparse.npz", sparse.csr_array(np.pad(part, ((0, 0), (0, 16)))))


def write_pickles():
    rows, labels, new = map(np.load, ("rows.npy", "labels.npy", "new-rows.npy"))
    for name, estimator in estimators().items():
        estimator.fit(rows, labels)
        Path(f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        np.savez(f"{name}.npz", own=estimator.embedding_, placed=estimator.transform(new))


if __name__ == "__main__":
    archive = Path(sys.argv[1]).resolve().with_suffix("")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        for name, job in JOBS.items():
            if name in _LIBRARIES and not find_spec(_LIBRARIES[name]):
                continue
            isodask(f"embed {job} -o {name}.npy --save-model {name}.model")
            isodask(f"transform {name}.model new-{job.split()[0]} -o {name}-placed.npy")
        write_pickles()
        shutil.rmtree(".isodask")
        isodask("embed rows.npy -o isomap.npy --store store")
        shutil.make_archive(str(archive), "zip")
