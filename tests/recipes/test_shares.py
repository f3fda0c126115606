"""An axis's share of the variance is that of the sum of the positive eigenvalues."""

from pathlib import Path

import numpy as np
import pytest

import oracle
from isodask import Isomap
from support import roll, summary_of


def ring(count):
    random = np.random.default_rng(0)
    angle = random.uniform(0, 2 * np.pi, count)
    return np.c_[np.cos(angle), np.sin(angle)] + random.normal(0, 0.03, (count, 2))


def true_shares(model):
    values = oracle.classical(model.dist_matrix_).values
    return values[:2] / values.clip(0).sum()


@pytest.mark.parametrize(
    "rows",
    [ring(1200), roll(1200)[0], np.random.default_rng(0).normal(size=(1200, 10))],
    ids=["ring", "roll", "cloud"],
)
def test_the_estimate_for_many_rows_is_near(rows):
    model = Isomap().fit(rows)
    expected = true_shares(model)
    assert model.explained_variance_ratio_ == pytest.approx(expected, rel=0.1)
    model.set_params(n_landmarks="auto", tolerance=0.5).fit(rows)
    assert model.explained_variance_ratio_ == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(("count", "label"), [(300, "({:.1%} of"), (700, "(about {:.1%} of")])
def test_a_plot_says_about_only_of_an_estimate(count, label):
    np.save("in.npy", ring(count))
    summary = summary_of("embed", "in.npy", "-o", "out.npy", "--plot", "plot.svg")
    assert label.format(summary["explained_variance"][0]) in Path("plot.svg").read_text()
    assert summary["explained_variance_is_estimate"] == ("about" in label)


def test_those_of_few_rows_are_exact():
    model = Isomap().fit(ring(300))
    assert model.explained_variance_ratio_ == pytest.approx(true_shares(model))
