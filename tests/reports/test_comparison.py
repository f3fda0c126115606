import numpy as np
import pytest

from isodask.reports.comparison import answer, comparison_report
from isodask.reports.content import Comparison, Picture, Score


def score(method, accuracy, dims=None, k=None, tied=False, command=None):
    return Score(method, k, dims, (accuracy - 0.01, accuracy + 0.01), tied, command)


def compared(*scores, **more):
    return Comparison("wine.csv", 178, 13, "kind", {"a": 100, "b": 78}, "svm", list(scores), **more)


SCORES = [
    score("isomap", 0.97, 5, k=10, tied=True, command="isodask embed 'my wine.csv' -d 5"),
    score("none", 0.96, tied=True),
    score("lda", 0.95, 1, tied=True),
    score("isomap", 0.8, 5, k=5),
    score("isomap", 0.7, 2, k=10),
    score("majority", 0.56),
]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (
            SCORES,
            "The best reduction is isomap (k = 10) in 5 dimensions, with 97.0% accuracy against "
            "96.0% on all 13 features, a gap within the noise; lda in 1 dimension is not clearly",
        ),
        ([score("none", 0.9, tied=True), score("pca", 0.6, 2)], "a gap beyond the noise."),
        ([score("pca", 0.9, 2, tied=True), score("none", 0.6)], "a gap beyond the noise."),
        ([score("pca", 0.6, 2, tied=True), score("majority", 0.56, tied=True)], "No method"),
        ([score("none", 0.9, tied=True)], "No reduction could run"),
    ],
)
def test_the_answer_claims_only_what_the_scores_support(scores, expected):
    assert expected in answer(compared(*scores))


def test_the_ranking_says_what_is_within_the_noise_and_how_to_make_it(visit):
    page = visit(comparison_report(compared(*SCORES)))
    verdicts = page.locator("#ranking td:nth-child(6)").all_text_contents()
    assert verdicts == ["best", *["within the noise"] * 2, *["worse"] * 3]
    assert page.locator("#ranking code").all_text_contents() == [SCORES[0].command]


def test_the_chart_draws_each_k_at_its_height_among_the_baselines(visit):
    page = visit(comparison_report(compared(*SCORES)))
    assert page.locator(".overview .line").count() == 2
    panel = page.locator("#accuracy figure", has_text="isomap")
    marks = panel.locator(".baseline, .line circle").all()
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
    pictures = [Picture(nasty, places, nasty, hostile)] * 2
    scores = [score("pca", 0.9, 2, tied=True, command=nasty)]
    extras = {"lle": nasty}, pictures, [0.5, 1.0], [nasty]
    page = visit(comparison_report(Comparison(nasty, 9, 2, nasty, {nasty: 9}, "", scores, *extras)))
    for part in ("h1", "#notes", "#ranking", "#skipped", "#pictures", "#classes"):
        assert nasty in page.locator(part).text_content()
    assert sorted(page.locator(".key button").all_text_contents()) == sorted(hostile)
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    assert page.locator("#variance circle").count() == 2
    page.locator("canvas").last.hover()
    assert page.locator("#tooltip dd").all_text_contents() == ["5", hostile[4]]


def test_a_comparison_in_which_nothing_ran_still_gives_the_reasons(visit):
    page = visit(comparison_report(compared(score("majority", 0.5), skipped={"lle": "Too few."})))
    assert page.locator("#skipped li").all_text_contents() == ["lle: Too few."]
    assert page.locator("#accuracy, #pictures, #variance").count() == 0
