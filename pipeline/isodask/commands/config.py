"""Jobs as TOML files and as command lines: the same options, written down."""

import json
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from isodask import windows
from isodask.commands import COMMANDS
from isodask.settings import options
from isodask_stages.errors import InputError, as_flag, suggestion

#: An input that starts so names a data set of `isodask sample`, not a file.
SAMPLE_PREFIX = "sample:"


def read_config(path: Path, overrides: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The command and its options, with paths taken as relative to the file."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the config {path}: {getattr(error, 'strerror', error)}."
        ) from None
    given = {key.lower().replace("-", "_"): value for key, value in written.items()}
    if len(given) < len(written):
        raise InputError(f"{path} sets an option twice, under two spellings. Keep one.")
    name = str(given.pop("command", "embed")).lower()
    if name not in COMMANDS:
        raise InputError(
            f"{path} has the command {name!r}; give one of "
            f"{', '.join(COMMANDS)}.{suggestion(name, COMMANDS)}"
        )
    command = COMMANDS[name]
    parsers = {key: declared.metadata["parse"] for key, (_, declared) in command.options().items()}
    for key in command.arguments:
        parsers[key] = options.path if key in ("input", "model") else options.text
    unknown = (given.keys() | overrides.keys()) - parsers.keys()
    if unknown:
        key = min(unknown)
        known = ["command", *(option.replace("_", "-") for option in parsers)]
        raise InputError(
            f"{path}: `{name}` has no key {key.replace('_', '-')!r}.{suggestion(key, known)}"
        )
    for key in command.arguments:
        if not isinstance(given.get(key), str):
            raise InputError(f'{path} needs a line such as {key} = "...".')
    for key, value in given.items():
        is_path = parsers[key] in (options.path, options.location) and isinstance(value, str)
        if is_path and value and "://" not in value and not value.startswith(SAMPLE_PREFIX):
            given[key] = str(path.parent / options.argument_path(key, value))
    return name, given | dict(overrides)


def config_text(command: str, given: Mapping[str, Any]) -> str:
    """JSON's strings, numbers, booleans and lists are valid TOML."""
    lines = (
        f"{key.replace('_', '-')} = {json.dumps(value, default=str, ensure_ascii=False)}\n"
        for key, value in {"command": command, **given}.items()
    )
    return "".join(lines).replace("\x7f", "\\u007f")


def command_line(command: str, given: Mapping[str, Any]) -> str:
    """Quoted for this system's shell, and safe for values that begin with a dash."""
    source = str(given["input"])
    words = ["isodask", command, f"./{source}" if source.startswith("-") else source]
    for key, value in given.items():
        if key == "input" or value is False:
            continue
        flag = as_flag(key)
        if value is True:
            words.append(flag)
        elif not isinstance(value, list | tuple):
            words += _option_words(flag, str(value))
        elif key == "drop":  # A name may hold a comma, so the option is repeated.
            for name in value:
                words += _option_words(flag, name)
        else:
            words += _option_words(flag, ",".join(map(str, value)))
    if windows.IS_WINDOWS:
        return windows.join_command(words)
    return shlex.join(words)


def _option_words(flag: str, value: str) -> list[str]:
    if value.startswith("-"):
        return [f"{flag}={value}"]
    return [flag, value]
