"""The tables of GROMACS (.xvg) and PLUMED (COLVAR), which name their columns in directives."""

import re

from isodask.readers.base.source import Source
from isodask.readers.text.delimited import table_cells
from isodask.readers.text.dialect import BLANKS
from isodask.readers.text.trimming import without_empty_rows
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt


def _plumed_names(text: str) -> dict[int, str]:
    """A run that was restarted writes them again."""
    first, *others = (line.split() for line in re.findall(r"(?m)^#! FIELDS (.*)", text))
    if any(other != first for other in others):
        raise InputError(
            "The file has several `#! FIELDS` lines that differ. Give each part a file of its own."
        )
    return dict(enumerate(first))


def _gromacs_names(text: str) -> dict[int, str]:
    names = {}
    for label in re.findall(r'(?m)^@\s*xaxis\s+label\s+"(.*)"', text):
        names[0] = label
    for number, legend in re.findall(r'(?m)^@\s*s(\d+)\s+legend\s+"(.*)"', text):
        names[int(number) + 1] = legend
    return names


def read_simulation(text: str, reading: Reading) -> Source:
    if reading.transpose:
        raise InputError(f"Each line of a simulation is a sample. Leave out {opt.transpose}.")
    if re.search(r"(?m)^&\s*\n\s*[-\d@]", text):
        raise InputError("The file has several data sets, parted by `&`. Save them side by side.")
    if re.search(r"(?m)^#! FIELDS ", text):
        names = _plumed_names(text)
    else:
        names = _gromacs_names(text)
    grid = table_cells(re.sub(r"(?m)^[#@&].*", "", text), BLANKS, "no")
    header = [names.get(at, "") for at in range(grid.width)]
    return typed_source(without_empty_rows(grid), header, ".")
