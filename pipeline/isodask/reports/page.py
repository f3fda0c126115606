"""Fills a template into one HTML file that can load nothing else."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from isodask.reports import charts
from isodask.reports.colors import natural_order
from isodask.reports.content import LEARNERS, SCORE_NAMES, counted, percent, shortened, show_score
from isodask_stages.evaluate.scores import MARGIN


def render(template: str, **content: Any) -> str:
    environment = Environment(
        loader=PackageLoader("isodask.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.globals.update(frame=charts.frame, curve=charts.curve, asset=_asset, bokeh=_bokeh)
    environment.globals.update(dimension_by_scale=charts.dimension_by_scale)
    environment.globals.update(LEARNERS=LEARNERS, SCORE_NAMES=SCORE_NAMES, MARGIN=MARGIN)
    environment.filters.update(score=show_score, shortened=shortened, natural_order=natural_order)
    environment.filters.update(
        digest=_digest, percent=percent, counted=counted, figure=_figure, whole="{:,}".format
    )
    return environment.get_template(template).render(content)


def _figure(value: float | None) -> str:
    return "–" if value is None else f"{value:.3g}"


def _asset(name: str) -> str:
    return (files("isodask.reports") / "templates" / name).read_text(encoding="utf-8")


def _bokeh() -> str:
    """BokehJS and its plotting interface, from the installed package."""
    folder = files("bokeh") / "server" / "static" / "js"
    return "\n".join(
        (folder / f"{name}.min.js").read_text("utf-8") for name in ("bokeh", "bokeh-api")
    )


def _digest(source: str) -> str:
    """How a Content Security Policy names an inline script that it allows."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
