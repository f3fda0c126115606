"""Nothing of the user's is overwritten, hidden, left behind, or shown to others."""

import os
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import fsspec
import numpy as np
import psutil
import pytest
import zarr
from fsspec.implementations.memory import MemoryFileSystem
from PIL import Image

from isodask import PCA, InputError
from isodask.store import blocks
from isodask.store.files import LocalFiles
from platforms import needs_links, needs_modes, not_on_windows, only_on_linux
from support import COMMAND, cloud, refusal_of, statuses, summary_of

EMBED = "embed", "in.npy", "--method", "pca", "-o"


@pytest.fixture(autouse=True)
def rows(in_a_folder_of_its_own):
    before = os.umask(0o022)
    np.save("in.npy", cloud())
    yield
    os.umask(before)


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def modes(*paths):
    found = (inner for path in map(Path, paths) for inner in (path, *path.rglob("*")))
    return {stat.S_IMODE(path.stat().st_mode) for path in found}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("store", ["data.zarr", "data.zarr/rows"])
def test_a_store_on_other_zarr_data_is_refused_and_leaves_it_untouched(version, store):
    zarr.create_group("data.zarr", zarr_format=version).create_array("rows", data=cloud())
    before = tree("data.zarr")
    assert "other Zarr data" in refusal_of(*EMBED, "out.npy", "--store", store)
    with pytest.raises(InputError, match="other Zarr data"):
        PCA(store=store).fit(cloud())
    assert tree("data.zarr") == before


def test_a_store_in_a_folder_input_is_refused_unless_it_is_hidden():
    Path("images").mkdir()
    for number, row in enumerate(cloud(20, 4)):
        Image.fromarray((50 * row + 128).reshape(2, 2).astype(np.uint8)).save(
            f"images/{number}.png"
        )
    words, before = ("embed", "images", "-o", "out.npy", "--store"), tree("images")
    for store in ("images", "images/store", f"file://{Path.cwd()}/images"):
        assert "would alter the input" in refusal_of(*words, store)
    assert tree("images") == before
    assert [summary_of(*words, "images/.store")["rows"] for _ in range(2)] == [20, 20]


@pytest.mark.parametrize("how", [subprocess.Popen.terminate, subprocess.Popen.kill])
@only_on_linux("the open files in /proc")
def test_a_killed_fit_leaves_no_copy_of_the_rows(how, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    script = f"""
import isodask, numpy as np, time
from isodask.estimators import running
from isodask.store import temporary
from isodask.recipes import methods
running._IN_MEMORY, temporary.disk_folder = 0, lambda: {str(scratch)!r}
methods.fit = lambda *_: print("stored", flush=True) or time.sleep(60)
isodask.PCA().fit(np.load("in.npy"))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"stored\n"
        opened = Path(f"/proc/{process.pid}/fd").iterdir()
        held = [file.stat().st_size for file in opened if scratch in file.readlink().parents]
        how(process)
    assert sum(held) >= cloud().nbytes and not list(scratch.iterdir())


@needs_modes
def test_copies_of_a_private_input_are_private():
    summary_of(*EMBED, "public.npy")
    assert modes(".isodask", "public.npy") == {0o755, 0o644}
    Path("in.npy").chmod(0o600)
    summary_of(*EMBED, "out.npy", "--save-model", "m", "--store", "new")
    assert modes("new", "out.npy", "m") == {0o700, 0o600}
    assert set(statuses(summary_of(*EMBED, "out.npy")).values()) == {"cached"}
    assert modes(*Path(".isodask").glob("*-*")) == {0o700, 0o600}


@needs_modes
def test_a_private_folder_keeps_its_input_private_elsewhere():
    Path("mine").mkdir(0o700)
    Path("in.npy").rename("mine/in.npy")
    summary_of("embed", "mine/in.npy", "-o", "out.npy")
    assert modes(".isodask", "out.npy") == {0o700, 0o600}


@needs_modes
def test_a_programs_store_is_private_unless_its_folder_is_for_a_group():
    Path("ours").mkdir()
    Path("ours").chmod(0o770)
    for store, expected in ("mine", {0o700, 0o600}), ("ours", {0o750, 0o640}):
        PCA(store=store).fit(cloud())
        assert modes(*Path(store).iterdir()) == expected


@pytest.mark.parametrize(
    ("name", "mode"), [("out.csv", 0o600), ("out.npy", 0o664), ("out.zarr", 0o700)]
)
@needs_modes
def test_a_replaced_output_keeps_its_mode(name, mode):
    summary_of(*EMBED, name)
    Path(name).chmod(mode)
    summary_of(*EMBED, name)
    assert stat.S_IMODE(Path(name).stat().st_mode) == mode


@pytest.mark.parametrize("exists", [True, False])
@needs_links
def test_an_output_is_written_through_its_link(exists):
    Path("results").mkdir()
    if exists:
        Path("results/target").write_text("old")
    Path("out.npy").symlink_to("results/target")
    summary_of(*EMBED, "out.npy")
    assert Path("out.npy").is_symlink() and np.load("results/target").shape == (200, 2)
    assert os.listdir("results") == ["target"]


def test_a_read_only_output_is_refused():
    Path("kept.npy").write_text("old")
    Path("kept.npy").chmod(0o444)
    assert "read-only" in refusal_of(*EMBED, "kept.npy") and Path("kept.npy").read_text() == "old"


@not_on_windows("pipes among its files")
def test_an_output_that_can_be_no_regular_file_is_refused():
    os.mkfifo("pipe.npy")
    Path("loop.npy").symlink_to("loop.npy")
    assert "not a regular file" in refusal_of(*EMBED, "pipe.npy") and Path("pipe.npy").is_fifo()
    for name in ("loop.npy", "x" * 300 + ".npy"):
        assert "cannot be reached" in refusal_of(*EMBED, name)


@needs_modes
def test_an_output_in_an_unreadable_folder_is_refused():
    Path("closed").mkdir(0)
    # Root may enter any folder, unless it gives up that right.
    plain_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    done = subprocess.run([*plain_user, *COMMAND, *EMBED, "closed/out.npy"], capture_output=True)
    Path("closed").rmdir()
    assert done.returncode == 2 and b"Permission denied" in done.stderr


@pytest.mark.parametrize("key", ["input", "output", "store", "labels"])
def test_a_nul_in_a_configs_path_is_refused(key):
    lines = {"input": "in.npy", "output": "out.npy"} | {key: "a\\u0000.npy"}
    Path("job.toml").write_text("".join(f'{name} = "{value}"\n' for name, value in lines.items()))
    assert "NUL" in refusal_of("run", "job.toml")


@pytest.mark.parametrize("url", ["local://{}/a/store", "dir://a/store::local://{}"])
def test_a_store_works_on_any_file_system_with_folders(url):
    url = url.format(Path.cwd())
    for status in ("computed", "cached"):
        assert set(statuses(summary_of(*EMBED, "out.npy", "--store", url)).values()) == {status}
    assert summary_of("cache", "prune", "--max-size", 0, "--store", url)["removed"] > 3
    assert not list(Path("a/store").glob("*-*"))


@pytest.mark.parametrize("tells", ["in its listing", "when asked", "never"])
def test_prune_removes_only_what_is_known_to_be_old(tells):
    class Blobs(MemoryFileSystem):
        protocol, cachable = "blobs", False

        @classmethod
        def _strip_protocol(cls, path):
            return super()._strip_protocol(path.removeprefix("blobs://"))

        def find(self, path, **options):
            found = super().find(path, **options)
            for name, info in found.items():
                del info["created"]
                if tells == "in its listing":
                    info["last_modified"] = super().modified(name)
            return found

        def modified(self, path):
            if tells != "when asked":
                raise NotImplementedError
            return super().modified(path)

    fsspec.register_implementation("blobs", Blobs, clobber=True)
    store = "--store", f"blobs://{Path.cwd().name}"
    summary_of(*EMBED, "out.npy", *store)
    assert summary_of("cache", "prune", "--older-than", "1h", *store)["removed"] == 0
    removed = summary_of("cache", "prune", "--older-than", "0s", *store)["removed"]
    assert (removed == 0) == (tells == "never")


def test_a_lease_from_another_container_holds_until_it_falls_silent():
    lease, files = "runs/0123456789abcdef.run/", LocalFiles(os.path.abspath(".isodask"))
    unused = max(psutil.pids()) + 1000
    owner = {"host": socket.gethostname(), "pid": unused, "pids_of": "another container"}
    blocks.write_group(files, lease, owner)
    os.utime(f".isodask/{lease}zarr.json", (time.time() - 5,) * 2)
    blocks.write_group(files, "", {"format": 1})
    summary_of(*EMBED, "out.npy")
    assert summary_of("cache", "prune", "--max-size", 0)["removed"] == 0
    os.utime(f".isodask/{lease}zarr.json", (time.time() - 3600,) * 2)
    assert summary_of("cache", "prune", "--max-size", 0)["bytes"] == 0
