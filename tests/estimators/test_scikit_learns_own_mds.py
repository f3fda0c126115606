"""scikit-learn's tests of its MDS, from the installed package, with ours in their place."""

import pytest

pytest.importorskip("sklearn", "1.9", reason="Ours follow the MDS of scikit-learn 1.9.")

from sklearn.manifold import _mds
from sklearn.manifold.tests import test_classical_mds, test_mds
from sklearn.manifold.tests.test_classical_mds import *  # noqa: F403
from sklearn.manifold.tests.test_mds import *  # noqa: F403

from isodask import manifold

del test_normalized_stress_auto  # noqa: F821 (it watches a private function of scikit-learn's)


@pytest.fixture(autouse=True)
def with_ours(monkeypatch):
    monkeypatch.setattr(_mds, "MDS", manifold.MDS)
    monkeypatch.setattr(_mds, "smacof", manifold.smacof)
    for module in test_classical_mds, test_mds:
        monkeypatch.setattr(module, "ClassicalMDS", manifold.ClassicalMDS)


def test_the_classes_under_test_are_ours():
    rows = [[0, 1], [2, 3], [5, 1]]
    for model in test_mds.mds.MDS(init="random"), test_classical_mds.ClassicalMDS():
        assert model.fit(rows).summary_["stages"]
