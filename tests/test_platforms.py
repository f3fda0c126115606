"""What differs between systems: files in use, their rights, pipes, shells and wheels."""

import ctypes
import os
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement
from PIL import Image

from isodask import windows
from isodask.outputs import privacy
from isodask.store.files import LocalFiles
from platforms import only_on_windows
from support import COMMAND, ROOT, classed, cloud, isodask, summary_of, write_csv

EMBED = "embed", "in.csv", "--method", "pca", "-o", "out.csv"


@pytest.fixture(autouse=True)
def table(in_a_folder_of_its_own):
    rows, labels = classed()
    write_csv("in.csv", rows, 種類=labels)


def test_threads_replace_a_stores_file_while_others_read_it():
    files, content = LocalFiles(os.getcwd()), b"whole" * 1000

    def write_and_read(_):
        files.write("step/zarr.json", content)
        return files.read("step/zarr.json").tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(200))) == {content}


def test_a_comparison_is_the_same_with_four_workers():
    words = "compare", "in.csv", "--label", "種類", "--methods", "isomap,lle,le", "-d", "1-2"
    one, four = (summary_of(*words, "--workers", n, "--store", n, "-o", f"o{n}") for n in (1, 4))
    assert one["scores"] == four["scores"]


def test_a_stores_file_is_removed_once_its_reader_is_done():
    files = LocalFiles(os.getcwd())
    with open("in.csv") as held:
        threading.Timer(0.2, held.close).start()
        files.remove("in.csv")
    assert not Path("in.csv").exists()


@pytest.mark.parametrize(("is_windows", "tries"), [(True, windows._TRIES + 1), (False, 1)])
def test_a_lasting_refusal_is_reported_and_only_windows_waits(monkeypatch, is_windows, tries):
    monkeypatch.setattr(windows, "IS_WINDOWS", is_windows)
    monkeypatch.setattr(windows, "_PAUSE_SECONDS", 0)
    refused = mock.Mock(side_effect=PermissionError)
    with pytest.raises(PermissionError):
        windows.retry_while_in_use(refused)
    assert refused.call_count == tries


@only_on_windows("files that a reader locks")
def test_an_output_that_is_open_elsewhere_is_kept_and_the_cause_is_named(monkeypatch):
    monkeypatch.setattr(windows, "_TRIES", 2)
    Path("out.csv").write_text("old")
    with open("out.csv"):
        result = isodask(*EMBED)
    assert result.status == 1 and "another program has it open" in result.err
    assert Path("out.csv").read_text() == "old" and not list(Path().glob("*.partial"))


def access_list(path):
    """In the security descriptor definition language."""
    api, dacl = ctypes.WinDLL("advapi32"), 4
    descriptor, text = ctypes.create_string_buffer(4096), ctypes.c_wchar_p()
    assert api.GetFileSecurityW(path, dacl, descriptor, 4096, ctypes.byref(ctypes.c_ulong()))
    convert = api.ConvertSecurityDescriptorToStringSecurityDescriptorW
    assert convert(descriptor, 1, dacl, ctypes.byref(text), None)
    return text.value[text.value.index("(") :]


@only_on_windows("access lists")
def test_outputs_have_their_folders_rights_and_a_new_store_is_private():
    summary_of(*EMBED, "--save-model", "m")
    assert access_list("out.csv") == access_list("m") == access_list("in.csv")
    os.mkdir("private", 0o700)
    assert access_list(".isodask") == access_list("private")


def test_on_windows_only_a_new_store_gets_the_mode_that_makes_a_folder_private(monkeypatch):
    monkeypatch.setattr(privacy, "IS_WINDOWS", True)
    with mock.patch("os.mkdir", wraps=os.mkdir) as mkdir:
        summary_of(*EMBED)
    modes = {Path(call.args[0]).name: call.args[1] for call in mkdir.call_args_list}
    assert modes[".isodask"] == 0o700
    assert [mode for name, mode in modes.items() if name.endswith(".partial")] == [0o777]


@pytest.mark.parametrize(
    ("chosen", "encoding", "name"),
    [
        ({"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, "utf-8", "種類"),
        ({"PYTHONIOENCODING": "cp1252"}, "cp1252", r"\u7a2e\u985e"),
        ({"PYTHONIOENCODING": "cp932"}, "cp932", "種類"),
    ],
)
def test_redirected_output_takes_any_text(monkeypatch, chosen, encoding, name):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    for words in ["embed", "--help"], [*EMBED, "--label", "last"]:
        done = subprocess.run([*COMMAND, *words], env=os.environ | chosen, capture_output=True)
        assert done.returncode == 0, done.stderr
    assert name in done.stdout.decode(encoding) and name in done.stderr.decode(encoding)


def test_the_command_writes_to_streams_without_an_encoding_as_in_a_notebook():
    script = """
import contextlib, io, runpy
with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
    runpy.run_module("isodask", run_name="__main__")
assert "embed" in out.getvalue()
"""
    subprocess.run([sys.executable, "-c", script, "--help"], check=True)


@pytest.mark.parametrize(
    ("word", "line"),
    [
        (r"C:\data\in.csv", r"isodask --label C:\data\in.csv"),
        ("my class", "& isodask --label 'my class'"),
        ("$x & it's ‘so’", "& isodask --label '$x & it''s ‘‘so’’'"),
        ("@x", "& isodask --label '@x'"),
        ("%PATH%", "& isodask --label '%PATH%'"),
    ],
)
def test_text_in_a_command_for_windows_stays_text(word, line):
    assert windows.join_command(["isodask", "--label", word]) == line


def test_images_are_in_the_same_order_everywhere():
    Path("images").mkdir()
    for name, row in zip("aBcD", cloud(4, 4), strict=True):
        Image.fromarray((30 * row + 128).reshape(2, 2).astype(np.uint8)).save(f"images/{name}.png")
    summary_of("embed", "images", "--method", "pca", "-o", "out.csv")
    assert list(pd.read_csv("out.csv")["file"]) == ["B.png", "D.png", "a.png", "c.png"]


@pytest.mark.parametrize(("machine", "is_held_back"), [("x86_64", True), ("arm64", False)])
def test_only_an_intel_mac_is_held_to_the_last_compilers_with_wheels(machine, is_held_back):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    allowed = {}
    for required in map(Requirement, project["dependencies"]):
        if required.marker is None or required.marker.evaluate(mac):
            allowed[required.name] = required.specifier & allowed.get(required.name, "")
    for name, last, newer in ("numba", "0.62.1", "0.63"), ("llvmlite", "0.45.1", "0.46"):
        assert last in allowed[name] and (newer not in allowed[name]) == is_held_back
