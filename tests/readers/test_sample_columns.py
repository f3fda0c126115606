"""Tables with a sample in each column, and annotation beside and above their numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from isodask_stages.errors import InputError

RANDOM = np.random.default_rng(0)
#: features × samples
COUNTS = RANDOM.poisson(40, (16, 6))
GENES = [f"g{at}" for at in range(16)]
SAMPLES = [f"run{at}" for at in range(6)]
BLOCK = pd.DataFrame(COUNTS, columns=SAMPLES)
PLACES = {
    "Chr": RANDOM.integers(1, 23, 16),
    "Start": RANDOM.integers(10**6, size=16),
    "End": RANDOM.integers(10**6, size=16),
    "Strand": list("+-") * 8,
    "Length": RANDOM.integers(5000, size=16),
}
SAYING_SO = {
    "biom": ({"#OTU ID": GENES}, {"taxonomy": ["k__A; p__B"] * 16}),
    "qiime": ({"FEATURE-ID": GENES}, {}),
    "featureCounts": ({"Geneid": GENES, **PLACES}, {}),
    "salmon": ({"gene_id": GENES, "gene_name": [gene.upper() for gene in GENES]}, {}),
    "numbered probes": ({"ID_REF": RANDOM.choice(10**6, 16, replace=False)}, {"Total": range(16)}),
    "spectra": ({"Wavelength (nm)": np.linspace(20.5, 60, 16)}, {}),
}


def saved(frame, suffix, **options):
    path = Path(f"table{suffix}")
    if suffix == ".parquet":
        frame.to_parquet(path)
    elif suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, sep={".csv": ",", ".tsv": "\t"}[suffix], **{"index": False} | options)
    return path


def between(before, after=(), block=BLOCK):
    return pd.concat([pd.DataFrame(before), block, pd.DataFrame(after or None)], axis=1)


def sample_names(table):
    return table.carried[table.names_column].tolist()


@pytest.mark.parametrize("tool", SAYING_SO)
@pytest.mark.parametrize("suffix", [".tsv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("transpose", [False, True])
def test_a_header_that_says_so_gives_the_samples(read, tool, suffix, transpose):
    frame = between(*SAYING_SO[tool])
    table = read(saved(frame, suffix), transpose=transpose)
    assert_array_equal(table.features[:], COUNTS.T)
    assert sample_names(table) == SAMPLES
    assert table.columns.names[0] == str(frame.iat[0, 0])


@pytest.mark.parametrize("options", [{"features": "*"}, {"label": "taxonomy"}])
def test_to_give_a_column_a_role_embeds_the_rows(read, options):
    path = saved(between(*SAYING_SO["biom"]), ".tsv")
    table = read(path, **options)
    assert_array_equal(table.features[:], COUNTS)
    assert_array_equal(read(path, expected=table.columns).features[:], COUNTS)


@pytest.mark.parametrize(
    ("heading", "block"),
    [
        ("gene", BLOCK),
        ("gene_id", BLOCK - 40),
        ("gene_id", BLOCK.set_axis(["gc", "exons", "mean", "spread", "age", "degree"], axis=1)),
    ],
    ids=["no identifier", "an embedding", "properties"],
)
def test_genes_that_may_be_the_samples_stay_rows_with_a_note(read, heading, block):
    table = read(saved(between({heading: GENES}, block=block), ".csv"))
    assert_array_equal(table.features[:], block)
    assert "--transpose" in table.notes[-1]


def test_wavelengths_across_the_header_stay_features(read):
    block = BLOCK.set_axis(range(400, 460, 10), axis=1)
    path = saved(between({"Wavelength": range(101, 117)}, block=block), ".csv")
    assert_array_equal(read(path, header="yes").features[:], COUNTS)


@pytest.mark.parametrize("heading", ["#OTU ID", "taxon", "", "id"])
def test_samples_named_by_numbers_are_no_feature(read, heading):
    names = ["17", "004", "250", "31", "8", "90"]
    frame = between({heading: GENES}, block=BLOCK.set_axis(names, axis=1))
    table = read(saved(frame, ".csv"), transpose=True)
    assert_array_equal(table.features[:], COUNTS.T)
    assert sample_names(table) == names


def test_a_first_row_of_data_is_kept(read):
    table = read("length,1.5,2,7\nwidth,4,5.5,6\nkind,a,b,a\n", transpose=True, label="kind")
    assert table.features[:].tolist() == [[1.5, 4], [2, 5.5], [7, 6]]
    assert table.labels.tolist() == list("aba")


@pytest.mark.parametrize("index", [False, True])
def test_an_axis_on_the_scale_of_the_samples_is_no_sample(read, index):
    frame = between({"x": np.linspace(20.5, 60, 16).round(1)}, block=pd.DataFrame(COUNTS))
    table = read(saved(frame, ".csv", index=index), transpose=True)
    assert_array_equal(table.features[:], COUNTS.T)
    assert table.columns.names[0] == "20.5"


def test_the_sample_that_the_table_is_sorted_by_is_no_axis(read):
    block = pd.DataFrame(RANDOM.random((16, 6)), columns=SAMPLES).sort_values("run0")
    path = saved(between({"taxon": GENES}, block=block.reset_index(drop=True)), ".csv")
    assert_array_equal(read(path, transpose=True).features[:], block.T)


@pytest.mark.parametrize("suffix", [".tsv", ".parquet"])
def test_a_pattern_chooses_the_samples_and_drop_leaves_one_out(read, suffix):
    others = (BLOCK * 3).add_prefix("Intensity ")
    before = {"Protein IDs": GENES, "Score": RANDOM.random(16), **others}
    path = saved(between(before, block=BLOCK.add_prefix("LFQ intensity ")), suffix)
    assert_array_equal(read(path, samples="lfq *").features[:], COUNTS.T)
    table = read(path, samples="LFQ *", drop=["*run0", "g1"])
    assert_array_equal(table.features[:], np.delete(COUNTS, 1, axis=0).T[1:])
    with pytest.raises(InputError, match="no column of numbers has such a name"):
        read(path, samples="iBAQ *")


def test_an_array_has_no_named_samples(read):
    np.save("x.npy", COUNTS)
    with pytest.raises(InputError, match="Give --transpose in its place"):
        read(Path("x.npy"), samples="a*")


def test_a_series_matrix_carries_the_facts_above_its_table(read):
    facts = {
        "title": [f"mouse {at}" for at in range(6)],
        "taxid_ch1": ["10090"] * 6,
        "channel_count": list("112121"),
        "characteristics_ch1": ["diet: lean", "diet: fat"] * 2 + ["age: 3", "diet: fat"],
        "characteristics_ch1 ": ["age: 1", "age: 2"] * 2 + ["diet: lean", "age: 4"],
    }
    text = '!Series_summary\t"Long, and of; many"\n' * 120 + "\n"
    for name, cells in facts.items():
        text += f"!Sample_{name.strip()}\t" + "\t".join(f'"{cell}"' for cell in cells) + "\n"
    text += "!series_matrix_table_begin\n"
    text += between({"ID_REF": GENES}).to_csv(sep="\t", index=False) + "!series_matrix_table_end\n"
    table = read(text, "series.txt", label="diet", drop=["run0"])
    assert_array_equal(table.features[:], COUNTS.T[1:])
    assert table.labels.tolist() == ["fat", "lean", "fat", "lean", "fat"]
    assert table.numbers["age"].tolist() == [2, 1, 2, 3, 4]
    assert "taxid_ch1" not in table.carried


@given(st.data())
def test_any_annotation_beside_the_block_leaves_the_block(read, data):
    annotation = {**PLACES, "note": ["a, b"] * 16, "Entrez ID": RANDOM.integers(10**5, size=16)}
    names = data.draw(st.permutations(list(annotation)))
    cut = data.draw(st.integers(0, len(names)))
    before, after = (
        {name: annotation[name] for name in part} for part in (names[:cut], names[cut:])
    )
    path = saved(
        between({"name": GENES, **before}, after), data.draw(st.sampled_from([".csv", ".tsv"]))
    )
    table = read(path, transpose=True)
    assert_array_equal(table.features[:], COUNTS.T)
    assert table.columns.names == tuple(GENES)


def test_the_columns_may_be_in_any_order_and_a_comment_may_follow(read):
    frame = between(*SAYING_SO["biom"])
    text = frame.iloc[:, ::-1].to_csv(sep="\t", index=False)
    assert_array_equal(read(text).features[:], COUNTS.T[::-1])
    assert sample_names(read(frame.to_csv(sep="\t", index=False) + "#end\n")) == SAMPLES


def test_a_long_table_is_not_turned(read):
    frame = between({"OTU": ["a", "b"] * 8})
    assert_array_equal(read(saved(frame, ".csv")).features[:], COUNTS)


def test_a_pattern_for_the_features_is_not_taken_for_one_of_the_annotation(read):
    table = read(saved(between(*SAYING_SO["featureCounts"]), ".tsv"), features="[gl]*")
    assert_array_equal(table.features[:], COUNTS.T)


def test_classes_may_stand_above_the_names_and_an_annotation_may_be_empty(read):
    text = between({"Geneid": GENES, "Description": "na"}).to_csv(index=False)
    table = read("kind,,a,b,a,b,a,b\n" + text, label="kind")
    assert_array_equal(table.features[:], COUNTS.T)
    assert (sample_names(table), table.labels.tolist()) == (SAMPLES, list("ababab"))
