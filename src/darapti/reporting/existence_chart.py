"""The figure across checkpoints: a row for each, and then what two of them have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from darapti.probing.records import ContrastResult, Likeness
from darapti.reporting import probe_charts
from darapti.reporting.checkpoints import Checkpoint
from darapti.reporting.drawing import COLOURS, GREY, blank, floats, inches, legend_below

SWAPS = {
    "rescued": ("rescued", "black", "-"),
    "removed": ("removed", GREY, "--"),
    "broken_accepted": ("broken chains accepted", COLOURS[3], "-"),
}
_QUESTIONS = (
    ("Represented?", "wins against the hardest foil"),
    ("Only existence?", "largest foil's share of the signal"),
    ("Used?", "% of verdicts that a swap changes"),
)
_BETWEEN = (
    ("Same direction?", "cosine"),
    ("Probe transfers?", "AUROC in the other"),
    ("One vector?", "% of the shift restored"),
)
_LINE = 0.17
"""The height of a line of text, in inches on a screen."""


@dataclass(frozen=True)
class Between:
    """Two checkpoints, by their places in the figure."""

    one: int
    other: int
    likeness: Likeness | None
    transfer: Sequence[float | None]
    """The AUROC of the first's probe in the second, and of the second's in the first."""
    restored: float | None


def status(checkpoint: Checkpoint) -> str:
    result, test = checkpoint.result, checkpoint.interchange
    assert result
    if result["found"]:
        size = f"size {result['size']:.2g} at {result['layer']}"
        text = f"represented {probe_charts.onset(result)} ({size})"
    elif result["status"] == "cannot tell":
        text = "cannot tell if represented"
    else:
        text = f"no direction found (detection limit {result['detection_limit']:g})"
    if test and checkpoint.is_used:
        text += f"; used, at layer {test['layer']}"
    else:
        text += "; not shown to be used" if test else "; use not tested"
    if checkpoint.learning:
        text += f"\nsteps to learn modern logic: {checkpoint.steps_to_learn}"
    return text


def figure(checkpoints: Sequence[Checkpoint], pairs: Sequence[Between]) -> Figure:
    is_narrow, count = inches(10) < 5, len(checkpoints)
    head, plot = (3.2 if is_narrow else 2.2) * _LINE, 0.95 if count < 5 and not is_narrow else 0.6
    lines = 1 + (inches(10) < 9) + any(checkpoint.learning for checkpoint in checkpoints)
    heights = [head, *[lines * _LINE, plot] * count]
    heights += [head, 0.2 + 0.22 * len(pairs)] if pairs else []
    drawn = blank(10, sum(heights) + 0.08 * len(heights) + (1.5 if pairs else 1))
    drawn.set_layout_engine("constrained", w_pad=0.02, h_pad=0.025)
    grid = drawn.add_gridspec(len(heights), 3, height_ratios=heights, hspace=0, wspace=0)
    results = [checkpoint.result for checkpoint in checkpoints if checkpoint.result]
    colours = probe_charts.token_colours(
        [c["position"] for r in results for c in r.get("curves", ())]
    )
    _questions([drawn.add_subplot(grid[0, i]) for i in range(3)], _QUESTIONS)
    same_depth = len({checkpoint.layers for checkpoint in checkpoints}) == 1
    for row, (checkpoint, result) in enumerate(zip(checkpoints, results, strict=True), 1):
        _name(drawn.add_subplot(grid[2 * row - 1, :]), row, checkpoint)
        axes = [drawn.add_subplot(grid[2 * row, i]) for i in range(3)]
        _represented(axes[0], axes[1], result, colours)
        _used(axes[2], checkpoint)
        for ax in axes:
            _depth_axis(ax, checkpoint, by_layer=same_depth, is_last=row == count)
    if pairs:
        _questions([drawn.add_subplot(grid[-2, i]) for i in range(3)], _BETWEEN)
        _between([drawn.add_subplot(grid[-1, i]) for i in range(3)], pairs)
    legend_below(drawn, 5)
    return drawn


def _write(ax: Any, lines: Sequence[tuple[str, dict[str, Any]]], *, beside: bool = False) -> None:
    """Each text stands under the one before, or beside it."""
    ax.set_axis_off()
    before: Any = None
    for text, style in lines:
        anchor = ((0, 1), "axes fraction") if before is None else ((beside, beside), before)
        shift = (0, -2) if before is None else (8, 0) if beside else (0, -1)
        before = ax.annotate(
            text, anchor[0], shift, anchor[1], "offset points", va="top", in_layout=False, **style
        )


def _questions(axes: Sequence[Any], questions: Sequence[tuple[str, str]]) -> None:
    for ax, (question, measure) in zip(axes, questions, strict=True):
        below = fill(measure, int(5.9 * inches(10)))
        is_narrow = inches(10) < 5
        title = {"weight": "bold", "size": "small" if is_narrow else "large"}
        _write(
            ax,
            [
                (question, title),
                (below, {"color": GREY, "size": "small" if is_narrow else "medium"}),
            ],
        )


def _name(ax: Any, row: int, checkpoint: Checkpoint) -> None:
    is_wide = inches(10) >= 9
    most = 60 if is_wide else int(13 * inches(10))
    label = checkpoint.label
    name = label if len(label) <= most else f"{label[: most // 2 - 1]}…{label[-most // 2 :]}"
    colour = "#00694c" if checkpoint.is_found else "#444444"
    found = {"color": colour, "size": "medium" if is_wide else "small"}
    _write(
        ax, [(f"{row}. {name}", {"weight": "bold"}), (status(checkpoint), found)], beside=is_wide
    )


def _depth_axis(ax: Any, checkpoint: Checkpoint, *, by_layer: bool, is_last: bool) -> None:
    """Every row spans its own model's layers, so that models of any depth line up."""
    layers = checkpoint.layers
    ax.set_xlim(-1, layers - 1 + 0.02 * layers)
    if by_layer:
        ax.set_xlim(left=-0.02 * layers)
        ax.xaxis.get_major_locator().set_params(integer=True, nbins=4, steps=[1, 2, 5, 10])
    else:
        ax.set_xticks([-1, layers / 2 - 1, layers - 1], ["0", "½", "1"])
    ax.tick_params(labelbottom=is_last)
    if is_last:
        ax.set_xlabel("layer" if by_layer else "relative depth")
    if checkpoint.planted is not None:
        style = {"color": COLOURS[4], "lw": 3, "alpha": 0.5, "zorder": 0}
        ax.axvline(checkpoint.planted, label="planted layer", **style)


def _represented(wins: Any, shares: Any, result: ContrastResult, colours: dict[str, str]) -> None:
    wins.set(ylim=(0, 1.08), yticks=[0, 0.5, 1], yticklabels=["0", "½", "1"])
    shares.set(ylim=(-0.25, 1.25), yticks=[0, 0.5, 1], yticklabels=["0", "½", "1"])
    if "curves" not in result:
        return _note(wins, "too few items")
    wins.axhline(0.5, color=GREY, ls=":", lw=1)
    table = probe_charts.by_layer(result)
    table = table.assign(share=floats(table.share).clip(-0.22, 1.22))
    probe_charts.draw_by_token(wins, table, "layer", "wins", colours)
    if table.passes.any():
        wins.plot([], "o", color=GREY, ms=3.5, label="direction found")
    if table.share.isna().all() or not probe_charts.has_signal(result):
        return _note(shares, "no clear signal")
    shares.axhspan(-0.25, 0.5, color=COLOURS[2], alpha=0.1, lw=0, label="passes: under ½")
    probe_charts.draw_by_token(shares, table, "layer", "share", colours, marker=".")


def _used(ax: Any, checkpoint: Checkpoint) -> None:
    """The probe's direction at single layers, on validation items; and the swap that decides."""
    ax.set(ylim=(-8, 108), yticks=[0, 50, 100])
    if not (test := checkpoint.swaps):
        return _note(
            ax, checkpoint.used.rpartition(": ")[2] if checkpoint.interchange else "not tested"
        )
    own = [p for p in test["curves"] if p["method"] == "probe" and p["layer"] == p["last_layer"]]
    if own:
        table = pd.DataFrame(own)
        best = table.position[table.rescued.fillna(0).idxmax()]
        position = test["position"] if test["position"] in set(table.position) else best
        table = table[table.position == position].drop_duplicates("layer").sort_values("layer")
        for key, (label, colour, style) in SWAPS.items():
            ax.plot(table.layer, floats(table[key]), style, color=colour, lw=1.4, label=label)
    final = {"color": "black", "mfc": "white", "ms": 5, "clip_on": False}
    ax.plot(test["layer"], test["rescued"], "D", label="rescued, on test items", **final)


def _between(axes: Sequence[Any], pairs: Sequence[Between]) -> None:
    cosines, transfers, shifts = axes
    for y, pair in enumerate(pairs):
        if at := pair.likeness:
            cosines.plot(
                [0, at["floor"]],
                [y, y],
                color="#cccccc",
                lw=6,
                solid_capstyle="butt",
                label="cosine by chance",
            )
            cosines.plot(
                floats([at["ceiling"]]),
                y,
                "|",
                color="black",
                ms=9,
                label="cosine within one model",
            )
            cosines.plot(floats([at["cosine"]]), y, "o", color="black", ms=4)
        ways = (">", "first's probe in second"), ("<", "second's probe in first")
        for auroc, (marker, label) in zip(pair.transfer, ways, strict=False):
            transfers.plot(
                floats([auroc]),
                y,
                marker,
                color="black",
                mfc="none",
                ms=5,
                label=label,
                clip_on=False,
            )
        if pair.restored is not None:
            shifts.plot(
                min(120, max(-20, pair.restored)), y, "o", color="black", ms=4, clip_on=False
            )
    if all(pair.restored is None for pair in pairs):
        _note(shifts, "not tested")
    transfers.axvline(0.5, color=GREY, ls=":", lw=1)
    least = min([0, *(pair.likeness["cosine"] or 0 for pair in pairs if pair.likeness)])
    limits = (least - 0.05, 1.05), (0, 1.02), (-20, 120)
    for ax, ends in zip(axes, limits, strict=True):
        ax.set(xlim=ends, ylim=(len(pairs) - 0.5, -0.5), yticks=range(len(pairs)), yticklabels=[])
    cosines.set_yticklabels([f"{pair.one}, {pair.other}" for pair in pairs])


def _note(ax: Any, text: str) -> None:
    style = {"ha": "center", "va": "center", "color": GREY, "size": "small", "in_layout": False}
    ax.text(0.5, 0.5, fill(text, int(4.5 * inches(10))), transform=ax.transAxes, **style)
