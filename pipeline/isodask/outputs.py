"""Output files. They are checked before any work, and appear whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, RunError

COORDINATES = (".npy", ".csv", ".parquet", ".zarr")
PLOTS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
Writer = Callable[[Path], object]


def check_targets(
    targets: Mapping[str, tuple[Path | None, Collection[str]]], inputs: Iterable[Path | None]
) -> None:
    """`targets` has each option's path and the suffixes that it may have (any, if none)."""
    sources, seen = [path for path in inputs if path and path.exists()], dict[Path, str]()
    for option, (path, suffixes) in targets.items():
        if path is None:
            continue
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(
                f"{option} is {path}; its suffix must be one of {', '.join(suffixes)}."
            )
        place = path.resolve()
        for source in sources:
            overlaps = place in source.resolve().parents or source.resolve() in place.parents
            if overlaps or (path.exists() and path.samefile(source)):
                raise InputError(
                    f"{option} is {path}, which would overwrite or alter the input {source}. "
                    "Give another name."
                )
        if (other := seen.setdefault(place, option)) != option:
            raise InputError(f"{other} and {option} are both {path}. Give each its own name.")
        if path.is_dir() and not (path.suffix.lower() == ".zarr" and _replaceable(path)):
            raise InputError(
                f"{option} is {path}, a folder with other things in it. Give another name."
            )
        folder = next(parent for parent in place.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(
                f"{option} is {path}, but {folder} is not a folder that can be written to."
            )


def _replaceable(folder: Path) -> bool:
    """Whether it holds one Zarr array at most."""
    return set(os.listdir(folder)) in ({"zarr.json", "c"}, {"zarr.json"}, set())


def write_all(writers: Mapping[Path, Writer]) -> None:
    """Every file is written beside its place first, and none moves in unless all succeeded."""
    drafts = {
        path: path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}") for path in writers
    }
    try:
        for path, write in writers.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(drafts[path])
        for path, draft in drafts.items():
            drafts[path] = _move_in(draft, path)
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror or error}. Run the same command once that is "
            "mended: finished work is reused."
        ) from error
    finally:
        for draft in drafts.values():
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink(missing_ok=True)


def _move_in(draft: Path, path: Path) -> Path:
    """Returns what is left to delete. A folder cannot be replaced in one step."""
    old = draft.with_suffix(".old")
    if draft.is_dir() and path.exists():
        path.rename(old)
    draft.replace(path)
    return old


def as_text(value: Any) -> Any:
    """A spreadsheet runs a cell that starts with = + - or @, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    plain = risky and re.fullmatch(r" *[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)? *", value)
    return f"'{value}" if risky and not plain else value


def write_table(path: Path, columns: Mapping[str, Any]) -> None:
    import pandas as pd

    if path.suffix.lower() == ".parquet":
        pd.DataFrame(columns).to_parquet(path, index=False)
        return
    safe = {
        name: [as_text(value) for value in values]
        if np.asarray(values).dtype.kind in "OUT"
        else values
        for name, values in columns.items()
    }
    # With CR in the line ending, the csv module also quotes a cell that holds a lone CR.
    pd.DataFrame(safe).to_csv(
        path, index=False, header=list(map(as_text, safe)), lineterminator="\r\n"
    )


def write_coordinates(
    path: Path, coordinates: Array, before: Mapping[str, Array], after: Mapping[str, Array]
) -> None:
    """Tables also get the columns `before` and `after`."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, coordinates)
    elif path.suffix.lower() == ".zarr":
        import zarr

        zarr.create_array(
            str(path),
            data=coordinates,
            chunks=(2**16, coordinates.shape[1]),
            config={"write_empty_chunks": True},
        )
    else:
        own = {f"dim{axis}": column for axis, column in enumerate(coordinates.T, 1)} | dict(after)
        carried = {}
        for name, values in before.items():
            while name in own or name in carried:
                name = f"{name}_input"
            carried[name] = values
        write_table(path, carried | own)


def write_graph(path: Path, graph: Any) -> None:
    import networkx

    networkx.write_graphml(graph, path)


def text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8")
