import csv
import re
import shlex
import subprocess
import sys
import tomllib
from html import unescape
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from isodask import PCA, Isomap, load_model
from isodask.commands.config import read_config
from support import (
    COMMAND,
    ROOT,
    classed,
    cloud,
    isodask,
    noisy_roll,
    refusal_of,
    statuses,
    summary_of,
    write_csv,
)


@pytest.fixture
def table():
    rows, labels = classed()
    write_csv(
        "in.csv",
        rows,
        name=[f"n{i:03}" for i in range(150)],
        kind=np.array(["b", "a", "c"])[labels],
    )
    return rows


def dims(path):
    return pd.read_csv(path, float_precision="round_trip").filter(regex=r"^dim\d+$").to_numpy()


def test_every_output_format_holds_the_estimators_coordinates(table):
    for suffix in ("npy", "zarr", "zarr", "csv", "parquet"):
        summary = summary_of("embed", "in.csv", "--label", "KIND", "-o", f"new/out.{suffix}")
    expected, frame = Isomap().fit_transform(table), pd.read_parquet("new/out.parquet")
    assert list(frame) == ["name", "kind", "dim1", "dim2"]
    for found in (
        np.load("new/out.npy"),
        zarr.open("new/out.zarr")[:],
        dims("new/out.csv"),
        frame[["dim1", "dim2"]],
    ):
        np.testing.assert_array_equal(found, expected)
    assert len(list(Path("new").iterdir())) == 4
    assert (summary["rows"], summary["features"], summary["label"]) == (150, 5, "kind")
    assert list(statuses(summary)) == ["neighbors", "graph", "paths", "centering", "eigen"]


@pytest.mark.parametrize(
    ("how", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))]
)
def test_scaling_matches_scikit_learn_in_fitting_and_for_new_rows(how, scaler):
    rows, new = np.split(cloud(220) * [1, 1000, 1, 1, 1, 0] + 5, [200])
    write_csv("in.csv", rows)
    assert "--scale standard" in isodask("embed", "in.csv", "-o", "out.npy").out
    summary_of("embed", "in.csv", "-o", "out.npy", "--scale", how, "--save-model", "m")
    expected = Isomap().fit(scaler.fit_transform(rows))
    np.testing.assert_allclose(np.load("out.npy"), expected.embedding_, atol=1e-5)
    pd.DataFrame(new).add_prefix("X").iloc[:, ::-1].assign(note="hi").to_csv("new.csv", index=False)
    summary_of("transform", "m", "new.csv", "-o", "placed.csv")
    np.testing.assert_allclose(
        dims("placed.csv"), expected.transform(scaler.transform(new)), atol=1e-5
    )
    assert list(load_model("m").feature_names_in_) == [f"x{i}" for i in range(6)]


@pytest.mark.parametrize(("method", "kind"), [("isomap", Isomap), ("pca", PCA)])
def test_missing_values_stop_the_run_or_are_dropped_or_filled(method, kind):
    rows = cloud()
    rows[[4, 9], [1, 2]] = np.nan
    write_csv("in.csv", rows)
    words = "embed", "in.csv", "-o", "out.npy", "--method", method, "--save-model", "m"
    assert re.search(r"row 5 \(line 6\), column 'x1'.*--missing drop", refusal_of(*words))
    assert not Path("out.npy").exists()
    complete = ~np.isnan(rows).any(axis=1)
    expected = {
        "drop": np.full((200, 2), np.nan),
        "median": kind().fit_transform(np.where(np.isnan(rows), np.nanmedian(rows, axis=0), rows)),
    }
    expected["drop"][complete] = kind().fit_transform(rows[complete])
    for how, coordinates in expected.items():
        summary_of(*words, "--missing", how)
        summary_of("transform", "m", "in.csv", "-o", "again.npy")
        for path in ("out.npy", "again.npy"):
            np.testing.assert_allclose(np.load(path), coordinates, atol=1e-12)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--method pca -k 5", "--neighbors is not an option of pca"),
        ("--method isomp", "Did you mean 'isomap'"),
        ("--neighbours 5", "Did you mean '--neighbors'"),
        ("-k 5 --radius 1", "only one"),
        ("-k 150", "at most 149"),
        ("-k x", "whole number"),
        ("-d 0.5", "only pca"),
        ("--label kidn", "Did you mean 'kind'"),
        ("--method lda", "needs classes"),
        ("--evaluate --label name", "not classes"),
        ("--folds 3", "--evaluate"),
        ("--method pca --graph g.graphml", "no graph"),
        ("--memory lots", "such as 500MB"),
        ("--memory 1MB", "Raise --memory"),
        ("--plot p.gif", "suffix"),
        ("--save-model in.csv", "overwrite"),
        ("--save-model out.csv", "its own name"),
        ("--plot in.csv/p.png", "in.csv"),
        ("--store in.csv", "is a file"),
        ("--store nonsense://x", "Cannot open the store"),
    ],
)
def test_bad_options_exit_2_with_their_cause_and_write_nothing(table, words, cause):
    before = Path("in.csv").read_bytes()
    assert cause in refusal_of("embed", "in.csv", "-o", "out.csv", *words.split())
    assert Path("in.csv").read_bytes() == before and not Path("out.csv").exists()


@pytest.mark.parametrize("text", ["", "a,b\n", "a,b\n1.5,2\n"])
def test_too_little_input_is_an_error(text):
    Path("in.csv").write_text(text)
    last_line = refusal_of("embed", "in.csv", "-o", "out.npy").splitlines()[-1]
    assert last_line.startswith("isodask: error:")


def test_text_too_large_for_the_memory_is_refused_before_it_is_read():
    Path("in.csv").write_text("1,2,3,4\n" * 3_000_000)
    assert "Zarr or Parquet" in refusal_of("embed", "in.csv", "-o", "out.npy", "--memory", "300MB")


def test_a_folder_of_other_things_is_never_replaced(table):
    zarr.create_group("out.zarr").create_array("precious", data=np.ones(3))
    assert "other things" in refusal_of("embed", "in.csv", "-o", "out.zarr")
    assert "other Zarr data" in refusal_of(
        "embed", "in.csv", "-o", "out.npy", "--store", "out.zarr"
    )


def test_a_failing_product_leaves_the_earlier_output_alone(table, monkeypatch):
    Path("out.csv").write_text("earlier")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("isodask.models.file.write_model", full)
    assert isodask("embed", "in.csv", "-o", "out.csv", "--save-model", "m").status == 1
    assert Path("out.csv").read_text() == "earlier"
    assert {path.name for path in Path().iterdir()} == {"in.csv", "out.csv", ".isodask"}


def test_labels_and_names_stay_text_everywhere():
    labels = ["<script>", "$x^$", "=1+1", "-1", "@a", "-2+3", "a\x01"] * 20
    write_csv("in.csv", cloud(140), **{"=cmd": labels, "dim1": "mine"})
    summary_of(
        "embed",
        "in.csv",
        "-o",
        "out.csv",
        "--label",
        "=cmd",
        "--plot",
        "p.png",
        "--report",
        "r.html",
        "--graph",
        "g.graphml",
    )
    header, *lines = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["'=cmd", "dim1_input", "dim1", "dim2"]
    assert [line[0] for line in lines[:6]] == ["<script>", "$x^$", "'=1+1", "-1", "'@a", "'-2+3"]
    assert networkx.read_graphml("g.graphml").nodes["0"]["class"] == "<script>"


def test_denoised_rows_are_marked_and_the_reports_config_reruns_the_job():
    write_csv("in.csv", noisy_roll()[0])
    summary = summary_of(
        "embed", "in.csv", "-o", "out.csv", "--method", "snn-isomap", "-k", 9, "--report", "r.html"
    )
    frame = pd.read_csv("out.csv")
    assert list(frame) == ["dim1", "dim2", "denoised", "outlier_score"]
    assert frame["denoised"].sum() == summary["denoise"]["rows_removed"] > 0
    assert summary["dimension_curve"]["suggested_dims"] == 2
    assert summary["quality"]["trustworthiness"] > 0.95
    Path("out.csv").unlink()
    Path("job.toml").write_text(
        unescape(re.search(r">(command = .*?)</", Path("r.html").read_text(), re.S)[1])
    )
    assert set(statuses(summary_of("run", "job.toml")).values()) == {"cached"}
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), frame)


def test_a_configs_paths_are_relative_to_it_and_its_keys_are_checked(table):
    Path("jobs").mkdir()
    config = 'command = "embed"\ninput = "../in.csv"\noutput = "out.npy"\npath-method = "floyd"\n'
    Path("jobs/a.toml").write_text(config + 'drop = ["x0"]\nstore = "kept"')
    assert summary_of("run", "jobs/a.toml")["features"] == 4
    assert Path("jobs/out.npy").exists() and Path("jobs/kept/.gitignore").exists()
    for line, cause in [
        ("neighbours = 3", "Did you mean 'neighbors'"),
        ("dims = true", "whole number"),
        ("=", "Cannot read"),
    ]:
        Path("jobs/a.toml").write_text(config + line)
        assert cause in refusal_of("run", "jobs/a.toml")


@pytest.mark.parametrize(
    "config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.stem
)
def test_each_shipped_config_has_a_plan(config):
    assert read_config(config, {})[0] == tomllib.loads(config.read_text())["command"]
    assert summary_of("run", config, "--dry-run", "--store", "s")["rows"] > 100


@pytest.mark.parametrize(
    ("name", "shape"),
    [("glass", (214, 9)), ("wine", (178, 13)), ("heart_scale", (270, 13)), ("s-curve", (2000, 3))],
)
def test_each_sample_embeds(name, shape):
    summary_of("sample", name, "-o", "in.csv")
    summary = summary_of("embed", "in.csv", "--label", "class", "-o", "out.npy", "--method", "lda")
    assert (summary["rows"], summary["features"]) == shape


def test_help_and_a_cached_run_import_nothing_heavy():
    np.save("in.npy", cloud())
    summary_of("embed", "in.npy", "-o", "out.npy")
    for words, heavy in [
        ("embed --help", "numpy|dask"),
        ("embed in.npy -o out.npy -k 7", "scipy|numba|pandas|zarr|sklearn"),
    ]:
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], *shlex.split(words)]
        imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert "isodask.commands.cli" in imported and not re.search(
            rf"\| +({heavy})$", imported, re.M
        )
