"""The report of a run or a comparison: its sections, as one page."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from fieldmark.report.plots import Plot, draw
from fieldmark.report.render import render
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
    render(
        path,
        Path(__file__).with_name("page.html.j2"),
        title=title,
        summary=summary,
        sections=sections,
        curves=curves,
        appendices=appendices or {},
        format_cell=format_cell,
        kind_of=lambda section: type(section).__name__,
        plot=_data_url,
    )


def _data_url(section: Plot, wide: bool = False) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(draw(section, 'svg', wide=wide)).decode()}"
