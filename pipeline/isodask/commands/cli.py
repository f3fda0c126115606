"""The command line. It imports nothing heavy, so that --help is instant."""

import argparse
import gc
import io
import json
import os
import signal
import sys
import threading
from collections.abc import Sequence
from dataclasses import Field
from typing import Any, NoReturn

from isodask import __version__
from isodask.commands import COMMANDS, Command, run_command
from isodask.settings import options
from isodask.settings.groups import Output, Products, Resources
from isodask_stages.errors import InputError, RunError, as_flag, suggestion

_GRACE_SECONDS = 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _add_option(group: Any, declared: Field[Any]) -> None:
    about, default = declared.metadata, declared.default
    flags = filter(None, (about["short"], as_flag(declared.name)))
    if about["parse"] is options.switch:
        group.add_argument(*flags, action="store_true", help=about["help"])
        return
    shown = default
    if isinstance(default, tuple):
        shown = ", ".join(map(str, default))
    text = about["help"] + ("" if shown in (None, "") else f" (default: {shown})")
    action = "append" if about["parse"] is options.repeated else "store"
    group.add_argument(*flags, action=action, metavar=about["metavar"], help=text)


def _add_command(commands: Any, name: str, command: Command) -> None:
    usage = ["%(prog)s", *map(str.upper, command.arguments)]
    if command.needs_output:
        usage.append("-o PATH")
    parser = commands.add_parser(
        name,
        help=command.about,
        description=f"{command.about[0].upper()}{command.about[1:]}.",
        usage=" ".join([*usage, "[options]"]),
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    for argument, text in command.arguments.items():
        parser.add_argument(argument, metavar=argument.upper(), help=text)
    sections = {group: parser.add_argument_group(group.__doc__) for group in command.groups}
    for group, declared in command.options().values():
        _add_option(sections[group], declared)


def _with_run() -> dict[str, Command]:
    """`run` takes the options that say what a job writes, and where it runs. They overrule the
    config's own."""
    config = {"config": "a TOML file with `command`, `input` and long option names"}
    return {
        **COMMANDS,
        "run": Command(
            "the same jobs from a file", config, dict.fromkeys([Output, Products, Resources])
        ),
    }


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="isodask", description="Exact, fast and resumable manifold learning.")
    parser.add_argument("--version", action="version", version=f"isodask {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, prog="isodask"
    )
    for name, command in _with_run().items():
        _add_command(commands, name, command)
    return parser


def _parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    known = _with_run()
    if arguments and not arguments[0].startswith("-") and arguments[0] not in known:
        raise InputError(
            f"There is no command {arguments[0]!r}; they are {', '.join(known)}."
            f"{suggestion(arguments[0], known)}"
        )
    parsed, unknown = build_parser().parse_known_args(arguments)
    given = vars(parsed)
    name = given.pop("command")
    if unknown:
        word = unknown[0].partition("=")[0]
        flags = map(as_flag, known[name].options())
        raise InputError(f"`isodask {name}` does not take {word}.{suggestion(word, flags)}")
    if name != "run":
        return name, given
    from isodask.commands.config import read_config

    return read_config(options.argument_path("config", given.pop("config")), given)


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        name, given = _parse(arguments)
        as_json = Output.pick(given).json
        outcome = run_command(name, given)
    except (InputError, RunError) as error:
        print(f"isodask: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    print(json.dumps(outcome.summary) if as_json else "\n".join(outcome.lines))
    return outcome.status


def _leave() -> NoReturn:
    print("isodask: interrupted. The same command resumes.", file=sys.stderr, flush=True)
    os._exit(130)


def _interrupt(*_: object) -> NoReturn:
    """Compiled code cannot be interrupted, so blocks in flight get a moment and no more."""
    threading.Timer(_GRACE_SECONDS, _leave).start()
    raise KeyboardInterrupt


def _accept_any_text(stream: io.TextIOWrapper) -> None:
    """On Windows a pipe or a file would get a code page that lacks most of the world's letters.
    An encoding that the user chose stays, and shows what it lacks by its code."""
    if not stream.isatty() and "PYTHONIOENCODING" not in os.environ:
        stream.reconfigure(encoding="utf-8")
    stream.reconfigure(errors="backslashreplace")


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # A notebook's is not, nor one that is closed.
            _accept_any_text(stream)
    # Dask owns the parallelism. Set before NumPy loads, this also spares starting BLAS threads.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    try:
        signal.signal(signal.SIGINT, _interrupt)
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        _leave()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The work is done.
    gc.freeze()
    sys.exit(status)
