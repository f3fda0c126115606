import base64
import json
from pathlib import Path

import numpy as np
import pytest

from isodask.evaluation.answer import answer
from isodask.reports.comparison import comparison_report
from isodask.reports.content import Comparison, Picture, RowDetails
from reports.pages import PHONE, hovered, pixel_of, tooltip
from support import classed, summary_of, write_csv


def score(method, value, dims=None, k=None, verdict="worse", beats_guess=True):
    return (
        {"method": method, "k": k, "dims": dims, "score": value, "score_std": 0.014}
        | dict.fromkeys(("accuracy", "balanced_accuracy", "macro_f1"), value)
        | {"fold_scores": [value - 0.01, value + 0.01], "gap": 0.02, "gap_interval": [-0.01, 0.05]}
        | {"verdict": verdict, "tied_with_best": verdict in ("best", "as good")}
        | {"beats_guess": beats_guess and method != "majority", "supervised": method == "lda"}
    )


def compared(*scores, **more):
    return (
        {"input": "wine.csv", "rows": 178, "features": 13, "label": "kind", "set_aside": {}}
        | {"folds": 2, "classifier": "svm", "score": "accuracy", "scores": scores}
        | {
            "answer": "",
            "groups_found": False,
            "groups_reason": "",
            "confusion": None,
            "skipped": {},
            "notes": [],
        }
        | more
    )


SCORES = [
    score("isomap", 0.97, 5, 10, "best"),
    score("none", 0.96, verdict="as good"),
    score("lda", 0.95, 2, verdict="as good"),
    score("lle", 0.83, 1, 10, "too variable to tell"),
    score("isomap", 0.8, 5, 5),
    score("isomap", 0.7, 2, 10),
    score("majority", 0.56),
]
COMMANDS = ["isodask embed 'my wine.csv' -d 5", *[None] * 6]
BEST = score("pca", 0.9, 2, verdict="best")


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (
            SCORES,
            "The best reduction is isomap (k = 10) in 5 dimensions. Its accuracy is 97.0%, against "
            "96.0% on all 13 features: the gap is small at most. With fewer dimensions, lda in 2 "
            "dimensions is as good. lda is fitted to the labels: its coordinates are for "
            "predicting them, and do not show the data's own shape. The best that sees no "
            "labels is isomap",
        ),
        ([score("none", 0.9, verdict="best"), score("pca", 0.6, 2)], "is beyond the noise."),
        ([BEST, score("none", 0.6)], "is beyond the noise."),
        ([BEST, score("none", 0.6, verdict="too variable to tell")], "is too variable to tell."),
        ([BEST | {"beats_guess": False}], "No method clearly beats guessing the largest class"),
        ([BEST | {"beats_guess": False}, score("le", 0.8, 3)], "but le in 3 dimensions does."),
        ([score("none", 0.9, verdict="best")], "No reduction could run"),
    ],
)
def test_the_answer_claims_only_what_the_scores_support(scores, expected):
    assert expected in answer([*scores, score("majority", 0.56)], "accuracy", 13)


def test_the_ranking_gives_each_gap_its_interval_and_copies_a_command(visit):
    page = visit(comparison_report(Comparison(compared(*SCORES), COMMANDS)))
    assert page.locator(".verdict").all_text_contents() == [each["verdict"] for each in SCORES]
    assert page.locator(".tied").count() == 3
    assert page.locator("td:has-text('supervised') b").all_text_contents() == ["lda"]
    assert page.locator(".gap").nth(1).text_content() == "2.0% (-1.0% to 5.0%)"
    assert page.locator(".each").first.text_content() == "96.0% 98.0%"
    page.get_by_role("button", name="Copy").click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == COMMANDS[0]


def test_on_paper_every_row_of_the_ranking_shows(visit):
    page = visit(comparison_report(Comparison(compared(*SCORES * 5), COMMANDS * 5)))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 900})
    hidden = "box => [box.scrollHeight - box.clientHeight, box.scrollWidth - box.clientWidth]"
    assert page.locator("#ranking .scroll").evaluate(hidden) == [0, 0]


def test_the_chart_draws_each_k_at_its_height_among_the_baselines(visit):
    page = visit(comparison_report(Comparison(compared(*SCORES), COMMANDS)))
    assert page.locator(".broad .line").count() == 3
    panel = page.locator("#accuracy figure", has_text="isomap")
    marks = panel.locator(".chart :is(.baseline, circle)").all()
    marks.sort(key=lambda mark: (box := mark.bounding_box())["y"] + box["height"] / 2)
    assert [mark.get_attribute("class") or mark.text_content() for mark in marks] == [
        "k = 10, d = 5: 97.0% ± 1.4%",
        "baseline none",
        "k = 5, d = 5: 80.0% ± 1.4%",
        "k = 10, d = 2: 70.0% ± 1.4%",
        "baseline majority",
    ]


def test_users_text_stays_text_in_every_part(visit, hostile):
    nasty, places = " ".join(hostile), np.linspace([-1, -1], [1, 1], len(hostile))
    confusion = {"method": "pca", "k": None, "dims": 2, "classes": [nasty]}
    confusion |= {"rows": [9], "recall": [1.0], "matrix": [[9]]}
    texts = {
        "input": nasty.replace("/", ""),
        "label": nasty,
        "answer": nasty,
        "groups_reason": nasty,
        "notes": [nasty],
    }
    summary = compared(BEST, skipped={"lle": nasty}, confusion=confusion, **texts)
    details = RowDetails({nasty: hostile}, {nasty: hostile}, nasty)
    pictures = [Picture(nasty, places)] * 2
    page = visit(comparison_report(Comparison(summary, [nasty], pictures, [0.5, 1.0], details)))
    for part in ("#answer", "#folds", "#notes", "#ranking", "#skipped", "#pictures", "#classes"):
        assert nasty in page.locator(part).text_content()
    assert sorted(page.locator("#legend button").all_text_contents()) == sorted(hostile)
    assert (page.locator("script").count(), page.locator("img").count()) == (3, 0)
    assert page.locator("#variance circle").count() == 2
    assert hovered(page, 0, 0, plot=1) == {"row": "5", nasty: hostile[4]}


@pytest.mark.parametrize("visit", [{}, PHONE], indirect=True, ids=["mouse", "finger"])
def test_a_picture_is_of_the_winning_k_and_names_the_inputs_rows(visit):
    rows, labels = classed(90, gap=2)
    write_csv("in.csv", rows, y=labels, id=[f"row {i + 1}" for i in range(90)])
    words = "compare", "in.csv", "--label", "y", "-o", "out", "-d", 2, "-k", "1,15"
    scores = summary_of(*words, "--methods", "isomap,s-isomap")["scores"]
    page = visit(Path("out/report.html").read_text())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert next(s["k"] for s in scores if s["method"] == "isomap") == 15
    for number, plot in enumerate(
        json.loads(page.locator("#scatter-data").text_content())["plots"]
    ):
        x, y = (np.frombuffer(base64.b64decode(axis), "<f4") for axis in plot["axes"])
        best = next(s for s in scores if s["method"] == plot["title"].split()[0])
        assert f"(k = {best['k']})" in plot["title"]
        assert plot["title"].endswith("held-out rows of fold 1") == best["supervised"]
        place = pixel_of(page, x[0], y[0], number)
        (page.touchscreen.tap if page.viewport_size["width"] < 500 else page.mouse.move)(*place)
        row = int((found := tooltip(page))["row"])
        assert found == {"row": str(row), "y": str(labels[row - 1]), "id": f"row {row}"}
        if (
            plot["title"] == "isomap (k = 15)"
        ):  # Rows of a class lie together only if they are right.
            data = json.loads(page.locator("#scatter-data").text_content())
            own, places = labels[np.array(data["rows"])[plot["at"]] - 1], np.c_[x, y]
            assert (
                sum(places[own == c].var(axis=0).sum() for c in range(3))
                < 2.3 * places.var(0).sum()
            )


def test_a_continuous_outcome_is_reported_as_r_squared(visit):
    rows = classed(90)[0]
    write_csv("in.csv", rows, size=rows[:, 0] - rows[:, 1])
    summary_of(
        "compare", "in.csv", "--target", "size", "-o", "out", "--methods", "pca", "-d", "1,5"
    )
    page = visit(Path("out/report.html").read_text())
    assert "Its R² is 0.9" in page.locator("#answer").text_content()
    assert page.locator("#classes").count() == 0 and page.locator("#legend .ramp").count() == 1


def test_a_comparison_in_which_nothing_ran_still_gives_the_reasons(visit):
    summary = compared(score("majority", 0.5, verdict="best"), skipped={"lle": "Too few."})
    page = visit(comparison_report(Comparison(summary, [None])))
    assert page.locator("#skipped li").all_text_contents() == ["lle: Too few."]
    assert page.locator("#accuracy, #pictures, #variance").count() == 0


@pytest.mark.parametrize("visit", [PHONE], indirect=True)
def test_on_a_phone_each_verdict_of_the_ranking_is_on_the_screen(visit):
    page = visit(comparison_report(Comparison(compared(*SCORES), COMMANDS)))
    for cell in page.locator(".verdict").all():
        box = cell.bounding_box()
        assert box["x"] + box["width"] < PHONE["viewport"]["width"] - 16


def test_equal_lines_of_the_overview_differ_and_its_ticks_can_be_read_on_paper(visit):
    equal = [score(method, 0.9, dims) for method in ("pca", "mds") for dims in (1, 2)]
    page = visit(
        comparison_report(Comparison(compared(*equal, score("majority", 0.3)), [None] * 5))
    )
    lines = page.locator(".broad polyline").all()
    for name in "points", "stroke-dasharray":
        assert len({line.get_attribute(name) for line in lines}) == 2
    assert "30%" not in page.locator(".broad text").all_text_contents()
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 900})  # A4, within its margins.
    pixels = page.locator(".chart:visible text").evaluate_all(
        "all => all.map((t) => t.getScreenCTM().a * parseFloat(getComputedStyle(t).fontSize))"
    )
    assert 0.75 * min(pixels) >= 8  # In points.
