"""Exact scaling without the matrix: what is stored, what is reused, and what a long job says."""

import itertools
import os
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy import sparse
from sklearn import manifold
from sklearn.base import clone
from sklearn.decomposition import PCA

from isodask import ClassicalMDS, Isomap
from isodask.engine import progress, runner
from isodask.recipes.eigen.classical import exact
from isodask.recipes.eigen.classical.guess import Guess
from isodask.settings.methods import METHODS
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from isodask.store.temporary import TemporaryFiles, disk_folder
from isodask_stages.eigen import krylov
from isodask_stages.paths import quantisation
from isodask_stages.thresholds import THRESHOLDS
from support import (
    as_if_large,
    assert_same_axes,
    cells,
    cloud,
    cloud_with_tails,
    disparity,
    isodask,
    refusal_of,
    roll,
    star,
    statuses,
    summary_of,
)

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


def test_a_pass_resumes_and_other_dimensions_reuse_it():
    np.save("in.npy", roll(5000)[0])
    summary_of(*EMBED)
    expected, (first,) = np.load("out.npy"), steps_of("multiply")
    marks = sorted(Path(".isodask", first).glob("*/zarr.json"))
    marks.pop().unlink()
    written = [mark.stat().st_mtime_ns for mark in marks]
    eigen = summary_of(*EMBED)["stages"][-1]
    assert eigen["blocks"] - eigen["blocks_reused"] == 1
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    more = summary_of(*EMBED, "-d", 1)
    assert more["stages"][-1]["blocks_reused"] > len(marks) > 1
    assert written == [mark.stat().st_mtime_ns for mark in marks]


@pytest.mark.parametrize("features", [3, 5, 25])
def test_paths_in_16_bits_keep_the_result_exact(features):
    rows = np.random.default_rng(0).random((1500, features)) * np.linspace(1, 2, features)
    with as_if_large(contracted=False):
        found = Isomap(n_components=3, store="store").fit_transform(rows)
    store = Store(LocalFiles(str(Path("store").resolve())))
    passes = [store.record(name)["parameters"] for name in steps_of("multiply", "store")]
    assert all(parameters["over.distances.quantisation_step"] for parameters in passes)
    assert (
        disparity(found, manifold.Isomap(n_neighbors=10, n_components=3).fit_transform(rows)) < 1e-6
    )


def two_far_clusters():
    return cloud(1500, 10) + 300 * np.eye(10)[0] * (np.arange(1500) % 2)[:, None]


def arms_of_nearly_one_length():
    return star(6, 40, 0.001, seed=1)


@pytest.mark.filterwarnings("ignore:The neighbour graph")
@pytest.mark.parametrize("make", [two_far_clusters, arms_of_nearly_one_length])
def test_a_short_axis_or_close_axes_through_a_bottleneck_get_no_paths_in_16_bits(make):
    with as_if_large(contracted=False):
        Isomap(store="store").fit(make())
    store = Store(LocalFiles(str(Path("store").resolve())))
    steps = [
        store.record(name)["parameters"]["over.distances.quantisation_step"]
        for name in steps_of("multiply", "store")
    ]
    assert steps and not any(steps)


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


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", [3, 40])
def test_the_plan_bounds_the_disk_of_every_method(method, features):
    random = np.random.default_rng(0)
    points = random.normal(size=(600, features))
    np.save("in.npy", points)
    np.save("labels.npy", random.integers(3, size=len(points)))
    job = *EMBED, "--method", method, "--labels", "labels.npy"
    plan = summary_of(*job, "--dry-run")
    assert summary_of(*job)["store_bytes"] <= plan["disk"]


def test_the_plan_bounds_the_disk_of_a_repaired_graph():
    points = roll(4000)[0]
    points[:80] = np.random.default_rng(0).uniform(points.min(0), points.max(0), (80, 3))
    np.save("in.npy", points)
    job = *EMBED, "--method", "snn-isomap", "--landmarks", 64
    plan, done = summary_of(*job, "--dry-run"), summary_of(*job)
    assert done["denoise"]["applied"] and done["store_bytes"] <= plan["disk"]


def watch_the_store(monkeypatch):
    """Its size after each step. The store is in `.isodask`."""
    sizes, together = [], runner.Runner.together

    def watched(run, *arguments):
        results = together(run, *arguments)
        sizes.append(run.store.size())
        return results

    monkeypatch.setattr(runner.Runner, "together", watched)
    return sizes


@pytest.mark.parametrize(
    "options", ["-d 30", "-d 5 --method mds --metric manhattan", "-d 20 --method pca"]
)
def test_the_plan_bounds_the_disk_however_many_passes_are_made(options, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "scatter_side", 1)
    np.save("in.npy", np.random.default_rng(0).normal(size=(1100, 400)))
    plan, sizes = summary_of(*EMBED, *options.split(), "--dry-run"), watch_the_store(monkeypatch)
    summary_of(*EMBED, *options.split())
    assert len(steps_of("improve") + steps_of("improve_axes")) > 5
    assert plan["disk"] / 2 < max(sizes) <= plan["disk"]
    assert set(statuses(summary_of(*EMBED, *options.split())).values()) == {"cached"}


@pytest.mark.parametrize("method", ["isomap", "le"])
def test_the_plan_bounds_the_disk_of_a_radius_that_takes_in_every_row(method):
    np.save("in.npy", cloud(700))
    words = *EMBED, "--radius", 100, "--method", method
    plan = summary_of(*words, "--dry-run")
    certain = plan["disk"] - sum(stage["possible_disk"] for stage in plan["stages"])
    assert certain < summary_of(*words)["store_bytes"] <= plan["disk"]


@pytest.mark.parametrize(
    ("options", "room", "need"),
    [("--radius 100", 2e6, "their lists need"), ("--method mds --metric cosine", 5e5, "sums of a")],
)
def test_a_need_for_disk_that_the_data_shows_is_refused_before_its_step(
    options, room, need, monkeypatch
):
    np.save("in.npy", cloud(1100))
    last_step = "merge_bands" if "radius" in options else "start"
    monkeypatch.setattr(LocalFiles, "free", lambda _: room / 2 if steps_of(last_step) else 1e9)
    assert need in refusal_of(*EMBED, *options.split())
    assert not steps_of("multiply")


def test_the_solver_resumes_from_its_latest_state_or_starts_again_without_it(monkeypatch):
    np.save("in.npy", FLAT)
    words = *EMBED, "-d", 12
    summary_of(*words, "--store", "whole")
    expected, passes = np.load("out.npy"), len(steps_of("improve", "whole"))
    with monkeypatch.context() as patch:
        patch.setattr("isodask.recipes.eigen.iteration.MAX_PASSES", 3)
        assert "did not converge" in isodask(*words).err
    with mock.patch.object(krylov, "advance", wraps=krylov.advance) as advance:
        summary_of(*words)
        assert advance.call_count == passes - 3
        np.testing.assert_array_equal(np.load("out.npy"), expected)
        (last,) = (step for step in steps_of("improve") if Path(".isodask", step, "0").exists())
        Path(".isodask", last, "0/zarr.json").unlink()
        summary_of(*words)
        assert advance.call_count == 2 * passes - 3
        np.testing.assert_array_equal(np.load("out.npy"), expected)


@pytest.mark.parametrize("overtaken_in", ["advance", "sum_of"])
def test_a_job_goes_on_from_the_state_of_one_that_overtook_it(overtaken_in, monkeypatch):
    """The other job drops the state and the pass that this one is reading."""
    model, calls = Isomap(n_components=12, store="store", n_jobs=1), itertools.count(1)
    module = krylov if overtaken_in == "advance" else exact
    function = getattr(module, overtaken_in)

    def overtaken(*arguments):
        if next(calls) == 2:
            clone(model).fit(FLAT)
        return function(*arguments)

    monkeypatch.setattr(module, overtaken_in, overtaken)
    monkeypatch.setattr(runner, "_MAX_REPAIRS", 0)
    found = model.fit_transform(FLAT)
    assert next(calls) == len(steps_of("improve", "store")) + 2  # Only one update was repeated.
    np.testing.assert_array_equal(found, Isomap(n_components=12).fit_transform(FLAT))


def test_temporary_files_reuse_the_room_of_those_that_were_removed():
    with closing(TemporaryFiles()) as files:
        for number in range(50):
            files.write(f"state{number}", bytes([number]) * 100_000)
            files.remove(f"state{number - 2}")
        assert set(files.read("state48")) == {48} and set(files.read("state49")) == {49}
        assert sum(os.fstat(pack.file.fileno()).st_size for pack in files._packs) == 300_000


def test_a_log_names_each_stage_once_and_the_disks_place(monkeypatch, caplog):
    np.save("in.npy", roll(300)[0])
    started = [line for line in isodask(*EMBED).err.splitlines() if line.endswith(": started")]
    assert started[0] == "input: started" and len(set(started)) == len(started) == 6
    monkeypatch.setattr("isodask.jobs.job.ANNOUNCED_DISK", 0)
    Isomap().fit(roll(300)[0])
    assert caplog.messages[0].endswith(f"B of disk in {disk_folder()}")


def test_the_landmarks_as_a_preconditioner_save_passes_and_change_no_axis(monkeypatch):
    np.save("in.npy", roll(2500)[0])
    summary_of(*EMBED, "-d", 30)
    found = np.load("out.npy")
    monkeypatch.setattr(Guess, "precondition", lambda self, dims, residuals, shifts: residuals)
    summary_of(*EMBED, "-d", 30, "--store", "plain")
    assert_same_axes(found, np.load("out.npy"), 5e-3)
    assert len(steps_of("improve")) < len(steps_of("improve", "plain"))


@pytest.mark.parametrize(("tails", "thickness"), [(1, 0.001), (4, 0.001), (1, 0.05)])
def test_a_cloud_with_tails_gives_scikit_learns_map(tails, thickness):
    rows = cloud_with_tails(1400, tails, thickness)
    expected = manifold.Isomap(n_neighbors=25).fit_transform(rows)
    assert disparity(Isomap(n_neighbors=25).fit_transform(rows), expected) < 1e-7


def test_a_small_fit_takes_one_step_for_each_stage_of_its_scaling():
    rows = roll(500)[0]
    found = Isomap(store=".isodask").fit_transform(rows)
    assert [len(steps_of(f"{task}_whole")) for task in ("measure", "centre", "solve")] == [1, 1, 1]
    assert not steps_of("measure_landmarks")
    expected = manifold.Isomap(n_neighbors=10, eigen_solver="dense").fit_transform(rows)
    assert_same_axes(found, expected, 1e-9)


@pytest.mark.parametrize(("shortest", "last_type"), [(200, "float32"), (20_000, "float64")])
def test_landmarks_in_16_bits_give_the_same_map_unless_an_axis_is_too_short(
    shortest, last_type, monkeypatch
):
    np.save("in.npy", cloud(1500, 8) * np.linspace(2, 1, 8))
    words = *EMBED, "--landmarks", 700, "-d", 3
    monkeypatch.setattr(quantisation, "_SHORTEST_APPROXIMATE_AXIS", shortest)
    summary_of(*words, "--store", "unrounded")
    expected = np.load("out.npy")
    monkeypatch.setattr(THRESHOLDS, "quantised_vertices", 0)
    summary_of(*words)
    assert any("uint16" in file.read_text() for file in Path().glob(".isodask/*/*/bands__0/*.json"))
    (solved,) = steps_of("place_by_landmarks")
    record = Store(LocalFiles(str(Path(".isodask").resolve()))).record(solved)
    assert record["parameters"]["distances.dtype"] == last_type
    assert disparity(np.load("out.npy"), expected) < 1e-6


@pytest.mark.parametrize("shortest", [0.3, 1e-3], ids=["float32", "float64"])
def test_iterated_pca_is_the_same_whether_or_not_its_packed_rows_are_kept(shortest, monkeypatch):
    rows = np.log1p(cells(400, 150)[0]) * np.r_[np.ones(3), np.full(147, shortest)]
    sparse.save_npz("in.npz", sparse.csr_array(rows * (rows > np.quantile(rows, 0.8))))
    words = "embed", "in.npz", "-o", "out.npy", "--method", "pca", "-d", 6
    with as_if_large():
        summary_of(*words)
        kept = np.load("out.npy")
        monkeypatch.setattr(LocalFiles, "spare", lambda _: 0)
        summary_of(*words, "--store", "without")
    assert steps_of("pack_part") and not steps_of("pack_part", "without")
    np.testing.assert_array_equal(np.load("out.npy"), kept)
    dense = sparse.load_npz("in.npz").toarray()
    assert_same_axes(kept, PCA(6, svd_solver="full").fit_transform(dense), 1e-3)
    assert len(steps_of("add_axes")) == (1 if shortest > 0.1 else 2)
