"""A table of facts, joined to the rows by their names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from isodask import compare
from isodask_stages.errors import InputError
from support import classed, refusal_of, summary_of

ROWS, CLASSES = classed(40, classes=2, gap=4)
NAMES = [f"S{at}" for at in range(40)]
DATA = pd.DataFrame(ROWS, pd.Index(NAMES, name="sample")).add_prefix("x")
FACTS = pd.DataFrame(
    {
        "site": np.array(["gut, upper", "skin"])[CLASSES],
        "sample-id": NAMES,
        "person": np.arange(40) // 4,
        "dose": ROWS[:, 0].round(2),
    }
)
SHUFFLED = FACTS.sample(frac=1, random_state=0)
WRITERS = {
    "m.csv": lambda frame, path: frame.to_csv(path),
    "m.txt": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "m.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "m.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "m.parquet": lambda frame, path: frame.set_index("sample-id").to_parquet(path),
    "m.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.fixture
def joined(read):
    def joined(facts, data=DATA, **options):
        text = facts if isinstance(facts, str) else facts.to_csv(index=False)
        Path("m.csv").write_text(text, "utf-8")
        return read(data.to_csv(), metadata="m.csv", **options)

    return joined


@pytest.mark.parametrize("name", WRITERS)
def test_facts_in_any_format_and_order_follow_the_names(read, name):
    WRITERS[name](SHUFFLED, name)
    table = read(DATA[:30].to_csv(), metadata=name, label="site", color="dose")
    assert_array_equal(table.features[:], ROWS[:30])
    assert table.labels.tolist() == FACTS["site"][:30].tolist()
    assert_array_equal(table.colors, FACTS["dose"][:30])
    assert next(iter(table.carried)) == "sample"
    assert "10 other sample(s)" in table.notes[-1]


@given(st.permutations(range(40)), st.permutations(range(40)), st.integers(3, 40), st.booleans())
def test_no_order_of_either_table_changes_a_rows_facts(joined, rows, facts, count, in_columns):
    data = DATA.iloc[rows[:count]]
    table = joined(FACTS.iloc[facts], data.T if in_columns else data, transpose=in_columns)
    assert table.numbers["dose"].tolist() == FACTS["dose"][rows[:count]].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "name site\nS2 c\nS0 a\nS1 b\n",
        "Our samples,\n,\nNAME,Site\ns2,c\n S0 ,a\ns1,b\n,\n",
        '"site","x"\n"S2","c","u"\n"S0","a","u"\n"S1","b","u"\n',
        "#SampleID\tsite\tsaid\n#q2:types\tcategorical\t\n"
        "S2\tc\ta, 1, 2\nS0\ta\tb, 3, 4\nS1\tb\tc, 5, 6\n",
    ],
    ids=["blanks", "a title and other case", "R's short header", "QIIME"],
)
def test_a_table_of_words_as_people_save_it_is_joined(joined, text):
    table = joined(text, DATA[:3], label="site")
    assert table.labels.tolist() == list("abc")
    assert "Ignored" not in table.notes[-1]


def test_an_accent_is_the_same_in_either_form(joined):
    data = DATA[:3].rename(index={"S0": "caf\u00e9"})
    table = joined(
        "id,site\ncafe\u0301,n\u00e9\nS1,ne\u0301\nS2,x\n", data, label="site", encoding="utf-8"
    )
    assert table.labels.tolist() == ["n\u00e9", "n\u00e9", "x"]


def test_a_row_of_units_leaves_the_numbers_numbers(joined):
    table = joined("id,age\n,years\nS1,7\nS0,3.5\nS9,unknown\n", DATA[:2], target="age")
    assert table.numbers["age"].tolist() == [3.5, 7]


def test_the_sheet_that_lists_the_samples_is_found_or_named(read):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"about": ["Notes"]}).to_excel(book, sheet_name="About")
        SHUFFLED[["sample-id", "site"]].to_excel(book, sheet_name="Samples", index=False)
    assert read(DATA.to_csv(), metadata="book.xlsx").carried["site"][1] == "skin"
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        DATA.to_excel(book, sheet_name="Data")
    with pytest.raises(InputError, match="Choose one with --metadata-key"):
        read(Path("book.xlsx"), metadata="book.xlsx")
    table = read(Path("book.xlsx"), metadata="book.xlsx", metadata_key="samples")
    assert table.carried["site"].tolist() == FACTS["site"].tolist()


def test_numbered_samples_are_joined_by_their_own_column_and_not_by_an_index(joined):
    numbers = np.random.default_rng(0).permutation(40)
    data = DATA.reset_index(drop=True).assign(sample_id=numbers)
    facts = FACTS.assign(**{"sample-id": numbers * 1.0, "rank": range(40)})
    text = facts.sort_values("dose").reset_index(drop=True).to_csv()
    assert_array_equal(joined(text, data).numbers["dose"], FACTS["dose"])
    with pytest.raises(InputError, match="No column of the metadata"):
        joined(
            FACTS.drop(columns="sample-id").sort_values("dose").reset_index(drop=True).to_csv(),
            data,
        )


def test_names_come_before_the_numbers_that_each_table_gave_its_rows(joined):
    table = joined(SHUFFLED.assign(id=range(40)), DATA.assign(id=range(40)))
    assert_array_equal(table.numbers["dose"], FACTS["dose"])


def test_numbers_under_the_same_title_are_names_and_no_feature(joined):
    plots = np.arange(40) * 7 + 1000
    data = DATA.reset_index(drop=True).assign(Plot=plots)
    facts = pd.DataFrame({"plot": plots, "site": FACTS["site"]})[::-1]
    table = joined(facts, data, label="site")
    assert_array_equal(table.features[:], ROWS)
    assert table.labels.tolist() == FACTS["site"].tolist()
    scores = compare(data, "site", "pca", "none", metadata=facts, n_components=2)
    assert scores.equals(compare(ROWS, FACTS["site"], "pca", "none", n_components=2))


def test_a_column_that_both_have_stays_the_inputs(joined):
    table = joined(FACTS.rename(columns={"dose": "X0"}), target="X0")
    assert table.columns.names == ("x1", "x2", "x3", "x4")
    assert "X0_metadata" in table.carried


@pytest.mark.parametrize(
    ("facts", "data", "message"),
    [
        (FACTS.replace("S7", "S7b"), DATA, "lacks 1 of the input's 40 names: 'S7'.*'S7b'"),
        (pd.concat([FACTS, FACTS[3:4]]), DATA, "repeated in the column 'sample-id'.*'S3'"),
        (FACTS, DATA.rename(index={"S4": "S5"}), "repeated in the input's column 'sample': 'S5'"),
        (FACTS, DATA.rename(index=lambda name: f"{name}.bam"), "such as 'S0.bam'"),
        (FACTS, DATA.T, "are the input's columns.*--transpose"),
        (FACTS.to_csv(header=False, index=False), DATA, "first row.*has the sample 'S0'"),
        ("id,a\nS0,1\nS1\nS2,3\n", DATA, "In the metadata m.csv: Line 3 has 1 cells"),
    ],
)
def test_a_name_that_cannot_be_joined_is_shown(joined, facts, data, message):
    with pytest.raises(InputError, match=message):
        joined(facts, data)


def test_rows_without_names_cannot_be_joined(read):
    FACTS.to_csv("m.csv")
    with pytest.raises(InputError, match="rows have no names"):
        read(DATA.to_csv(index=False), metadata="m.csv")


def test_labels_in_another_order_point_to_the_metadata(read):
    SHUFFLED.set_index("sample-id")["site"].rename_axis(None).to_csv("y.csv")
    with pytest.raises(InputError, match=r"--metadata y\.csv"):
        read(DATA.to_csv(), labels="y.csv")
    FACTS.set_index("sample-id")["site"].rename_axis(None).to_csv("y.csv")
    assert read(DATA.to_csv(), labels="y.csv").labels.tolist() == FACTS["site"].tolist()
    SHUFFLED["site"].to_csv("y.csv")  # Its index says nothing of the names.
    assert read(DATA.to_csv(), labels="y.csv").labels.tolist() == SHUFFLED["site"].tolist()


def test_every_command_takes_the_metadata():
    DATA.T.rename_axis("#OTU ID").to_csv("otus.tsv", sep="\t")
    SHUFFLED.to_csv("m.csv", index=False)
    both = "otus.tsv", "--metadata", "m.csv"
    summary_of("embed", *both, "--color", "site", "-o", "a.csv", "--save-model", "model")
    summary_of("transform", "model", *both, "-o", "b.csv")
    fitted, placed = pd.read_csv("a.csv"), pd.read_csv("b.csv")
    assert fitted["site"].tolist() == placed["site"].tolist() == FACTS["site"].tolist()
    assert_allclose(fitted["dim1"], placed["dim1"], atol=1e-6)
    assert summary_of("tune", *both, "-k", "8")["features"] == 5
    summary_of(
        "compare",
        *both,
        "--target",
        "dose",
        "--groups",
        "person",
        "--methods",
        "pca",
        "-d",
        2,
        "-o",
        "c",
    )
    assert (pd.read_csv("c/predictions.csv").groupby("person")["fold"].nunique() == 1).all()
    assert "m.csv" in refusal_of("embed", *both, "-o", "m.csv")


def test_a_column_that_parts_a_subject_does_not_make_the_folds():
    """Both keep to one class. The treatment is coarser, but changes from visit to visit."""
    person = np.arange(40) % 10
    facts = pd.DataFrame({"kind": person % 2, "infant": person}, NAMES)
    facts["treatment"] = [f"{at % 2}-{at // 10}" for at in range(40)]
    with pytest.warns(UserWarning, match="the same 'infant' share a fold"):
        compare(DATA, "kind", "pca", metadata=facts, n_components=2)


def test_an_anndata_gets_the_metadata_among_its_obs():
    anndata = pytest.importorskip("anndata")
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(DATA).write_h5ad("x.h5ad")
    SHUFFLED.to_csv("m.csv", index=False)
    summary_of("embed", "x.h5ad", "--metadata", "m.csv", "--method", "pca", "-o", "y.h5ad")
    obs = anndata.read_h5ad("y.h5ad").obs
    assert obs["site"].tolist() == FACTS["site"].tolist()
    assert_array_equal(obs["dose"], FACTS["dose"])


@pytest.mark.parametrize("as_index", [False, True])
def test_compare_joins_a_data_frame_in_the_same_way(as_index):
    X, facts = (
        (DATA, SHUFFLED.set_index("sample-id")) if as_index else (DATA.reset_index(), SHUFFLED)
    )
    options = {"methods": ["pca"], "n_components": 2, "return_predictions": True}
    scores, found = compare(X[:36], "site", groups="person", metadata=facts, **options)
    _, truth = compare(ROWS[:36], FACTS["site"][:36], groups=FACTS["person"][:36], **options)
    assert_array_equal(found, truth)
    assert "4 other sample(s)" in scores.attrs["notes"][0]


@pytest.mark.parametrize(
    ("X", "y", "facts", "message"),
    [
        (DATA, "site", FACTS[1:], "lacks 1 .*'S0'"),
        (DATA, "sight", FACTS, "Did you mean 'site'"),
        (ROWS, "site", FACTS, "no names"),
        (DATA.reset_index(drop=True), "dose", SHUFFLED[["site", "dose"]], "No column"),
        (DATA.assign(dose=ROWS[:, 0]), "dose", FACTS, "which X has too"),
    ],
)
def test_compare_refuses_what_it_cannot_join(X, y, facts, message):
    with pytest.raises(InputError, match=message):
        compare(X, y, ["pca"], metadata=facts)
