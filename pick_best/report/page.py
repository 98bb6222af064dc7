"""Render a comparison as one HTML page."""

from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..runtime.interface.explanation import colour
from . import tables
from .results import Measurements


def render_page(comparison: Measurements) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html.jinja").render(
        comparison=comparison, tables=tables, colour=colour
    )
    return page.encode(errors="replace").decode()  # A file name may hold bytes that are not UTF-8.


def render_frame(comparison: Measurements) -> str:
    """Put the page in an iframe, so that its styles do not affect the notebook that shows it."""
    style, page = "width:100%;height:40em;border:0", escape(render_page(comparison))
    return f'<iframe sandbox title="Comparison" style="{style}" srcdoc="{page}"></iframe>'
