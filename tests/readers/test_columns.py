import numpy as np
import pytest

from isodask.inputs.table import Columns
from isodask_stages.errors import InputError

TABLE = """id,Code,when,Length,width,blank,kind
3,007,2024-01-02,1.5,10,,1
1,A12,2024-01-03,2.5,30,,1.0
4,B7,2024-01-04,0.5,20,,2
2,C9,2024-01-05,4.5,70,,NA
"""


def test_only_measurements_are_features_and_the_rest_keep_their_text(read):
    table = read(TABLE, label="last")
    assert table.columns == Columns(2, ("Length", "width"), (3, 4), 7)
    assert table.set_aside == {
        "id": "numbers the rows",
        "Code": "text",
        "when": "text",
        "blank": "empty",
        "kind": "the label",
    }
    assert table.carried["Code"][0] == "007"
    assert table.carried["kind"].tolist() == ["1", "1.0", "2", "NA"]
    assert table.labels.tolist() == table.colors.tolist() == ["1", "1", "2", ""]


def test_columns_are_found_by_name_in_any_case_or_by_position(read):
    table = read(TABLE, color="LENGTH", drop=["7"])
    assert table.columns.names == ("width",)
    assert (table.color_name, table.colors.tolist()) == ("Length", [1.5, 2.5, 0.5, 4.5])


def test_features_brings_back_a_column_that_numbers_the_rows(read):
    table = read(TABLE, features="width,id")
    assert table.features[:][0].tolist() == [10, 3]
    assert "Length" in table.carried


def test_na_among_words_is_a_class_with_a_note(read):
    table = read("x,region\n1.5,NA\n2,EU\n7,\n9,?\n", label="region")
    assert table.labels.tolist() == ["NA", "EU", "", ""]
    assert "'NA'" in table.notes[0]


def test_duplicate_names_lose_no_column(read):
    assert read("x,x,x_2\n1.5,2,3\n4,5,7\n").columns.names == ("x", "x_2", "x_2_2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "lenght"}, "Did you mean 'Length'"),
        ({"drop": ["8"]}, "from 1 to 7"),
        ({"features": "Code"}, "is text"),
        ({"features": "kind", "label": "kind"}, "both a feature and the label"),
        ({"label": "kind", "labels": "other.txt"}, "only one"),
        ({"labels": "absent.txt"}, "does not exist"),
        ({"delimiter": "ab"}, "one ASCII character"),
    ],
)
def test_a_bad_option_names_its_remedy(read, options, message):
    with pytest.raises(InputError, match=message):
        read(TABLE, **options)


@pytest.mark.parametrize(
    "text", ["1\n1.0\n2\n3\n", "class\n1\n1\n2\n3", ",0\n0,1\n1,1\n2,2\n3,3\n"]
)
def test_labels_come_from_a_text_file(read, tmp_path, text):
    (tmp_path / "y.txt").write_text(text)
    table = read(TABLE, labels=tmp_path / "y.txt")
    assert table.labels.tolist() == ["1", "1", "2", "3"]
    assert table.label_name in table.carried


@pytest.mark.parametrize("text", ["1\n2\n3\n", "class\n1\n2\n3\n", "5\n1\n2\n3\n4\n"])
def test_labels_of_another_count_are_refused(read, tmp_path, text):
    (tmp_path / "y.txt").write_text(text)
    with pytest.raises(InputError, match="has 4 rows"):
        read(TABLE, labels=tmp_path / "y.txt")


MODEL = Columns(2, ("Length", "width"), (1, 2), 4)


@pytest.mark.parametrize(
    "text",
    ["WIDTH,extra,length\n2,9,1.5\n", "7,1.5,2,a\n", "1.5,2\n", "a,1.5,2\n"],
    ids=["by name", "by position", "only the features", "the features and text"],
)
def test_a_models_features_are_found_in_a_single_row(read, text):
    assert read(text, expected=MODEL).features[:].tolist() == [[1.5, 2]]


def test_an_expected_feature_may_look_like_row_numbers_or_be_empty(read):
    table = read("length,width,other\n1,,5\n2,,8\n3,,1\n", expected=MODEL)
    np.testing.assert_array_equal(table.features[:], [[1, np.nan], [2, np.nan], [3, np.nan]])
    assert list(table.carried) == ["other"]


@pytest.mark.parametrize(
    ("text", "message"), [("length,widht\n1,2\n", "lacks: width.*'widht'"), ("1,5,3\n", "needs 2")]
)
def test_a_file_without_the_models_features_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, expected=MODEL)


SHAPES = "Area_a,area b,Area_kind,Mass [g],Age [d],x*,x1\n1.5,2,red,3,4,5,6\n7,8,blue,9,1,2,4\n"


@pytest.mark.parametrize(
    ("options", "features"),
    [
        ({"features": "Area*"}, ("Area_a", "area b")),
        ({"features": "x?,area*", "drop": ["area b"]}, ("x*", "x1", "Area_a")),
        ({"features": "A*", "color": "age [d]"}, ("Area_a", "area b")),
        ({"features": "* [g]"}, ("Mass [g]",)),
        ({"features": "x[0-9]"}, ("x1",)),
        ({"drop": ["A*", "x*"]}, ("Mass [g]", "x1")),
    ],
)
def test_a_pattern_chooses_among_the_columns_and_a_name_comes_first(read, options, features):
    assert read(SHAPES, **options).columns.names == features


@pytest.mark.parametrize("options", [{"features": "z*"}, {"drop": ["z*"]}, {"features": "*kind"}])
def test_a_pattern_that_fits_no_column_is_refused(read, options):
    with pytest.raises(InputError, match=r"no such column|only columns that are set aside"):
        read(SHAPES, **options)
