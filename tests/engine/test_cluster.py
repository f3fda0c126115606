import os
import re
import time
import urllib.request
from pathlib import Path

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from distributed.utils import key_split
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import clusters
from isodask import InputError, Isomap
from isodask.engine import schedulers
from isodask.store.files import LocalFiles
from isodask_stages.thresholds import THRESHOLDS
from platforms import interpreter_of, only_on_linux, skip_under_wine
from support import classed, cloud, refusal_of, roll, start, statuses, summary_of, write_csv

pytestmark = pytest.mark.xdist_group("cluster")
JOB = "embed", "in.npy"
SOCKETS_LINGER = "Wine may keep the sockets of a killed process open"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, clusters.s3_server() as environment:
        patch.chdir(tmp_path_factory.mktemp("cluster"))
        for name, value in environment.items():
            patch.setenv(name, value)
        with clusters.Cluster() as running:
            yield running


@pytest.fixture
def expected():
    np.save("in.npy", roll(1500)[0])
    summary_of(*JOB, "-o", "local.npy", "--store", "local")
    return np.load("local.npy")


@pytest.mark.parametrize("store", ["shared", "s3://bucket/a/store"])
def test_a_cluster_gives_the_local_result(cluster, expected, store):
    words = *JOB, "-o", "out.npy", "--scheduler", cluster.address, "--store", store
    assert set(statuses(summary_of(*words)).values()) == {"computed"}
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    assert set(statuses(summary_of(*words)).values()) == {"cached"}
    assert summary_of("cache", "verify", "--store", store)["blocks"] > 15
    assert summary_of("cache", "prune", "--store", store, "--max-size", 0)["bytes"] == 0
    assert summary_of("cache", "list", "--store", store)["steps"] == []


def test_a_cluster_gives_the_local_nmds_by_passes(cluster, monkeypatch):
    monkeypatch.setattr(THRESHOLDS, "held_vertices", 0)  # Only the client reads it.
    np.save("in.npy", cloud(40))
    words = *JOB, "--method", "nmds", "--starts", 1
    summary_of(*words, "-o", "local.npy", "--store", "local")
    summary_of(*words, "-o", "out.npy", "--scheduler", cluster.address)
    np.testing.assert_array_equal(np.load("out.npy"), np.load("local.npy"))


def test_a_cluster_gives_the_local_assessment_and_novelty(cluster):
    np.save("in.npy", cloud(300))
    np.save("new.npy", cloud(40, seed=1))
    for name, where in ("local", []), ("shared", ["--scheduler", cluster.address]):
        where += ["--store", name]
        summary_of(*JOB, "-o", f"{name}.csv", "--assess", "--save-model", "m", *where)
        summary_of("transform", "m", "new.npy", "-o", f"{name}-new.csv", *where)
    assert "novelty" in Path("shared-new.csv").read_text()
    for name in "{}.csv", "{}-new.csv":
        assert Path(name.format("shared")).read_text() == Path(name.format("local")).read_text()


def test_compare_runs_on_a_cluster(cluster):
    rows, labels = classed()
    write_csv("in.csv", rows, y=labels)
    words = "compare", "in.csv", "--label", "y", "-o", "out", "-d", 2, "--methods", "isomap,lda"
    remote = summary_of(*words, "--scheduler", cluster.address, "--store", "shared")
    assert remote["scores"] == summary_of(*words)["scores"]


def test_an_active_client_runs_the_fit_and_no_large_array_comes_back(cluster, tmp_path):
    lazy = da.random.default_rng(0).normal(size=(900, 300), chunks=(400, 100))
    expected = Isomap().fit_transform(lazy.compute())
    with Client(cluster.address) as client, get_task_stream(client) as stream:
        found = Isomap(store=tmp_path / "shared").fit_transform(lazy)
    np.testing.assert_array_equal(found, expected)
    ours = [task for task in stream.data if re.search(r"-[0-9a-f]{40}'|input-", str(task["key"]))]
    assert {key_split(task["key"]) for task in ours} == {
        "input",
        "neighbors",
        "graph",
        "paths",
        "centering",
        "eigen",
    }
    assert max(task["nbytes"] for task in ours) < 5000


@pytest.mark.parametrize("method", ["isomap", "pca", "lle"])
def test_transform_runs_as_tasks_and_resumes(cluster, method):
    new = roll(9000, seed=1)[0]
    new[17, 0] = np.nan
    np.save("in.npy", roll(3100)[0])
    np.save("new.npy", new)
    summary_of(*JOB, "-o", "fit.npy", "--method", method, "--save-model", "m")
    words = "transform", "m", "new.npy", "--missing", "drop"
    remote = "--scheduler", cluster.address, "--store", "shared", "-o", "remote.npy"
    summary_of(*words, "-o", "local.npy")
    summary_of(*words, *remote)
    np.testing.assert_allclose(np.load("remote.npy"), np.load("local.npy"), atol=1e-9)
    steps, written = (
        summary_of("cache", "list", "--store", "shared")["steps"],
        clusters.marks("shared"),
    )
    assert [step["blocks"] for step in steps if step["task"] == "place_piece"] == [2]
    summary_of(*words, *remote)
    assert clusters.marks("shared") == written
    assert "row 18" in refusal_of(*words[:3], *remote)


def test_an_active_client_places_new_rows(cluster, tmp_path):
    rows = sparse.random_array((300, 40), density=0.1, rng=0).tocsr()
    model = Isomap(store=tmp_path / "shared").fit(rows[:200])
    with Client(cluster.address) as client, get_task_stream(client) as stream:
        found = model.transform(rows[190:])
    assert "transform" in {key_split(task["key"]) for task in stream.data}
    np.testing.assert_array_equal(found, model.transform(rows[190:]))


@only_on_linux("/proc/self/cwd")
def test_workers_that_cannot_see_the_store_are_an_error_at_once(cluster, expected, tmp_path):
    # Each process finds its own folder under this name.
    message = refusal_of(
        *JOB, "-o", "out.npy", "--scheduler", cluster.address, "--store", "/proc/self/cwd/s"
    )
    assert "2 of 2 workers cannot see the store" in message and not list(Path("s").glob("*-*"))
    with Client(cluster.address) as client, pytest.raises(InputError, match="cannot see"):
        schedulers.Cluster(client).check_store(LocalFiles(str(tmp_path)), "absent")


def test_a_missing_bucket_is_a_clear_failure(cluster, expected):
    with start(*JOB, "-o", "out.npy", "--store", "s3://absent/store") as process:
        message = process.stderr.read()
    assert process.returncode == 1 and "s3://absent/store" in message and "Traceback" not in message


@pytest.mark.parametrize("fault", clusters.FAULTS)
def test_a_fault_costs_only_what_was_lost(cluster, expected, fault):
    if fault in ("worker", "scheduler"):
        skip_under_wine(SOCKETS_LINGER)
    random = np.random.default_rng(clusters.FAULTS.index(fault))
    rewritten = clusters.disturb(cluster, JOB, "shared", fault, random, "local")
    assert rewritten == (fault == "chunk")


def test_the_dashboard_listens_on_loopback_only():
    np.save("in.npy", cloud(3000))
    words = *JOB, "-o", "out.npy", "--dashboard", "--path-method", "dijkstra"
    with start(*words, env=os.environ) as process:
        assert process.stderr.readline().startswith("input: Read")
        link = re.fullmatch(
            r"dashboard: (http://127\.0\.0\.1:\d+/status)\n", process.stderr.readline()
        )
        sockets = interpreter_of(process).net_connections()
        with urllib.request.urlopen(link[1]) as page:
            assert b"Dask" in page.read()
        assert process.wait() == 0
    skip_under_wine("Wine does not say which process owns a socket")
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def local_cluster(workers):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    loopback["worker_dashboard_address"] = "127.0.0.1:0"
    return LocalCluster(n_workers=workers, threads_per_worker=1, processes=False, **loopback)


@pytest.mark.timeout(90)
def test_an_adaptive_cluster_without_workers_grows():
    with local_cluster(0) as adaptive, Client(adaptive):
        adaptive.adapt(maximum=1, interval="50ms", wait_count=200)
        found = Isomap(store="store").fit_transform(cloud())
        assert len(adaptive.workers) == 1
    np.testing.assert_array_equal(found, Isomap().fit_transform(cloud()))


@pytest.mark.timeout(90)
def test_fits_inside_a_clusters_own_tasks_finish(tmp_path):
    pipeline = make_pipeline(Isomap(store=tmp_path / "store"), KNeighborsClassifier())
    grid = {"isomap__n_neighbors": [6, 9]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=-1, error_score="raise")
    lazy = [da.from_array(cloud())]
    with local_cluster(2) as running, Client(running) as client:
        with joblib.parallel_config("dask"):
            assert search.fit(*classed(gap=5)).best_score_ > 0.9
        fits = [client.submit(lambda: Isomap().fit_transform(lazy[0]), pure=False) for _ in "abc"]
        np.testing.assert_array_equal(fits[2].result(), Isomap().fit_transform(cloud()))


@pytest.mark.timeout(120)
@pytest.mark.parametrize("limited", [False, True])
def test_a_dead_worker_repeats_no_finished_task(cluster, limited, tmp_path):
    skip_under_wine(SOCKETS_LINGER)

    def task(log=tmp_path / "log"):
        with log.open("a") as file:
            file.write("x")

    with Client(cluster.address) as client:
        scheduler = schedulers.Cluster(client, limited)
        scheduler.run({("input-a", block): task for block in range(8)}, 2, lambda *_: None)
        while client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            time.sleep(0.01)
        for worker in cluster.workers:
            worker.kill()
            worker.wait()
        cluster.revive()
        scheduler.run({("input-b", block): task for block in range(2)}, 2, lambda *_: None)
    assert len((tmp_path / "log").read_text()) == 10
