"""The commands: what each takes. Each has a module here, which is imported only to run it."""

import importlib
from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any

from isodask.settings import groups as s
from isodask.settings.options import Options
from isodask_stages.errors import InputError, opt

SAMPLES = ("swiss-roll", "s-curve", "glass", "wine", "heart_scale")


@dataclass(frozen=True)
class Command:
    about: str
    #: Positional arguments, with their help.
    arguments: dict[str, str]
    #: Groups of options, each whole or only these of it. Of two with one name, the first counts.
    groups: dict[type[Options], tuple[str, ...] | None] = field(default_factory=dict)
    needs_output: bool = False

    def options(self) -> dict[str, tuple[type[Options], Field[Any]]]:
        found: dict[str, tuple[type[Options], Field[Any]]] = {}
        for group, only in self.groups.items():
            for declared in fields(group):
                if only is None or declared.name in only:
                    found.setdefault(declared.name, (group, declared))
        return found


_INPUT = {"input": "a table, an array or a folder of images"}
_ONLY_FEATURES = tuple(
    f.name for f in fields(s.Reading) if f.name not in ("groups", "target", "overlay")
)
_ALL_BUT_METHOD = tuple(f.name for f in fields(s.Settings) if f.name != "method")
COMMANDS = {
    "embed": Command(
        "coordinates for every row",
        _INPUT,
        dict.fromkeys([s.Output, s.Settings, s.Reading, s.Products, s.Evaluation, s.Resources]),
        needs_output=True,
    ),
    "transform": Command(
        "place new rows with a saved model",
        {"model": "from `isodask embed --save-model`", **_INPUT},
        {
            s.Output: ("output", "json"),
            s.Settings: ("missing",),
            s.Reading: _ONLY_FEATURES,
            s.Products: ("plot",),
            s.Resources: ("store", "workers", "memory", "scheduler"),
        },
        needs_output=True,
    ),
    "compare": Command(
        "held-out scores against dimension, for each method",
        _INPUT,
        {
            **dict.fromkeys([s.Output, s.CompareOptions, s.Evaluation]),
            s.Settings: _ALL_BUT_METHOD,
            **dict.fromkeys([s.Reading, s.Resources]),
        },
        needs_output=True,
    ),
    "tune": Command(
        "suggest k and d for Isomap",
        _INPUT,
        {
            s.Output: ("json",),
            s.Tuning: None,
            s.Settings: (
                "metric",
                "p",
                "metric_params",
                "missing",
                "normalize",
                "scale",
                "pca",
                "seed",
            ),
            s.Reading: _ONLY_FEATURES,
            s.Resources: None,
        },
    ),
    "sample": Command(
        "write a data set to try",
        {"name": ", ".join(SAMPLES)},
        {s.Output: ("output", "json"), s.Sampling: None, s.Settings: ("seed",)},
        needs_output=True,
    ),
    "cache": Command(
        "look after a store",
        {"action": "list, verify or prune"},
        {s.Output: ("json",), s.Resources: ("store",), s.Pruning: None},
    ),
    "compile": Command(
        "compile every kernel now, so that no run has to", {}, {s.Output: ("json",)}
    ),
}


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    #: The summary for people.
    lines: list[str]
    status: int = 0


def run_command(name: str, given: Mapping[str, Any]) -> Outcome:
    """`given` holds the arguments, and only those options that the user set."""
    if COMMANDS[name].needs_output and "output" not in given and not given.get("dry_run"):
        raise InputError(f"`isodask {name}` needs somewhere to write. Give -o or {opt.output}.")
    return importlib.import_module(f"isodask.commands.{name}").run(given)
