"""The many kinds of object that programs pass as X and y."""

import warnings

import anndata
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import oracle
from isodask import LDA, PCA, InputError, Isomap, SupervisedIsomap, compare, load_model, manifold
from isodask.jobs.planning import Limits
from isodask_stages.thresholds import THRESHOLDS
from support import assert_same_axes, classed, cloud, refusal_of, summary_of, write_csv

pytestmark = pytest.mark.filterwarnings("ignore:.*filled with their columns")
ROWS, NEW = cloud(120, 4), cloud(9, 4, seed=1)
FRAMES = {
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "anndata": lambda frame: anndata.AnnData(frame.rename(index=str)),
}


@pytest.mark.parametrize("form", FRAMES.values(), ids=FRAMES)
def test_columns_are_matched_by_name_in_every_kind_of_frame(form):
    frame, new = (pd.DataFrame(rows, columns=list("abcd")) for rows in (ROWS, NEW))
    model, expected = Isomap().fit(form(frame)), Isomap().fit(ROWS).transform(NEW)
    assert list(model.feature_names_in_) == list("abcd")
    for given in (form(new[list("dbac")].assign(other=1.0)), new[list("cadb")]):
        np.testing.assert_array_equal(model.transform(given), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.transform(form(new.rename(columns={"a": "z"})))


@pytest.mark.parametrize("backed", [None, "r"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_an_anndata_gives_its_x(form, backed):
    anndata.AnnData(form(ROWS)).write_h5ad("in.h5ad")
    found = Isomap().fit_transform(anndata.read_h5ad("in.h5ad", backed=backed))
    np.testing.assert_array_equal(found, Isomap().fit_transform(ROWS))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
def test_a_dask_array_of_sparse_chunks_stays_sparse(form, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "chunk_values", 400)
    wide = np.pad(ROWS, ((0, 0), (0, 30)))
    lazy = da.from_array(wide, chunks=(50, 20)).map_blocks(form, meta=form((0, 0)))
    model = Isomap().fit(lazy)
    assert model._model.chunks.shape.sparse
    for found in model.embedding_, model.transform(lazy):
        np.testing.assert_array_equal(found, Isomap().fit_transform(ROWS))


@pytest.mark.filterwarnings("ignore:1 row")
@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: da.from_array(rows, 50)])
@pytest.mark.parametrize("dtype", [float, np.int16])
def test_masked_cells_are_missing_values(wrap, dtype):
    rows = (ROWS * 100).astype(dtype)
    rows[5, 2] = -9999
    masked, holed = wrap(np.ma.masked_equal(rows, -9999)), np.where(rows == -9999, np.nan, rows)
    with pytest.raises(InputError, match=r"row 6 \(index 5\), column 3 is NaN"):
        PCA().fit(masked)
    for missing in ("drop", "median"):
        model = PCA(missing=missing).fit(masked)
        np.testing.assert_array_equal(model.embedding_, PCA(missing=missing).fit_transform(holed))
        np.testing.assert_allclose(model.transform(masked), model.embedding_)


def test_a_masked_label_is_missing():
    rows, labels = classed()
    masked = np.ma.masked_array(labels, np.arange(150) == 4)
    with pytest.raises(InputError, match=r"missing in row 5"):
        LDA().fit(rows, masked)
    assert np.isnan(LDA(missing="drop").fit_transform(rows, masked)[:, 0]).nonzero()[0] == [4]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_that_rounding_left_below_zero_are_zero(dtype):
    distances = 1 - cosine_similarity(ROWS.astype(dtype))
    assert distances.min() < 0
    model = Isomap(metric="precomputed").fit(distances)
    assert_same_axes(model.embedding_, Isomap(metric="cosine").fit_transform(ROWS), 1e-4)


@pytest.mark.parametrize("method", ["isomap", "pca"])
def test_features_that_look_like_distances_stop_a_command_and_warn_a_program(method):
    np.save("in.npy", cdist(ROWS, ROWS))
    words = "embed", "in.npy", "-o", "out.npy", "--method", method
    assert "--metric precomputed" in refusal_of(*words)
    assert "--metric precomputed" in refusal_of("tune", "in.npy")
    assert summary_of(*words, "--metric", "euclidean")["features"] == 120
    with pytest.warns(UserWarning, match="square and symmetric"):
        Isomap().fit(np.load("in.npy"))


def connectivities():
    """As UMAP and scanpy weigh a neighbour graph."""
    graph = kneighbors_graph(ROWS, 8, mode="distance")
    graph.data = np.exp(-(graph.data - np.repeat(graph.data[::8], 8)))
    return graph + graph.T - graph.multiply(graph.T)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (connectivities(), "connectivities"),
        (connectivities().toarray(), "connectivities"),
        (kneighbors_graph(ROWS, 8, include_self=True), "diagonal"),
    ],
)
def test_similarities_are_not_taken_for_distances(matrix, cause):
    with pytest.raises(InputError, match=cause):
        Isomap(metric="precomputed").fit(matrix)


def test_an_anndatas_connectivities_are_refused_by_name():
    graphs = {
        "connectivities": connectivities() / 2,
        "distances": kneighbors_graph(ROWS, 8, mode="distance"),
    }
    anndata.AnnData(ROWS, obsp=graphs).write_h5ad("in.h5ad")
    words = "embed", "in.h5ad", "-o", "out.npy", "--metric", "precomputed", "--key"
    assert "obsp['distances']" in refusal_of(*words, "connectivities")
    assert summary_of(*words, "distances")["rows"] == 120


def test_a_sparse_graph_is_taken_whole_unless_k_is_given():
    graph = radius_neighbors_graph(ROWS, 2.2, mode="distance")
    truth = oracle.classical(shortest_path(graph, directed=False))
    model = clone(Isomap(metric="precomputed")).fit(graph)
    oracle.assert_each_axis(model.embedding_, truth, 1e-6)
    assert model.get_params() != Isomap(metric="precomputed", n_neighbors=10).get_params()
    sparse.save_npz("in.npz", graph)
    words = "embed", "in.npz", "-o", "out.npy", "--metric", "precomputed"
    assert summary_of(*words, "--save-model", "m")["graph"]["edges"] == graph.nnz // 2
    np.testing.assert_array_equal(clone(load_model("m")).fit_transform(graph), model.embedding_)
    cut = Isomap(metric="precomputed", n_neighbors=10).fit(graph).summary_["graph"]["edges"]
    assert cut == summary_of(*words, "-k", 10)["graph"]["edges"] < 1200 < graph.nnz // 2


@pytest.mark.parametrize("labels", [ROWS[:, 0], ROWS[:, 0].round(1), np.arange(120)])
def test_continuous_labels_are_refused(labels):
    with pytest.raises(InputError, match="continuous values or names, not classes"):
        SupervisedIsomap().fit(ROWS, labels)
    assert LDA().fit(ROWS, np.resize([0.1, 0.5, 2.5], 120)).embedding_.all()


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("method", ["pca", "lda", "isomap"])
def test_a_loaded_model_has_the_scaling_and_filling_of_its_command(method, scale):
    rows, labels = classed()
    rows = rows * [1, 100, 0.1, 5, 1] + 7
    rows[3, 1] = np.nan
    np.save("in.npy", rows)
    write_csv("y.csv", labels[:, None])
    options = f"--method {method} --scale {scale} --missing median --labels y.csv --save-model m"
    summary_of("embed", "in.npy", "-o", "out.npy", *options.split())
    model = load_model("m")
    np.testing.assert_array_equal(clone(model).fit_transform(rows, labels), model.embedding_)
    if method != "isomap":
        by_hand = (rows[4:] - model.mean_) @ model.components_.T
        np.testing.assert_allclose(by_hand, model.transform(rows[4:]), atol=1e-10)


def test_training_rows_that_were_too_large_to_copy_must_not_change(monkeypatch):
    monkeypatch.setattr(Limits, "shortage", lambda *_: None)  # So that small rows are too large.
    rows = ROWS.copy()
    used, unused = (Isomap(memory_limit=rows.nbytes).fit(rows) for _ in range(2))
    expected = used.transform(NEW)
    rows *= 2
    np.testing.assert_array_equal(used.transform(NEW), expected)  # It still holds what it read.
    for reading in lambda: unused.transform(NEW), lambda: used.save("m"):
        with pytest.raises(InputError, match=r"changed since the fit.*memory_limit"):
            reading()


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("kind", ["pandas", "anndata"])
def test_columns_that_share_a_name_are_taken_only_in_the_order_of_the_fit(kind):
    def named(rows, names):
        frame = pd.DataFrame(rows, columns=list(names))
        return frame if kind == "pandas" else anndata.AnnData(rows, var=frame.T[[]])

    PCA().fit(named(ROWS, "abac")).save("m")
    model = load_model("m")
    np.testing.assert_allclose(model.transform(named(NEW, "abac")), PCA().fit(ROWS).transform(NEW))
    with pytest.raises(InputError, match="Several columns are named 'a'"):
        model.transform(named(NEW[:, ::-1].copy(), "caba"))
    with pytest.raises(InputError, match="Several columns are named 'b'"):
        PCA().fit(named(ROWS[:, :3], "abc")).transform(named(NEW, "babc"))


def test_an_index_in_another_order_is_not_matched_by_position_in_silence():
    rows, labels = classed()
    X, y = pd.DataFrame(rows), pd.Series(labels)
    shuffled = y.sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="y has the index of X in another order"):
        LDA().fit(X, shuffled)
    with pytest.raises(InputError, match=r"y.loc\[X.index\]"):
        compare(X, shuffled, "pca")
    with pytest.raises(InputError, match="groups has the index of X in another order"):
        compare(X, y, "pca", groups=shuffled)
    with warnings.catch_warnings(action="error"):
        LDA().fit(X, shuffled.loc[X.index])
        LDA().fit(X, y.set_axis(y.index + 1000))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_the_matrix_of_a_backed_anndata_is_read(form):
    anndata.AnnData(form(ROWS)).write_h5ad("in.h5ad")
    backed = anndata.read_h5ad("in.h5ad", backed="r")
    for X in backed, backed.X:
        assert_same_axes(Isomap().fit_transform(X), Isomap().fit_transform(ROWS))


def test_inverse_transform_takes_scikit_learns_keyword():
    model = PCA(4).fit(ROWS)
    np.testing.assert_allclose(model.inverse_transform(X=model.embedding_), ROWS, atol=1e-12)


@pytest.mark.parametrize("parent", [Isomap, manifold.Isomap])
def test_a_subclass_may_fix_its_parents_parameters(parent):
    class Fixed(parent):
        def __init__(self, n_components=2):
            super().__init__(n_neighbors=14, metric="manhattan", n_components=n_components)

    expected = Isomap(n_neighbors=14, metric="manhattan", n_components=3).fit_transform(ROWS)
    np.testing.assert_array_equal(clone(Fixed(3)).fit_transform(ROWS), expected)
