"""A report says what it shows and what it leaves out, and can be made again."""

import json
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from platforms import arguments_of
from reports.pages import PHONE, mark_size, pixel_of, settled, tooltip
from support import classed, cloud, isodask, summary_of, write_csv


def report_of(*words):
    summary_of("embed", *words, "-o", "out.csv", "--report", "r.html")
    return Path("r.html").read_text()


def scatter_data(page):
    return json.loads(page.locator("#scatter-data").text_content())


def test_the_verdict_comes_first_and_the_rows_measures_colour_the_map(visit):
    write_csv("in.csv", cloud(), continuity=["own", "column"] * 100)
    page = visit(report_of("in.csv", "--color", "continuity"))
    assert (
        page.locator("#answer").bounding_box()["y"] < page.locator("#embedding").bounding_box()["y"]
    )
    menu = ["continuity_input", "(none)", "instability", "trustworthiness", "continuity"]
    assert page.locator("#colors option").all_text_contents() == menu
    page.locator("#colors").select_option("trustworthiness")
    assert page.locator("#legend li").all_text_contents() == ["trustworthiness", "≤ 0.81"]
    assert page.locator("#dimension circle").count() == 2  # At 16 and 32 of the 200 rows.
    assert list(pd.read_csv("out.csv")) == ["continuity", "dim1", "dim2"]


@pytest.mark.parametrize(
    "options",
    [
        "-k 7 --scale standard --color y --assess",
        "--label y --method s-isomap --groups site --folds 3",
        "--label y --method pca --evaluate --classifier knn --overlay site",
    ],
)
def test_the_pages_command_and_its_config_both_make_it_again(visit, options):
    rows, labels = classed()
    write_csv("my table.csv", rows, y=labels, site=[f"s{i // 15}" for i in range(150)])
    page = visit(report_of("my table.csv", *options.split()))
    command, config = page.locator("#config .command code").all_text_contents()
    expected, table = scatter_data(page), Path("out.csv").read_text()
    Path("job.toml").write_text(config)
    for words in arguments_of(command), ["run", "job.toml"]:
        Path("r.html").unlink()
        summary_of(*words)
        assert scatter_data(visit(Path("r.html").read_text())) == expected
        assert Path("out.csv").read_text() == table
    assert "other.html" in summary_of("run", "job.toml", "--report", "other.html")["outputs"]


@pytest.mark.parametrize("visit", [PHONE], indirect=True)
def test_a_tapped_row_is_marked_until_the_view_changes(visit):
    write_csv("in.csv", cloud(60, 3), kind=list("ab") * 30)
    page = visit(report_of("in.csv", "-d", 3, "--color", "kind"))
    place = pd.read_csv("out.csv").loc[9, ["dim1", "dim2"]]
    changes = [
        lambda: page.get_by_role("button", name="Zoom in").dispatch_event("click"),
        lambda: page.locator("#colors").select_option("(none)"),
        lambda: page.locator("[data-axis]").last.select_option("dimension 3"),
    ]
    for change in changes:
        page.get_by_role("button", name="Reset").dispatch_event("click")
        page.wait_for_timeout(400)
        x, y = pixel_of(page, *place)
        page.touchscreen.tap(x + 2, y)
        ring = page.locator("#ring").bounding_box()
        assert tooltip(page)["row"] == "10"
        assert (ring["x"] + ring["width"] / 2, ring["y"] + ring["height"] / 2) == pytest.approx(
            (x, y), abs=1.5
        )
        change()
        assert not tooltip(settled(page)) and page.locator("#ring").is_hidden()


def test_marks_grow_as_fewer_rows_are_in_view(visit):
    np.save("in.npy", np.random.default_rng(0).random((20_000, 2)))
    page = visit(report_of("in.npy", "--method", "pca"))
    before = mark_size(page)
    for _ in range(3):
        page.locator(".frame").press("+")
    assert mark_size(page) > 2 * before
    page.locator(".frame").press("0")
    assert mark_size(page) == before


def test_the_page_names_its_landmarks_its_keys_and_the_columns_that_it_lacks(visit):
    write_csv("in.csv", cloud(), **{f"note {i}": list("ab") * 100 for i in range(1, 11)})
    page = visit(report_of("in.csv", "--landmarks", 40, "--color", "note 1"))
    assert "from 40 landmarks" in page.locator("header").inner_text()
    shown = " ".join(page.locator("#embedding").inner_text().split())
    for words in "single it out", "the arrow keys pan", "2 more columns: note 9, note 10.":
        assert words in shown
    page = visit(report_of("in.csv", "--overlay", "note 9,note 10"))
    assert "note 10" in page.locator("#colors option").all_text_contents()
    assert page.locator("#left-out, #landmarks").count() == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_axes_of_an_anndatas_components_go_with_its_genes(form):
    components = cloud(150, 4) * [9, 3, 1, 1]
    genes = np.c_[cloud(150, 3, seed=1), np.exp(components[:, :2] / 20)]
    data = anndata.AnnData(form(genes), obsm={"X_pca": components})
    data.var_names = ["A", "B", "C", "First", "Second"]
    data.write_h5ad("in.h5ad")
    summary = summary_of("embed", "in.h5ad", "--key", "X_pca", "--method", "pca", "-o", "out.npy")
    for axis, name in enumerate(["First", "Second"]):
        expected = np.corrcoef(np.load("out.npy")[:, axis], genes[:, 3 + axis])[0, 1]
        strongest = summary["axis_features"][axis][0]
        assert strongest == {"feature": name, "correlation": pytest.approx(expected)}
    assert "goes with First" in isodask("embed", "in.h5ad", "--key", "X_pca", "-o", "o.npy").out
