"""A file's bytes and text, and the one place where a library's failure becomes a message."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

from isodask.readers.base.limits import WINDOW_BYTES, check_bytes
from isodask_stages.errors import InputError, opt, suggestion

_NO_LETTERS = b"0123456789.,;-" + bytes(range(32))
_ONLY_WORDS = bytes.maketrans(_NO_LETTERS, b" " * len(_NO_LETTERS))
_COMPRESSED = ".gz", ".bz2", ".xz", ".zip"
_IMAGE_START = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP")


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Parsers report damage with exceptions of every type, so all are the input's fault."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Check its permissions.") from error
    except MemoryError as error:
        raise InputError(
            f"{path} does not fit in memory. If it is not damaged, save it as .npy, Zarr or "
            "Parquet, which are streamed."
        ) from error
    except Exception as error:
        raise InputError(
            f"{path} cannot be read: {str(error)[:200].rstrip('. ') or type(error).__name__}. "
            "It may be damaged, cut short or wrongly named. Save or copy it again."
        ) from error


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(names) != 1:
        raise InputError(
            f"{archive.filename} holds {len(names):,} files, not one. "
            "Unpack it, and give the file or folder with the data."
        )
    return names[0]


def _detect_encoding(data: bytes) -> str | None:
    """chardet misjudges text that is mostly numbers, so it is shown each word once. Bytes with
    NULs are UTF-16 or no text, and it needs those as they are."""
    import chardet

    if b"\0" not in data:
        data = b" ".join(dict.fromkeys(data.translate(_ONLY_WORDS).split()))
    era = chardet.EncodingEra.MODERN_WEB
    return chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1)["encoding"]


class File:
    """A file or folder that exists, seen through its compression."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            near = suggestion(path.name, (other.name for other in path.parent.glob("*")))
            raise InputError(f"{path} does not exist.{near or ' Check the path.'}")
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(f"{path} is empty. Give a file with data.")
        self.path = path
        self.packed = path.suffix.lower() in _COMPRESSED

    @cached_property
    def suffix(self) -> str:
        """The suffix under any compression, in lower case."""
        if self.path.suffix.lower() == ".zip":
            with zipfile.ZipFile(self.path) as archive:
                return Path(_only_member(archive)).suffix.lower()
        if self.packed:
            return Path(self.path.stem).suffix.lower()
        return self.path.suffix.lower()

    @cached_property
    def start(self) -> bytes:
        """Enough of the first bytes to tell a format by."""
        return self.head(2**12)[0]

    @property
    def is_image(self) -> bool:
        return _IMAGE_START.match(self.start) is not None

    @cached_property
    def contents(self) -> list[Path]:
        """A folder's files that are not hidden, relative to it."""
        # The second pattern follows class folders that are links, which ** does not.
        files = []
        for path in {*self.path.glob("*"), *self.path.glob("*/**/*")}:
            within = path.relative_to(self.path)
            if path.is_file() and not any(part.startswith(".") for part in within.parts):
                files.append(within)
        return sorted(files, key=lambda path: path.parts)  # Windows' paths would ignore the case.

    def _unpack(self, raw: IO[bytes]) -> IO[bytes]:
        from fsspec.compression import compr
        from fsspec.utils import infer_compression

        is_zip = self.path.suffix.lower() == ".zip"
        member = {}
        if is_zip:
            member = {"filename": _only_member(zipfile.ZipFile(raw))}
        return compr[infer_compression(self.path.name)](raw, mode="rb", **member)

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as raw, self._unpack(raw) if self.packed else raw as stream:
            yield stream

    @cached_property
    def data(self) -> bytes:
        check_bytes(str(self.path), self.path.stat().st_size)
        if not self.packed:
            return self.path.read_bytes()
        unpacked = io.BytesIO()
        with self.path.open("rb") as raw, self._unpack(raw) as stream:
            while unpacked.write(stream.read(WINDOW_BYTES)):
                check_bytes(str(self.path), unpacked.tell(), raw.tell())
        return unpacked.getvalue()

    def head(self, size: int) -> tuple[bytes, float]:
        """The first bytes, and the size of all of them, which compression leaves an estimate."""
        whole = self.path.stat().st_size
        with self.path.open("rb") as raw:
            if not self.packed:
                return raw.read(size), whole
            with self._unpack(raw) as stream:
                head = stream.read(WINDOW_BYTES)
                return head[:size], len(head) * (whole / raw.tell() if stream.read(1) else 1)

    def handle(self) -> Path | IO[bytes]:
        """What to give a library that takes a path or an open file."""
        if self.packed:
            return io.BytesIO(self.data)
        return self.path

    def check_archive(self) -> int:
        """Hold a format that is a zip inside, such as .npz and .xlsx, to the limits.
        Returns its size once unpacked."""
        with zipfile.ZipFile(self.handle()) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_bytes(str(self.path), size, self.path.stat().st_size)
        return size

    def text(self, encoding: str | None) -> str:
        """The text, with \\n for every kind of line end."""
        data = self.data
        encoding = encoding or _detect_encoding(data)
        if encoding is None:
            raise InputError(
                f"{self.path} is not text, and its suffix names no format that isodask reads. "
                f"Give it the right suffix, save it as CSV, or name its {opt.encoding}."
            )
        try:
            return io.TextIOWrapper(io.BytesIO(data), encoding).read().lstrip("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"{self.path} cannot be read as {encoding}: {error}. "
                f"Name its {opt.encoding}, such as utf-8, utf-16 or cp1252."
            ) from error
