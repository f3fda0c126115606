from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from isodask.reports.content import Picture
from isodask.reports.plots import draw, save_plot

pytestmark = pytest.mark.filterwarnings("error")


def cloud(rows=60, dims=2):
    return np.random.default_rng(0).normal(size=(rows, dims))


def labelled(labels):
    return Picture("title", cloud(len(labels)), "label", np.array(labels))


def svg_texts(pictures, folder):
    save_plot(pictures, folder / "plot.svg")
    return [node.text for node in ElementTree.parse(folder / "plot.svg").findall(".//{*}text")]


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF"), ("jpg", b"\xff\xd8")],
)
def test_every_format_takes_hostile_text_quietly(suffix, start, hostile, tmp_path, caplog):
    before = matplotlib.rcParams.copy()
    labels = np.append(hostile, ["x" * 5000, "nul\0\ttab"])
    save_plot([Picture("$^$", cloud(len(labels)), "$_$", labels)], tmp_path / f"plot.{suffix}")
    assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(start)
    assert not caplog.records
    assert matplotlib.rcParams.copy() == before


def test_labels_stay_text(hostile, tmp_path):
    texts = "".join(svg_texts([labelled(hostile)], tmp_path)).replace(" ", "")
    assert [label for label in hostile if label.replace(" ", "") not in texts] == []


def test_long_labels_keep_the_end_that_tells_them_apart(tmp_path):
    texts = svg_texts([labelled(["x" * 500 + "left", "x" * 500 + "right"])], tmp_path)
    assert max(map(len, texts)) < 40
    assert [text.lstrip("…x") for text in texts if text.startswith("…")] == ["left", "right"]


def test_labels_in_a_script_without_a_font_can_still_be_told_apart(tmp_path):
    for name, label in (("cat", "猫"), ("dog", "犬")):
        save_plot([labelled([label] * 3)], tmp_path / f"{name}.png")
    assert (tmp_path / "cat.png").read_bytes() != (tmp_path / "dog.png").read_bytes()


def test_a_legend_lists_twenty_classes_in_natural_order_and_counts_the_rest():
    legend = draw([labelled([*range(20), *range(500)])]).axes[0].get_legend()
    *listed, rest = [text.get_text() for text in legend.get_texts()]
    assert listed == [str(i) for i in range(20)] and "480 more" in rest


def test_panels_coloured_by_one_quantity_share_a_colour_bar(tmp_path):
    pictures = [Picture(title, cloud(), "height", np.arange(60.0)) for title in ("one", "two")]
    texts = svg_texts(pictures, tmp_path)
    assert [texts.count(text) for text in ("one", "two", "height")] == [1, 1, 1]


def test_denoised_rows_are_drawn_apart_and_dropped_rows_not_at_all():
    coordinates = cloud()
    coordinates[-5:] = np.nan
    figure = draw([Picture("", coordinates, denoised=np.arange(60) < 3)])
    dots, crosses = (layer.get_offsets() for layer in figure.axes[0].collections)
    assert len(dots) == 52 and sorted(crosses[:, 0]) == sorted(coordinates[:3, 0])
    assert figure.legends[0].get_texts()[0].get_text() == "denoised (3)"


@pytest.mark.parametrize(("stretch", "aspect"), [(4, 1.0), (1000, "auto")])
def test_axes_share_a_scale_unless_that_flattens_the_picture(stretch, aspect):
    assert draw([Picture("", cloud() * [stretch, 1])]).axes[0].get_aspect() == aspect


@pytest.mark.parametrize(
    "coordinates",
    [cloud(dims=1), cloud() * [1, 0], cloud() * 1e-20, cloud() * 1e20, cloud(1), cloud() * np.nan],
    ids=["one dimension", "zero column", "tiny", "huge", "one row", "all dropped"],
)
def test_degenerate_embeddings_are_drawn(coordinates, tmp_path):
    assert "dimension 1" in svg_texts([Picture("", coordinates)], tmp_path)


def test_a_crowd_is_thinned_repeatably_without_losing_a_stray_or_favouring_the_last_class():
    coordinates = cloud(200_000)
    coordinates[7] = 9
    picture = Picture("", coordinates, "label", np.repeat(["a", "b"], 100_000))
    dots, again = (draw([picture]).axes[0].collections[0] for _ in range(2))
    assert len(dots.get_offsets()) < 100_000 and dots.get_offsets().max() == 9
    assert np.array_equal(dots.get_offsets(), again.get_offsets())
    first, second = np.unique(dots.get_facecolors(), axis=0, return_counts=True)[1]
    assert first == pytest.approx(second, rel=0.05)
