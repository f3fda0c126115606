import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import decomposition, manifold
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import isodask
from isodask import LLE, PCA, ClassicalMDS, InputError, Isomap, LaplacianEigenmaps, assess
from isodask.recipes.assess import quality, refits
from isodask.settings.methods import METHODS
from isodask_stages.assess.stability import REFIT_COUNT, kept_in
from support import (
    as_if_large,
    classed,
    cloud,
    disparity,
    misfit,
    noisy_roll,
    roll,
    statuses,
    summary_of,
    write_csv,
)
from support import isodask as command

MEASURES = ["instability", "trustworthiness", "continuity"]


def places(rows):
    return rows.filter(like="dim").to_numpy()


def verdict(rows):
    return rows.attrs["assessment"]["verdict"]


def own_terms(original, embedded, k=10):
    """Venna and Kaski's definition, from two matrices of distances."""
    size = len(original)
    apart = np.where(np.eye(size, dtype=bool), np.inf, 0)
    ranks = (original + apart).argsort(axis=1).argsort(axis=1) + 1
    listed = np.take_along_axis(ranks, (embedded + apart).argsort(axis=1)[:, :k], axis=1)
    return 1 - 2 * np.maximum(listed - k, 0).sum(axis=1) / (k * (2 * size - 3 * k - 1))


@pytest.mark.parametrize(
    ("metric", "form"),
    [
        ("euclidean", np.asarray),
        ("cosine", sparse.csr_array),
        ("cityblock", np.asarray),
        ("chebyshev", np.asarray),
        ("precomputed", lambda rows: cdist(rows, rows)),
    ],
)
def test_each_row_has_its_own_terms_of_trustworthiness_and_continuity(metric, form):
    features = np.pad(cloud(180), ((0, 0), (0, 60)))
    with as_if_large():
        rows = assess(Isomap(metric=metric), form(features))
    in_data = cdist(features, features, metric.replace("precomputed", "euclidean"))
    in_map = cdist(places(rows), places(rows))
    np.testing.assert_allclose(rows["trustworthiness"], own_terms(in_data, in_map), atol=1e-9)
    np.testing.assert_allclose(rows["continuity"], own_terms(in_map, in_data), atol=1e-9)


def test_ranks_against_a_sample_give_scikit_learns_score(monkeypatch):
    monkeypatch.setattr(quality, "RANKED_AMONG", 500)
    features = cloud(900, 8)
    rows = assess(PCA(), features)
    expected = manifold.trustworthiness(features, places(rows), n_neighbors=10)
    assert 0 < abs(rows.attrs["assessment"]["trustworthiness"] - expected) < 0.01


@pytest.mark.parametrize("lists", ["long", "short"])
@pytest.mark.parametrize(
    "model",
    [
        Isomap(),
        Isomap(n_neighbors=2),
        Isomap(radius=1.8),
        isodask.SNNIsomap(point_threshold=0.5),
        isodask.SupervisedIsomap(beta=4.0),
        ClassicalMDS(metric="manhattan"),
        isodask.LDA(),
        LLE(),
        LaplacianEigenmaps(),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_refit_is_the_fit_to_those_rows_alone(model, lists, monkeypatch):
    """Also where most lists run out, so that the whole's index is searched."""
    if lists == "short":
        monkeypatch.setattr(refits, "listed_for", lambda k: k + 1)
    features, labels = classed(160)
    with as_if_large():
        found = assess(model, features, labels).attrs["assessment"]
    whole = clone(model).fit(features, labels)
    vertices = whole._model.embedding.vertices
    expected = []
    for number in range(REFIT_COUNT):
        kept = np.isin(vertices, kept_in(number, len(features), 0))
        alone = clone(model).fit_transform(features[kept], labels[kept])
        expected.append(disparity(whole.embedding_[kept], alone))
    assert found["refit_disparity"] == pytest.approx(np.median(expected), rel=0.02)
    assert found["refit_disparity_max"] == pytest.approx(max(expected), rel=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_is_assessed_and_keeps_its_map(method):
    features, labels = classed(120)
    write_csv("in.csv", features, y=labels)
    words = "embed", "in.csv", "--label", "y", "--method", method
    summary = summary_of(*words, "-o", "assessed.csv", "--assess")
    summary_of(*words, "-o", "plain.csv", "--store", "other")
    assessed, plain = pd.read_csv("assessed.csv"), pd.read_csv("plain.csv")
    assert list(assessed) == [*plain, *MEASURES] and assessed[MEASURES].notna().all(axis=None)
    pd.testing.assert_frame_equal(assessed[list(plain)], plain)
    found = summary["assessment"]
    assert found["continuity"] == pytest.approx(assessed["continuity"].mean())
    assert ("labels shaped it" in found["verdict"]) == METHODS[method].supervised


def test_a_clean_roll_is_trusted_from_one_search_and_then_from_the_cache():
    np.save("in.npy", roll(2200)[0])
    words = "embed", "in.npy", "-o", "out.npy", "--assess"
    planned = summary_of(*words, "--dry-run")
    found = summary_of(*words)
    assert found["assessment"]["trusted"] and found["assessment"]["intrinsic_dimension"] == 2
    assert found["store_bytes"] < planned["disk"]
    assert len(list(Path(".isodask").glob("neighbors-*"))) == 4  # In the data, and in the map.
    assert len(list(Path(".isodask").glob("graph-*"))) == 1
    assert command(*words).out.startswith("This map can be trusted. It is stable")
    for again in words, words[:-1]:
        assert set(statuses(summary_of(*again)).values()) == {"cached"}


@pytest.mark.parametrize(("count", "strays"), [(1200, 0.03), (1200, 0.1), (300, 0), (600, 0)])
def test_a_folded_roll_is_not_trusted_and_its_folded_rows_are_found(count, strays):
    features, truth = noisy_roll(count, strays, seed=3)
    rows = assess(Isomap(), features)
    assert misfit(places(rows), truth) > 0.1
    assert not rows.attrs["assessment"]["trusted"] and "can be trusted" not in verdict(rows)
    if strays:
        near = cdist(places(rows)[:count], places(rows)[:count]).argsort(axis=1)[:, 1:11]
        is_folded = np.median(np.linalg.norm(truth[near] - truth[:, None], axis=2), axis=1) > 10
        assert roc_auc_score(is_folded, -rows["trustworthiness"][:count]) > 0.85
        assert "SNNIsomap" in verdict(rows) and "--" not in verdict(rows)


def test_a_stable_short_cut_is_not_trusted():
    features, truth = roll(2000)
    bridge = np.linspace([0, 10, 7.9], [0, 10, 14.1], 30) + cloud(30, 3) / 10
    rows = assess(Isomap(), np.r_[features, bridge])
    assert misfit(places(rows), truth) > 0.1
    assert rows.attrs["assessment"]["stable"] and not rows.attrs["assessment"]["trusted"]


def test_a_blob_says_that_it_misses_most_distances_even_unassessed():
    np.save("in.npy", np.random.default_rng(0).normal(size=(300, 14)))
    words = "embed", "in.npy", "-o", "out.npy", "--method", "pca"
    assert "misses most of the distances" in command(*words, "--plot", "p.svg").out
    assert re.search(r"This picture misses [5-9]\d%", Path("p.svg").read_text())
    assert command(*words, "--assess").out.startswith("Do not trust this map.")
    assert not summary_of(*words, "-d", 13)["notes"]
    assert "first two axes misses most" in command(*words, "-d", 13, "--plot", "p.svg").out
    with pytest.warns(UserWarning, match="misses most of the distances"):
        Isomap().fit(np.load("in.npy"))


def test_a_graph_in_pieces_is_named():
    rows = assess(Isomap(), np.r_[cloud(100, 2), cloud(100, 2, seed=1) + 50])
    assert "graph is in 2 pieces" in verdict(rows)


def test_one_far_row_does_not_make_a_map_seem_faithful():
    assert assess(PCA(), cloud(200, 2)).attrs["assessment"]["trusted"]
    rows = assess(PCA(), np.r_[cloud(200, 2), [[1e4, 1e4]]])
    assert verdict(rows).startswith("Read this map with care. Row 201 holds most of its first axis")


@pytest.mark.parametrize("model", [PCA(), decomposition.PCA(2)], ids=["ours", "theirs"])
def test_copies_are_ranked_once_though_the_method_takes_each(model):
    distinct = cloud(100)
    rows = assess(model, np.r_[distinct, distinct[[0] * 3000]])
    expected = own_terms(cdist(distinct, distinct), cdist(places(rows)[:100], places(rows)[:100]))
    np.testing.assert_allclose(rows["trustworthiness"], expected[[*range(100), *[0] * 3000]])


def test_copies_share_their_measures_and_a_dropped_row_has_none():
    frame = pd.DataFrame(cloud(80)[[*range(80), 3, 3]], index=[f"r{i}" for i in range(82)])
    frame.iloc[7, 0] = np.nan
    model = Isomap()
    rows = assess(model, frame, missing="drop")
    assert list(rows.index) == list(frame.index) and model.missing == "error"
    assert rows.loc["r7"].isna().all() and rows.drop("r7").notna().all(axis=None)
    assert (rows.loc["r3"] == rows.loc["r81"]).all()


@pytest.mark.parametrize("count", [2, 3, 4, 7, 12])
@pytest.mark.parametrize("method", ["isomap -k 1", "lle -k 1", "le -k 1", "pca"])
def test_a_few_rows_still_get_a_report(method, count):
    np.save("in.npy", cloud(count))
    words = f"embed in.npy -o out.csv -d 1 --assess --report r.html --method {method}"
    found = summary_of(*words.split())["assessment"]
    assert found["intrinsic_dimension"] is None and not found["trusted"]


def test_a_sparse_graph_has_refits_and_no_ranks():
    graph = kneighbors_graph(cloud(300, 2), 12, mode="distance")
    rows = assess(Isomap(metric="precomputed"), graph)
    found = rows.attrs["assessment"]
    assert found["refit_disparity"] < 0.01 and rows["instability"].notna().all()
    assert found["trustworthiness"] is None and "were not checked" in found["verdict"]


def test_refits_that_need_all_the_memory_take_turns(monkeypatch):
    def fit_to(run, *arguments, fit_to=refits.fit_to):
        run.budget.reserve(3e9, "The test", "give up")
        return fit_to(run, *arguments)

    expected = assess(Isomap(), cloud(), n_jobs=2, memory_limit="4GB")
    monkeypatch.setattr(refits, "fit_to", fit_to)
    found = assess(Isomap(), cloud(), n_jobs=2, memory_limit="4GB")
    pd.testing.assert_frame_equal(found, expected)


def test_refits_that_the_method_refuses_are_told_of():
    chain = sparse.diags_array([np.ones(29)], offsets=[1]).tocsr()
    found = assess(Isomap(metric="precomputed", n_components=1), chain).attrs["assessment"]
    assert found["refit_disparity"] is None and not found["trusted"]
    assert "10 of the 10 refits failed: The precomputed graph has" in found["verdict"]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (decomposition.PCA(2), PCA()),
        (manifold.Isomap(n_neighbors=10, metric="cosine"), Isomap(metric="cosine")),
        (manifold.Isomap(n_neighbors=10, p=1), isodask.manifold.Isomap(n_neighbors=10, p=1)),
        (manifold.Isomap(n_neighbors=10, metric="precomputed"), Isomap(metric="precomputed")),
    ],
    ids=repr,
)
def test_another_librarys_transformer_is_measured_as_ours_is(theirs, ours):
    features = cloud(150) + 1
    if getattr(theirs, "metric", "") == "precomputed":
        features = cdist(features, features)
    found, expected = assess(theirs, features), assess(ours, features)
    pd.testing.assert_frame_equal(found[MEASURES[1:]], expected[MEASURES[1:]], atol=1e-6)
    assert 1 / 3 < found["instability"].mean() / expected["instability"].mean() < 3
    assert "long distances were not checked" in verdict(found)


class WithoutTransform(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self


class Chance(WithoutTransform):
    def fit_transform(self, X, y=None):
        assert list(X.columns) == list("abcdef")
        return np.random.default_rng(len(X) + int(1e6 * abs(X["a"].sum()))).random((len(X), 2))


def test_a_random_map_scores_as_chance_and_a_pipeline_is_cached():
    frame = pd.DataFrame(cloud(300), columns=list("abcdef"))
    found = assess(Chance(), frame).attrs["assessment"]
    assert found["trustworthiness"] == pytest.approx(0.5, abs=0.04)
    assert found["refit_disparity"] > 0.9 and found["verdict"].startswith("Do not trust")
    pipeline = make_pipeline(StandardScaler(), decomposition.PCA(2))
    for status in "computed", "cached":
        assert statuses(assess(pipeline, frame, store="s").attrs)["refits"] == status


class Outcome(WithoutTransform):
    def fit_transform(self, X, y):
        return y[:, None]


def test_a_transformer_gets_its_rows_own_y():
    features = cloud(200)
    features[5, 0] = np.nan
    rows = assess(Outcome(), features, features[:, 3], missing="drop")
    np.testing.assert_array_equal(rows["dim1"].dropna(), np.delete(features[:, 3], 5))
    assert rows.attrs["assessment"]["refit_disparity_max"] < 1e-9


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("isomap", cloud()), {}, "Give a scikit-learn transformer"),
        ((PCA(), cloud()), {"metric": "cosine"}, "PCA takes no metric"),
        ((decomposition.NMF(2), cloud()), {}, "Negative values"),
        ((Isomap(n_neighbors=500), cloud()), {}, "n_neighbors is 500"),
        ((decomposition.PCA(2), cloud() * np.nan), {}, "missing="),
    ],
)
def test_what_cannot_be_assessed_is_refused_with_its_cause(arguments, options, cause):
    with pytest.raises(InputError, match=cause):
        assess(*arguments, **options)
