"""Whether the assessment, `tune` and novelty say what is true, and what they cost."""

import warnings
from collections import Counter

import numpy as np
from scipy.stats import kstest
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

import measure
import shapes
from isodask import PCA, Isomap, assess

DRAWS = 20
#: A map of a roll is wrong from this residual variance against the true distances.
WRONG = 0.05


def draws(name):
    """Each case has seeds of its own."""
    return [np.random.default_rng([draw, *name.encode()]) for draw in range(DRAWS)]


def verdicts(given):
    clean = {
        "roll": lambda random: (shapes.roll(random.integers(1500, 3000), random)[0], 2),
        "sphere": lambda random: (shapes.sphere(random.integers(800, 3000), 2, random), 3),
        "torus": lambda random: (shapes.torus(random.integers(800, 3000), random), 3),
    }
    for name, make in clean.items():
        found = []
        for rows, dims in map(make, draws(name)):
            found.append(assess(Isomap(n_components=dims), rows).attrs["assessment"])
        stable, trusted = (sum(each[key] for each in found) for key in ("stable", "trusted"))
        print(f"clean {name}: {stable} stable, {trusted} trusted")
    for cause in "strays", "sparse":
        headlines = Counter()
        for rows, _, _ in folded_rolls(cause):
            headlines[rows.attrs["assessment"]["verdict"].partition(".")[0]] += 1
        print(f"folded by {cause}: {dict(headlines)}")


def folded_rolls(cause):
    """Assessed rows, their features and their true places. Rolls are drawn until enough fold."""
    random, count = draws(cause)[0], 0
    while count < DRAWS:
        if cause == "sparse":
            features, truth = shapes.roll(random.integers(250, 1000), random)
        else:
            features, truth = shapes.roll(random.integers(1200, 3000), random)
            features = shapes.with_outliers(features, 10 ** random.uniform(-2.5, -1), random)
        rows = assess(Isomap(), features)
        if shapes.residual_variance(rows[["dim1", "dim2"]].to_numpy(), truth) > WRONG:
            count += 1
            yield rows, features, truth


def each_row(given):
    """A row is folded over others if most of its ten nearest in the map lie over 10 away on the
    sheet, which is 90 by 21."""
    areas, gaps = [], []
    for rows, features, truth in folded_rolls("strays"):
        places = rows[["dim1", "dim2"]].to_numpy()
        near = NearestNeighbors(n_neighbors=10).fit(places[: len(truth)]).kneighbors()[1]
        is_folded = np.median(np.linalg.norm(truth[near] - truth[:, None], axis=2), axis=1) > 10
        if is_folded.any():
            areas.append(roc_auc_score(is_folded, -rows["trustworthiness"][: len(truth)]))
        theirs = trustworthiness(features, places, n_neighbors=10)
        gaps.append(abs(rows["trustworthiness"].mean() - theirs))
    print(f"AUC in {len(areas)} draws: median {np.median(areas):.3f}, least {min(areas):.3f}")
    print(f"{sum(area >= 0.95 for area in areas)} reach 0.95")
    print(f"largest gap from scikit-learn's score: {max(gaps):.1e}")


def tuned(rows):
    np.save("in.npy", rows)
    return measure.isodask("tune", "in.npy").summary


def tuning(given):
    def error(k, rows, truth):
        return shapes.residual_variance(Isomap(n_neighbors=k).fit_transform(rows), truth)

    random, right, right_in_part, count = draws("jitter")[0], 0, 0, 0
    while count < DRAWS:
        rows, truth = shapes.roll(random.integers(1200, 3000), random)
        rows += random.normal(0, random.uniform(0.3, 0.6), rows.shape)
        if min(error(k, rows, truth) for k in (4, 6, 8, 10)) < WRONG:
            count += 1
            k, part = tuned(rows)["suggested_k"], slice(len(rows) * 4 // 5)
            right += error(k, rows, truth) < WRONG
            right_in_part += error(k, rows[part], truth[part]) < WRONG
    print(f"jittered rolls: {right} unrolled, {right_in_part} on four fifths of the rows")
    found = [tuned(shapes.joined_clusters(random)) for random in draws("joined")]
    print(f"joined clusters: no k is stable in {sum(not each['stable'] for each in found)}")


def dimension_of(rows):
    return assess(PCA(n_components=1), rows).attrs["assessment"]["intrinsic_dimension"]


def dimensions(given):
    """The noise has a sixth of the shape's root mean square radius, over all 30 columns."""
    cases = {
        "ring": (1, lambda count, random: shapes.sphere(count, 1, random)),
        "sphere": (2, lambda count, random: shapes.sphere(count, 2, random)),
        "torus": (2, shapes.torus),
    }
    for dims in range(1, 6):
        cases[f"cube {dims}"] = dims, lambda count, random, dims=dims: random.random((count, dims))
    for name, (truth, make) in cases.items():
        plain = noisy = 0
        for random in draws(f"dimension of {name}"):
            rows = make(random.integers(800, 3000), random)
            plain += dimension_of(rows) == truth
            wide = measure.rotated(rows / np.sqrt(rows.var(axis=0).sum()), 30, random)
            noisy += dimension_of(wide + random.normal(0, 0.03, wide.shape)) == truth
        print(f"{name}: right in {plain}, and with noise in {noisy}")
    digits = load_digits().data
    found = [dimension_of(random.permutation(digits)[:1500]) for random in draws("digits")]
    print(f"digits: null in {found.count(None)}")
    found = [dimension_of(shapes.unlike_clusters(random)) for random in draws("unlike")]
    print(f"unlike clusters: null in {found.count(None)}")


def novelty(given):
    """Each draw leaves one digit out of the training rows."""
    features, digits = load_digits(return_X_y=True)
    for model in Isomap(), PCA(), PCA(n_components=20):
        means, distances, shortfalls = [], [], []
        for draw, random in enumerate(draws("novelty")):
            is_other = digits == draw % 10
            is_new = is_other | (random.random(len(digits)) < 0.3)
            found = model.fit(features[~is_new]).novelty(features[is_new])
            usual = found[~is_other[is_new]]
            means.append(usual.mean())
            distances.append(kstest(usual, "uniform").statistic)
            near = NearestNeighbors(n_neighbors=10).fit(features[~is_new])
            plain = near.kneighbors(features[is_new])[0].mean(axis=1)
            ours, theirs = (roc_auc_score(is_other[is_new], each) for each in (found, plain))
            shortfalls.append(theirs - ours)
        print(
            f"{model}: mean {np.mean(means):.3f}; Kolmogorov distance {np.median(distances):.3f}, "
            f"at most {max(distances):.3f}; AUC short by {np.median(shortfalls):.4f}, at most "
            f"{max(shortfalls):.4f}"
        )


def cost(given):
    path = measure.make("fashion", 20_000, given)
    plain, assessed = (measure.embed(path, *words, repeats=3) for words in ([], ["--assess"]))
    print(f"{plain.seconds:.1f} s plain, {assessed.seconds:.1f} s with --assess")
    print(f"  {assessed.peak / 1e6:.0f} MB; {measure.stage_seconds(assessed)}")


def million(given):
    path = measure.make("components", 10**6, given)
    for words in [], ["--assess"]:
        run = measure.embed(path, "--landmarks", "auto", "--memory", "4GB", *words)
        print(*words, f"{run.seconds:.0f} s, {run.peak / 1e6:.0f} MB; {measure.stage_seconds(run)}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure.main(__doc__, [verdicts, each_row, tuning, dimensions, novelty, cost], [million])
