import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isodask.reports.content import Images, Picture
from isodask.reports.plots import draw
from reports.pages import colors_in, drawn_field, pixel_of, settled, tooltip
from support import isodask, summary_of


def flat_images(count, *shape):
    """Each has one shade, which gives its row away."""
    return np.arange(count, dtype=np.uint8).reshape(-1, *[1] * len(shape)) + np.ones(
        shape, np.uint8
    )


@pytest.mark.parametrize("shape", [(6, 9), (90, 70, 3)])
def test_each_image_on_a_plot_is_that_of_its_row_and_covers_no_other(shape):
    places = np.random.default_rng(0).random((200, 2))
    images = Images(flat_images(200, *shape).reshape(200, -1), shape)
    figure = draw([Picture("", places, images=images)])
    figure.draw_without_rendering()
    boxes = figure.axes[0].artists
    assert len(boxes) > 15
    for box in boxes:
        assert box.xy == tuple(places[box.offsetbox.get_data().max() - 1])
    extents = [box.get_window_extent() for box in boxes]
    assert max(extent.count_overlaps(extents) for extent in extents) == 1


def test_a_report_shows_a_rows_image_under_the_pointer_and_some_on_the_map(visit):
    np.save("in.npy", flat_images(120, 8, 8) + 40)
    summary_of("embed", "in.npy", "-o", "out.npy", "-d", 1, "--method", "pca", "--report", "r.html")
    page = visit(Path("r.html").read_text())
    page.locator(".frame").press("Enter")
    row = int(tooltip(page)["row"])
    url = page.locator("#tooltip canvas").evaluate("canvas => canvas.toDataURL()")
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
    assert (shown[..., 0] == 40 + row).all()
    page.keyboard.press("Escape")
    page.wait_for_timeout(600)
    greys = {f"#{shade:02x}{shade:02x}{shade:02x}" for shade in range(41, 161)}
    with_images = colors_in(settled(page).locator(".frame").screenshot())
    page.get_by_label("Images").uncheck()
    assert len(greys & with_images - colors_in(settled(page).locator(".frame").screenshot())) > 8


def test_pointing_anywhere_on_a_thumbnail_names_its_row_and_not_one_beneath(visit):
    np.save("in.npy", np.random.default_rng(0).integers(255, size=(1500, 4, 4), dtype=np.uint8))
    summary_of("embed", "in.npy", "-o", "out.npy", "--method", "pca", "--report", "r.html")
    page, places = visit(Path("r.html").read_text()), np.load("out.npy")
    page.locator(".frame").scroll_into_view_if_needed()
    page.wait_for_timeout(600)
    shown = np.transpose([drawn_field(page, "ImageURL", axis) for axis in "xy"])
    assert len(shown) > 20
    for place in shown[:8]:
        page.mouse.move(*np.add(pixel_of(page, *place), (13, -12)))
        assert places[int(tooltip(page)["row"]) - 1] == pytest.approx(place, abs=1e-3)


def test_an_axis_of_images_is_drawn_from_one_end_to_the_other(visit):
    images = np.zeros((90, 8, 8), np.uint8)
    images[:, :, :4] = 2 * np.arange(90)[:, None, None]
    np.save("in.npy", images)
    words = "embed", "in.npy", "-o", "out.npy", "-d", 1, "--method", "pca", "--report", "r.html"
    assert "goes with" not in isodask(*words).out
    page = visit(Path("r.html").read_text())
    urls = page.locator("#axes img").evaluate_all("all => all.map((image) => image.src)")
    files = (io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in urls)
    means = np.array([np.asarray(Image.open(file)) for file in files])
    in_order = images[np.argsort(np.load("out.npy")[:, 0])]
    np.testing.assert_array_equal(means, in_order.reshape(9, 10, 8, 8).mean(axis=1))
