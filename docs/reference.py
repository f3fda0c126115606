"""A hook for MkDocs, which appends every public docstring to reference.md.

The docstrings are put together as the modules are imported, so the source alone does not show them.
"""

import inspect
import re

import griffe

import isodask
from isodask import manifold
from isodask.estimators.classes import ESTIMATORS


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    return "\n\n".join([markdown, *parts()])


def parts():
    classes = {kind.__name__: kind for kind in ESTIMATORS.values()}
    yield "## Estimators"
    for name, kind in classes.items():
        yield from described(f"isodask.{name}", kind)
        yield "**Methods:** " + ", ".join(f"[`{each}`](#{each})" for each in own_methods(kind))

    yield "## Their methods"
    methods = {}
    for kind in classes.values():
        methods |= own_methods(kind)
    for name, method in sorted(methods.items()):
        yield from described(name, method)

    yield "## Functions and errors"
    for name in isodask.__all__:
        if name not in classes:
            yield from described(f"isodask.{name}", getattr(isodask, name))

    yield "## The stand-in for scikit-learn"
    for name in manifold.__all__:
        stand_in = getattr(manifold, name)
        if is_ours(stand_in):
            yield from described(f"manifold.{name}", stand_in)
            for method_name, method in own_methods(stand_in).items():
                yield from described(f"manifold.{name}.{method_name}", method, level=4)


def is_ours(documented):
    return documented.__module__.startswith("isodask")


def own_methods(kind):
    members = inspect.getmembers(kind, inspect.isfunction)
    return {name: each for name, each in members if is_ours(each) and not name.startswith("_")}


def described(name, documented, level=3):
    yield f"{'#' * level} `{name}`"
    for section in griffe.Docstring(inspect.getdoc(documented)).parse("numpy", warnings=False):
        if isinstance(section, griffe.DocstringSectionText):
            yield section.value
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            yield f"**{section.title}**"
            yield section.value.description
        elif isinstance(section, griffe.DocstringSectionExamples):
            for _, example in section.value:
                yield f"```pycon\n{example}\n```"
        else:
            yield f"**{section.kind.value.capitalize()}**"
            yield from map(definition, section.value)


def definition(entry):
    """Of a parameter, an attribute or a result."""
    kind = str(entry.annotation or "")
    if getattr(entry, "value", None):
        kind += f", default {entry.value}"
    meaning = re.sub(r"\s+", " ", entry.description)
    return f"`{entry.name}` {kind}\n:   {meaning}"
