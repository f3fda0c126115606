"""Data sets that need no download: generated shapes, and three public tables."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from isodask.commands import SAMPLES
from isodask.inputs.table import Columns, Table
from isodask.outputs.formats import write_coordinates, write_table
from isodask.readers import read_table
from isodask.settings.groups import Reading, Sampling
from isodask_stages.arrays import Array, dense
from isodask_stages.errors import InputError, opt, suggestion

#: Each table's file, its label column, and its features' names.
_TABLES = {
    "glass": ("glass.data", "last", "RI Na Mg Al Si K Ca Ba Fe"),
    "wine": (
        "wine.data",
        "1",
        "alcohol malic_acid ash alcalinity magnesium phenols flavanoids nonflavanoids "
        "proanthocyanins color_intensity hue od280_od315 proline",
    ),
    "heart_scale": ("heart_scale", None, " ".join(f"f{number}" for number in range(1, 14))),
}
_CLASSES = np.array(list("abcde"))


def _data_folder() -> Path:
    """A wheel has data/ inside the package, and a checkout beside its sources."""
    package = Path(__file__).parent.parent
    if (package / "data").is_dir():
        return package / "data"
    return package.parent.parent / "data"


def _shape(name: str, sampling: Sampling, seed: int) -> tuple[Array, Array]:
    """Rows on the shape, in five classes along its length, then the outliers."""
    random = np.random.default_rng(seed)
    along, across = random.random((2, sampling.rows))
    if name == "swiss-roll":
        angle = 1.5 * np.pi * (1 + 2 * along)
        rows = np.column_stack([angle * np.cos(angle), 21 * across, angle * np.sin(angle)])
    else:
        angle = 3 * np.pi * (along - 0.5)
        rows = np.column_stack([np.sin(angle), 2 * across, np.sign(angle) * (np.cos(angle) - 1)])
    rows += random.normal(0, sampling.jitter, rows.shape)
    strays = random.uniform(rows.min(0), rows.max(0), (round(sampling.outliers * len(rows)), 3))
    return np.vstack([rows, strays]), np.r_[
        _CLASSES[(along * 5).astype(int)], ["outlier"] * len(strays)
    ]


def sample(name: str, sampling: Sampling, seed: int) -> tuple[Array, list[str], Array]:
    """The features, their names, and the classes."""
    if name not in SAMPLES:
        raise InputError(
            f"There is no sample {name!r}; they are "
            f"{', '.join(SAMPLES)}.{suggestion(name, SAMPLES)}"
        )
    if name not in _TABLES:
        rows, classes = _shape(name, sampling, seed)
        return rows, list("xyz"), classes
    if sampling != Sampling():
        raise InputError(
            f"{name} is a fixed table. {opt.rows}, {opt.outliers} and {opt.jitter} are for the "
            "shapes."
        )
    file, label, names = _TABLES[name]
    table = read_table(_data_folder() / file, Reading(label=label))
    assert table.labels is not None
    return dense(table.features[:]), names.split(), table.labels


def write_sample(path: Path, rows: Array, names: list[str], classes: Array) -> None:
    if path.suffix.lower() in (".npy", ".zarr"):
        write_coordinates(path, rows, {}, {})
    else:
        write_table(path, {**dict(zip(names, rows.T, strict=True)), "class": classes})


def read_sample(text: str, reading: Reading, expected: Columns | None) -> Table:
    """From text such as `swiss-roll,rows=500,outliers=0.05`. Its label is the column `class`."""
    name, *pairs = map(str.strip, text.split(","))
    given: dict[str, Any] = dict(pair.partition("=")[::2] for pair in pairs)
    known = vars(Sampling())
    unknown = given.keys() - known.keys()
    if unknown:
        raise InputError(f"A sample takes {', '.join(known)}, not {min(unknown)!r}.")
    if not (reading.labels or reading.target or reading.label):
        reading = replace(reading, label="class")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.csv")
        write_sample(path, *sample(name, Sampling(**given), 0))
        return read_table(path, reading, expected)
