"""A step's records, as they go into the store and come out."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isodask.store.blocks import DamagedBlock, write_block
from isodask.store.results import StepResult, flatten
from isodask.store.temporary import TemporaryFiles
from isodask_stages.graph import Edges


class Sample(NamedTuple):
    values: np.ndarray
    bands: list[np.ndarray]
    edges: Edges | None
    facts: list[float]


def stored(files, *records, kind=Sample):
    for block, record in enumerate(records):
        write_block(files, f"step/{block}/", flatten(record))
    return StepResult(files, "step", len(records), "", kind)


@given(st.integers(0, 5), st.integers(0, 12), st.booleans(), st.lists(st.floats(-9, 9), max_size=3))
def test_a_record_comes_back_as_it_was(length, bands, has_edges, facts):
    edges = Edges(*np.arange(6).reshape(3, 2)) if has_edges else None
    record = Sample(np.arange(length), [np.full(3, band) for band in range(bands)], edges, facts)
    with closing(TemporaryFiles(10**6)) as files:
        result = stored(files, record, record)
        np.testing.assert_equal(result.load(1), record)
        np.testing.assert_equal(list(result.block(0).bands), record.bands)
        np.testing.assert_array_equal(result.read.values, np.tile(record.values, 2))


def test_a_field_is_read_without_the_others():
    with closing(TemporaryFiles(10**6)) as files:
        result = stored(files, Sample(np.ones(2), [np.zeros(2), np.ones(2)], None, []))
        files.remove("step/0/bands__0/c/0")
        assert result.read.values.sum() == result.read.bands[1].sum() == 2
        with pytest.raises(DamagedBlock):
            result.load()


def test_a_field_that_the_block_lacks_is_an_error():
    with closing(TemporaryFiles(10**6)) as files:
        result = stored(files, Edges(*np.ones((3, 2))))
        with pytest.raises(KeyError, match="lacks values"):
            result.load()
