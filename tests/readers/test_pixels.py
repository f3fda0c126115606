"""Cubes whose pixels are the rows, and TIFFs in all their layouts."""

import base64
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from sklearn.decomposition import PCA

from isodask.reports.false_color import false_colors
from isodask_stages.errors import InputError
from support import assert_same_axes, isodask, summary_of

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.random((9, 7, 6)) * np.arange(6, 0, -1)
CLASSES = RANDOM.integers(3, size=(9, 7))


@pytest.mark.parametrize("shape", [(9, 7, 6), (3, 5, 4, 6)])
@pytest.mark.parametrize("storage", ["C", "F", "zarr"])
@pytest.mark.parametrize("bands_first", [False, True])
def test_any_layout_gives_the_pixels_inside_the_mask(
    read, monkeypatch, shape, storage, bands_first
):
    for module in "arrays.npy", "base.arrays", "roles.pixels":
        monkeypatch.setattr(f"isodask.readers.{module}.WINDOW_BYTES", 500)
    cube, inside = RANDOM.random(shape), RANDOM.random(shape[:-1]) < 0.4
    stored = np.moveaxis(cube, -1, 0) if bands_first else cube
    path = Path("x.zarr" if storage == "zarr" else "x.npy")
    if storage == "zarr":
        zarr.save_array(path, stored)
    else:
        np.save(path, np.array(stored, order=storage))
    np.save("mask.npy", inside)
    table = read(path, pixels=True, transpose=bands_first, mask="mask.npy")
    assert_array_equal(table.features[2:99], cube[inside][2:])
    assert_array_equal(list(table.carried.values()), np.nonzero(inside))


def test_empty_pixels_and_bands_are_left_out(read):
    cube = CUBE.copy()
    cube[0, 0], cube[1, 1], cube[2, 2], cube[..., 5] = np.nan, 0, -9999, np.nan
    np.save("x.npy", cube)
    table = read(Path("x.npy"), pixels=True)
    assert_array_equal(table.features[:], np.delete(CUBE.reshape(-1, 6), [0, 8, 16], 0)[:, :5])
    assert "3 empty pixels" in table.notes[0]


def test_an_array_named_mask_is_the_mask(read):
    np.savez("both.npz", cube=CUBE, mask=CLASSES > 0)
    assert_array_equal(read(Path("both.npz"), pixels=True).features[:], CUBE[CLASSES > 0])
    for options in {"mask": "none"}, {"color": "mask"}:
        assert read(Path("both.npz"), pixels=True, **options).features.shape == (63, 6)


def test_a_picture_keeps_its_black_pixels(read):
    colors = RANDOM.integers(2, size=(5, 4, 3), dtype=np.uint8) * 255
    Image.fromarray(colors).save("x.png")
    assert_array_equal(read(Path("x.png"), pixels=True).features[:], colors.reshape(-1, 3))


def test_a_grid_of_labels_may_be_beside_the_cube_or_in_a_file(read):
    np.savez("both.npz", cube=CUBE, truth=CLASSES)
    scipy.io.savemat("truth.mat", {"gt": CLASSES})
    Image.fromarray(CLASSES.astype(np.uint8)).save("truth.png")
    expected = CLASSES[CLASSES > 0].astype(str).tolist()
    for options in {"label": "truth"}, {"labels": "truth.mat"}, {"labels": "truth.png"}:
        table = read(Path("both.npz"), pixels=True, mask="truth", **options)
        assert table.labels.tolist() == expected
    np.save("turned.npy", CLASSES.T)
    with pytest.raises(InputError, match="has 7 × 9 values, but the grid is 9 × 7"):
        read(Path("both.npz"), pixels=True, labels="turned.npy")


def test_arrays_keep_the_grid_and_tables_get_the_positions():
    np.savez("both.npz", cube=CUBE, truth=CLASSES)
    inside = CLASSES > 0
    job = "embed", "both.npz", "--pixels", "--mask", "truth", "--method", "pca", "-d", 3
    assert summary_of(*job, "-o", "a.npy", "--save-model", "model")["grid"] == [9, 7]
    grid = np.load("a.npy")
    assert_same_axes(grid[inside], PCA(3).fit_transform(CUBE[inside]))
    assert np.isnan(grid[~inside]).all()
    summary_of(*job, "-o", "a.csv", "--plot", "a.png", "--report", "a.html")
    table = pd.read_csv("a.csv")
    assert_allclose(grid[table["pixel_row"], table["pixel_column"], 1], table["dim2"])
    encoded = re.search(r'<img src="data:image/png;base64,([^"]*)', Path("a.html").read_text())[1]
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert_array_equal(shown[..., 3] > 0, inside)
    for axis in range(3):
        assert np.corrcoef(shown[inside][:, axis], grid[inside][:, axis])[0, 1] > 0.99
    summary_of("transform", "model", "both.npz", "--pixels", "-o", "b.zarr", "--plot", "b.png")
    assert_allclose(zarr.open("b.zarr")[:][inside], grid[inside], atol=1e-9)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_different_places_have_different_colours(axes):
    corners = np.array(list(np.ndindex(*[2] * axes)), float)
    assert len(np.unique(false_colors(corners, corners), axis=0)) == len(corners)


def test_the_line_that_says_what_was_read_names_the_option():
    np.save("cube.npy", CUBE)
    np.save("images.npy", CUBE[:, :6])
    assert "--pixels" in isodask("embed", "cube.npy", "-k", 3, "--dry-run").out.splitlines()[0]
    assert "--pixels" not in isodask("embed", "images.npy", "-k", 3, "--dry-run").out


def extremes(dtype, *shape):
    limits = np.iinfo(dtype)
    return RANDOM.integers(limits.min, limits.max, shape, dtype)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (extremes("u2", 5, 6, 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (extremes("u2", 5, 6, 3), {"photometric": "rgb"}),
        (extremes("i2", 5, 6), {"byteorder": ">", "compression": "zlib"}),
        (extremes("u2", 5, 6), {"byteorder": ">", "compression": "lzw"}),
        (extremes("i1", 5, 6), {}),
        (extremes("u4", 5, 6), {"bigtiff": True}),
        (RANDOM.random((5, 6)), {}),
    ],
)
def test_a_tiff_gives_its_own_values(read, tmp_path, image, options):
    is_planar = "planarconfig" in options
    tifffile.imwrite("a.tif", np.moveaxis(image, -1, 0) if is_planar else image, **options)
    assert_array_equal(read(tmp_path).features[:], [image.ravel()])


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P", "CMYK", "1"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_is_set_upright(read, tmp_path, mode, orientation):
    image = Image.fromarray(extremes("u1", 5, 6, 3)).convert(mode)
    image.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(image).convert("L" if mode in "L1" else "RGB")
    image.save("a.tif", exif=image.getexif())
    assert_array_equal(read(tmp_path).features[:], [np.ravel(upright)])


@pytest.mark.parametrize(
    "options", [{"imagej": True, "truncate": True}, {"imagej": True}, {"metadata": None}]
)
def test_a_stack_is_refused_as_a_row_and_read_as_bands(read, tmp_path, options):
    stack = extremes("u2", 6, 9, 7)
    tifffile.imwrite("a.tif", stack, **options)
    with pytest.raises(InputError, match="has 6 pages"):
        read(tmp_path)
    table = read(Path("a.tif"), pixels=True)
    assert_array_equal(table.features[:], stack.reshape(6, -1).T)
    assert table.pixels.shape == (9, 7)


def test_an_array_that_was_saved_as_a_tiff_is_read_as_that_array(read):
    cube = RANDOM.random((16, 14, 6))
    tifffile.imwrite("last.tif", cube)
    tifffile.imwrite("first.tif", np.moveaxis(cube, -1, 0))
    for name, transpose in ("last.tif", False), ("first.tif", True):
        table = read(Path(name), pixels=True, transpose=transpose)
        assert_array_equal(table.features[:], cube.reshape(-1, 6))
        assert not table.notes
    assert "--transpose" in read(Path("first.tif"), pixels=True).notes[0]
