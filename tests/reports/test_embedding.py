import base64
import json
import re
from pathlib import Path

import numpy as np
import pytest

from isodask.reports import embedding
from isodask.reports.colors import PALETTE
from isodask.reports.content import Picture, Rerun, RowDetails
from isodask.reports.embedding import embedding_report
from reports.pages import (
    PHONE,
    colors_in,
    hovered,
    pixel_of,
    settled,
    tooltip,
    wait_for_zoom,
    x_range,
)
from support import cloud, isodask, summary_of, write_csv

BARE = {
    "input": "roll.csv",
    "rows": 5,
    "features": 3,
    "label": None,
    "set_aside": {},
    "method": "lle",
    "dims": 3,
    "eigenvalues": [],
    "residual_variance": None,
    "residual_variances": [],
    "notes": [],
    "seconds": 0.0,
    "stages": [{"name": "read", "status": "cached", "seconds": 0, "blocks": 4, "blocks_reused": 3}],
    "quality": None,
    "dimension_curve": None,
}
FULL = BARE | {
    "residual_variance": 0.00123,
    "assessment": {"verdict": "Read it with care.", "trusted": False, "intrinsic_dimension": 2}
    | {"refit_disparity": 0.0123, "refit_disparity_max": 0.456}
    | {"dimension_by_scale": [{"neighbors": 16, "dimension": 2, "clarity": 0.7, "agreement": 1.0}]},
    "landmarks": 64,
    "landmark_error": 0.0021,
    "quality": {"trustworthiness": 0.987, "continuity": 0.876, "neighbors": 5, "sampled_rows": 5}
    | {"dims": 3, "picture": {"trustworthiness": 0.765, "continuity": 0.654}},
    "dimension_curve": {"residual_variances": [0.4, 0.01, 0.00123, 0.001], "suggested_dims": 2},
    "graph": {"vertices": 5, "edges": 7654, "components": 1, "duplicates": 0}
    | {"degree_min": 2, "degree_median": 2.5, "degree_max": 4},
    "denoise": {"applied": True, "rows_removed": 1, "edges_removed": 4, "reason": "It helped."}
    | {"residual_variance_before": 0.9, "residual_variance_after": 0.00123},
    "explained_variance": [0.6, 0.9, 1.0],
}
# Row 1 was dropped, and row 5 denoised.
PLACES = np.array([[np.nan] * 3, [-1, -1, -1], [0, 0, 0.8], [1, 1, 1], [0, 0.6, 0]])
PICTURE = Picture("roll", PLACES, denoised=np.arange(5) == 4)
KINDS = {"kind": np.array(list("abcde"))}


def report(picture=PICTURE, summary=BARE, config="", columns=KINDS):
    details = RowDetails(columns, columns, next(iter(columns), None))
    return embedding_report([picture], summary, Rerun(config, config), details)


def drawn(page):
    return colors_in(settled(page).locator(".frame").screenshot())


def test_hovering_shows_the_row_its_label_and_its_columns(visit):
    more = {"score": np.arange(5) / 3, "id": np.arange(5) + 123456789.0, "gap": np.full(5, np.nan)}
    page = visit(report(columns=KINDS | more))
    expected = {"row": "3", "kind": "c", "score": "0.666667", "id": "123456791", "gap": "–"}
    assert hovered(page, 0, 0) == expected
    assert hovered(page, 0.5, 0) == {}


def test_dragging_pans_the_wheel_zooms_and_reset_undoes_both(visit):
    page = visit(report())
    start, (x, y) = x_range(page), pixel_of(page, 0, 0)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=4)
    page.mouse.up()
    assert pixel_of(page, 0, 0) == pytest.approx([x + 100, y], abs=30)
    page.mouse.wheel(0, -300)
    page.wait_for_timeout(200)
    assert np.ptp(x_range(page)) < 0.9 * np.ptp(start) and hovered(page, 0, 0)["row"] == "3"
    page.get_by_role("button", name="Reset").click()
    assert x_range(page) == pytest.approx(start, rel=0.02)


def test_both_axes_have_one_scale(visit):
    page = visit(report())
    (left, bottom), (right, top) = pixel_of(page, -1, -1), pixel_of(page, 1, 1)
    assert right - left == pytest.approx(bottom - top, rel=0.01)


def test_the_keyboard_alone_zooms_pans_reads_singles_out_and_copies(visit):
    page = visit(report(config='input = "a b.csv"\n'))
    start = x_range(page)
    page.locator(".frame").focus()
    page.keyboard.press("Enter")
    assert tooltip(page)["row"] == "3"
    page.keyboard.press("+")
    assert np.ptp(x_range(page)) == pytest.approx(np.ptp(start) / 2)
    page.keyboard.press("ArrowRight")
    assert x_range(page).mean() > start.mean() + 0.04 * np.ptp(start)
    page.keyboard.press("0")
    assert x_range(page) == pytest.approx(start, rel=0.02)
    reached = []
    while "b" not in reached and len(reached) < 12:
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.textContent"))
    assert reached[-6:] == ["+", "−", "Reset", "Save", "a", "b"]
    page.keyboard.press("Space")
    assert page.locator("#legend [aria-pressed=true]").text_content() == "b"
    page.get_by_role("button", name="Copy").last.press("Enter")
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == 'input = "a b.csv"\n'


@pytest.mark.parametrize("visit", [PHONE], indirect=True)
def test_on_a_phone_a_tap_reads_a_row_and_a_pinch_zooms(visit):
    page = visit(report(summary=FULL))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    page.touchscreen.tap(*pixel_of(page, 1, 1))
    assert tooltip(page)["row"] == "4"
    start, (x, y) = x_range(page), pixel_of(page, 0, 0)
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 12]):
        fingers = [{"x": x + side * (20 + 6 * step), "y": y, "id": side + 1} for side in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_for_zoom(page, 0.8 * np.ptp(start))


def test_another_dimension_can_be_chosen_as_an_axis(visit):
    page = visit(report())
    page.locator("[data-axis]").last.select_option("dimension 3")
    assert hovered(page, 0, 0) == {"row": "5", "kind": "e"}


@pytest.mark.parametrize(
    ("entry", "row", "place"), [("b", "2", (-1, -1)), ("denoised", "5", (0, 0.6))]
)
def test_the_legend_singles_out_a_class_or_the_denoised_rows(visit, entry, row, place):
    page = visit(report())
    assert PALETTE[2] in drawn(page)
    page.get_by_role("button", name=entry, exact=True).click()
    assert PALETTE[2] not in drawn(page) and hovered(page, 0, 0) == {}
    assert hovered(page, *place)["row"] == row


def test_the_menu_colours_by_another_column_and_offers_no_names_of_rows(visit):
    columns = {"half": np.array(list("xxyyy")), **KINDS, "size": np.arange(5.0)}
    page = visit(report(columns=columns))
    assert page.locator("#colors option").all_text_contents() == ["half", "(none)", "size"]
    page.locator("#colors").select_option("size")
    assert "#21918c" in drawn(page)  # The middle of viridis.
    assert page.locator("#legend li").all_text_contents() == ["size", "04", "denoised"]


def test_a_saved_picture_has_the_legend(visit):
    page = visit(report())
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    saved = colors_in(download.value.path().read_bytes())
    assert PALETTE[0] in saved - drawn(page)  # The class of the dropped row.


def test_thirty_long_names_are_listed_whole_each_with_its_own_mark(visit):
    names = np.array([f"{'a long name ' * 8}{i}" for i in range(30)])
    page = visit(report(Picture("", cloud(30, 2)), columns={"name": names}))
    assert page.locator("#legend button").all_text_contents() == names.tolist()
    marks = page.locator("#legend canvas").evaluate_all("all => all.map(c => c.toDataURL())")
    assert len(set(marks)) == 30


def test_on_paper_the_plot_keeps_its_shape_and_the_legend_its_colours(visit):
    page = visit(report())
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 900})
    paper = settled(page).locator(".paper")
    box = paper.bounding_box()
    assert box["width"] <= 680
    assert box["width"] / box["height"] == pytest.approx(
        paper.evaluate("c => c.width / c.height"), 0.01
    )
    assert PALETTE[2] in colors_in(paper.screenshot())
    assert set(PALETTE[:5]) <= colors_in(page.locator("#legend").screenshot())
    assert page.locator(".control:visible").count() == 0


def test_labels_and_column_names_stay_text(visit, hostile):
    nasty = " ".join([*hostile, "$$x$$", "@x"])
    picture = Picture(nasty, np.linspace([-1, -1], [1, 1], len(hostile)))
    summary = BARE | {"input": nasty, "label": nasty, "set_aside": {nasty: nasty}, "notes": [nasty]}
    columns = {nasty: hostile, hostile[1]: np.full(len(hostile), hostile[0])}
    page = visit(report(picture, summary, nasty, columns))
    assert set(page.locator("#legend button").all_text_contents()) == set(hostile)
    assert hovered(page, 0, 0) == {"row": "5", nasty: hostile[4], hostile[1]: hostile[0]}
    for part in ("h1", "#embedding h2", "#notes", "#set-aside", "#config"):
        assert nasty in page.locator(part).text_content()
    assert (page.locator("script").count(), page.locator("img").count()) == (3, 0)


def test_every_figure_of_the_summary_has_its_section(visit):
    page = visit(report(summary=FULL))
    expected = {
        "#residual": "d = 4: 0.001",
        "#residual .facts": "axes needed2",
        "#variance": "d = 2: 90.0%",
        "header #answer": "Read it with care.",
        "#landmarks": "64 landmarks. Its estimated disparity from the exact map is 0.0021",
        "#dimension": "dimension, rows = 16: 2",
        "#quality .facts >> nth=0": "worst0.456",
        "#quality .facts >> nth=1": "continuity at d = 30.876",
        "#quality": "trustworthiness in the 2-D picture0.765",
        "#graph": "edges7,654",
        "#denoise": "0.9 → 0.00123",
        "#stages": "3 of 4",
        "#embedding": "1 dropped row",
    }
    for part, text in expected.items():
        assert text in page.locator(part).text_content()


def test_sections_that_do_not_apply_are_left_out(visit):
    sections = visit(report()).locator("section").evaluate_all("all => all.map(one => one.id)")
    assert sections == ["embedding", "stages", "config"]


@pytest.mark.parametrize(
    "places", [[[0.0]], [[1.0, 0.0]] * 2, [[-1, 0], [0, 0], [1, 0]], PLACES[:, :2] * 1e-20]
)
def test_degenerate_embeddings_can_be_read(visit, places):
    page = visit(report(Picture("", np.array(places)), columns={"size": np.full(len(places), 2.5)}))
    page.locator(".frame").press("Enter")
    assert tooltip(page)["size"] == "2.5"
    assert page.locator("[data-axis]").count() == 0


def test_a_large_embedding_is_sampled_repeatably_and_keeps_its_row_numbers(visit, monkeypatch):
    picture = Picture("", np.random.default_rng(0).random((120_000, 2)))
    assert "random sample of" not in report(picture, columns={})
    monkeypatch.setattr(embedding, "MOST_ROWS", 100_000)
    html, again = (report(picture, columns={"id": np.arange(1.0, 120_001)}) for _ in range(2))
    page = visit(html)
    assert hash(html) == hash(again)
    assert "sample of 100,000 of the 120,000 rows" in page.locator("#embedding").text_content()
    assert (row := hovered(page, 0.5, 0.5))["row"] == row["id"]
    assert picture.coordinates[int(row["row"]) - 1] == pytest.approx([0.5, 0.5], abs=0.01)


def test_a_curve_that_is_still_falling_has_no_elbow(visit):
    np.save("in.npy", np.random.default_rng(0).normal(size=(400, 40)))
    summary = summary_of("embed", "in.npy", "-o", "out.npy", "-d", 5, "--report", "out.html")
    assert summary["dimension_curve"]["suggested_dims"] is None
    assert summary["quality"]["picture"]["trustworthiness"] < summary["quality"]["trustworthiness"]
    assert "no elbow" in visit(Path("out.html").read_text()).locator("#residual").text_content()
    assert "no elbow" in isodask("tune", "in.npy").out


def test_a_supervised_picture_says_so_and_held_out_rows_show_the_truth(visit):
    labels = np.random.default_rng(1).integers(2, size=300)
    write_csv("in.csv", cloud(300, 10), y=labels, id=[f"row {i + 1}" for i in range(300)])
    words = "embed", "in.csv", "--label", "y", "--method", "s-isomap", "-o", "out.npy"
    for extra in (["--plot", "out.svg"], ["--report", "out.html", "--evaluate"]):
        assert "The labels shaped this picture" in " ".join(summary_of(*words, *extra)["notes"])
    assert "shaped by" in Path("out.svg").read_text()
    page = visit(Path("out.html").read_text())
    assert "The labels shaped it" in page.locator("#answer").text_content()
    assert page.locator("#evaluation .ranking tbody").count() == 3
    data = json.loads(page.locator("#scatter-data").text_content())
    agreements = []
    for plot in data["plots"]:
        across = np.frombuffer(base64.b64decode(plot["axes"][0]), "<f4")
        own = labels[np.array(data["rows"])[plot["at"]] - 1]
        agreements.append(abs(np.corrcoef(across, own)[0, 1]))
    assert agreements[0] > 0.7 and agreements[1] < 0.35
    page.locator("#held-out .frame").scroll_into_view_if_needed()
    settled(page).locator("#held-out .frame").press("Enter")
    assert tooltip(page)["id"] == f"row {tooltip(page)['row']}"


def test_the_policy_forbids_the_network_and_any_other_script(visit):
    policy = visit(report()).locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none';")
    assert re.fullmatch(r"( 'sha256-\S+'){2}", policy.partition("script-src")[2])
