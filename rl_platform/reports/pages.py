"""Self-contained HTML pages of text, tables and plotly figures. They load nothing from outside."""

import functools
import html
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import jinja2

from rl_platform.core.errors import RunError, UserError
from rl_platform.core.files import save_text
from rl_platform.reports.tables import Table

if TYPE_CHECKING:  # a page with no figure loads no plotly
    from plotly.graph_objects import Figure


class Tile(NamedTuple):
    value: str
    label: str


class Tiles(NamedTuple):
    """Headline figures, side by side."""

    tiles: Sequence[Tile]


Block: TypeAlias = "str | Table | Tiles | Figure"  # a string is a paragraph
Sections = Mapping[str, Sequence[Block]]  # by heading


def as_text(name: str) -> str:
    """A user's name for use in a figure, where plotly would read tags and links in it."""
    return html.escape(name, quote=False)


def render_page(title: str, sections: Sections) -> str:
    """Render a page. All text is escaped, except inside figures, where `as_text` is needed."""
    has_figures = any(_is_figure(block) for blocks in sections.values() for block in blocks)
    plotly_js = _plotly_js() if has_figures else ""
    return _template().render(title=title, sections=sections, plotly_js=plotly_js)


def _is_figure(block: Block) -> bool:
    return not isinstance(block, str | Table | Tiles)


@functools.cache
def _plotly_js() -> str:
    from plotly.offline import get_plotlyjs

    return get_plotlyjs()


@functools.cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("rl_platform.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["figure"] = _is_figure
    templates.tests["tiles"] = lambda block: isinstance(block, Tiles)
    templates.filters["plain_data"] = lambda figure: json.loads(figure.to_json())
    return templates.get_template("page.html")


def write_page(path: Path, title: str, sections: Sections) -> None:
    try:
        save_text(path, render_page(title, sections))
    except RunError as error:
        raise UserError(str(error)) from error
