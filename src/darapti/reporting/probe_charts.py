"""The figures of one run's probes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from darapti.asking.traces import STEPS
from darapti.behaviour.kinds import KINDS
from darapti.probing.places import Place
from darapti.probing.records import ContrastResult, chosen_place, estimators_of, vector_found
from darapti.reporting import drawing
from darapti.reporting.drawing import COLOURS, GREY, floats, layer_axis, legend_below, panels

Results = Mapping[str, ContrastResult]
_TOKENS = ("subject", "predicate", "answer")


def curves(result: ContrastResult) -> Any:
    """One place a row. `best` is its better estimator's AUROC; `passes`, whether one is found."""
    names = estimators_of(result)
    table = pd.DataFrame(result["curves"])
    return table.assign(
        kind=[Place.of(curve).kind for curve in result["curves"]],
        best=table[names].max(axis=1),
        passes=[any(vector_found(result, c, name) for name in names) for c in result["curves"]],
    )


def decoyed(result: ContrastResult) -> Any:
    table = curves(result)
    return table[table.barred & (table.best > result.get("threshold", 1))]


def by_step(result: ContrastResult) -> Any:
    """For each step of thinking, the AUROC of the layer with the best validation score."""
    table = curves(result).sort_values("choose").groupby("position").last()
    return table.reindex([step for step in STEPS if step in table.index]).best


def by_layer(result: ContrastResult) -> Any:
    """At each position, the chosen kind of site; of heads, each layer's best on validation."""
    table = curves(result)
    table = table[table.kind == chosen_place(result).kind].sort_values("choose")
    return table.drop_duplicates(["position", "layer"], keep="last").sort_index()


def chosen_curve(result: ContrastResult) -> Any:
    table = by_layer(result)
    return table[table.position == result["position"]]


def onset(result: ContrastResult) -> str:
    """Where the layer below was not probed, the direction may begin lower."""
    layer = result["onset"]["layer"]
    is_first = layer == 0 or any(curve["layer"] == layer - 1 for curve in result["curves"])
    return f"{'from' if is_first else 'by'} layer {layer}"


def largest_share(result: ContrastResult) -> tuple[str, float]:
    shares = {foil: np.nan if s is None else s for foil, s in result["foil_shares"].items()}
    return max(shares.items(), key=lambda entry: entry[1])


def has_signal(result: ContrastResult) -> bool:
    """By the search's held-out AUROC. The best of many places can show one by chance."""
    interval = result["interval"]
    return result["found"] or (interval is not None and interval[0] > 0.5)


def token_colours(positions: Sequence[str]) -> dict[str, str]:
    """The usual three tokens keep their colours in every figure."""
    return drawing.coloured(list(dict.fromkeys([*_TOKENS, *positions])))


def draw_by_token(
    ax: Any, table: Any, x: str, y: str, colours: Mapping[str, str], *, marker: str = ""
) -> None:
    """Where curves meet, the earliest token lies on top."""
    for i, (position, curve) in enumerate(table.groupby("position", sort=False)):
        style, found = {"color": colours[position], "zorder": 3 - i / 100}, curve[curve.passes]
        label, point = f"{position} token", marker if len(curve) > 1 else "."
        ax.plot(curve[x], floats(curve[y]), marker=point, ms=2, lw=1.4, label=label, **style)
        ax.plot(found[x], floats(found[y]), "o", ms=3.5, **style)


def headline(result: ContrastResult) -> Figure:
    figure, (left, right) = panels(2, height=3.4, width_ratios=(3, 2))
    table = by_layer(result)
    draw_by_token(left, table, "layer", "wins", token_colours(list(table.position)), marker=".")
    left.axhline(0.5, color=GREY, ls=":", lw=1, label="a coin")
    if result["found"]:
        left.plot([], "o", color=GREY, ms=3.5, label="found")
    left.set(title=f"subject-exists: {result['status']}", ylim=(0, 1.03))
    left.set_ylabel("wins against the hardest foil")
    layer_axis(left)

    foils = list(result["foil_shares"])
    shares = floats(list(result["foil_shares"].values()))
    bounds = floats(list(result["foil_bounds"].values()))
    if np.isfinite(bounds).all():
        right.hlines(foils, shares, bounds, color=COLOURS[0], lw=1.5)
        right.plot(shares, foils, "o", color=COLOURS[0])
        right.set_xlim(min(-0.1, shares.min() - 0.1), max(1.05, min(2, bounds.max() + 0.05)))
    else:
        right.set(yticks=range(len(foils)), yticklabels=foils, xlim=(-0.1, 1.05))
        right.text(
            0.45, 2, "the real link has no\nsignal to take a share of", ha="right", color=GREY
        )
    right.axvline(0.5, color="black", ls="--", lw=1)
    right.axvline(0, color=GREY, lw=0.5)
    right.set(
        title="foils", xlabel="share of the real link's signal", ylim=(len(foils) - 0.5, -0.5)
    )
    legend_below(figure, 5)
    return figure


def layers(results: Results) -> Figure:
    figure, axes = panels(len(results), height=3.3, sharey=True)
    for ax, (contrast, result) in zip(axes, results.items(), strict=True):
        curve = chosen_curve(result)
        for name, colour, marker in zip(estimators_of(result), COLOURS, "os", strict=False):
            ax.plot(curve.layer, curve[name], color=colour, marker=marker, ms=2.5, label=name)
        if "random" in curve:
            ax.plot(curve.layer, curve.random, color=GREY, label="random weights")
        ax.axhline(result["surface_auroc"], color=COLOURS[2], ls="-.", label="text alone")
        if len(barred := curve[curve.index.isin(decoyed(result).index)]):
            ax.plot(barred.layer, barred.best, "x", color="black", label="fires on decoys")
        if "threshold" in result:
            ax.axhline(result["threshold"], color="black", ls="--", lw=1, label="null threshold")
        ax.set(title=f"{contrast}: {result['status']}\n{result['position']} token", ylim=(0, 1.03))
        layer_axis(ax)
    axes[0].set_ylabel("AUROC")
    legend_below(figure, 6)
    return figure


def maps(results: Results) -> Figure:
    grids = {}
    for contrast, result in results.items():
        barred = decoyed(result)
        for kind, table in curves(result).groupby("kind", sort=False):
            grid = table.pivot_table("best", "position", "layer", "max", sort=False)
            grids[f"{contrast} ({result['status']}), {kind}"] = grid, barred[barred.kind == kind]
    height = 1.2 + 0.22 * max(len(grid) for grid, _ in grids.values())
    figure, axes = panels(len(grids), columns=2, height=height)
    for ax, (title, (grid, barred)) in zip(axes, grids.items(), strict=True):
        image = drawing.layer_map(ax, grid, 0, 1)
        ax.plot(barred.layer, grid.index.get_indexer(barred.position), "x", color="white", ms=4)
        ax.set_title(title)
    figure.colorbar(image, ax=axes, label="AUROC")
    return figure


def thinking(results: Results) -> Figure:
    figure, axes = panels(len(results), height=3.6, sharey=True)
    for ax, (contrast, result) in zip(axes, results.items(), strict=True):
        steps = by_step(result)
        ax.plot(steps.index, steps, "o-", color=COLOURS[0], label="activations")
        text = floats([result["text"][step] for step in steps.index])
        ax.plot(steps.index, text, "s-", color=COLOURS[1], label="the text so far")
        ax.axhline(result["threshold"], color="black", ls="--", lw=1, label="null threshold")
        ax.set_xticks(range(len(steps)), steps.index, rotation=35, ha="right")
        ax.set(title=f"{contrast}: {result['status']}", ylim=(0, 1.03))
    axes[0].set_ylabel("AUROC")
    legend_below(figure)
    return figure


def lens(margins: list[dict[str, float]]) -> Figure:
    figure, (ax,) = panels(1)
    table = pd.DataFrame(margins)
    kinds = [kind for kind in ("valid", "contested", "control", "right", "wrong") if kind in table]
    for kind, colour in drawing.coloured(kinds).items():
        style = "--" if kind in ("right", "wrong") else "-"
        ax.plot(table.layer, table[kind], style, color=colour, label=KINDS[kind])
    ax.axhline(0, color=GREY, lw=0.5)
    ax.set_ylabel("margin (valid - invalid)")
    layer_axis(ax)
    legend_below(figure, 3)
    return figure
