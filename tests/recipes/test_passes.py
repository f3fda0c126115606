"""Exact scaling without the matrix: what is stored, what is reused, and what a long job says."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from sklearn import manifold

from isodask import ClassicalMDS, Isomap
from isodask.engine import progress, runner
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from support import as_if_large, cloud, disparity, isodask, roll, statuses, summary_of

EMBED = "embed", "in.npy", "-o", "out.npy"
FLAT = np.random.default_rng(0).normal(size=(1300, 30))


def steps_of(task, folder=".isodask"):
    store = Store(LocalFiles(str(Path(folder).resolve())))
    return [name for name in store.step_names() if store.record(name)["task"] == task]


def test_the_store_of_a_roll_grows_with_the_rows_and_not_their_square():
    for count in (4000, 12_000):
        np.save("in.npy", roll(count)[0])
        assert summary_of(*EMBED, "--store", count)["store_bytes"] < 4000 * count


@pytest.mark.parametrize(
    "model",
    [Isomap(), Isomap(path_method="dijkstra"), ClassicalMDS(metric="cosine")],
    ids=["sweep", "reference", "direct"],
)
def test_keeping_blocks_changes_no_bit_and_needs_ample_room(model, monkeypatch):
    with as_if_large():
        kept = model.set_params(store="roomy").fit_transform(FLAT)
        monkeypatch.setattr(LocalFiles, "spare", lambda _: 3e6)
        made_again = model.set_params(store="tight").fit_transform(FLAT)
    assert steps_of("measure_block", "roomy") and not steps_of("measure_block", "tight")
    assert len(steps_of("multiply", "tight")) > 1 and steps_of("add_products", "tight")
    np.testing.assert_array_equal(kept, made_again)


def test_a_finished_job_does_not_need_its_kept_blocks():
    np.save("in.npy", FLAT)
    summary_of(*EMBED)
    (kept,) = steps_of("measure_block")
    os.rename(f".isodask/{kept}", "elsewhere")
    assert set(statuses(summary_of(*EMBED)).values()) == {"cached"}


def test_a_pass_resumes_and_more_dimensions_reuse_it():
    np.save("in.npy", roll(5000)[0])
    summary_of(*EMBED)
    expected, (first,) = np.load("out.npy"), steps_of("multiply")
    marks = sorted(Path(".isodask", first).glob("*/zarr.json"))
    marks.pop().unlink()
    written = [mark.stat().st_mtime_ns for mark in marks]
    eigen = summary_of(*EMBED)["stages"][-1]
    assert eigen["blocks"] - eigen["blocks_reused"] == 1
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    more = summary_of(*EMBED, "-d", 3)
    assert more["stages"][-1]["blocks_reused"] > len(marks) > 1
    assert written == [mark.stat().st_mtime_ns for mark in marks]


@pytest.mark.parametrize("features", [3, 5, 25])
def test_paths_in_16_bits_keep_the_result_exact(features):
    rows = np.random.default_rng(0).random((1500, features)) * np.linspace(1, 2, features)
    with as_if_large(), mock.patch("isodask_stages.paths.sweep._SMALL", 10**6):
        found = Isomap(n_components=3, store="store").fit_transform(rows)
    store = Store(LocalFiles(str(Path("store").resolve())))
    passes = [store.record(name)["parameters"] for name in steps_of("multiply", "store")]
    assert all(parameters["over.distances.grain"] for parameters in passes)
    assert (
        disparity(found, manifold.Isomap(n_neighbors=10, n_components=3).fit_transform(rows)) < 1e-6
    )


def test_a_short_axis_gets_no_paths_in_16_bits():
    rows = cloud(1500, 10) + 300 * np.eye(10)[0] * (np.arange(1500) % 2)[:, None]
    with as_if_large(), pytest.warns(match="2 components"):
        Isomap(store="store").fit(rows)
    store = Store(LocalFiles(str(Path("store").resolve())))
    grains = [
        store.record(name)["parameters"]["over.distances.grain"]
        for name in steps_of("multiply", "store")
    ]
    assert grains and not any(grains)


@pytest.mark.parametrize(("hour", "hours"), [(3600, False), (1e-6, True)])
def test_a_long_job_states_its_time_once_and_names_auto_if_that_is_hours(hour, hours, monkeypatch):
    monkeypatch.setattr(runner, "_SETTLING", 0)
    monkeypatch.setattr(progress, "_LONG_SECONDS", 0)
    monkeypatch.setattr(progress, "_HOUR", hour)
    np.save("in.npy", roll(5000)[0])
    lines = isodask(*EMBED, "--workers", 1).err.splitlines()
    (line,) = (line for line in lines if line.startswith("The eigen stage is expected to take"))
    assert ("hours" in line, "--landmarks auto" in line) == (hours, hours)


def test_a_short_job_states_no_time():
    np.save("in.npy", roll(5000)[0])
    assert "expected" not in isodask(*EMBED).err
