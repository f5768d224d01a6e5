"""Sections to one self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fieldmark.io.files import write_text
from fieldmark.report.pictures import colour
from fieldmark.report.plots import Plot, draw
from fieldmark.report.sections import Section, Series
from fieldmark.report.terminal import format_cell


def write_page(
    path: Path,
    title: str,
    summary: str,
    sections: Sequence[Section],
    curves: Sequence[Series] = (),
    appendices: Mapping[str, str] | None = None,
) -> None:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": format_cell, "plot": _data_url, "kind": lambda section: type(section).__name__}
    environment.filters |= {"colour": colour, "inset": _inset}
    template = environment.get_template("page.html.j2")
    page = template.render(title=title, summary=summary, sections=sections, curves=curves, appendices=appendices or {})
    write_text(path, page)


def _inset(box: Sequence[float]) -> str:
    x0, y0, x1, y1 = box
    return " ".join(f"{gap:.2%}" for gap in (y0, 1 - x1, 1 - y1, x0))


def _data_url(section: Plot, wide: bool = False) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(draw(section, 'svg', wide=wide)).decode()}"
