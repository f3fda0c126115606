"""The saved model: a zip archive of JSON and .npy arrays. docs/outputs.md gives the format."""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from isodask.inputs.chunks import BlocksInMemory, Chunks, RowBlock, Shape
from isodask.inputs.table import Columns
from isodask.models.model import Model
from isodask.models.validation import check_model, check_sizes
from isodask.settings.groups import Settings
from isodask.store.results import arrays_of
from isodask_stages.errors import InputError
from isodask_stages.metrics import SIGNED_BRAYCURTIS, UserMetric

FORMAT = 1
#: Training rows up to this size are read at once. Larger ones stay in the file.
_HELD_BYTES = 2**28


def write_model(model: Model, path: Path | IO[bytes]) -> None:
    arrays, values = model.arrays_and_values()
    shape = asdict(model.input_shape)
    del shape["fullest"]
    about = {
        "isodask_model": FORMAT,
        "settings": vars(model.settings) | {"metric": str(model.settings.metric)},
        "columns": asdict(model.columns),
        "shape": shape,
        "rule": model.rule.name,
        "values": values,
        "summary": model.summary,
    }
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(about, indent=1))
        _write_arrays(archive, "state", arrays)
        if model.has_rows:
            for chunk in range(model.chunks.shape.chunks):
                _write_arrays(archive, f"rows/{chunk}", arrays_of(model.chunks.blocks.load(chunk)))


def _write_arrays(archive: zipfile.ZipFile, folder: str, arrays: Mapping[str, Any]) -> None:
    for name, array in arrays.items():
        with archive.open(f"{folder}/{name}.npy", "w", force_zip64=True) as member:
            np.save(member, np.ascontiguousarray(array), allow_pickle=False)


@contextmanager
def _opened(path: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    """A damaged file fails in NumPy, JSON or zipfile with exceptions of every type."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"The model {path} does not exist. Check the path.") from None
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is not an isodask model ({error}). "
            "Restore it from a copy, or fit and save it again."
        ) from None


def _read_arrays(archive: zipfile.ZipFile, folder: str) -> dict[str, Any]:
    arrays = {}
    for member in archive.infolist():
        if member.filename.startswith(f"{folder}/"):
            with archive.open(member) as file:
                np.lib.format.read_magic(file)
                shape, fortran, dtype = np.lib.format.read_array_header_1_0(file)
                data = file.read()  # Reading to the end checks the member's CRC.
            if fortran or len(data) != math.prod(shape) * dtype.itemsize:
                raise ValueError(f"{member.filename} has the wrong size")
            arrays[Path(member.filename).stem] = np.frombuffer(data, dtype).reshape(shape)
    return arrays


def _read_rows(archive: zipfile.ZipFile, chunk: int) -> RowBlock:
    return RowBlock(**_read_arrays(archive, f"rows/{chunk}"))


def _checksums(archive: zipfile.ZipFile) -> tuple[int, ...]:
    return tuple(member.CRC for member in archive.infolist())


def _columns(saved: dict[str, Any]) -> Columns:
    for name, value in saved.items():
        if isinstance(value, list):
            saved[name] = tuple(value)
    return Columns(**saved)


@dataclass(frozen=True)
class _Archived:
    """Training rows that stay in the model file, whose members had these checksums."""

    path: Path
    crcs: tuple[int, ...]

    def load(self, block: int) -> RowBlock:
        with _opened(self.path) as archive:
            if _checksums(archive) != self.crcs:
                raise InputError(f"The model {self.path} has been replaced. Load it again.")
            return _read_rows(archive, block)


def _settings(saved: Mapping[str, Any], metric: UserMetric | None) -> Settings:
    try:
        return Settings(**{**saved, "metric": metric or saved["metric"]})
    except InputError as error:  # No option of the user's is at fault.
        raise ValueError("its settings are not valid") from error


def read_model(path: Path | IO[bytes], metric: UserMetric | None = None) -> Model:
    """A file holds no code, so a metric that is a function must be given again."""
    with _opened(path) as archive:
        about = json.loads(archive.read("model.json"))
        if about["isodask_model"] != FORMAT:
            raise InputError(
                f"{path} has model format version {about['isodask_model']}, from a newer isodask; "
                f"this one reads version {FORMAT}. Upgrade isodask."
            )

        settings = _settings(about["settings"], metric)
        input_shape = Shape(**about["shape"])
        shape = input_shape.projected(settings.pca)
        state = _read_arrays(archive, "state") | about["values"]
        unread = Chunks(shape, BlocksInMemory(()))
        model = Model.from_state(state, settings, _columns(about["columns"]), about["rule"], unread)
        model.summary = about["summary"]
        if settings.pca:
            model.unprojected = input_shape
        check_sizes(model)
        large = sum(member.file_size for member in archive.infolist()) > _HELD_BYTES
        if model.has_rows and large and isinstance(path, Path):
            model.chunks = Chunks(shape, _Archived(path.resolve(), _checksums(archive)))
        elif model.has_rows:
            blocks = (_read_rows(archive, chunk) for chunk in range(shape.chunks))
            model.chunks = Chunks(shape, BlocksInMemory(tuple(blocks)))
        check_model(model)
        _keep_signed_braycurtis(model)
    return model


def _keep_signed_braycurtis(model: Model) -> None:
    """Earlier releases fitted `braycurtis` to negative values, which now has a name of its own."""
    if model.settings.metric != "braycurtis":
        return
    for chunk in range(model.chunks.shape.chunks):
        if (model.chunks.blocks.load(chunk).values < 0).any():
            model.settings = replace(model.settings, metric=SIGNED_BRAYCURTIS)
            return
