"""Summaries as lines for people."""

from collections.abc import Mapping, Sequence
from typing import Any

from isodask.engine.budget import show_size


def printable(text: object) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def feature_name(feature: str | int) -> str:
    return printable(feature) if isinstance(feature, str) else f"column {feature}"


def aligned(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [
        list(header),
        *([printable("" if cell is None else cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def input_lines(summary: Mapping[str, Any]) -> list[str]:
    label = f", label {summary['label']!r}" if summary["label"] else ""
    label += f", target {summary['target']!r}" if summary.get("target") else ""
    lines = [
        f"Read {printable(summary['input'])}: {summary['rows']:,} rows, {summary['features']:,} "
        f"features{label}"
    ]
    aside = [f"{name!r} ({why})" for name, why in summary["set_aside"].items()]
    more = f", and {len(aside) - 20} more" if len(aside) > 20 else ""
    return lines + [f"Set aside: {', '.join(aside[:20])}{more}"] * bool(aside)


def closing_lines(summary: Mapping[str, Any]) -> list[str]:
    lines = [f"Note: {printable(note)}" for note in summary["notes"]]
    if "stages" in summary:
        times = (
            f"{s['name']} {s['status']}" + f" {s['seconds']:.1f} s" * (s["status"] != "cached")
            for s in summary["stages"]
        )
        lines.append(f"Stages: {', '.join(times)}")
        lines.append(
            f"The store {printable(summary['store'])} holds {show_size(summary['store_bytes'])}"
        )
    return lines + [f"Wrote {printable(path)}" for path in summary.get("outputs", [])]
