"""From a field's own files to a figure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from isodask import LLE, Isomap
from support import as_if_large, cells, cloud, isodask, summary_of, write_10x, write_csv

pytestmark = pytest.mark.filterwarnings("ignore:.*[Zz]arr")
GENES = [f"G{i}" for i in range(120)]


def notes_of(*words):
    return " ".join(summary_of("embed", *words, "-o", "out.npy")["notes"])


@pytest.fixture
def annotated():
    anndata = pytest.importorskip("anndata")
    counts, labels = cells(90)
    obs = {"kind": pd.Categorical(np.array(list("abc"))[labels]), "depth": counts.sum(axis=1)}
    obs = pd.DataFrame(obs, pd.Index([f"c{i}" for i in range(90)], dtype=object))
    data = anndata.AnnData(
        sparse.csr_matrix(counts * 1.0), obs, pd.DataFrame(index=pd.Index(GENES, dtype=object))
    )
    data.raw = data
    data = data[:, :50].copy()
    data.obsm["X_pca"], data.uns["about"] = cloud(90), {"by": "a test"}
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("in.h5ad")
        data.write_zarr("in.zarr")
    return counts


@pytest.mark.parametrize("source", ["in.h5ad", "in.zarr"])
def test_an_anndata_comes_back_whole_with_its_coordinates(annotated, source):
    import anndata

    before = Path("in.h5ad").read_bytes()
    summary = summary_of(
        "embed", source, "-o", "out.h5ad", "--key", "raw", "--method", "snn-isomap"
    )
    data = anndata.read_h5ad("out.h5ad")
    assert summary["features"] == 120 and Path("in.h5ad").read_bytes() == before
    assert data.obsm.keys() == {"X_pca", "X_snn_isomap"} and data.uns["about"] == {"by": "a test"}
    assert list(data.obs) == ["kind", "depth", "denoised", "outlier_score"]
    assert data.shape == (90, 50) and (data.raw.X.toarray() == annotated).all()
    assert summary_of("embed", source, "-o", "out.csv")["features"] == 50
    assert list(pd.read_csv("out.csv")) == ["name", "kind", "depth", "dim1", "dim2"]


@pytest.mark.parametrize(("key", "features"), [("X", 50), ("X_pca", 6)])
@pytest.mark.parametrize("gene", [7, 99])
def test_a_gene_colours_the_map_and_leaves_the_fit_as_it_is(annotated, key, features, gene):
    words = "embed", "in.h5ad", "--key", key, "-o"
    summary_of(*words, "plain.npy")
    summary = summary_of(
        *words, "out.csv", "--color", f"g{gene}", "--overlay", "G1,depth", "--report", "r.html"
    )
    table = pd.read_csv("out.csv", float_precision="round_trip")
    assert summary["features"] == features and (table[f"G{gene}"] == annotated[:, gene]).all()
    np.testing.assert_array_equal(table[["dim1", "dim2"]], np.load("plain.npy"))
    assert "<option>G1</option>" in Path("r.html").read_text()


def test_any_other_input_becomes_a_new_anndata():
    anndata = pytest.importorskip("anndata")
    counts, labels = cells(90)
    np.save("y.npy", labels)
    words = write_10x("run", counts, GENES), "--labels", "y.npy", "-o"
    summary_of(
        "embed", *words, "out.h5ad", "--normalize", "counts", "--pca", 8, "--save-model", "m"
    )
    summary_of("transform", "m", *words, "new.h5ad")
    expected = Isomap(normalize="counts", n_pca=8).fit_transform(counts)
    for data in map(anndata.read_h5ad, ("out.h5ad", "new.h5ad")):
        np.testing.assert_allclose(data.obsm["X_isomap"], expected, atol=1e-6)
        assert (data.X.toarray() == counts).all() and list(data.var_names) == GENES
        assert data.obs_names[3] == "cell3" and list(data.obs["label"].cat.categories) == list(
            "012"
        )


def test_what_was_read_is_said_before_any_work():
    write_csv("in.csv", cloud(40), name=[f"s{i}" for i in range(40)])
    result = isodask("embed", "in.csv", "-o", "out.npy", "--memory", "1MB")
    assert result.status == 2
    assert "40 rows, 6 features" in result.err.splitlines()[0] and "'name' (text)" in result.err


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "command",
    [
        "embed --method lle -o o.npy",
        "tune -k 8 -d 1",
        "compare --scale none -d 1 --methods pca --folds 2 --classifier knn -o o",
    ],
)
def test_a_row_or_a_column_that_holds_the_variance_is_named(form, command):
    rows = cloud(300, 8) * (np.random.default_rng(1).random((300, 8)) < 0.2)
    np.save("y.npy", np.arange(300) % 2)
    for where, said in (
        ((250,), "Row 251 (index 250) holds 100%"),
        ((slice(None), 5), "Column 6 holds 100%"),
    ):
        changed = rows.copy()
        changed[where] = 1e4 * (1 + np.arange(changed[where].size))
        (sparse.save_npz if form is not np.asarray else np.savez)("in.npz", form(changed))
        name, *options = command.split()
        with as_if_large():
            notes = summary_of(name, "in.npz", "--labels", "y.npy", *options)["notes"]
        assert [said in note for note in notes if "of the variance" in note] == [True]


def test_only_raw_counts_of_unequal_depth_get_a_pointer():
    counts = cells()[0]
    even = np.random.default_rng(0).poisson(3, counts.shape)
    for rows, options, expected in (
        (counts, [], True),
        (counts, ["--normalize", "hellinger"], False),
        (counts, ["--metric", "hamming"], False),
        (counts / 3, [], False),
        (even, [], False),
    ):
        np.save("in.npy", rows)
        assert ("--normalize counts" in notes_of("in.npy", *options)) == expected


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_each_axis_names_the_features_that_go_with_it(form):
    rows = np.c_[cloud(300, 7) + 1e9 * (np.arange(7) == 1), np.zeros((300, 40))][np.r_[:300, :40]]
    with as_if_large():
        model = LLE(n_components=3).fit(form(rows))
    expected = np.corrcoef(model.embedding_.T, rows[:, :7].T)[:3, 3:]
    for found, axis in zip(model.summary_["axis_features"], expected, strict=True):
        assert [each["feature"] - 1 for each in found] == np.argsort(-abs(axis))[:5].tolist()
        assert [each["correlation"] for each in found] == pytest.approx(
            sorted(axis, key=abs)[:1:-1]
        )


def test_a_small_plot_names_its_rows_and_gives_each_axis_its_share():
    write_csv("in.csv", cloud(20), site=[f"site {i}" for i in range(20)])
    words = "embed", "in.csv", "-o", "out.npy", "--method", "mds", "--plot", "out.svg"
    summary, drawn = summary_of(*words), Path("out.svg").read_text()
    assert all(f">site {i}<" in drawn for i in range(20))
    assert f"dimension 2 ({np.diff(summary['explained_variance'])[0]:.1%} of the variance)" in drawn
    assert "Dimension 1 goes with x0" in isodask(*words).out
