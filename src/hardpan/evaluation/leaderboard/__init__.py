"""The leaderboard: self-contained HTML pages, made from result files alone."""

from functools import cache
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    """A page of the leaderboard or a report. Every value is escaped."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    loader = PackageLoader(__name__, "templates")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    meanings = yaml.safe_load(loader.get_source(templates, "meanings.yaml")[0])
    templates.globals.update(cache=cache, meanings=meanings)
    return templates
