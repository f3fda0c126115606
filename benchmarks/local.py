"""Spectral embedding, LLE and its variants, diffusion maps and UMAP, each beside its peer."""

import re
from pathlib import Path

import numpy as np
from sklearn.manifold import trustworthiness

import measure

_FIT = """import sys, time, numpy as np
from {module} import manifold
rows = np.load(sys.argv[1]).astype(float)
model = manifold.{model}.set_params(n_jobs=-1)
model.fit(rows[:500])
started = time.perf_counter()
np.save("{module}.npy", model.fit_transform(rows))
print(time.perf_counter() - started)"""
_DIFFMAP = """import sys, time, numpy as np, scanpy as sc
sc.settings.n_jobs = -1
def embed(rows):
    cells = sc.AnnData(rows)
    sc.pp.neighbors(cells, n_neighbors=15, use_rep="X")
    searched = time.perf_counter()
    sc.tl.diffmap(cells, n_comps=16)
    return time.perf_counter() - searched
rows = np.load(sys.argv[1])
embed(rows[:10_000])  # It compiles.
started = time.perf_counter()
print(embed(rows), time.perf_counter() - started)"""
_UMAP = """import sys, numpy as np, umap
np.save("theirs.npy", umap.UMAP({}).fit_transform(np.load(sys.argv[1])))"""
#: Runs one of scikit-learn's examples, with a t-SNE that does nothing, and times its other fits.
_EXAMPLE = """import time, warnings, matplotlib, numpy as np
from {module} import manifold
matplotlib.use("agg")
warnings.simplefilter("ignore")
seconds = 0.0
def timed(fit_transform):
    def call(*arguments):
        global seconds
        started = time.perf_counter()
        coordinates = fit_transform(*arguments)
        seconds += time.perf_counter() - started
        return coordinates
    return call
for name in "Isomap", "LocallyLinearEmbedding", "MDS", "SpectralEmbedding":
    kind = getattr(manifold, name)
    kind.fit_transform = timed(kind.fit_transform)
class NoTSNE:
    def __init__(self, **_): pass
    def fit_transform(self, X, y=None): return np.random.rand(len(X), 2)
manifold.TSNE = NoTSNE
exec(open("example.py").read(), {{}})
print(seconds)"""


def _beside_scikit_learn(path, model):
    """Our time is the median of three runs, and scikit-learn's is one. Neither counts imports."""

    def fit(module):
        return float(measure.python("-c", _FIT.format(module=module, model=model), path).output)

    before = fit("isodask")
    theirs = fit("sklearn")
    ours = sorted([before, fit("isodask"), fit("isodask")])[1]
    found, expected = np.load("isodask.npy"), np.load("sklearn.npy")
    found *= np.sign((found * expected).sum(axis=0))
    error = (np.linalg.norm(found - expected, axis=0) / np.linalg.norm(expected, axis=0)).max()
    print(f"{model}, {path}: {ours:.2f} s; {theirs:.1f} s; {theirs / ours:.1f}x; error {error:.0e}")


def spectral(given):
    ten = "SpectralEmbedding(n_neighbors=10)"
    _beside_scikit_learn(measure.make("components", 40_000, given), ten)
    _beside_scikit_learn(measure.make("components", 10_000, given), "SpectralEmbedding()")
    _beside_scikit_learn(measure.make("roll", 50_000, given), ten)


def lle(given):
    path = measure.make("roll", 20_000, given)
    for method in "standard", "hessian", "modified", "ltsa":
        _beside_scikit_learn(path, f"LocallyLinearEmbedding(n_neighbors=12, method={method!r})")


def diffusion(given):
    """Our whole command, against scanpy's two calls once they are compiled."""
    path = measure.make("components", 250_000, given)
    ours = measure.embed(path, "--method", "diffusion", "-k", 14, "-d", 15)
    print(f"{ours.seconds:.1f} s, {ours.peak / 1e6:.0f} MB; {measure.stage_seconds(ours)}")
    if given.scanpy:
        theirs = measure.python("-c", _DIFFMAP, path, interpreter=given.scanpy)
        solving, seconds = map(float, theirs.output.split())
        print(f"scanpy: {seconds:.0f} s, {solving:.0f} s in diffmap; {seconds / ours.seconds:.1f}x")


def million(given):
    path = measure.make("components", 1_000_000, given)
    run = measure.embed(path, "--method", "diffusion", "-d", 15, "--memory", "4GB")
    print(f"{run.seconds:.0f} s, {run.peak / 1e6:.0f} MB; {measure.stage_seconds(run)}")


def umap(given):
    """Whole processes. The trustworthiness is of ten neighbours, among 10,000 of the rows."""
    path = measure.make("components", 100_000, given)
    rows = np.load(path)[:10_000]

    def show(title, run, file):
        trust = trustworthiness(rows, np.load(file)[:10_000], n_neighbors=10)
        print(f"{title}: {run.seconds:.1f} s, {run.peak / 1e6:.0f} MB, trustworthiness {trust:.4f}")

    for _ in range(2):  # The first time, umap-learn may fill its cache of compiled code.
        show("isodask", measure.embed(path, "--method", "umap"), "ours.npy")
        for options in "", "compatibility_layout=False":
            show(
                f"UMAP({options})", measure.python("-c", _UMAP.format(options), path), "theirs.npy"
            )


def examples(given):
    """From --examples, a folder that holds scikit-learn's."""
    for name in "plot_compare_methods", "plot_lle_digits", "plot_manifold_sphere":
        source = next(given.examples.rglob(f"{name}.py")).read_text()
        seconds = {}
        for module in "isodask", "sklearn":
            imports = f"from {module} import manifold\nfrom sklearn import datasets"
            text = re.sub(r"from sklearn import manifold.*", imports, source)
            Path("example.py").write_text(text.replace("sklearn.manifold", f"{module}.manifold"))
            runs = [measure.python("-c", _EXAMPLE.format(module=module)) for _ in range(3)]
            seconds[module] = sorted(float(run.output.split()[-1]) for run in runs)[1]
        ours, theirs = seconds.values()
        print(f"{name}: {ours:.2f} s; scikit-learn {theirs:.2f} s; {theirs / ours:.1f}x")


if __name__ == "__main__":
    measure.main(__doc__, [spectral, lle, diffusion, umap], [million, examples])
