"""Output files. They are checked before any work, and appear whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from isodask.outputs import privacy
from isodask.windows import IS_WINDOWS, replace_keeping_rights, retry_while_in_use
from isodask_stages.errors import InputError, RunError, opt

Writer = Callable[[Path], object]


def check_targets(
    targets: Mapping[str, tuple[Path | None, Collection[str]]], inputs: Iterable[Path]
) -> None:
    """`targets` has each option's path and the suffixes that it may have (any, if none)."""
    sources = list(filter(os.path.exists, inputs))
    seen = dict[Path, str]()
    for option, (path, suffixes) in targets.items():
        if path is None:
            continue
        if suffixes and path.suffix.lower() not in suffixes:
            raise InputError(
                f"{option} is {path}; its suffix must be one of {', '.join(suffixes)}."
            )
        other = seen.setdefault(_real(path), option)
        if other != option:
            raise InputError(f"{other} and {option} are both {path}. Give each its own name.")
        try:
            obstacle = _obstacle(path, sources)
        except OSError as error:
            obstacle = f"which cannot be reached: {error.strerror}"
        if obstacle:
            raise InputError(f"{option} is {path}, {obstacle}. Give another name.")


def _real(path: str | Path) -> Path:
    """Where links lead. A file is written there, and the link stays."""
    return Path(os.path.realpath(path))


def _existing_parent(path: Path) -> Path:
    return next(parent for parent in _real(path).parents if parent.exists())


def free_space(path: Path) -> int:
    """The bytes that a new file there may take."""
    return shutil.disk_usage(_existing_parent(path)).free


def _obstacle(path: Path, sources: Iterable[Path]) -> str | None:
    place = _real(path)
    for source in sources:
        overlaps = place in _real(source).parents or _real(source) in place.parents
        if overlaps or (place.exists() and place.samefile(source)):
            return f"which would overwrite or alter the input {source}"
    with suppress(FileNotFoundError, NotADirectoryError):
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode) and not (path.suffix.lower() == ".zarr" and _replaceable(place)):
            return "a folder with other things in it"
        if not stat.S_ISDIR(mode) and not stat.S_ISREG(mode):
            return "which is not a regular file"
        if not (mode & 0o222 and os.access(place, os.W_OK)):
            return "which is read-only"
    folder = _existing_parent(path)
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        return f"but {folder} is not a folder that can be written to"
    return None


def check_store(store: str, inputs: Iterable[Path]) -> None:
    """A store's files would become part of a folder input. Readers skip only hidden folders."""
    place = _real(store)
    for source in filter(os.path.isdir, inputs):
        if place.is_relative_to(_real(source)):
            inner = place.relative_to(_real(source)).parts
            if not any(part.startswith(".") for part in inner):
                raise InputError(
                    f"{opt.store} is {store}, which would alter the input {source}. Give it a "
                    "folder of its own."
                )


def _replaceable(folder: Path) -> bool:
    """Whether it holds one Zarr array at most."""
    return set(os.listdir(folder)) in ({"zarr.json", "c"}, {"zarr.json"}, set())


def write_all(writers: Mapping[Path, Writer], inputs: Collection[Path] = ()) -> None:
    """Every file is first written in a hidden folder beside its place, and none moves in unless
    all succeeded. A new file is no more readable than the inputs, and an old one keeps its mode.
    """
    drafts = {}
    with ExitStack() as stack:
        try:
            for path, write in writers.items():
                folder = _real(path).with_name(f".{secrets.token_hex(4)}.partial")
                folder.mkdir(privacy.mode_for_drafts(), parents=True)
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                drafts[path] = folder / f"draft{path.suffix}"
                write(drafts[path])
            for path, draft in drafts.items():
                _give_mode(draft, _real(path), inputs)
                retry_while_in_use(_move_in, draft, _real(path))
        except OSError as error:
            cause = error.strerror or error
            if IS_WINDOWS and isinstance(error, PermissionError):
                cause = "another program has it open, or you may not change it"
            raise RunError(
                f"Cannot write {path}: {cause}. Run the same command once that is put right: "
                "finished work is reused."
            ) from error


def _give_mode(draft: Path, place: Path, inputs: Collection[Path]) -> None:
    if place.exists():
        old = place.stat()
        mode = old.st_mode
        if old.st_gid != draft.stat().st_gid:
            try:
                shutil.chown(draft, group=old.st_gid)
            except PermissionError:  # Another group must not gain that one's rights.
                mode &= ~stat.S_IRWXG
    else:
        mode = draft.stat().st_mode & privacy.mode_for_copy(inputs, place)
    with suppress(PermissionError):  # Some file systems have no modes.
        draft.chmod(stat.S_IMODE(mode))


def _move_in(draft: Path, place: Path) -> None:
    if draft.is_dir() and place.exists():  # A folder cannot be replaced in one step.
        place.rename(draft.with_name("old"))
    if IS_WINDOWS and place.exists():
        replace_keeping_rights(draft, place)
    else:
        draft.replace(place)
