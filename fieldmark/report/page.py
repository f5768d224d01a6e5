"""The report of a run or a comparison: its sections as one page, with plots by matplotlib."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fieldmark.report.render import render
from fieldmark.report.sections import Bars, Section, Series, defining_once, opening_of
from fieldmark.report.terminal import format_cell

COLOURS = ("#1f6f6b", "#c9732b", "#5b6ea8", "#8a8f98", "#a23b5c", "#6d8f2f")
UNNAMED = "#3b434b"  # for lines that the legend does not list
STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's text is a dollar
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
    "legend.frameon": False,
    "svg.hashsalt": "fieldmark",
}


@dataclass(kw_only=True)
class SideBySide(Section):
    """The legend is the first panel's. A further one has the same lines, or a single one that its axis names."""

    panels: list[Series]


Plot = Series | Bars | SideBySide


def draw(plot: Plot, format: str, *, wide: bool = False) -> bytes:
    """The plot as `svg` or `png`."""
    panels: Sequence[Series | Bars] = plot.panels if isinstance(plot, SideBySide) else [plot]
    with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        size = (max(8, 4 * len(panels)), 3.2) if wide else (3.8, 2.5)
        figure = Figure(figsize=size, layout="constrained")
        first, *further = figure.subplots(1, len(panels), squeeze=False)[0]
        _panel(first, panels[0], COLOURS)
        for axes, panel in zip(further, panels[1:], strict=True):
            is_single = not isinstance(panel, Series) or len(panel.lines) == 1
            _panel(axes, panel, [UNNAMED] if is_single else COLOURS)
            low, high = axes.get_ylim()
            if low > 0 and is_single:
                axes.set_ylim(0, 1.05 * high)
        handles, names = first.get_legend_handles_labels()
        if len(names) > 1:
            figure.legend(handles, names, loc="outside lower center", ncols=min(len(names), 4 if wide else 2))
        if format == "png":  # it travels without the page's heading
            figure.suptitle(plot.title, x=0.01, ha="left")
        image = io.BytesIO()
        figure.savefig(image, format=format, dpi=160, metadata={"Date": None} if format == "svg" else None)
    return image.getvalue()


def _panel(axes: Axes, plot: Series | Bars, colours: Sequence[str]) -> None:
    if isinstance(plot, Series):
        _lines(axes, plot, colours)
    else:
        _bars(axes, plot)
    axes.set(xlabel=plot.x, ylabel=plot.y, axisbelow=True)
    axes.grid(axis="y", color="#e6e8eb")


def _lines(axes: Axes, series: Series, colours: Sequence[str]) -> None:
    """Numbers on x are a scale; texts are categories, evenly spaced."""
    for (name, points), colour in zip(series.lines.items(), cycle(colours)):
        x, y = [point[0] for point in points], [point[1] for point in points]
        spread = [point[2] or 0 for point in points] if len(points[0]) > 2 else None
        axes.errorbar(x, y, spread, label=name, color=colour, marker="o", markersize=3, capsize=3)
        if isinstance(x[0], int):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _bars(axes: Axes, bars: Bars) -> None:
    colours = cycle([COLOURS[0], "#c5cad1", *COLOURS[1:]])
    floor: list[float] = []
    for name, heights in bars.stacks.items():
        floor = floor or [0.0] * len(heights)
        axes.bar(range(len(heights)), heights, bottom=floor, label=name, color=next(colours))
        floor = [low + height for low, height in zip(floor, heights, strict=True)]
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.set_xlim(-0.6, len(floor) - 0.4)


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
        opening=opening_of(sections),
        sections=defining_once(sections),
        curves=curves,
        appendices=appendices or {},
        format_cell=format_cell,
        kind_of=lambda section: type(section).__name__,
        plot=_data_url,
    )


def _data_url(section: Plot, wide: bool = False) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(draw(section, 'svg', wide=wide)).decode()}"
