"""scikit-learn's tests of LLE and spectral embedding, with ours in their place."""

import numpy as np
import pytest

pytest.importorskip("sklearn", "1.9", reason="Older tests count on a weaker solver.")

import sklearn.manifold
from sklearn.manifold.tests import test_locally_linear, test_spectral_embedding
from sklearn.manifold.tests.test_locally_linear import *  # noqa: F403
from sklearn.manifold.tests.test_spectral_embedding import *  # noqa: F403

from isodask import manifold

# These watch for the calls, warnings and failures of solvers that ours does not use.
del test_spectral_eigen_tol_auto, test_fallback_amg  # noqa: F821
del test_error_pyamg_not_available, test_singular_matrix  # noqa: F821

pytestmark = pytest.mark.filterwarnings("ignore:Graph is not fully connected")


@pytest.fixture(autouse=True)
def with_ours(monkeypatch):
    for name in "LocallyLinearEmbedding", "locally_linear_embedding":
        monkeypatch.setattr(sklearn.manifold, name, getattr(manifold, name))
    for name in "SpectralEmbedding", "spectral_embedding":
        monkeypatch.setattr(test_spectral_embedding, name, getattr(manifold, name))


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture
def global_random_seed():
    return 42


def test_the_classes_under_test_are_ours():
    for kind in (
        test_locally_linear.manifold.LocallyLinearEmbedding,
        test_spectral_embedding.SpectralEmbedding,
    ):
        assert kind.__module__ == "isodask.manifold"
