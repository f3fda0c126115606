"""t-SNE and UMAP."""

import sys
import zipfile
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph

from isodask import TSNE, UMAP, InputError, Isomap, assess, compare, load_model
from isodask_stages import layouts
from support import classed, cloud, refusal_of, statuses, summary_of

pytestmark = pytest.mark.filterwarnings("ignore:The neighbour graph")
both = pytest.mark.parametrize("kind", [TSNE, UMAP])


def topics(count=500):
    return make_blobs(count, 20, centers=20, cluster_std=3, random_state=0)


@both
def test_it_parts_many_clusters_and_new_rows_join_theirs(kind):
    rows, labels = topics(600)
    model = kind().fit(rows[:500])
    placed = model.transform(rows[500:])
    assert trustworthiness(rows[:500], model.embedding_) > 0.97
    learner = KNeighborsClassifier().fit(model.embedding_, labels[:500])
    assert learner.score(placed, labels[500:]) > 0.97

    places = model.embedding_[cdist(rows[500:], rows[:500]).argsort()[:, :10]]
    medoids = [near[cdist(near, near).sum(axis=1).argmin()] for near in places]
    np.testing.assert_array_equal(placed, medoids)


@both
def test_the_map_follows_from_the_rows_and_the_seed_alone(kind, monkeypatch):
    monkeypatch.setattr("isodask.recipes.layout._ROWS_FOR_A_THREAD", 10)
    rows, order = cloud(150), np.random.default_rng(0).permutation(150)
    found = kind(n_jobs=1).fit_transform(rows)
    np.testing.assert_array_equal(kind(n_jobs=2).fit_transform(rows[order]), found[order])


@both
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_units_do_not_matter(kind, unit):
    rows = topics(200)[0]
    assert trustworthiness(rows, kind().fit_transform(unit * rows)) > 0.97


@pytest.mark.parametrize(("kind", "name", "listed"), [(TSNE, "tsne", 90), (UMAP, "umap", 15)])
def test_the_library_gets_our_neighbours_under_any_metric(kind, name, listed, monkeypatch):
    monkeypatch.setattr(layouts, name, library := mock.Mock(side_effect=lambda _, start, *r: start))
    rows = cloud(120, 3)
    kind(metric="minkowski", p=3, metric_params={"w": [1, 5, 2]}).fit(rows)
    expected = np.sort(cdist(rows, rows, "minkowski", p=3, w=[1, 5, 2]))[:, 1 : listed + 1]
    found = library.call_args.args[0].distances
    np.testing.assert_allclose(np.sort(found, 0), np.sort(expected, 0) / np.median(expected))


@both
def test_a_precomputed_graph_may_be_short_and_in_pieces(kind):
    rows, labels = classed(150, gap=50)
    found = kind(metric="precomputed").fit_transform(kneighbors_graph(rows, 12, mode="distance"))
    assert KNeighborsClassifier().fit(found, labels).score(found, labels) > 0.95


@pytest.mark.parametrize(("method", "package"), [("tsne", "openTSNE"), ("umap", "umap")])
def test_a_model_needs_no_library_and_a_rerun_no_layout(method, package, monkeypatch):
    np.save("in.npy", cloud(100))
    words = "embed", "in.npy", "-o", "out.npy", "--method", method, "--save-model", "m"
    assert statuses(summary_of(*words))["layout"] == "computed"
    for name in [name for name in sys.modules if name.partition(".")[0] == package]:
        monkeypatch.setitem(sys.modules, name, None)
    assert set(statuses(summary_of(*words)).values()) == {"cached"}
    assert all(name.endswith((".npy", ".json")) for name in zipfile.ZipFile("m").namelist())
    model = load_model("m")
    assert model.get_params() == type(model)().get_params()
    assert np.isfinite(model.transform(cloud(9, seed=1))).all()


def test_compare_gives_each_its_own_neighbours_and_dimensions():
    rows, labels = classed(90, gap=8)
    methods = ["tsne", "umap", "hlle"]
    scores = compare(rows, labels, methods, "none", n_components=[2, 4], folds=2, scale="none")
    scores = scores[scores["method"].isin(methods)]
    found = set(scores[["method", "k", "dims"]].itertuples(index=False, name=None))
    assert found == {("tsne", 10, 2), ("umap", 15, 2), ("umap", 15, 4), ("hlle", 10, 2)}
    assert scores["accuracy"].min() > 0.9


def test_another_version_of_the_library_is_no_cached_map_or_score(monkeypatch):
    rows, labels = classed(40)
    np.save("in.npy", rows)
    np.save("labels.npy", labels)
    words = "embed", "in.npy", "-o", "out.npy", "--method", "tsne", "--labels", "labels.npy"
    words += "--evaluate", "--folds", 2
    summary_of(*words)
    monkeypatch.setattr("importlib.metadata.version", lambda package: "99")
    found = statuses(summary_of(*words))
    assert found["neighbors"] == "cached" and "cached" not in (found["layout"], found["evaluate"])


def test_what_it_cannot_lay_out_is_refused(monkeypatch):
    with pytest.raises(InputError, match="n_components is 4, but tsne gives at most 3"):
        TSNE(n_components=4).fit(cloud())
    with pytest.raises(InputError, match="needs 4 distinct rows"):
        UMAP().fit(np.tile(cloud(3), (5, 1)))
    np.save("in.npy", cloud())
    monkeypatch.setattr(sys, "path", [])
    refusal = refusal_of("embed", "in.npy", "-o", "out.npy", "--method", "umap")
    assert 'pip install "isodask[umap]"' in refusal


def test_the_verdict_on_a_poor_map_of_clusters_points_to_them():
    verdict = assess(Isomap(), topics()[0]).attrs["assessment"]["verdict"]
    assert "UMAP or TSNE, if the rows form many clusters" in verdict
    assert "many clusters" not in assess(Isomap(), cloud(300, 2)).attrs["assessment"]["verdict"]
