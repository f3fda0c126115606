"""The manual's examples run, and its reference is complete. MkDocs checks its own links."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import isodask
from isodask.commands import COMMANDS
from isodask.estimators.classes import ESTIMATORS
from isodask_stages.errors import as_flag
from isodask_stages.metrics import METRICS
from support import COMMAND, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(name):
    return (ROOT / name).read_text("utf-8")


def examples(page):
    """The language and the text of each block that can be run."""
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", text_of(page), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_the_examples_run_in_their_order(page):
    names = {}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
        elif language == "toml":
            Path("job.toml").write_text(text)
        else:
            for line in text.splitlines():
                program, *words = shlex.split(line)
                assert program == "isodask"
                subprocess.run([*COMMAND, *words], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_suit_the_shells_of_windows_too(page):
    for line in re.findall(r"^isodask .*", text_of(page), re.M):
        assert not re.search(r"['\\$<]", line)


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md"])
def test_the_links_outside_the_site_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text_of(page)):
        assert (ROOT / target).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target or page).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_manual_names_every_option_and_metric():
    cli, preparing = text_of("docs/cli.md"), text_of("docs/preparing.md")
    for command in COMMANDS.values():
        assert [name for name in command.options() if f"`{as_flag(name)}" not in cli] == []
    assert [name for name in METRICS if not re.search(rf"[` ]{name}`", preparing)] == []


def test_the_manual_names_every_estimator():
    api = text_of("docs/api.md")
    assert [kind for kind in ESTIMATORS.values() if f"`{kind.__name__}`" not in api] == []


def test_the_citation_and_the_changelog_have_this_version():
    assert f"\nversion: {isodask.__version__}\n" in text_of("CITATION.cff")
    assert f"\n## {isodask.__version__}\n" in text_of("CHANGELOG.md")
