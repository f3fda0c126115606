import json
import pickle
import tempfile
import zipfile
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

from isodask import InputError, Isomap, load_model
from isodask.estimators.classes import ESTIMATORS
from isodask.models import file as model_file
from isodask.store import temporary
from platforms import only_on_linux
from support import ROOT, classed, cloud, noisy_roll, roll, unpickled

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_method = pytest.mark.parametrize("kind", ESTIMATORS.values(), ids=ESTIMATORS)


@every_method
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind(**{"n_neighbors": 5} if hasattr(kind, "n_neighbors") else {}))


@every_method
def test_it_works_in_a_grid_search_with_pandas_output(kind):
    rows, labels = classed(90, gap=5)
    frame = pd.DataFrame(rows, index=np.arange(90) + 7).add_prefix("x")
    pipeline = make_pipeline(kind(), KNeighborsClassifier()).set_output(transform="pandas")
    name = kind.__name__.lower()
    search = GridSearchCV(pipeline, {f"{name}__n_components": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(frame, labels).best_score_ > 0.8
    out = search.best_estimator_[0].transform(frame[frame.columns[::-1]])
    assert out.columns[0] == f"{name}0" and out.index.equals(frame.index)
    np.testing.assert_allclose(out, search.best_estimator_[0].embedding_, atol=1e-12)


@every_method
def test_a_saved_model_places_rows_as_the_fitted_one(kind):
    rows, new = noisy_roll()[0], roll(50, seed=3)[0]
    model = kind(n_components=3).fit(rows, rows[:, 1] > 10)
    model.save("a.model")
    loaded = load_model("a.model")
    assert type(loaded) is kind and loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.embedding_, model.embedding_)
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.transform(new), model.transform(new))
    assert Path("a.model").stat().st_size < rows.nbytes + 300 * len(rows)


def test_a_model_of_format_1_still_opens():
    """The file was saved by Isomap(n_neighbors=4, n_components=1) on 12 points along a line."""
    model = load_model(ROOT / "tests" / "estimators" / "line-format-1.model")
    found = model.transform([[3.0, 4.0], [0.0, 0.0], [4.5, 6.0]])[:, 0]
    assert found[1] == model.embedding_[0, 0]
    np.testing.assert_allclose(abs(found), [22.5, 27.5, 20], rtol=1e-6)


def rewrite(name, change):
    with zipfile.ZipFile("a.model") as old, zipfile.ZipFile("b.model", "w") as new:
        for member in old.namelist():
            data = old.read(member)
            new.writestr(member, change(data) if member == name else data)


def test_a_damaged_or_newer_model_is_refused_with_the_cause():
    Isomap().fit(cloud()).save("a.model")
    whole = Path("a.model").read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for data in (b"", whole[:-200], flipped, pickle.dumps([1])):
        Path("b.model").write_bytes(data)
        with pytest.raises(InputError, match="damaged"):
            load_model("b.model")
    rewrite("state/heads.npy", lambda data: data[:-4] + b"\xff\xff\xff\x0f")
    with pytest.raises(InputError, match="do not agree"):
        load_model("b.model")
    rewrite("model.json", lambda data: json.dumps(json.loads(data) | {"isodask_model": 2}))
    with pytest.raises(InputError, match="newer"):
        load_model("b.model")


def test_large_training_rows_are_read_from_the_model_file(monkeypatch):
    monkeypatch.setattr(model_file, "_HELD_BYTES", 0)
    model = Isomap().fit(cloud(features=9))
    model.save("a.model")
    new, loaded = cloud(5, 9, seed=1), [load_model("a.model") for _ in range(2)]
    np.testing.assert_array_equal(loaded[0].transform(new), model.transform(new))
    Isomap().fit(cloud(features=9, seed=2)).save("a.model")
    with pytest.raises(InputError, match="replaced"):
        loaded[1].transform(new)


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_fit_leaves_nothing_behind_and_owns_its_rows(in_memory, monkeypatch, tmp_path):
    monkeypatch.setattr("isodask.estimators.running._IN_MEMORY", 1e9 * in_memory)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows, new = cloud(), cloud(5, seed=1)
    expected = Isomap().fit(rows.copy()).transform(new)
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        model = Isomap().fit(rows)
        assert threadpool_info() == before
    rows[:] = 0
    np.testing.assert_array_equal(model.transform(new), expected)
    assert not list(tmp_path.iterdir())


@only_on_linux("a tmpfs at /dev/shm")
def test_a_large_temporary_store_avoids_tmpfs(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    assert temporary.disk_folder() != "/dev/shm"


def test_the_graph_has_a_node_for_each_row():
    rows = cloud(80)
    graph = Isomap(n_neighbors=6).fit(np.vstack([rows, rows[3]])).graph_
    assert graph[80] == {3: {"weight": 0}}
    expected = kneighbors_graph(rows, 6, mode="distance")
    found = networkx.to_numpy_array(graph, range(80))
    np.testing.assert_allclose(found, expected.maximum(expected.T).toarray())


@every_method
def test_a_pickle_names_no_class_of_ours_but_the_public_one(kind):
    rows, labels = classed()
    model = kind().fit(rows, labels)
    copy, named = unpickled(model)
    assert named == {f"isodask.{kind.__name__}"}
    assert copy.get_params() == model.get_params() and copy.summary_ == model.summary_
    np.testing.assert_array_equal(copy.transform(rows + 0.1), model.transform(rows + 0.1))
