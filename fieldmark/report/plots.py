"""Series and bars, drawn with matplotlib."""

import io
import warnings

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lightning_modules.sections import Bars, Series

COLOURS = ("#1f6f6b", "#c9732b", "#5b6ea8", "#8a8f98", "#a23b5c", "#6d8f2f")
STYLE = {
    "font.size": 9,
    "text.parse_math": False,  # a $ in a user's text is a dollar
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a8f98",
    "legend.frameon": False,
    "svg.hashsalt": "fieldmark",
}


def draw(section: Series | Bars, format: str, *, wide: bool = False) -> bytes:
    """The plot as `svg` or `png`."""
    with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(8, 3.2) if wide else (3.8, 2.5), layout="constrained")
        axes = figure.subplots()
        named = _lines(axes, section) if isinstance(section, Series) else _bars(axes, section)
        axes.set(xlabel=section.x, ylabel=section.y, axisbelow=True)
        axes.grid(axis="y", color="#e6e8eb")
        if named > 1:
            figure.legend(loc="outside lower center", ncols=min(named, 4 if wide else 2))
        if format == "png":  # it travels without the page's heading
            axes.set_title(section.title, loc="left")
        image = io.BytesIO()
        figure.savefig(image, format=format, dpi=160, metadata={"Date": None} if format == "svg" else None)
    return image.getvalue()


def _lines(axes: Axes, series: Series) -> int:
    """Numbers on x are a scale; texts are categories, evenly spaced."""
    for i, (name, points) in enumerate(series.lines.items()):
        x, y = [point[0] for point in points], [point[1] for point in points]
        spread = [point[2] or 0 for point in points] if len(points[0]) > 2 else None
        axes.errorbar(x, y, spread, label=name, color=COLOURS[i % len(COLOURS)], marker="o", markersize=3, capsize=3)
        if isinstance(x[0], int):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return len(series.lines)


def _bars(axes: Axes, bars: Bars) -> int:
    floor: list[float] = []
    for i, (name, heights) in enumerate(bars.stacks.items()):
        floor = floor or [0.0] * len(heights)
        axes.bar(range(len(heights)), heights, bottom=floor, label=name, color=(COLOURS[0], "#c5cad1", *COLOURS[1:])[i])
        floor = [low + height for low, height in zip(floor, heights, strict=True)]
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    axes.set_xlim(-0.6, len(floor) - 0.4)
    return len(bars.stacks)
