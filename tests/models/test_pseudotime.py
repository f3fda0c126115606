import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg
from scipy.spatial.distance import pdist, squareform
from scipy.stats import spearmanr

import oracle
from isodask import DiffusionMap, InputError, Isomap, SNNIsomap, SupervisedIsomap, load_model
from support import cloud, isodask, noisy_roll, refusal_of, roll, summary_of, write_csv


def spiral(count, seed=0):
    """Its rows are ten times as dense at one end."""
    random = np.random.default_rng(seed)
    angle = np.sort(3 + 6 * np.log10(1 + 9 * random.random(count)))
    rows = np.c_[angle * np.cos(angle), angle * np.sin(angle)]
    return rows + 0.05 * random.normal(size=rows.shape), angle


def test_an_isomaps_is_the_geodesic_distance_also_for_new_rows():
    rows, new = roll(300)[0], roll(40, seed=1)[0]
    distances = squareform(pdist(np.r_[rows, new]))
    among = distances[:300, :300]
    paths = oracle.geodesics(among, among, oracle.adjacency(oracle.nearest(among, among, 10)))[7]
    model = Isomap(n_landmarks=50).fit(rows)
    np.testing.assert_allclose(model.pseudotime(7), paths / paths.max())
    steps = distances[300:, :300]
    steps = np.where(steps <= np.sort(steps)[:, 9:10], steps, np.inf)
    expected = np.r_[np.minimum((steps + paths).min(axis=1), paths.max()), paths[:5]]
    np.testing.assert_allclose(model.pseudotime(7, np.r_[new, rows[:5]]), expected / paths.max())


def test_with_all_its_axes_a_diffusion_maps_adds_up_the_walks_of_every_length():
    rows = cloud(40, 3)
    distances = squareform(pdist(rows))
    laplacian, degrees = oracle.diffusion_matrices(
        distances, oracle.nearest(distances, distances, 6)
    )
    stationary = degrees / degrees.sum()
    transient = np.eye(40) - laplacian / degrees[:, None] - stationary
    accumulated = linalg.solve(np.eye(40) - transient, transient)
    expected = np.sqrt((accumulated - accumulated[3]) ** 2 @ (1 / stationary))
    model = DiffusionMap(n_neighbors=6, n_components=39).fit(rows)
    np.testing.assert_allclose(model.pseudotime(3), expected / expected.max(), atol=1e-9)
    walk = np.sort(linalg.eigvals(transient + stationary).real)[::-1]
    np.testing.assert_allclose(model.eigenvalues_, walk[1:], atol=1e-9)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [Isomap, SNNIsomap, SupervisedIsomap, DiffusionMap])
def test_it_orders_old_and_new_rows_along_a_curve(kind):
    (rows, angle), (new, new_angle) = spiral(900), spiral(200, seed=1)
    model = kind(n_neighbors=20).fit(rows, angle > 7)
    times, new_times = model.pseudotime(0), model.pseudotime(0, new)
    assert (times[0], times.max()) == (0, 1) and 0 <= new_times.min() < new_times.max() <= 1
    assert spearmanr(np.r_[times, new_times], np.r_[angle, new_angle])[0] > 0.995


def test_it_takes_no_short_cut_through_rows_that_denoising_removed():
    (rows, truth), (new, new_truth) = noisy_roll(share=0.05), roll(200, seed=1)
    model = SNNIsomap().fit(rows)
    root = truth[:, 0].argmin()
    assert model.denoised_.any() and np.isfinite(model.pseudotime(root)).all()
    times = np.r_[model.pseudotime(root)[: len(truth)], model.pseudotime(root, new)]
    assert spearmanr(times, np.linalg.norm(np.r_[truth, new_truth] - truth[root], axis=1))[0] > 0.99


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dropped_row_and_another_component_have_none():
    rows = np.r_[cloud(60, 2), cloud(50, 2) + 100, [[np.nan, 0]]]
    model = DiffusionMap(missing="drop").fit(rows)
    for times in model.pseudotime(0), model.pseudotime(0, rows + 0.01):
        np.testing.assert_array_equal(np.isnan(times), np.arange(111) >= 60)
    for root, message in (110, "not dropped"), ([], "no row"), (111, "from 0 to 110"):
        with pytest.raises(InputError, match=message):
            model.pseudotime(root)


@pytest.fixture
def cells():
    rows, angle = spiral(400)
    stages = np.array(["Stem", "mid", "late"])[np.digitize(angle, [4.5, 7])]
    write_csv("in.csv", rows, cell=[f"c{row}" for row in range(400)], stage=stages)
    return rows, stages


def embed(*words):
    summary = summary_of("embed", "in.csv", "-o", "out.csv", "-k", 20, *words)
    return summary, pd.read_csv("out.csv")


@pytest.mark.parametrize("root", ["c11", "C11", "12", "cell=c11", " Cell = c11"])
def test_the_root_is_a_name_a_number_or_a_value(cells, root):
    summary, out = embed("--root", root)
    assert summary["pseudotime"] == {"root": 12, "root_name": "c11", "rows_unreached": 0}
    np.testing.assert_allclose(
        out["pseudotime"], Isomap(n_neighbors=20).fit(cells[0]).pseudotime(11)
    )


def test_of_several_rows_the_root_is_the_most_central_in_any_order(cells):
    summary, _ = embed("--root", "stage=stem", "--method", "diffusion")
    count = (cells[1] == "Stem").sum()
    assert abs(summary["pseudotime"]["root"] - count / 2) <= 3
    pd.read_csv("in.csv", dtype=str).sample(frac=1, random_state=0).to_csv("in.csv", index=False)
    shuffled, _ = embed("--root", "stage=stem", "--method", "diffusion")
    assert shuffled["pseudotime"]["root_name"] == summary["pseudotime"]["root_name"]


def test_a_name_that_is_also_a_rows_number_is_taken_for_the_name_and_says_so():
    write_csv("in.csv", cloud(50, 2), id=3 * np.arange(50) + 2)
    summary, _ = embed("--root", 5)
    assert summary["pseudotime"]["root"] == 2 and "not its number" in summary["notes"][-1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--root", "c400"], "Did you mean 'c40'"),
        (["--root", "0"], "from 1 to 400"),
        (["--root", "stag=mid"], "Did you mean 'stage'"),
        (["--root", "stage=lat"], "Did you mean 'late'"),
        (["--root", "x0=1"], "add --drop x0"),
        (["--root", "1", "--method", "pca"], "pca has no pseudotime"),
    ],
)
def test_a_root_that_is_none_is_refused_before_any_work(cells, words, message):
    assert message in refusal_of("embed", "in.csv", "-o", "out.csv", *words)
    assert not Path(".isodask").exists()


@pytest.mark.parametrize("method", ["isomap", "diffusion"])
def test_a_saved_model_gives_new_rows_theirs_and_the_pictures_show_it(cells, method):
    shown = "--color", "pseudotime", "--label", "stage", "--plot", "p.svg"
    embed("--root", 1, "--method", method, "--save-model", "m", "--report", "r.html", *shown)
    assert "pseudotime" in Path("p.svg").read_text() and "Stem" not in Path("p.svg").read_text()
    new = spiral(50, seed=1)[0]
    write_csv("new.csv", new)
    assert isodask("transform", "m", "new.csv", "-o", "new-out.csv", *shown[:2], *shown[4:]).out
    assert "pseudotime" in Path("p.svg").read_text()
    found = pd.read_csv("new-out.csv")
    assert list(found)[-2:] == ["pseudotime", "novelty"]
    np.testing.assert_allclose(found["pseudotime"], load_model("m").pseudotime(0, new))


def test_an_array_has_no_room_for_it_and_the_summary_says_so(cells):
    summary = summary_of("embed", "in.csv", "-o", "out.npy", "--root", 1)
    assert any("only the coordinates" in note for note in summary["notes"])


@pytest.mark.parametrize("root", [400, -1, "1"])
def test_a_model_whose_root_is_no_row_is_refused(cells, root):
    embed("--root", 1, "--save-model", "m")
    with zipfile.ZipFile("m") as old, zipfile.ZipFile("other", "w") as new:
        about = json.loads(old.read("model.json"))
        about["values"]["root"] = root
        for name in old.namelist():
            new.writestr(name, json.dumps(about) if name == "model.json" else old.read(name))
    with pytest.raises(InputError, match="root"):
        load_model("other")
