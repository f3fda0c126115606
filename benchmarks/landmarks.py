"""Landmark solutions against exact ones: their error, its estimate, and `auto`."""

import warnings

import numpy as np
from scipy.spatial import procrustes

import measure
import shapes
from isodask import Isomap


def clusters(count, random):
    """Six clusters, of which the largest has 300 times the rows of the smallest."""
    shares = np.array([300, 100, 30, 10, 3, 1]) / 444
    members = random.choice(6, count, p=shares)
    return 6 * random.normal(size=(6, 10))[members] + random.normal(size=(count, 10))


def table(count, random):
    """Skewed, correlated measurements."""
    factors = random.normal(size=(count, 4)) * [3, 2, 1.2, 0.7]
    return np.exp(factors @ random.normal(size=(4, 16)) / 8) + random.normal(size=(count, 16)) / 5


def inputs(given, count, seed):
    random, images = np.random.default_rng(seed), measure.fashion(given.fashion)
    return {
        "roll": shapes.roll(count, random)[0],
        "images": images[random.permutation(len(images))[:count]],
        "table": table(count, random),
        "clusters": clusters(count, random),
    }


def compare(rows, models):
    """Each model with its disparity from the exact result. They share one store."""
    with measure.scratch_folder():
        exact = Isomap(store="store").fit_transform(rows)
        for model in models:
            found = model.set_params(store="store").fit_transform(rows)
            yield model, procrustes(exact, found)[2]


def errors(given):
    """The median over five seeds, on 20,000 rows."""
    named = inputs(given, 20_000, 0) | {"images": measure.fashion(given.fashion)[:20_000]}
    for name, rows in named.items():
        models = [Isomap(n_landmarks=m, random_state=s) for m in (256, 1024) for s in range(5)]
        found = np.array([(error, m.landmark_error_ / error) for m, error in compare(rows, models)])
        for count, (error, ratio) in zip((256, 1024), found.reshape(2, 5, 2).mT, strict=True):
            print(
                f"{name}, {count}: disparity {np.median(error):.1e}, at most {error.max():.1e}; "
                f"the estimate is {ratio.min():.1f} to {ratio.max():.1f} times it"
            )


def auto(given):
    """Five draws of each kind of input, with 12,000 rows."""
    tolerances, found = (1e-3, 1e-4, 1e-5), []
    for seed in range(1, 6):
        for name, rows in inputs(given, 12_000, seed).items():
            models = [
                Isomap(n_landmarks="auto", tolerance=t, random_state=seed) for t in tolerances
            ]
            runs = [(m.summary_["landmarks"], e / m.tolerance) for m, e in compare(rows, models)]
            print(name, *(f"{count or 'exact'}: {share:.2f}" for count, share in runs), sep=" | ")
            found.append([share for _, share in runs])
    for tolerance, shares in zip(tolerances, np.transpose(found), strict=True):
        print(f"{tolerance:g}: {(shares <= 2).sum()} of {len(shares)} within twice the tolerance")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure.main(__doc__, [errors, auto])
