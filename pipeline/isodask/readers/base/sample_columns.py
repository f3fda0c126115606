"""In a table with a sample in each column: the block of samples, and the annotation beside it."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from isodask.readers.base.cells import is_word
from isodask.readers.base.layouts import count_axes, runs_evenly
from isodask.readers.base.names import (
    UNNAMED,
    in_words,
    is_identifier,
    is_one_of,
    listing,
    matching,
)
from isodask.readers.base.orientation import JUDGED_COLUMNS, FileColumns, names_features
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt, spell, suggestion

#: In words, and without a unit: numbers that describe a feature.
_ANNOTATION = re.compile(
    r"((gene|transcript|effective) )?length|(row )?(m ?z|retention time)|mol(ecular)? weight"
    r"|wave ?(length|number)s?|raman shift|ppm|entrez( gene)?|(ncbi )?taxid|taxonomy|total|sum"
)
#: These are annotation only beside a chromosome. Elsewhere a sample may be named Start.
_CHROMOSOME = re.compile(r"chr(om(osome)?)?|seqnames?")
_PLACE = re.compile(r"(chrom )?(start|end)|stop|pos(ition)?|width|strand")
#: These stand above the names of features, and are no feature's own.
_HEADING = re.compile(r"names?|tax(on|a|onomy)|species|(metabolite|compound|variable|marker)s?")
#: What tools report several of, for each sample.
_MEASURE = re.compile(
    r"(?<![a-z])(lfq intensity|intensity|ibaq|peptides|counts?|tpm|fpkm|rpkm|cpm"
    r"|peak (area|height)|p[ ._-]?val(ue)?)(?![a-z])",
    re.IGNORECASE,
)
_MOST_LISTED = 12


@dataclass(frozen=True)
class SampleBlock:
    samples: list[int]
    #: The column that names the features, if one does.
    feature_names: int | None
    #: Whether the first row is known to name the samples.
    has_sample_names: bool
    notes: tuple[str, ...]


def _named_as_annotation(columns: FileColumns) -> set[int]:
    words = [in_words(re.sub(r"[(\[].*", "", name)) for name in columns.names]
    has_chromosome = any(map(_CHROMOSOME.fullmatch, words))
    found = set()
    for at, name in enumerate(words):
        is_place = has_chromosome and (_CHROMOSOME.fullmatch(name) or _PLACE.fullmatch(name))
        if is_place or _ANNOTATION.fullmatch(name) or is_identifier(name):
            found.add(at)
    if columns.names[0] in UNNAMED and any(map(is_word, columns.names[1:])):
        found.add(0)
    if names_features(columns.heading):
        found.add(columns.naming)
    return found


def _axes(columns: FileColumns, candidates: list[int]) -> list[int]:
    """The first of them that run like an index or like wavelengths."""
    judged = candidates[:JUDGED_COLUMNS]
    if not judged:
        return []
    values = columns.numbers(judged).T
    even = list(map(runs_evenly, values))
    leading = sum(even)
    if all(even) or not all(even[:leading]):
        leading = 0  # The samples run so too.
    return judged[: leading + count_axes(values[leading:])]


def _dropped(columns: FileColumns, reading: Reading) -> set[int]:
    """A number is the position of a feature."""
    names = (name for name in reading.drop if not name.isdecimal())
    return {at for name in names for at in matching(name, columns.names)}


def _chosen(columns: FileColumns, patterns: tuple[str, ...], annotation: set[int]) -> list[int]:
    """A pattern passes over the annotation, and a name does not."""
    chosen: set[int] = set()
    for pattern in patterns:
        found = set(matching(pattern, columns.names))
        if not is_one_of(pattern, columns.names):
            found -= annotation
        if not found - set(columns.text):
            numeric = [columns.names[at] for at in columns.numeric]
            raise InputError(
                f"{opt.samples} is {pattern!r}, but no column of numbers has such a name."
                f"{suggestion(pattern, numeric)} They are {listing(numeric)}."
            )
        chosen |= found - set(columns.text)
    return sorted(chosen)


def _measure_pattern(name: str) -> str:
    """`LFQ intensity *` for `LFQ intensity s1`, and `*_tpm` for `s1_tpm`."""
    found = _MEASURE.search(name)
    if not found:
        return ""
    before, after = name[: found.start()], name[found.end() :]
    pattern = found[0]
    if before:
        pattern = f"*{before[-1]}{pattern}"
    if after:
        pattern = f"{pattern}{after[0]}*"
    return pattern


def _check_one_measure(names: list[str]) -> None:
    counts = Counter(map(_measure_pattern, names))
    patterns = [pattern for pattern, count in counts.most_common() if pattern and count > 1]
    if patterns and len(counts) > 1:
        remedies = " or ".join(opt.samples(repr(pattern)) for pattern in patterns[:4])
        raise InputError(
            f"The columns are not all one measure of the samples. Choose them with {remedies}."
        )


def _check_one_block(columns: FileColumns, samples: list[int]) -> None:
    """Numbers that text parts from the others may well be annotation too."""
    blocks = np.searchsorted(sorted(columns.text), samples)
    sizes = np.bincount(blocks)
    longest = np.flatnonzero(sizes == sizes.max())[-1]
    strays = np.array(samples)[blocks != longest].tolist()
    if not strays:
        return
    names = [columns.names[at] for at in strays]
    remedy = f"Choose the samples with {opt.samples}"
    if len(names) <= _MOST_LISTED:
        drops = " ".join(opt.drop(repr(name)) for name in names)
        remedy = f"If they are no samples, give {drops}. If they are, give {opt.samples(repr('*'))}"
    raise InputError(f"Text parts these columns from the samples: {listing(names)}. {remedy}.")


def _feature_names(columns: FileColumns, annotation: set[int], samples: list[int]) -> int | None:
    """An index that has no name gives way to any other annotation before the samples."""
    naming = columns.naming
    is_bare_index = columns.heading in UNNAMED and naming not in columns.text
    if naming in annotation and not is_bare_index:
        return naming
    before = sorted(at for at in annotation if at < samples[0] and at != naming)
    if before:
        return before[0]
    return naming if naming in annotation else None


def _has_sample_names(columns: FileColumns, annotation: set[int]) -> bool:
    """Samples may be named by numbers, so the cells above the annotation have to show it."""
    heading = columns.heading
    if columns.naming in annotation and (heading in UNNAMED or names_features(heading)):
        return True
    if is_identifier(heading) or _HEADING.fullmatch(in_words(heading)):
        return True
    return any(is_word(columns.names[at]) for at in annotation if at not in columns.text)


def _notes(columns: FileColumns, reading: Reading, axes: list[int], unused: list[int]) -> list[str]:
    notes = []
    if not reading.transpose:
        notes.append(
            f"Each column is read as a sample, since the header has {columns.heading!r}. "
            f"To embed the rows, name their features, as with {opt.features(repr('*'))}."
        )
    if unused:
        names = listing((columns.names[at] or f"column{at + 1}" for at in unused), 8)
        notes.append(f"These columns are no samples, and were left out: {names}.")
    if axes:
        notes.append(
            f"The samples begin at column {axes[-1] + 2}: the numbers before it run like an index "
            f"or like wavelengths. {opt.header('no')} reads them as data."
        )
    return list(map(spell, notes))


def find_block(columns: FileColumns, reading: Reading) -> SampleBlock:
    """With the samples in columns, --header speaks of the first column."""
    annotation = set(columns.text)
    axes = []
    if reading.header != "no":
        annotation |= _named_as_annotation(columns)
        if reading.header == "yes":
            annotation.add(0)
        axes = _axes(columns, [at for at in columns.numeric if at not in annotation])
        annotation.update(axes)
    dropped = _dropped(columns, reading)
    if reading.samples:
        samples = [at for at in _chosen(columns, reading.samples, annotation) if at not in dropped]
    else:
        samples = [at for at in columns.numeric if at not in annotation and at not in dropped]
    if not samples:
        raise InputError(
            f"No column of numbers is left as a sample, among {listing(columns.names)}. Check "
            f"{opt.delimiter} and {opt.decimal}."
        )
    if not reading.samples:
        _check_one_measure([columns.names[at] for at in samples])
        _check_one_block(columns, samples)
    feature_names = None
    if reading.header != "no":
        feature_names = _feature_names(columns, annotation - set(samples), samples)
    used = {*samples, *axes, feature_names}
    unused = [at for at in range(len(columns.names)) if at not in used]
    has_names = bool(reading.samples) or _has_sample_names(columns, annotation)
    return SampleBlock(
        samples, feature_names, has_names, tuple(_notes(columns, reading, axes, unused))
    )
