"""From the map back to rows."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition, linear_model

from isodask import LDA, PCA, ClassicalMDS, InputError, Isomap, SNNIsomap, load_model
from isodask.estimators.classes import ESTIMATORS
from support import as_if_large, classed, cloud, noisy_roll, roll


def error(found, rows):
    return np.linalg.norm(found - rows, axis=1).mean()


@pytest.mark.parametrize("kind", [PCA, ClassicalMDS])
@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_all_of_pcas_axes_give_the_rows_back(kind, scale, form):
    rows = (cloud() + 3) * (np.random.default_rng(0).random((200, 6)) < 0.2)
    model = kind(6, scale=scale).fit(form(rows))
    np.testing.assert_allclose(model.inverse_transform(model.embedding_), rows, atol=1e-9)


def test_fewer_axes_agree_with_scikit_learn():
    ours, theirs = PCA(2).fit(rows := cloud()), decomposition.PCA(2).fit(rows)
    expected = theirs.inverse_transform(theirs.transform(rows))
    np.testing.assert_allclose(ours.inverse_transform(ours.embedding_), expected, atol=1e-9)


@pytest.mark.parametrize(("features", "dims"), [(5, 1), (5, 2), (5, 3), (200, 2)])
def test_lda_regresses_the_rows_on_their_coordinates(features, dims):
    rows, labels = classed(features=features)
    rows = np.c_[rows * 10.0 ** (np.arange(features) % 4), np.full(len(rows), 7)]
    LDA(dims).fit(rows, labels).save("m.model")
    model = load_model("m.model")
    expected = linear_model.LinearRegression().fit(model.embedding_, rows).predict(model.embedding_)
    np.testing.assert_allclose(model.inverse_transform(model.embedding_), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["isomap", "snn-isomap", "s-isomap", "lle", "le", "sle"])
def test_a_training_rows_coordinates_give_that_row_in_its_own_units(method):
    rows, labels = classed()
    with as_if_large():
        model = ESTIMATORS[method](scale="standard").fit(100 * rows + 5, labels)
        np.testing.assert_allclose(model.inverse_transform(model.embedding_), 100 * rows + 5, 1e-4)


def test_new_points_land_on_the_manifold():
    rows, new = roll(1500)[0], roll(200, seed=1)[0]
    curved, flat = Isomap().fit(rows), PCA().fit(rows)
    assert error(curved.inverse_transform(curved.transform(new)), new) < 0.3
    assert error(flat.inverse_transform(flat.transform(new)), new) > 3


def test_a_denoised_row_is_moved_onto_the_manifold():
    model = SNNIsomap().fit(noisy_roll(1200, 0.05)[0])
    x, _, z = model.inverse_transform(model.embedding_[model.denoised_]).T
    turn = np.hypot(x, z) - np.arctan2(z, x)  # On the roll, the radius is the angle.
    assert np.median(abs(np.sin(turn / 2))) < 0.1  # At random it would be 0.7.


def test_missing_values_do_not_spread():
    rows = roll(500)[0] @ np.random.default_rng(0).normal(size=(3, 30))
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.1, np.nan, rows)
    model = Isomap(metric="nan_euclidean").fit(holed)
    back = model.inverse_transform(np.r_[model.embedding_, [[np.nan, 0]]])
    assert np.isnan(back[-1]).all()
    assert error(back[:-1], rows) < 0.2 * error(rows.mean(axis=0), rows)


def test_what_has_no_inverse_is_refused():
    with pytest.raises(InputError, match="X has 3 columns, and the map has 2"):
        Isomap().fit(cloud()).inverse_transform(np.zeros((1, 3)))
    distances = abs(np.subtract.outer(*[np.arange(20.0)] * 2))
    with pytest.raises(InputError, match="no features"):
        ClassicalMDS(1, metric="precomputed").fit(distances).inverse_transform([[0]])
