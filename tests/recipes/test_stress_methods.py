"""Metric and non-metric MDS, against scikit-learn, SciPy and closed forms."""

import json
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold

import oracle
from isodask import InputError, NonMetricMDS, RunError, StressMDS, assess, compare, load_model
from isodask.recipes.stress import descents
from isodask_stages.metrics import METRICS
from isodask_stages.thresholds import THRESHOLDS
from support import (
    as_if_large,
    classed,
    cloud,
    disparity,
    isodask,
    refusal_of,
    statuses,
    summary_of,
    write_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore:The map misses", "ignore:Row 701")
both = pytest.mark.parametrize("kind", [StressMDS, NonMetricMDS])
small_and_large = pytest.mark.parametrize("route", [nullcontext, as_if_large])


def true_stress(model, dissimilarities):
    return oracle.stress(dissimilarities, model.embedding_, isinstance(model, NonMetricMDS))


def with_gaps(dissimilarities, share=0.3):
    is_missing = np.random.default_rng(0).random(len(dissimilarities)) < share
    return np.where(is_missing, np.nan, dissimilarities)


@both
@small_and_large
def test_the_stress_is_kruskals_and_as_low_as_scikit_learns(kind, route):
    rows = cloud(150)
    rows = np.r_[rows, rows[:20], rows[:5]]
    with route():
        model = kind(n_init=3).fit(rows)
    assert model.stress_ == pytest.approx(true_stress(model, pdist(rows)), abs=2e-4)

    _, start = np.linalg.eigh(np.cov(rows.T))
    theirs, _ = manifold.smacof(
        cdist(rows, rows), metric=kind is StressMDS, init=rows @ start[:, -2:], n_init=1, eps=1e-8
    )
    margin = 1.001 if route is nullcontext else 1.01  # There, its starts see only 64 rows.
    assert model.stress_ < margin * oracle.stress(pdist(rows), theirs, kind is NonMetricMDS)
    variances = np.cov(model.embedding_.T)
    assert variances[0, 0] > variances[1, 1] and abs(variances[0, 1]) < 1e-9


@small_and_large
def test_with_many_ties_no_small_move_lowers_kruskals_stress(route):
    dissimilarities = np.ceil(pdist(cloud(90))).clip(max=3)
    with route():
        model = NonMetricMDS(metric="precomputed", n_init=1).fit(squareform(dissimilarities))
    assert model.stress_ == pytest.approx(true_stress(model, dissimilarities), abs=1e-6)

    def stress(flat):
        return oracle.stress(dissimilarities, flat.reshape(-1, 2), by_rank=True)

    polished = minimize(stress, model.embedding_.ravel(), method="L-BFGS-B", options={"maxiter": 3})
    assert polished.fun > model.stress_ - 1e-5


def test_nmds_recovers_a_map_from_the_order_of_its_distances():
    truth = cloud(80, 2)
    distorted = squareform(np.expm1(2 * pdist(truth)))
    model = NonMetricMDS(metric="precomputed").fit(distorted)
    assert disparity(model.embedding_, truth) < 1e-4 and model.stress_ < 1e-3
    assert (
        disparity(StressMDS(metric="precomputed", n_init=1).fit_transform(distorted), truth) > 0.1
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"precomputed", "signed_braycurtis"}))
def test_every_metric_gives_the_map_of_its_distances(metric):
    from sklearn.metrics import pairwise_distances

    random = np.random.default_rng(0)
    rows = random.random((40, 2 if metric == "haversine" else 30))
    if metric != "haversine":
        rows[:, 1:] *= rows[:, 1:] > 0.6
    if METRICS[metric].row_map in ("present", "some present"):
        distances = pdist(rows != 0, metric)
    elif metric in ("haversine", "nan_euclidean", "manhattan"):
        distances = squareform(pairwise_distances(rows, metric=metric), checks=False)
    else:
        distances = pdist(rows, metric)
    for kind in StressMDS, NonMetricMDS:
        model = kind(metric=metric, n_init=1).fit(rows)
        assert model.stress_ == pytest.approx(true_stress(model, distances), abs=1e-9)


@both
def test_sparse_and_shuffled_rows_give_the_same_map(kind):
    random = np.random.default_rng(0)
    rows = np.c_[np.ones(90), random.poisson(0.1, (90, 60))]
    order = random.permutation(90)
    expected = kind(metric="braycurtis", n_init=2).fit_transform(rows)
    found = kind(metric="braycurtis", n_init=2).fit(sparse.csr_array(rows[order]))
    assert found._model.chunks.shape.sparse
    np.testing.assert_array_equal(found.embedding_, expected[order])


def test_more_starts_find_a_lower_stress_and_the_summary_counts_them():
    np.save("in.npy", np.random.default_rng(0).normal(size=(40, 12)))
    words = "embed", "in.npy", "-o", "out.npy", "--method", "stress-mds"
    one, many = summary_of(*words, "--starts", 1), summary_of(*words)
    assert len(many["start_stresses"]) == 20 and many["start_stresses"][:1] == one["start_stresses"]
    assert many["stress"] <= min(many["start_stresses"]) < one["stress"]
    assert "only 1 of 2 starts" in isodask(*words, "--starts", 2).out

    np.save("in.npy", cloud(60, 2))
    easy = summary_of(*words, "-d", 3)
    assert easy["best_found"] == len(easy["start_stresses"]) == 4
    assert easy["stress"] < 1e-9 and easy["zero_dims"] == 1
    assert "--starts is not an option of isomap" in refusal_of(*words[:4], "--starts", 2)


@both
@small_and_large
def test_missing_distances_are_left_out(kind, route):
    truth = cloud(110, 2)
    dissimilarities = with_gaps(pdist(truth[:100]))
    with route(), pytest.warns(UserWarning, match=f"{np.isnan(dissimilarities).sum():,} pair"):
        model = kind(metric="precomputed", n_init=2).fit(squareform(dissimilarities))
    assert model.stress_ == pytest.approx(true_stress(model, dissimilarities), abs=3e-4)

    to_new = cdist(truth[100:], truth[:100])
    to_new[:, ::3] = np.nan
    assert disparity(np.r_[model.embedding_, model.transform(to_new)], truth) < 1e-4
    to_new[4] = np.nan
    with pytest.raises(InputError, match="no distance from row 5"):
        model.transform(to_new)


@both
def test_a_map_of_only_some_distances_has_the_least_stress_nearby(kind):
    dissimilarities = pdist(cloud(50))
    dissimilarities[pdist(np.arange(50)[:, None]) > 12] = np.nan
    with pytest.warns(UserWarning, match="have no distance"):
        model = kind(metric="precomputed", n_init=1).fit(squareform(dissimilarities))

    def stress(flat):
        return oracle.stress(dissimilarities, flat.reshape(-1, 2), kind is NonMetricMDS)

    # Metric MDS has the least raw stress, and its stress-1 is lower at another scale.
    start = min((model.embedding_.ravel() * by for by in np.linspace(1, 1.1, 200)), key=stress)
    assert minimize(stress, start, options={"maxiter": 5}).fun > stress(start) - 1e-5


def test_short_distances_alone_give_the_map_without_a_fold():
    truth = np.random.default_rng(0).random((300, 2))
    distances = cdist(truth, truth)
    with pytest.warns(UserWarning, match="have no distance"):
        model = StressMDS(metric="precomputed", n_init=1)
        found = model.fit_transform(np.where(distances < 0.25, distances, np.nan))
    assert disparity(found, truth) < 1e-8


def test_a_table_with_empty_cells_is_embedded_and_assessed():
    rows, labels = classed(60, 2, gap=4)
    pd.DataFrame(squareform(with_gaps(pdist(rows)))).add_prefix("s").to_csv("in.csv", index=False)
    np.save("labels.npy", labels)
    words = "embed", "in.csv", "-o", "out.npy", "--metric", "precomputed"
    assert "leave it out with --method stress-mds" in refusal_of(*words)
    more = "--method", "stress-mds", "--assess", "--evaluate", "--labels", "labels.npy"
    summary = summary_of(*words, *more)
    assert disparity(np.load("out.npy"), rows) < 1e-6
    assert summary["assessment"]["stable"] and summary["assessment"]["trustworthiness"] is None
    assert summary["evaluation"]["scores"][0]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (
            [(3, np.s_[4:]), (np.s_[4:], 3), (3, np.s_[:3]), (np.s_[:3], 3)],
            r"1 row\(s\), from row 4",
        ),
        ([(np.s_[:8], np.s_[8:]), (np.s_[8:], np.s_[:8])], "into 2 groups"),
        ([(2, 5)], "not symmetric"),
        ([(2, 2)], "diagonal"),
    ],
)
def test_gaps_that_leave_the_map_open_are_refused(cells, cause):
    matrix = squareform(pdist(cloud(20)))
    for cell in cells:
        matrix[cell] = np.nan
    with pytest.raises(InputError, match=cause):
        StressMDS(metric="precomputed").fit(matrix)


@both
def test_landmarks_come_near_the_least_stress_and_estimate_their_own(kind, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "tried_vertices", 200)
    rows = cloud(700)
    rows = np.r_[rows, np.repeat(rows[:1] + 1, 300, axis=0)]
    exact = kind(n_init=1).fit(rows)
    model = kind(n_init=1, n_landmarks=300).fit(rows)
    assert exact.stress_ < true_stress(model, pdist(rows)) < 1.02 * exact.stress_
    assert model.summary_["landmarks"] == 300 and model.summary_["stress_is_estimate"]
    assert model.stress_ == pytest.approx(true_stress(model, pdist(rows)), rel=0.05)


def test_a_new_row_goes_where_its_own_stress_is_least():
    rows, new = cloud(120), cloud(5, seed=1)
    model = StressMDS(metric="manhattan", n_init=1).fit(rows)
    for place, wanted in zip(model.transform(new), cdist(new, rows, "cityblock"), strict=True):

        def misfit(at, wanted=wanted):
            return ((cdist([at], model.embedding_)[0] - wanted) ** 2).sum()

        np.testing.assert_allclose(place, minimize(misfit, place).x, atol=2e-3)


@both
def test_a_row_beside_a_training_row_is_placed_beside_it_by_a_saved_model(kind):
    rows = cloud(150)
    kind(n_init=1).fit(rows).save("m")
    model = load_model("m")
    np.testing.assert_allclose(model.transform(rows + 1e-7), model.embedding_, atol=0.03)
    assert model.novelty(rows[:1] + 50) == 1


def test_too_few_rows_to_decide_the_map_are_said_to_be_so():
    with pytest.warns(UserWarning, match="Several unlike maps"):
        NonMetricMDS(3).fit(cloud(6))


def test_a_collapsed_map_is_said_to_be_so():
    rows, _ = classed(90, gap=40)
    with pytest.warns(UserWarning, match="has collapsed"):
        assert NonMetricMDS(n_init=1).fit(rows).stress_ < 1e-3
    verdict = assess(NonMetricMDS(n_init=1), rows).attrs["assessment"]["verdict"]
    assert verdict.startswith("Do not trust") and "StressMDS" in verdict
    assert not StressMDS(n_init=1).fit(rows).summary_["notes"]


@pytest.mark.parametrize("method", ["stress-mds", "nmds"])
def test_a_run_resumes_between_iterations_within_its_plan(method):
    np.save("in.npy", cloud(130))
    words = "embed", "in.npy", "-o", "out.npy", "--method", method, "--starts", 1
    advance = descents.advance_descent
    with as_if_large():
        plan = summary_of(*words, "--dry-run")
        whole = summary_of(*words, "--store", "whole", "--workers", 1)
        expected = np.load("out.npy")
        numbers = []

        def interrupted(problem, iteration) -> descents.Descent:
            numbers.append(iteration.number)
            if len(numbers) == 6:
                raise RunError("cut off")
            return advance(problem, iteration)

        with mock.patch.object(descents, "advance_descent", interrupted):
            assert isodask(*words).status == 1
            assert statuses(summary_of(*words))["stress"] == "resumed"
            assert set(statuses(summary_of(*words)).values()) == {"cached"}
    assert numbers == [*range(1, 7), *range(6, whole["iterations"] + 2)]
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert whole["store_bytes"] <= plan["disk"]


@both
def test_a_disk_with_no_room_for_the_pairs_gives_the_same_map(kind, monkeypatch):
    with as_if_large():
        expected = kind(n_init=1).fit_transform(cloud(80))
        monkeypatch.setattr("isodask.jobs.planning._OPTIONAL_SHARE", 0)
        np.testing.assert_array_equal(kind(n_init=1).fit_transform(cloud(80)), expected)


@both
def test_a_task_that_holds_the_pairs_gives_the_same_bits_on_any_threads(kind, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "tried_vertices", 64)
    one, several = (kind(n_init=1, n_jobs=jobs).fit_transform(cloud(1000)) for jobs in (1, 3))
    np.testing.assert_array_equal(one, several)


def test_compare_runs_them_only_by_name():
    rows, labels = classed(60, gap=5)
    scores = compare(rows, labels, ["nmds", "stress-mds"], n_components=[1, 3], n_init=1, folds=2)
    best = scores.groupby("method")["accuracy"].max()
    assert best["nmds"] > 0.9 and best["stress-mds"] > 0.9


def test_compare_takes_missing_distances_and_still_sees_a_series():
    walk = np.random.default_rng(0).normal(size=(200, 5)).cumsum(axis=0)
    matrix = squareform(with_gaps(pdist(walk), 0.1))
    options = {"metric": "precomputed", "n_components": 2, "n_init": 1, "folds": 2}
    with pytest.warns(UserWarning):
        scores = compare(matrix, np.arange(200) // 20 % 2, "stress-mds", **options)
    assert scores.attrs["groups"] == "blocks" and "stress-mds" in set(scores["method"])


def test_the_plot_has_the_stress_and_the_report_a_shepard_diagram():
    write_csv("in.csv", cloud(30))
    words = "embed in.csv -o out.csv --method nmds --starts 2 --plot p.svg --report r.html"
    summary = summary_of(*words.split())
    assert f"stress {summary['stress']:.4f}" in Path("p.svg").read_text()
    page = Path("r.html").read_text()
    dots = page.split('class="pairs" d="M')[1].split('h0"')[0].split("h0M")
    line = page.split('class="disparities" points="')[1].split('"')[0].split()
    x, y = np.array([json.loads(f"[{point}]") for point in line]).T
    assert 420 < len(dots) <= 30 * 29 / 2
    assert (np.diff(x) >= 0).all() and (np.diff(y) <= 0).all()  # Pixels count downwards.
