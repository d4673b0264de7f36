"""What every figure shares."""

import logging
import textwrap
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from darapti.reporting.sections import Chart

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
_TRUETYPE_CHINESE = ("WenQuanYi Micro Hei", "Microsoft YaHei")
_CHINESE_FONTS = (*_TRUETYPE_CHINESE, "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC")
_PAPER_WIDTH: ContextVar[float | None] = ContextVar("paper width", default=None)
_PAPER_STYLE: dict[Any, Any] = {"font.size": 7, "lines.markersize": 4, "axes.linewidth": 0.6}


@cache
def _style() -> dict[Any, Any]:
    # Some Chinese fonts have no bold, which is no matter for a warning at every figure.
    logging.getLogger("matplotlib.font_manager").addFilter(lambda r: "font weight" not in r.msg)
    installed = {font.name for font in fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *(font for font in _CHINESE_FONTS if font in installed)],
        "font.size": 9,
        "axes.titlesize": "medium",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # A name such as "$5 notes$" stays text.
    }


class _Figure(Figure):
    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Publishers refuse Type 3 fonts, which are matplotlib's default."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def draw(chart: Chart, paper_width: float | None = None) -> Figure:
    """With a width in inches, its panels are laid out anew for a paper, in type of 7 points."""
    token = _PAPER_WIDTH.set(paper_width)
    try:
        with matplotlib.rc_context(_style() | (_PAPER_STYLE if paper_width else {})):
            figure = chart.draw()
            for axes in figure.axes:  # Tick labels are made late, and must be made in this style.
                axes.get_xticklabels(), axes.get_yticklabels()
            if paper_width:
                _fit_text(figure)
            if not set(_TRUETYPE_CHINESE) & set(_style()["font.family"]):
                _outline_chinese(figure)
    finally:
        _PAPER_WIDTH.reset(token)
    return figure


def _outline_chinese(figure: Figure) -> None:
    """matplotlib would embed a font with CFF outlines as TrueType, which makes a PDF invalid."""
    for text in figure.findobj(Text):
        if any(character >= "\u2e80" for character in text.get_text()):
            text.set_path_effects([Normal()])


def _fit_text(figure: Figure) -> None:
    """Titles wrap within their panel, and panels that share a scale each row's label for it."""
    first = figure.axes[0]
    for axes in figure.axes:
        if not (spec := axes.get_subplotspec()):
            continue
        room = figure.get_figwidth() * len(spec.colspan) / spec.get_gridspec().ncols
        for label in (axes.title, axes.xaxis.label):
            lines = label.get_text().splitlines()
            label.set_text("\n".join(textwrap.fill(line, int(17 * room) - 9) for line in lines))
        shares = first.get_shared_y_axes().joined(first, axes)
        if shares and spec.is_first_col() and not axes.get_ylabel():
            axes.set_ylabel(first.get_ylabel())


def inches(on_a_screen: float) -> float:
    """The width of the figure that is being drawn."""
    return _PAPER_WIDTH.get() or on_a_screen


def wrapped(label: str) -> str:
    """A tick's label, within a third or so of the figure."""
    return textwrap.fill(label, min(48, int(7.5 * inches(8))))


def blank(width: float, height: float) -> Figure:
    """Of that size on a screen. On paper it has the paper's width, and is lower as its type is."""
    scale = 0.72 if _PAPER_WIDTH.get() else 1
    return _Figure(figsize=(inches(width), scale * height), layout="constrained")


def panels(
    count: int, *, columns: int = 3, height: float = 3.0, **options: Any
) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    if (fit := max(1, int(inches(10) / (1.6 if count > 4 else 2.2)))) < columns:
        columns, options = fit, options | {"width_ratios": None}
    rows = -(-count // columns)
    figure = blank(10 if columns > 1 else 8, height * rows)
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def coloured(names: Sequence[Any]) -> dict[Any, str]:
    """No two are alike. Too many for the palette run from dark to light."""
    shades = map(to_hex, matplotlib.colormaps["viridis"](np.linspace(0, 0.95, len(names))))
    return dict(zip(names, COLOURS if len(names) <= len(COLOURS) else shades, strict=False))


def legend_below(figure: Figure, columns: int = 4) -> None:
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    em = matplotlib.rcParams["font.size"] / 72
    room = figure.get_figwidth() / em
    labels = [textwrap.fill(label, int(1.6 * (room - 5))) for label in entries]
    columns = max(1, min(columns, int(room / (4 + 0.54 * max(map(len, labels), default=0)))))
    figure.legend(list(entries.values()), labels, loc="outside lower center", ncols=columns)
    further_lines = max(0, -(-len(labels) // columns) - 2)
    figure.set_figheight(figure.get_figheight() + 1.5 * em * further_lines)


def floats(values: Any) -> Any:
    """Null becomes NaN, which is left undrawn."""
    return np.array(values, dtype=float)


def layer_axis(axes: Any) -> None:
    axes.set_xlabel("layer")
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def layer_map(axes: Any, grid: Any, low: float, high: float) -> Any:
    """A frame with layers as its columns, on a scale whose middle means nothing is there."""
    grid = grid.reindex(columns=range(min(grid.columns), max(grid.columns) + 1))
    extent = (grid.columns[0] - 0.5, grid.columns[-1] + 0.5, len(grid) - 0.5, -0.5)
    colours = matplotlib.colormaps["RdBu"].with_extremes(bad="#d0d0d0")
    image = axes.imshow(
        floats(grid), cmap=colours, vmin=low, vmax=high, aspect="auto", extent=extent
    )
    step = -(-len(grid) // 32)
    axes.set_yticks(range(0, len(grid), step), [str(name) for name in grid.index[::step]])
    layer_axis(axes)
    return image
