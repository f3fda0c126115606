import numpy as np
import pytest

from isodask.reports import embedding
from isodask.reports.content import Picture
from isodask.reports.embedding import embedding_report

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
    "quality": {"trustworthiness": 0.987, "continuity": 0.876, "neighbors": 5, "sampled_rows": 5},
    "dimension_curve": {"residual_variances": [0.4, 0.01, 0.00123, 0.001], "suggested_dims": 2},
    "graph": {"vertices": 5, "edges": 7654, "components": 1, "duplicates": 0}
    | {"degree_min": 2, "degree_median": 2.5, "degree_max": 4},
    "denoise": {"applied": True, "rows_removed": 1, "edges_removed": 4, "reason": "It helped."}
    | {"residual_variance_before": 0.9, "residual_variance_after": 0.00123},
    "explained_variance": [0.6, 0.9, 1.0],
    "evaluation": {
        "classifier": "svm",
        "folds": 5,
        "scores": [{"method": "none", "k": None, "dims": None, "accuracy": 0.95, "std": 0.02}],
    },
}
# The middle of the plot holds row 3, or row 5 when the third dimension is up. Row 1 was dropped.
PLACES = np.array([[np.nan] * 3, [-1, -1, -1], [0, 0, 0.8], [1, 1, 1], [0, 0.6, 0]])
PICTURE = Picture("roll", PLACES, "kind", np.array(list("abcde")), np.arange(5) == 4)


def report(picture=PICTURE, summary=BARE, config="", hover=None):
    return embedding_report(picture, summary, config, hover or {})


def middle(page):
    """The middle of the frame, which the axes' labels push off the middle of the canvas."""
    box = page.locator("canvas").bounding_box()
    return box["x"] + (box["width"] + 71) / 2, box["y"] + (box["height"] - 41) / 2


def hovered(page, right=0, up=0):
    x, y = middle(page)
    page.mouse.move(x + right, y - up)
    cells = page.locator("#tooltip:visible > *").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def pixels(page):
    page.evaluate("new Promise(requestAnimationFrame)")
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def test_hovering_shows_the_row_its_label_and_its_columns(visit):
    hover = {"score": np.arange(5) / 3, "id": np.arange(5) + 123456789.0, "gap": np.full(5, np.nan)}
    page = visit(report(hover=hover))
    expected = {"row": "3", "kind": "c", "score": "0.666667", "id": "123456791", "gap": "–"}
    assert hovered(page) == expected
    assert hovered(page, right=100) == {}


def test_dragging_pans_the_wheel_zooms_and_reset_undoes_both(visit):
    page = visit(report())
    start, (x, y) = pixels(page), middle(page)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y)
    page.mouse.up()
    assert hovered(page, right=100)["row"] == "3" and hovered(page) == {}
    panned = pixels(page)
    page.mouse.wheel(0, -300)
    assert len({start, panned, pixels(page)}) == 3
    assert hovered(page, right=200)["row"] == "3"
    page.get_by_text("Reset").click()
    assert pixels(page) == start


def test_another_dimension_can_be_chosen_as_an_axis(visit):
    page = visit(report())
    page.locator("select").last.select_option("dimension 3")
    assert hovered(page) == {"row": "5", "kind": "e", "denoised": "yes"}


def test_clicking_a_class_singles_it_out(visit):
    page = visit(report())
    start = pixels(page)
    page.get_by_role("button", name="b", exact=True).click()
    assert pixels(page) != start and hovered(page) == {}


def test_labels_and_column_names_stay_text(visit, hostile):
    nasty = " ".join(hostile)
    picture = Picture(nasty, np.linspace([-1, -1], [1, 1], len(hostile)), nasty, hostile)
    summary = BARE | {"input": nasty, "label": nasty, "set_aside": {nasty: nasty}, "notes": [nasty]}
    page = visit(report(picture, summary, nasty, {hostile[1]: np.full(len(hostile), hostile[0])}))
    assert set(page.locator(".key button").all_text_contents()) == set(hostile)
    assert hovered(page) == {"row": "5", nasty: hostile[4], hostile[1]: hostile[0]}
    for part in ("h1", "#embedding h2", "#notes", "#set-aside", "#config"):
        assert nasty in page.locator(part).text_content()
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_every_figure_of_the_summary_has_its_section(visit):
    page = visit(report(summary=FULL))
    expected = {
        "#residual": "d = 4: 0.001",
        "#residual .facts": "suggested d2",
        "#variance": "d = 2: 90.0%",
        "#quality": "continuity0.876",
        "#graph": "edges7,654",
        "#denoise": "0.9 → 0.00123",
        "#evaluation": "95.0% ± 2.0%",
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
def test_degenerate_embeddings_can_be_hovered(visit, places):
    page = visit(report(Picture("", np.array(places), "size", np.full(len(places), 2.5))))
    assert hovered(page)["size"] == "2.5"
    assert page.locator("select").count() == 0


def test_a_large_embedding_is_sampled_repeatably_and_keeps_its_row_numbers(visit, monkeypatch):
    picture = Picture("", np.random.default_rng(0).random((120_000, 2)))
    assert "sample of" not in report(picture)
    monkeypatch.setattr(embedding, "MOST_ROWS", 100_000)
    html, again = (report(picture, hover={"id": np.arange(1, 120_001)}) for _ in range(2))
    page = visit(html)
    assert hash(html) == hash(again)
    assert "sample of 100,000 of the 120,000 rows" in page.locator("#embedding").text_content()
    assert (row := hovered(page))["row"] == row["id"]


def test_the_policy_forbids_the_network(visit):
    policy = visit(report()).locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none';") and "unsafe" not in policy
