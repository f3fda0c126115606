"""Whoever follows a refusal's advice reaches the right rows, or another true refusal."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from isodask.commands import COMMANDS, cli
from isodask.readers import read_table
from isodask.settings.groups import Reading
from isodask_stages.arrays import dense
from isodask_stages.errors import InputError, as_flag

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.random((14, 9)).round(4)
NAMES = [f"s{at}" for at in range(14)]
FRAME = pd.DataFrame(ROWS, pd.Index(NAMES, name="name"), list("abcdefghi"))
TURNED = FRAME.T.rename_axis("taxon")
KINDS = ["u", "v"] * 7
FACTS = pd.DataFrame({"id": NAMES, "kind": KINDS}).sample(frac=1, random_state=1)
COLORS = RANDOM.integers(256, size=(4, 5, 3), dtype=np.uint8)
#: What a user gives where the advice leaves the value to them.
THEIRS = {"--label": "kind", "--key": "x", "--metadata-key": "facts", "--samples": "s*"}
THEIRS["--encoding"] = "utf-16"
_FLAGS = {as_flag(name): about for name, (_, about) in COMMANDS["embed"].options().items()}
_ADVICE = re.compile(r"(--[a-z-]+)(?: ('[^']*'|(?:yes|no|[.,])(?!\w)|\S+[./]\w+))?")


def remedies(message):
    """Each way to follow it: the options to add, and those to take away."""
    subject, message = re.match(r"(--[a-z-]+)?(.*)", message).groups()
    message = message.replace("in its place", f"in place of {subject}")
    message = message.replace("Leave it out", f"Leave out {subject}")
    for sentence in re.split(r"(?<=[a-z')]\.) | or (?:else )?(?=--)", message):
        removed = re.findall(r"(?:in place of|Leave out) (--[a-z-]+)", sentence)
        added = []
        for flag, value in _ADVICE.findall(sentence):
            is_switch = _FLAGS[flag].default is False
            if flag not in removed and (is_switch or value or flag in THEIRS):
                added.append([flag] if is_switch else [flag, *shlex.split(value or THEIRS[flag])])
        if added or removed:
            yield added, removed


def outcomes(path, options, depth=0):
    """The tables at the ends of all the paths of advice, and None for a refusal without any."""
    assert depth < 4, f"The advice goes on and on: {options}"
    _, given = cli._parse(["embed", path, *(word for option in options for word in option)])
    try:
        yield read_table(Path(path), Reading.pick(given))
        return
    except InputError as error:
        assert "damaged" not in str(error)
        ways = list(remedies(str(error)))
    if not ways:
        yield None
    for added, removed in ways:
        kept = [option for option in options if option[0] not in removed]
        assert [*kept, *added] != options
        yield from outcomes(path, [*kept, *added], depth + 1)


def csv(frame, **options):
    return lambda: frame.to_csv("in.csv", **options) or "in.csv"


def text(content):
    return lambda: Path("in.csv").write_text(content) and "in.csv"


def arrays(**named):
    return lambda: np.savez("in.npz", **named) or "in.npz"


def workbook():
    with pd.ExcelWriter("in.xlsx") as book:
        FRAME.to_excel(book, sheet_name="data")
        FACTS.to_excel(book, sheet_name="facts", index=False)
    return "in.xlsx"


def measures():
    return pd.concat([TURNED.add_suffix("_tpm"), (TURNED * 2).add_suffix("_counts")], axis=1)


#: Each input, its options, and the features that each path of advice must end in.
CASES = {
    "a table of facts as labels": (csv(FRAME), "--labels facts.csv", [ROWS]),
    "and the samples in columns": (csv(TURNED), "--labels facts.csv", [ROWS]),
    "metadata of the columns": (csv(TURNED), "--metadata facts.csv --label kind", [ROWS]),
    "labels of the columns": (arrays(x=ROWS.T, kind=KINDS), "--label kind", [ROWS]),
    "a file as the label": (csv(FRAME), "--label kinds.txt", [ROWS]),
    "two measures": (csv(measures()), "--transpose", [ROWS, 2 * ROWS]),
    "numbers among the annotation": (
        csv(TURNED.assign(note="a b", score=ROWS[0])),
        "--transpose",
        [ROWS, np.vstack([ROWS, ROWS[0]])],
    ),
    "a stray word": (csv(FRAME.assign(z=[*ROWS[1:, 0], "n.d."])), "", [ROWS]),
    "a header in the middle": (text(FRAME[:7].to_csv() + FRAME[7:].to_csv()), "", [None]),
    "words below all the numbers": (text(FRAME.to_csv() + "unit" + ",mm" * 9), "", [None]),
    "only an index and text": (csv(pd.DataFrame({"text": NAMES})), "", [None]),
    "two lists": (
        csv(pd.DataFrame({"p": ROWS.tolist(), "q": (2 * ROWS).tolist()})),
        "",
        [ROWS, 2 * ROWS],
    ),
    "years above numbers": (
        text("2019,2020\n5,3\n9,1\n"),
        "",
        [[[5, 3], [9, 1]], [[2019, 2020], [5, 3], [9, 1]]],
    ),
    "thousands or decimals": (
        text("x;y\n1,234;2\n3;7\n"),
        "",
        [[[1234, 2], [3, 7]], [[1.234, 2], [3, 7]]],
    ),
    "two arrays": (arrays(x=ROWS, other=ROWS.T), "", [ROWS]),
    "a grid of labels": (
        arrays(x=ROWS.reshape(2, 7, 9), kind=np.reshape(KINDS, (2, 7))),
        "--label kind",
        [ROWS],
    ),
    "two sheets of the samples": (workbook, "--metadata in.xlsx --label kind", [ROWS]),
    "another encoding": (csv(FRAME, encoding="utf-16"), "--encoding utf-8", [ROWS]),
    "one column with decimal commas": (text("x\n1,5\n2,25\n7,5\n"), "", [[[1.5], [2.25], [7.5]]]),
    "pixels of a table": (csv(FRAME), "--pixels", [ROWS]),
    "columns of word vectors": (
        text("2 3\na 1 5 3\nb 4 2 9\n"),
        "--transpose",
        [[[1, 5, 3], [4, 2, 9]]],
    ),
    "columns of LIBSVM": (text("1 1:2 2:3\n0 1:7 2:4\n"), "--transpose", [[[2, 3], [7, 4]]]),
    "samples of an array": (arrays(x=ROWS.T), "--samples s*", [ROWS]),
    "one image": (
        lambda: Image.fromarray(COLORS).save("in.png") or "in.png",
        "",
        [COLORS.reshape(-1, 3)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_advice_of_a_refusal_works(case):
    write, words, expected = CASES[case]
    FACTS.to_csv("facts.csv", index=False)
    Path("kinds.txt").write_text("\n".join(KINDS))
    path, options = write(), [f"--{option}".split() for option in words.split("--")[1:]]
    _, given = cli._parse(["embed", path, *words.split()])
    with pytest.raises(InputError):
        read_table(Path(path), Reading.pick(given))
    for table, rows in zip(outcomes(path, options), expected, strict=True):
        if rows is None:
            assert table is None
            continue
        assert_allclose(dense(table.features[:]), rows)
        if "--label" in words:
            assert table.labels.tolist() == KINDS
