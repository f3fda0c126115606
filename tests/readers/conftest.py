import numpy as np
import pytest

from isodask.readers import read_table
from isodask.settings.groups import Reading


@pytest.fixture
def read(tmp_path):
    """Read a path, or text or bytes saved under `name`."""

    def read(content, name="table.csv", expected=None, **options):
        if isinstance(content, str | bytes):
            data = content.encode() if isinstance(content, str) else content
            content = tmp_path / name
            content.write_bytes(data)
        return read_table(content, Reading(**options), expected)

    return read


@pytest.fixture
def points():
    return np.random.default_rng(0).normal(size=(12, 5))
