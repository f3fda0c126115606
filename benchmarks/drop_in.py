"""`isodask.manifold` beside `sklearn.manifold`, each in a process of its own."""

import measure

_START = """import sys, time, numpy as np
from {} import manifold
rows = np.load(sys.argv[1]).astype(float)
manifold.Isomap(n_neighbors=10).fit(rows[:1200]).dist_matrix_
started = time.perf_counter()
{}
print(time.perf_counter() - started)"""


def _side_by_side(title, path, code):
    """Our time is the median of three runs, and scikit-learn's is one. Neither counts imports."""
    runs = [measure.python("-c", _START.format("isodask", code), path) for _ in range(3)]
    ours = sorted(float(run.output) for run in runs)[1]
    theirs = float(measure.python("-c", _START.format("sklearn", code), path).output)
    print(f"{title}: {ours:.2f} s; scikit-learn {theirs:.1f} s; {theirs / ours:.1f}x")


def geodesics(given):
    for name in ("roll", "gaussian", "fashion"):
        code = "manifold.Isomap(n_neighbors=10, n_jobs=-1).fit(rows).dist_matrix_"
        _side_by_side(f"dist_matrix_, {name}", measure.make(name, 10_000, given), code)


def metrics(given):
    for metric in ("correlation", "braycurtis", "chebyshev"):
        code = f"manifold.Isomap(n_neighbors=10, n_jobs=-1, metric={metric!r}).fit(rows)"
        _side_by_side(metric, measure.make("fashion", 5000, given), code)


def trustworthiness(given):
    code = "manifold.trustworthiness(rows, rows[:, :2])"
    for name in ("roll", "gaussian50"):
        run = measure.python(
            "-c", _START.format("isodask", code), measure.make(name, 50_000, given)
        )
        print(f"{name}, 50,000 rows: {float(run.output):.0f} s, {run.peak / 1e6:.0f} MB")


if __name__ == "__main__":
    measure.main(__doc__, [geodesics, metrics, trustworthiness])
