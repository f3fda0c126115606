import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from isodask.commands import COMMANDS
from isodask.estimators.classes import ESTIMATORS
from isodask_stages.errors import as_flag
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M))


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "sh")], ids=lambda p: p.stem)
def test_the_shell_examples_run(page):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", examples(page, "sh")], env=os.environ | {"PATH": path}, check=True)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python")], ids=lambda p: p.stem)
def test_the_python_examples_run(page):
    exec(examples(page, "python"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_references_name_every_option_and_parameter():
    cli, api = ((ROOT / "docs" / name).read_text() for name in ("cli.md", "api.md"))
    for command in COMMANDS.values():
        assert [name for name in command.options() if f"`{as_flag(name)}" not in cli] == []
    for kind in ESTIMATORS.values():
        assert [
            name for name in (kind.__name__, *kind().get_params()) if f"`{name}`" not in api
        ] == []
