import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from scipy import sparse
from sklearn.datasets import load_wine

from isodask import LLE, PCA, ClassicalMDS, InputError, Isomap
from isodask.estimators.classes import ESTIMATORS
from isodask_stages.thresholds import THRESHOLDS
from support import STEADY_METHODS, assert_same_axes, cloud, disparity, roll

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
every_method = pytest.mark.parametrize("kind", ESTIMATORS.values(), ids=ESTIMATORS)
ROLL, TRUTH = roll(1000)
LABELS = (TRUTH[:, 0] // 35).astype(int)


@every_method
def test_repeated_rows_keep_the_shape_and_coincide(kind):
    found = kind().fit_transform(np.repeat(ROLL, 4, axis=0), np.repeat(LABELS, 4))
    np.testing.assert_allclose(found[::4], found[3::4], atol=1e-12)
    assert disparity(found[::4], kind().fit_transform(ROLL, LABELS)) < 1e-6


@every_method
def test_identical_rows_are_an_error_that_says_so(kind):
    with pytest.raises(InputError, match="identical"):
        kind().fit(np.full((40, 3), 0.1), np.arange(40) % 2)


@every_method
@pytest.mark.parametrize("shape", ["grid", "circle"])
def test_ties_and_equal_eigenvalues_give_one_result_in_any_order(kind, shape):
    angle = np.linspace(0, 2 * np.pi, 484, endpoint=False)
    rows = (
        np.indices((22, 22)).reshape(2, -1).T
        if shape == "grid"
        else np.c_[np.cos(angle), np.sin(angle)]
    )
    labels, order = np.arange(484) // 170, np.random.default_rng(0).permutation(484)
    expected = kind(n_jobs=1).fit_transform(rows, labels)
    found = kind(n_jobs=3).fit_transform(rows[order], labels[order])
    np.testing.assert_allclose(found, expected[order], atol=1e-9 * abs(expected).max())


def test_many_distant_blobs_are_all_placed_and_reported():
    centres = np.repeat(cloud(150, 3) * 1000, 10, axis=0)
    model = Isomap(n_neighbors=5).fit(centres + cloud(1500, 3, seed=1) * 0.01)
    assert model.summary_["graph"]["components"] == 150
    assert (
        np.isfinite(model.embedding_).all()
        and len(np.unique(model.embedding_[::10], axis=0)) == 150
    )


@pytest.mark.parametrize("method", STEADY_METHODS)
@pytest.mark.parametrize("change", ["offset", "constant", "tiny", "huge", "sparse"])
def test_units_offsets_and_storage_change_nothing(method, change):
    rows = (ROLL + 1e4).astype(np.float32).astype(float) - 1e4
    changed = {
        "offset": (rows + 1e4).astype(np.float32),
        "constant": np.c_[rows, np.full(1000, 1.7e9), np.zeros((1000, 9))],
        "tiny": rows * 1e-20,
        "huge": rows * 1e20,
        "sparse": sparse.hstack([rows, sparse.csr_array((1000, 50))]),
    }[change]
    expected, found = (ESTIMATORS[method]().fit_transform(x, LABELS) for x in (rows, changed))
    np.testing.assert_allclose(found / abs(found).max(), expected / abs(expected).max(), atol=1e-3)


@pytest.mark.parametrize("kind", [Isomap, ClassicalMDS, PCA])
def test_dimensions_past_the_positive_eigenvalues_are_zero_and_reported(kind):
    model = kind(n_components=120).fit(load_wine().data)
    found = (model.eigenvalues_ > 0).sum()
    assert 2 < found < 120 and model.embedding_[:, :found].any(axis=0).all()
    assert not model.embedding_[:, found:].any()
    assert f"last {120 - found} of 120" in model.summary_["notes"][-1]


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_bad_value_is_named_by_row_and_column(bad, form):
    rows = np.eye(5000, 20)
    rows[4710, 1] = bad
    with pytest.raises(InputError, match=r"row 4711 \(index 4710\), column 2 is"):
        Isomap().fit(form(rows))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Isomap(n_neighbors=30), "n_neighbors is 30, but 30 rows allow at most 29"),
        (PCA(30), "n_components is 30, but 30 rows allow at most 29"),
        (Isomap(n_neighbors=0), "n_neighbors is 0"),
        (Isomap(metric="cosin"), "Did you mean 'cosine'"),
        (Isomap(radius=1e-9), "larger radius"),
        (Isomap(metric="cosine"), r"row 4 \(index 3\) are zero"),
        (Isomap(n_landmarks=2), "at least 3"),
    ],
)
def test_a_limit_is_an_error_that_gives_it(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(cloud(30) * (np.arange(30) != 3)[:, None])


@pytest.mark.parametrize("kind", [Isomap, PCA, LLE])
@pytest.mark.parametrize("form", ["by columns", "unknown length", "zarr", "frame", "list"])
def test_every_kind_of_matrix_gives_the_same_result(kind, form):
    lazy = da.from_array(ROLL, chunks=(300, 1))
    given = {
        "by columns": lambda: lazy,
        "unknown length": lambda: lazy[lazy[:, 0] < 1e9],
        "zarr": lambda: zarr.create_array({}, data=ROLL, chunks=(77, 2)),
        "frame": lambda: pd.DataFrame(ROLL, columns=list("abc")),
        "list": ROLL.tolist,
    }[form]()
    model = kind().fit(given)
    np.testing.assert_array_equal(model.embedding_, kind().fit_transform(ROLL))
    np.testing.assert_allclose(model.transform(given), model.embedding_, atol=1e-12)


@every_method
def test_transform_repeats_the_fit_and_does_not_depend_on_the_batch(kind):
    model, new = kind().fit(ROLL, LABELS), roll(40, seed=5)[0]
    np.testing.assert_allclose(model.transform(ROLL), model.embedding_, atol=1e-12)
    singly = np.vstack([model.transform(row[None]) for row in new])
    np.testing.assert_allclose(singly, model.transform(new), atol=1e-10)


@pytest.mark.parametrize("kind", [Isomap, LLE, PCA])
def test_wide_rows_in_many_chunks_give_the_result_of_their_span(kind, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "chunk_values", 40 * 128)
    wide = ROLL @ np.linalg.qr(cloud(40, 3))[0].T
    assert_same_axes(kind().fit_transform(wide), kind().fit_transform(ROLL), 1e-3)
