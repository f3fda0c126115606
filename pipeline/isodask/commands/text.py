"""Summaries as lines for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from isodask.engine.budget import show_size
from isodask.readers.base.names import by


def printable(text: object) -> str:
    """A name from a file must not steer the terminal."""
    shown = []
    for character in str(text):
        if character.isprintable():
            shown.append(character)
        else:
            shown.append(repr(character).strip("'"))
    return "".join(shown)


def or_blank(cell: object) -> object:
    return "" if cell is None else cell


def feature_name(feature: str | int) -> str:
    if isinstance(feature, str):
        return printable(feature)
    return f"column {feature}"


def aligned(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [list(header)]
    for row in rows:
        cells.append([printable(or_blank(cell)) for cell in row])
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def input_lines(summary: Mapping[str, Any]) -> list[str]:
    read = (
        f"Read {printable(summary['input'])}: {summary['rows']:,} rows, "
        f"{summary['features']:,} features"
    )
    if "grid" in summary:
        read += f", from {by(summary['grid'])} pixels"
    if summary["label"]:
        read += f", label {summary['label']!r}"
    if summary.get("target"):
        read += f", target {summary['target']!r}"
    if "array_shape" in summary:
        read += f" (the array is {by(summary['array_shape'])}; --pixels makes each pixel a row)"
    aside = [f"{name!r} ({why})" for name, why in summary["set_aside"].items()]
    if not aside:
        return [read]
    if len(aside) > 20:
        aside = [*aside[:20], f"and {len(aside) - 20} more"]
    return [read, f"Set aside: {', '.join(aside)}"]


def _stage_status(stage: Mapping[str, Any]) -> str:
    if stage["status"] == "cached":
        return f"{stage['name']} cached"
    return f"{stage['name']} {stage['status']} {stage['seconds']:.1f} s"


def closing_lines(summary: Mapping[str, Any]) -> list[str]:
    lines = [f"Note: {printable(note)}" for note in summary["notes"]]
    if "stages" in summary:
        lines.append(f"Stages: {', '.join(map(_stage_status, summary['stages']))}")
        lines.append(
            f"The store {printable(summary['store'])} holds {show_size(summary['store_bytes'])}"
        )
    return lines + [f"Wrote {printable(path)}" for path in summary.get("outputs", [])]
