"""Constant columns, empty rows, and counts that are logarithms already."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler

import oracle
from isodask import LDA, PCA, ClassicalMDS, InputError, Isomap, compare
from support import assert_same_axes, cells, classed, refusal_of, summary_of, write_csv


def shares_and_their_total(unit=1.0):
    shares = np.random.default_rng(0).dirichlet([1, 2, 3, 4], 150)
    total = unit * shares.sum(axis=1)
    assert np.ptp(total) > 0
    return shares[:, :3], np.c_[shares[:, :3], total]


@pytest.mark.parametrize("unit", [1, 100, 1e20])
@pytest.mark.parametrize(
    "model",
    [
        PCA(scale="standard"),
        Isomap(scale="minmax"),
        ClassicalMDS(metric="seuclidean"),
        Isomap(metric="mahalanobis"),
        LDA(),
    ],
    ids=repr,
)
def test_a_column_that_is_constant_but_for_rounding_is_not_scaled_up(model, unit):
    plain, with_total = shares_and_their_total(unit)
    labels = plain.argmax(axis=1)
    assert_same_axes(model.fit_transform(with_total, labels), model.fit_transform(plain, labels))


def test_that_is_as_in_scikit_learn_and_a_small_spread_beside_an_offset_still_counts():
    rows = np.c_[shares_and_their_total()[1], 1.7e9 + np.arange(150) / 1000]
    found = PCA(4, scale="standard").fit_transform(rows)
    oracle.assert_each_axis(found, oracle.pca(StandardScaler().fit_transform(rows)), 1e-5)


@pytest.mark.parametrize("kind", [PCA, Isomap])
def test_a_row_with_no_value_gets_no_coordinates_and_filled_cells_are_counted(kind):
    rows = classed()[0]
    rows[[3, 9], :], rows[20:27, 1] = np.nan, np.nan
    with pytest.warns() as caught:
        model = kind(missing="median").fit(rows)
    assert [str(each.message)[:19] for each in caught] == [
        "2 row(s) with missi",
        "7 missing cell(s) w",
    ]
    assert (model.summary_["rows_dropped"], model.summary_["cells_filled"]) == (2, 7)
    for found in model.embedding_, model.transform(rows):
        assert np.flatnonzero(np.isnan(found[:, 0])).tolist() == [3, 9]
    others = np.delete(rows, [3, 9], axis=0)
    filled = np.where(np.isnan(others), np.nanmedian(others, axis=0), others)
    assert_same_axes(np.delete(model.embedding_, [3, 9], axis=0), kind().fit_transform(filled))


def test_a_row_with_no_value_takes_no_part_in_a_comparison():
    rows, labels = classed()
    rows[3], rows[5, 0] = np.nan, np.nan
    write_csv("in.csv", rows, y=labels)
    options = "--label y -o out --methods pca -d 2 --missing median"
    notes = " ".join(summary_of("compare", "in.csv", *options.split())["notes"])
    assert "1 row(s) with missing values took no part" in notes and "1 missing cell(s)" in notes


def test_logarithms_are_not_taken_for_counts():
    anndata = pytest.importorskip("anndata")
    counts, kinds = cells(60, 30)
    data = anndata.AnnData(sparse.csr_matrix(np.log1p(counts)), layers={"counts": counts})
    data.uns["log1p"] = {"base": None}
    data.write_h5ad("in.h5ad")
    words = "embed", "in.h5ad", "-o", "out.npy", "--method", "pca", "--normalize", "counts"
    assert "logarithms already" in refusal_of(*words)
    summary_of(*words, "--key", "counts")
    model = PCA(normalize="counts").fit(counts)
    assert_same_axes(np.load("out.npy"), model.embedding_)
    for refused in model.transform, model.fit, lambda X: compare(X, kinds, normalize="counts"):
        with pytest.raises(InputError, match="logarithms already"):
            refused(data)
