"""Users' text in the outputs: it stays distinct, takes no more room than it has, and is written."""

import os
import tracemalloc
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from isodask import LDA
from platforms import only_on_linux
from support import classed, cloud, isodask, summary_of, write_csv

PCA = "--method", "pca"


@pytest.mark.parametrize(
    "words",
    [["007", "7", "08"], [str(10**18 + i) for i in range(3)], ["1.1", "1.10", "1.2"]],
    ids=["zeros in front", "19 digits", "zeros behind"],
)
def test_distinct_text_stays_distinct_as_a_column_a_label_and_a_group(words):
    column = np.resize(words, 60)
    write_csv("in.csv", cloud(60), code=column, y=column, dose=np.arange(60) / 8)
    options = "--label", "y", "--drop", "code", "--drop", "dose"
    summary_of("embed", "in.csv", *options, *PCA, "-o", "out.h5ad")
    obs = anndata.read_h5ad("out.h5ad").obs
    assert obs["code"].tolist() == obs["y"].tolist() == column.tolist()
    assert obs["dose"].tolist() == (np.arange(60) / 8).tolist()
    options = "--label y --groups code --methods pca -d 1 --classifier knn -o out"
    summary = summary_of("compare", "in.csv", *options.split())
    assert summary["confusion"]["classes"] == sorted(words) and summary["folds"] == 3


def test_a_column_of_the_input_is_renamed_where_ours_has_its_name():
    obs = {"outlier_score": np.arange(40.0), "denoised": ["no"] * 40}
    anndata.AnnData(cloud(40), obs).write_h5ad("in.h5ad")
    summary_of("embed", "in.h5ad", "--method", "snn-isomap", "-o", "out.h5ad")
    found = anndata.read_h5ad("out.h5ad").obs
    assert list(found) == ["outlier_score_input", "denoised_input", "denoised", "outlier_score"]
    assert found["outlier_score_input"].tolist() == list(range(40))


def test_a_name_that_anndata_reserves_is_written():
    write_csv("in.csv", cloud(40), _index=["a", "b"] * 20)
    summary_of("embed", "in.csv", *PCA, "-o", "out.h5ad")
    assert anndata.read_h5ad("out.h5ad").obs["_index_2"].tolist() == ["a", "b"] * 20


@only_on_linux("file names that are no Unicode")
def test_files_whose_names_are_not_utf_8_are_read_and_written():
    name, (rows, labels) = os.fsdecode(b"caf\xe9"), classed(40)
    Path(name).mkdir()
    write_csv(f"{name}.csv", rows, y=labels)
    for number, row in enumerate(rows):
        Image.fromarray((100 + 20 * row[None]).astype(np.uint8)).save(f"{name}/{name}{number}.png")
    pictures = "--report", f"{name}.html", "--plot", f"{name}.svg", "--store", f"{name}.store"
    for words in (
        ("embed", f"{name}.csv", "--label", "y", *PCA, *pictures, "-o", f"{name}.parquet"),
        ("embed", name, *PCA, "-o", "images.csv"),
        (
            "compare",
            f"{name}.csv",
            "--label",
            "y",
            "--methods",
            "pca",
            "-d",
            2,
            "-o",
            f"{name}.out",
        ),
    ):
        result = isodask(*words)
        assert result.status == 0 and result.out.encode()
    assert "caf" in Path(f"{name}.html").read_text(encoding="utf-8")
    assert pd.read_csv("images.csv")["file"][0] == "caf\\xe90.png"


def peak_of(function):
    function()  # What it imports is not counted.
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize(
    "command",
    [
        "embed in.csv --label y --method pca -o out.h5ad --plot out.png --color note",
        "embed in.csv --label note --method lda -o out.csv --report out.html",
        "compare in.csv --label y --methods pca -d 1 --classifier knn --folds 2 -o out",
    ],
)
def test_one_long_cell_does_not_make_every_row_as_long(command):
    rows, labels = classed(400)
    write_csv("in.csv", rows, y=labels, note=["x" * 50_000, *np.resize(["a", "b"], 399)])
    assert peak_of(lambda: summary_of(*command.split())) < 400 * 50_000 * 4 / 2


def test_nor_does_one_long_label_in_python():
    labels = ["x" * 50_000, *["a", "b"] * 200][:400]
    assert peak_of(lambda: LDA().fit(cloud(400), labels)) < 400 * 50_000 * 4 / 10
