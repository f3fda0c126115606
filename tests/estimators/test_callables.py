"""A metric that is a Python function."""

import importlib
import pickle
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from isodask import InputError, Isomap
from isodask.estimators.callables import metric_identity
from support import assert_same_axes, cloud, statuses

ROWS = cloud(80)


def power(a, b, p=1):
    return (abs(a - b) ** p).sum() ** (1 / p)


class Power:
    def __init__(self, p):
        self.p = p

    def __call__(self, a, b):
        return power(a, b, self.p)


def closure(p):
    return lambda a, b: power(a, b, p)


@pytest.mark.parametrize("make", [closure, Power, lambda p: partial(power, p=p)])
def test_a_store_serves_the_same_function_and_no_other(make):
    for p, status in ((1, "computed"), (3, "computed"), (1, "cached")):
        model = Isomap(metric=make(p), store="store").fit(ROWS)
        assert statuses(model.summary_)["neighbors"] == status
        assert_same_axes(model.embedding_, Isomap(metric="minkowski", p=p).fit_transform(ROWS))


def defined(source):
    """As a notebook's cell would."""
    exec(source, names := {"__name__": "__main__"})
    return names["metric"]


@pytest.mark.parametrize(
    "source",
    [
        "def metric(a, b): return abs(a - b).sum() * (a[0] < {})",
        "limit = {}\ndef metric(a, b): return sum(abs(x) * (x < limit) for x in a - b)",
        "def near(a): return a[0] < {}\ndef metric(a, b): return abs(a - b).sum() * near(a)",
        "def metric(a, b, limit={}): return abs(a - b).sum() * (a[0] < limit)",
        "class Limit: top = {}\ndef metric(a, b): return abs(a - b).sum() * (a[0] < Limit.top)",
        "def metric(a, b): return metric(a / 2, b / 2) if a[0] > {} else abs(a - b).sum()",
    ],
)
def test_a_change_that_shows_on_no_probed_row_changes_the_identity(source):
    first, again, other = (metric_identity(defined(source.format(x)), ROWS) for x in (98, 98, 99))
    assert first == again != other


@pytest.fixture
def edit_own_module(monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def edit(source):
        Path("own.py").write_text(source)
        importlib.invalidate_caches()
        sys.modules.pop("own", None)

    yield edit
    sys.modules.pop("own", None)


HELPER = "def factor(x): return float(x < {})"
USE = "return own.factor(a[0]) * abs(a - b).sum()"


@pytest.mark.parametrize(
    ("helper", "metric", "is_reused"),
    [
        (HELPER, f"import own\ndef metric(a, b): {USE}", True),
        (HELPER, f"import own\ndef metric(a, b): import math; {USE}", True),
        (
            f"import reprlib\n@reprlib.recursive_repr()\n{HELPER}",
            f"import own\ndef metric(a, b): {USE}",
            True,
        ),
        (
            f"import functools\n@functools.cache\n{HELPER}",
            f"import own\ndef metric(a, b): {USE}",
            False,
        ),
        (HELPER, f"def metric(a, b): import own; {USE}", False),
        (HELPER, f"def metric(a, b): own = __import__('own'); {USE}", False),
    ],
    ids=["module", "library inside", "decorated", "cached", "imported inside", "by name"],
)
def test_an_edited_helper_is_never_taken_for_the_old_one(
    helper, metric, is_reused, edit_own_module
):
    identities = []
    for limit in 98, 98, 99:
        edit_own_module(helper.format(limit))
        identities.append(metric_identity(defined(metric), ROWS))
    first, again, other = identities
    assert other not in (first, again) and (first == again) == is_reused


def test_a_function_that_reads_a_file_is_never_reused():
    np.save("weights.npy", np.ones(6))

    def reading(a, b):
        return abs(a - b) @ np.load("weights.npy")

    assert metric_identity(reading, ROWS) != metric_identity(reading, ROWS)


def test_it_gets_principal_components_also_with_a_store():
    options = {"metric": lambda a, b: abs(a - b) @ [1, 1, 1], "n_pca": 3, "store": "store"}
    expected = Isomap(metric="manhattan", n_pca=3).fit_transform(ROWS)
    assert_same_axes(Isomap(**options).fit_transform(ROWS), expected)
    assert statuses(Isomap(**options).fit(ROWS).summary_)["neighbors"] == "cached"


def test_a_function_with_no_identity_is_never_reused():
    lock = threading.Lock()

    def locked(a, b):
        with lock:
            return power(a, b)

    assert metric_identity(locked, ROWS) != metric_identity(locked, ROWS)


def test_it_is_pickled_with_its_parameters_and_never_saved():
    model = Isomap(metric=power, metric_params={"p": 3}).fit(ROWS)
    expected = Isomap(metric="minkowski", p=3).fit(ROWS).transform(ROWS + 0.1)
    model.set_params(metric="cosine")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).transform(ROWS + 0.1), expected)
    with pytest.raises(InputError, match="pickle"):
        model.save("m.model")
    assert not Path("m.model").exists()
