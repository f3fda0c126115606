import json
import os
import signal
import time
from pathlib import Path
from subprocess import Popen

import numpy as np
import pytest
import zarr
from scipy.spatial.distance import cdist

from isodask import Isomap
from isodask.recipes.graph import NeighborGraph
from isodask.store import blocks
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from isodask.store.results import StepResult, flatten
from platforms import KILLED, not_on_windows
from support import cloud, isodask, refusal_of, roll, start, statuses, summary_of, suspended

EMBED = "embed", "in.npy", "-o", "out.npy"
STORE = Path(".isodask")


@pytest.fixture
def expected():
    np.save("in.npy", roll(1100)[0])
    assert set(statuses(summary_of(*EMBED)).values()) == {"computed"}
    return np.load("out.npy")


def computed(*words):
    return [name for name, status in statuses(summary_of(*words)).items() if status != "cached"]


def test_only_what_a_change_affects_is_recomputed(expected):
    assert computed(*EMBED, "--workers", 1, "--memory", "20GB") == []
    assert computed(*EMBED, "-d", 3) == ["eigen"]
    assert computed(*EMBED, "--landmarks", 50) == ["paths", "centering", "eigen"]
    assert computed(*EMBED, "--method", "snn-isomap", "-k", 25)[0] == "neighbors"
    assert "neighbors" not in computed(*EMBED, "--method", "lle") + computed(
        *EMBED, "--method", "le"
    )
    Path("in.npy").rename("renamed.npy")
    assert computed("embed", "renamed.npy", "-o", "out.npy") == []
    edited = np.load("renamed.npy")
    edited[5, 1] += 1e-9
    np.save("in.npy", edited)
    assert set(statuses(summary_of(*EMBED)).values()) == {"computed"}


def test_zarr_reads_the_store_and_its_checksums():
    rows = cloud(100)
    np.save("in.npy", rows)
    summary_of(*EMBED, "--method", "mds", "--metric", "manhattan", "--landmarks", 40)
    chunk = next(STORE.glob("distances-*/0/bands__0/c/0/0/0"))
    distances = zarr.open_group(STORE, mode="r")[str(chunk.parents[3].relative_to(STORE))]
    ranks = zarr.open_array(chunk.parents[4] / "ranks", mode="r")[:]
    ordering = zarr.open_group(next(STORE.glob("distances-*/0/ordering__order")).parent, mode="r")
    ordered = rows[np.argsort(rows.sum(axis=1))][ordering["ordering__order"][:]]
    found = (
        np.hstack(distances[:])[:, : len(ranks)]
        * ordering.attrs["isodask"]["values"]["ordering__unit"]
    )
    landmarks = ordered[ordering["ranking__ranked"][:][ranks]]
    np.testing.assert_allclose(found, cdist(ordered, landmarks, "cityblock"))
    flip(chunk)
    with pytest.raises(ValueError, match="checksum"):
        distances[:]
    assert (STORE / ".gitignore").read_text().endswith("\n*\n")


def flip(path):
    """As a failing disk would: the file's time does not change."""
    data, before = bytearray(path.read_bytes()), path.stat()
    data[len(data) // 2] ^= 4
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGES = [Path.unlink, lambda path: os.truncate(path, path.stat().st_size // 2), flip]


@pytest.mark.parametrize("damage", DAMAGES, ids=["deleted", "truncated", "flipped"])
def test_one_damaged_block_is_recomputed_alone(expected, damage):
    summary_of(*EMBED, "-d", 20, "--store", "undisturbed", "-o", "twenty.npy")
    damage(next(STORE.glob("paths-*/0/bands__0/c/0/0/0")))
    (paths,) = (s for s in summary_of(*EMBED, "-d", 20)["stages"] if s["name"] == "paths")
    assert (paths["status"], paths["blocks"] - paths["blocks_reused"]) == ("resumed", 1)
    np.testing.assert_array_equal(np.load("out.npy"), np.load("twenty.npy"))


@pytest.mark.parametrize("seed", range(4))
def test_damage_anywhere_never_reaches_the_output(expected, seed):
    random, files = np.random.default_rng(seed), sorted(p for p in STORE.rglob("*") if p.is_file())
    for number in random.choice(len(files), [3, 20, 100, len(files)][seed], replace=False):
        DAMAGES[number % 3](files[number])
    summary_of(*EMBED)
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_children_of_a_block_that_came_out_differently_are_recomputed(expected):
    folder = next(STORE.glob("graph-*"))
    files = LocalFiles(str(STORE.resolve()))
    graph = StepResult(files, folder.name, 1, "", NeighborGraph).load()
    longer = graph._replace(graph=graph.graph._replace(weights=graph.graph.weights * 2))
    blocks.write_block(files, f"{folder.name}/0/", flatten(longer))
    assert computed(*EMBED) == ["paths", "centering", "eigen"]


def wait_for_blocks(process, count):
    while len(list(STORE.glob("paths-*/*/zarr.json"))) < count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


@pytest.fixture
def slow():
    """A job whose paths stage lasts long enough to be disturbed."""
    np.save("in.npy", roll(2500)[0])
    return *EMBED, "--path-method", "dijkstra"


def press_ctrl_c(process):
    process.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("interrupt", "status"),
    [
        (Popen.kill, KILLED),
        pytest.param(press_ctrl_c, 130, marks=not_on_windows("Ctrl-C for one process alone")),
    ],
)
def test_an_interrupted_run_resumes_inside_its_stage(slow, interrupt, status):
    with start(*slow) as process:
        wait_for_blocks(process, 9)
        interrupt(process)
        assert process.wait() == status and "Traceback" not in process.stderr.read()
    assert not Path("out.npy").exists()
    assert statuses(summary_of(*slow, "--dry-run"))["paths"] == "partial"
    (paths,) = (s for s in summary_of(*slow, "--workers", 1)["stages"] if s["name"] == "paths")
    assert paths["status"] == "resumed" and paths["blocks_reused"] >= 3
    summary_of(*slow, "--store", "undisturbed", "-o", "other.npy")
    np.testing.assert_array_equal(np.load("out.npy"), np.load("other.npy"))
    assert summary_of("cache", "prune", "--max-size", 0)["bytes"] == 0


def test_two_jobs_share_a_store_and_prune_spares_their_blocks(expected, slow):
    earlier = len(list(STORE.glob("paths-*/*/zarr.json")))
    with start(*slow) as one, start(*slow, "-o", "other.npy") as other:
        wait_for_blocks(one, earlier + 3)
        with suspended(one), suspended(other):
            pruned = summary_of("cache", "prune", "--max-size", 0)
        assert (one.wait(), other.wait()) == (0, 0)
    assert pruned["removed"] > 5 and pruned["in_use"] > 5
    assert computed(*slow) == []
    np.testing.assert_array_equal(np.load("out.npy"), np.load("other.npy"))


@not_on_windows("limit on a process's files")
def test_a_disk_that_fills_gives_a_clear_error_and_the_run_resumes(expected):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    with start(*EMBED, "--store", "small", preexec_fn=limit) as process:
        message = process.stderr.read()
    assert process.returncode == 1 and "make room" in message and "Traceback" not in message
    assert not list(Path("small").rglob("*.partial"))
    assert statuses(summary_of(*EMBED, "--store", "small"))["graph"] == "cached"
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_a_job_too_large_is_refused_with_landmarks_that_fit(monkeypatch):
    monkeypatch.setattr(LocalFiles, "free", lambda _: 12e6)
    np.save("in.npy", roll(5000)[0])
    landmarks = refusal_of(*EMBED).partition("--landmarks ")[2].split()[0]
    assert not STORE.exists()
    assert summary_of(*EMBED, "--landmarks", landmarks)["store_bytes"] < 12e6
    np.save("in.npy", np.tile(roll(500)[0], (10, 1)))
    assert summary_of(*EMBED)["graph"]["duplicates"] == 4500
    monkeypatch.setattr(LocalFiles, "free", lambda _: 1e6)
    assert computed(*EMBED) == []


def test_floyd_is_refused_when_its_matrix_would_not_fit():
    np.save("in.npy", roll(20000)[0])
    assert "--path-method fast" in refusal_of(*EMBED, "--path-method", "floyd", "--memory", "3GB")


def test_a_dry_run_says_why_and_writes_nothing():
    np.save("in.npy", roll(3000)[0])
    plan = summary_of(*EMBED, "--dry-run")
    assert set(statuses(plan).values()) == {"to compute"} and os.listdir() == ["in.npy"]
    needed = plan["disk"] - sum(
        stage["optional_disk"] + stage["possible_disk"] for stage in plan["stages"]
    )
    assert needed / 4 < summary_of(*EMBED)["store_bytes"] < needed
    assert set(statuses(summary_of(*EMBED, "--dry-run")).values()) == {"cached"}
    for option, stage, why in [
        ("-d", "eigen", "dims changed from 2 to 12"),
        ("-k", "neighbors", "neighbors changed from 10 to 12"),
    ]:
        first = next(
            s
            for s in summary_of(*EMBED, "--dry-run", option, 12)["stages"]
            if s["status"] != "cached"
        )
        assert (first["name"], first["why"]) == (stage, why)


def test_verify_finds_damage_that_a_cached_run_never_reads(expected):
    assert isodask("cache", "verify").status == 0
    flip(next(STORE.glob("paths-*/0/bands__0/c/0/0/0")))
    result = isodask("cache", "verify", "--json")
    assert result.status == 1 and len(json.loads(result.out)["damaged"]) == 1
    assert computed(*EMBED) == ["paths"]


def test_prune_goes_by_age_and_leaves_other_files_alone(expected):
    step = next(STORE.glob("graph-*"))
    foreign = [STORE / "notes.txt", step / "mine.txt", step / "0" / "graph__heads" / "mine.partial"]
    leftover = step / "0" / "zarr.json.0123abcd.partial"
    for path in (*foreign, leftover):
        path.write_text("x")
    assert summary_of("cache", "prune")["removed"] == 0 and not leftover.exists()
    for path in STORE.rglob("*"):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    summary_of(*EMBED, "--method", "lle")
    assert summary_of("cache", "prune", "--older-than", "2d")["removed"] > 0
    assert computed(*EMBED, "--method", "lle") == [] and not list(STORE.glob("paths-*"))
    summary_of("cache", "prune", "--older-than", "0s")
    assert summary_of("cache", "list")["steps"] == [] and all(path.exists() for path in foreign)


def test_a_store_among_other_files_hides_only_its_own_from_git(expected):
    summary_of(*EMBED, "--store", ".")
    assert "*" not in Path(".gitignore").read_text().splitlines()


def test_a_store_that_another_job_is_just_creating_is_not_taken_for_other_data(monkeypatch):
    store, read = Store(LocalFiles(str(STORE.resolve()))), LocalFiles.read

    def read_and_then_create(files, name):
        found = read(files, name)
        blocks.write_group(files, "", {"format": 1})
        return found

    monkeypatch.setattr(LocalFiles, "read", read_and_then_create)
    assert not store.exists()


def test_a_newer_store_is_refused(expected):
    blocks.write_group(Store(LocalFiles(str(STORE.resolve()))).files, "", {"format": 2})
    assert "Upgrade" in refusal_of(*EMBED) and "Upgrade" in refusal_of("cache", "prune")


def test_cache_list_shows_jobs_until_their_steps_are_pruned(expected):
    alone = summary_of("cache", "list")
    summary_of(*EMBED, "--method", "le", "-k", 7)
    np.save("labels.npy", np.arange(1100) % 2)
    summary_of(
        "compare", "in.npy", "--labels", "labels.npy", "--methods", "pca,le", "-d", 2, "-o", "study"
    )
    Isomap(store=STORE, n_landmarks="auto").fit(cloud())
    listed = summary_of("cache", "list")
    assert [(j["input"], j["command"], j["method"], j["settings"]) for j in listed["jobs"]] == [
        ("in.npy", "embed", "isomap", {}),
        ("in.npy", "embed", "le", {"neighbors": 7}),
        ("in.npy", "compare", "pca,le", {"scale": "standard", "neighbors": "10", "dims": "2"}),
        ("an array", "Python", "isomap", {"landmarks": "auto"}),
    ]
    assert listed["jobs"][0]["bytes"] == alone["bytes"]
    assert {name for job in listed["jobs"] for name in job["steps"]} == {
        s["step"] for s in listed["steps"]
    }
    listed = " ".join(isodask("cache", "list").out.split())
    assert "in.npy (1,100 × 3) embed le --neighbors 7" in listed
    summary_of("cache", "prune", "--max-size", 0)
    assert sorted(path.name for path in Path(STORE).rglob("*")) == [
        ".gitignore",
        "jobs",
        "runs",
        "zarr.json",
    ]


def test_each_block_records_its_time_outside_its_key(expected):
    for mark in STORE.glob("*-*/*/zarr.json"):
        group = json.loads(mark.read_text())
        assert 0 <= group["attributes"].pop("seconds") < 60
        mark.write_text(json.dumps(group))
    assert computed(*EMBED) == []


def test_a_job_that_ends_leaves_the_folder_that_a_starting_one_needs(tmp_path, monkeypatch):
    store, make_folder = Store(LocalFiles(str(tmp_path / "store"))), os.mkdir
    (ending := store.lease()).__enter__()

    def once_the_other_has_ended(path, *arguments):
        if str(path).endswith(".run"):
            ending.__exit__(None, None, None)
        make_folder(path, *arguments)

    monkeypatch.setattr(os, "mkdir", once_the_other_has_ended)
    with store.lease() as token:
        assert (tmp_path / "store" / token).exists()
