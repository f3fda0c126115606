"""Any table, written in any dialect, is read as exactly its rows, or refused."""

import csv
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from isodask_stages.errors import InputError

WORDS = "red", "New York", "a, b", "x;y", 'say "hi"', "it's", "a|b", "two\nlines", "Köln", "#7a"
NUMBERS = st.integers(-999, 99_999).map(str), st.floats(-1e4, 1e4).map("{:.2f}".format)


@st.composite
def tables(draw):
    """Columns of whole numbers, of fractions and of words. The first two kinds are features."""
    rows = draw(st.integers(4, 12))
    kinds = [1, *draw(st.lists(st.sampled_from([0, 1, 2]), min_size=1, max_size=4))]
    cells = *NUMBERS, st.sampled_from(WORDS)
    return [
        (kind < 2, draw(st.lists(cells[kind], min_size=rows, max_size=rows)))
        for kind in draw(st.permutations(kinds))
    ]


@st.composite
def saved(draw, columns):
    delimiter, decimal = draw(st.sampled_from(",;\t| ")), draw(st.sampled_from(".,"))
    ending, text = draw(st.sampled_from(["\n", "\r\n"])), io.StringIO()
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    if draw(st.booleans()):
        text.write(draw(st.sampled_from(["", "Field survey\n\n", "# a comment, too\n"])))
        name = draw(st.sampled_from(["v{}", "size {} (mm)"]))
        writer.writerow(name.format(at) for at in range(len(columns)))
    for row in zip(*(cells for _, cells in columns), strict=True):
        writer.writerow(cell.replace(".", decimal) for cell in row)
        text.write(ending * draw(st.sampled_from([0, 0, 0, 1])))
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


@settings(
    max_examples=300,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(tables(), st.data())
def test_a_table_in_any_dialect_gives_its_rows_or_a_stop(read, columns, data):
    try:
        table = read(data.draw(saved(columns)))
    except InputError as stop:
        assert stop.__cause__ is None  # A message of ours, and not a library's exception.
        return
    expected = np.array([cells for is_number, cells in columns if is_number], float).T
    numbering = [(np.diff(np.sort(column)) == 1).all() for column in expected.T]
    assert table.features[:].tolist() == expected[:, ~np.array(numbering)].tolist()
    words = [cells for is_number, cells in columns if not is_number]
    assert [list(cells) for cells in table.carried.values() if cells[0] in WORDS] == words


def test_a_comma_before_a_value_with_a_unit_is_no_decimal_mark(read):
    with pytest.raises(InputError, match="'weight' has '70 kg'"):
        read("age,weight\n34,70 kg\n51,82 kg\n28,64 kg\n")
