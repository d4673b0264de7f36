"""The figures of a patching run."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from darapti.causal.effects import DIRECTIONS
from darapti.causal.records import COMMON_SUFFIX, Cell
from darapti.reporting import drawing
from darapti.reporting.drawing import COLOURS, floats, layer_axis, legend_below, panels

COLUMNS = {COMMON_SUFFIX: "common suffix", "all": "all tokens"}
_KINDS = {"resid_post": "residual stream", "attn_out": "attention", "mlp_out": "MLP"}
_MOST_HEAD_TOKENS = 3


def maps(cells: list[Cell], tried: list[Cell], marked: Sequence[Cell] = ()) -> Figure:
    """The axes hold every layer, head and token that was `tried`, tokens in the text's order."""
    columns = list(dict.fromkeys(cell["column"] for cell in tried))
    if all(re.fullmatch(r"-\d+", column) for column in columns):
        columns = sorted(columns, key=int)
    table = pd.DataFrame(cells)
    grids: list[tuple[str, Any, str, Sequence[object]]] = []
    layers = [cell["layer"] for cell in tried]
    for kind, part in table.groupby("kind", sort=False):
        own = [cell for cell in tried if cell["kind"] == kind]
        if heads := [cell["head"] for cell in own if cell["head"] is not None]:
            largest = part.effect.abs().groupby(part.column).max().nlargest(_MOST_HEAD_TOKENS)
            named = [cell["column"] for cell in marked] or largest.index
            grids += [
                (
                    f"heads at {COLUMNS.get(at, at)}",
                    part[part.column == at],
                    "head",
                    range(max(heads) + 1),
                )
                for at in columns
                if at in named
            ]
        else:
            rows = [at for at in columns if at in {cell["column"] for cell in own}]
            grids.append((_KINDS.get(kind, kind), part, "column", rows))
    height = 1.3 + 0.18 * min(32, max(len(grid[3]) for grid in grids))
    figure, axes = panels(2 * len(grids), columns=2, height=height)
    most, free = float(np.clip(table.effect.abs().max(), 0.05, 1)), iter(axes)
    for title, part, axis, index in grids:
        for direction, word in DIRECTIONS.items():
            grid = part[part.direction == direction].pivot_table("effect", axis, "layer")
            grid = grid.reindex(index=index, columns=range(min(layers), max(layers) + 1))
            image = drawing.layer_map(ax := next(free), grid.rename(index=COLUMNS), -most, most)
            ax.set(title=f"{title}, {word}", ylabel="head" if axis == "head" else "token")
            for cell in marked if axis == "head" else ():
                if cell["column"] in set(part.column):
                    corner = cell["layer"] - 0.5, (cell["head"] or 0) - 0.5
                    ax.add_patch(Rectangle(corner, 1, 1, fill=False, lw=1.2, clip_on=False))
    figure.colorbar(image, ax=axes, label="share of the gap", aspect=14 * len(grids) ** 0.5)
    return figure


def along(cells: list[Cell], along: list[Cell]) -> Figure:
    whole, only = pd.DataFrame(cells), pd.DataFrame(along)
    best = only.loc[only.effect.abs().idxmax()]
    figure, axes = panels(2, sharey=True)
    for ax, (direction, word) in zip(axes, DIRECTIONS.items(), strict=True):
        for table, label, colour in ((whole, "whole", COLOURS[0]), (only, "direction", COLOURS[1])):
            same = (table.kind == best.kind) & (table.column == best.column)
            part = table[same & (table.direction == direction)].sort_values("layer")
            ax.plot(part.layer, part.effect, ".-", color=colour, label=label)
            bounds = floats([interval or [None, None] for interval in part.interval]).reshape(-1, 2)
            ax.fill_between(part.layer, *bounds.T, color=colour, alpha=0.2, lw=0)
        column = COLUMNS.get(best.column, best.column)
        ax.set(title=f"{best.kind} at {column}, {word}", ylabel="share of the gap")
        layer_axis(ax)
    legend_below(figure)
    return figure
