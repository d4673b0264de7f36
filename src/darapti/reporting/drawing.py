"""What every figure shares."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from darapti.reporting.sections import Chart

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
_CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")


@cache
def _style() -> dict[Any, Any]:
    installed = {font.name for font in fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *(font for font in _CHINESE_FONTS if font in installed)],
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "text.parse_math": False,  # A name such as "$5 notes$" stays text.
    }


def draw(chart: Chart) -> Figure:
    with matplotlib.rc_context(_style()):
        figure = chart.draw()
        for axes in figure.axes:  # Tick labels are made late, and must be made under this style.
            axes.get_xticklabels(), axes.get_yticklabels()
    return figure


def panels(
    count: int, *, columns: int = 3, height: float = 3.0, **options: Any
) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(10 if columns > 1 else 8, height * rows), layout="constrained")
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
    inches = 0.5 + 0.065 * max(map(len, entries), default=0)
    columns = max(1, min(columns, int(figure.get_figwidth() / inches)))
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns)


def floats(values: Any) -> Any:
    """Null becomes NaN, which is left undrawn."""
    return np.array(values, dtype=float)


def layer_axis(axes: Any) -> None:
    axes.set_xlabel("layer")
    axes.xaxis.get_major_locator().set_params(integer=True)


def layer_map(axes: Any, grid: Any, low: float, high: float) -> Any:
    """A frame with layers as its columns, on a scale whose middle means nothing is there."""
    grid = grid.reindex(columns=range(min(grid.columns), max(grid.columns) + 1))
    extent = (grid.columns[0] - 0.5, grid.columns[-1] + 0.5, len(grid) - 0.5, -0.5)
    colours = matplotlib.colormaps["RdBu"].with_extremes(bad="#bbbbbb")
    image = axes.imshow(
        floats(grid), cmap=colours, vmin=low, vmax=high, aspect="auto", extent=extent
    )
    step = -(-len(grid) // 24)
    axes.set_yticks(range(0, len(grid), step), [str(name) for name in grid.index[::step]])
    layer_axis(axes)
    return image
