"""Run the demo, the tests or the benchmark. What they need is first installed into .venv."""

import argparse
import os
import shlex
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")

#: For each task, what it installs and the commands that it runs.
TASKS = {
    "demo": (".", ["python configs/demo.py"]),
    "test": (
        ".[dev]",
        [
            "ruff check .",
            "ruff format --check .",
            "mypy",
            "lint-imports",
            "mkdocs build --strict",
            "pytest -q -n auto --maxprocesses 4 --dist loadgroup",
        ],
    ),
    "benchmark": (".[bench]", ["python benchmarks/speed.py"]),
}


def run(command):
    print(command, flush=True)
    program, *arguments = shlex.split(command)
    status = subprocess.call([PROGRAMS / program, *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def install(task, requirement):
    """Unless that was done since the dependencies last changed."""
    mark = VENV / f"installed-{task}"
    if mark.exists() and mark.stat().st_mtime >= (ROOT / "pyproject.toml").stat().st_mtime:
        return
    if not PROGRAMS.exists():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    run(f"python -m pip install --quiet --editable {requirement}")
    mark.touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    task = parser.parse_args().task
    requirement, commands = TASKS[task]
    install(task, requirement)
    for command in commands:
        run(command)
