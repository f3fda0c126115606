"""What every kind of store says of a file, and of a failure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from isodask_stages.errors import RunError


class FileInfo(NamedTuple):
    size: int
    #: NaN if the listing does not say.
    modified: float


@contextmanager
def reporting(action: str, root: str, failures: type[Exception]) -> Iterator[None]:
    try:
        yield
    except failures as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise RunError(
            f"Cannot {action} the store {root}: {cause}. Finished blocks are kept: make room or "
            "restore access, and the same command resumes. `isodask cache prune` frees space."
        ) from error
