"""scikit-learn's tests of its Isomap, from the installed package, with our class in its place."""

import numpy as np
import pytest
import sklearn.manifold
from sklearn.manifold.tests import test_isomap
from sklearn.manifold.tests.test_isomap import *  # noqa: F403

from isodask import manifold

pytestmark = pytest.mark.filterwarnings("ignore:The number of connected components")


@pytest.fixture(autouse=True)
def with_our_class(monkeypatch):
    monkeypatch.setattr(sklearn.manifold, "Isomap", manifold.Isomap)


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture
def global_random_seed():
    return 42


def test_the_class_under_test_is_ours():
    assert test_isomap.manifold.Isomap().fit(np.eye(8) * np.arange(8)).summary_["stages"]
