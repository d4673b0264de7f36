"""The figures of `trace`."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from unicodedata import east_asian_width

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.special import expit

from darapti.reporting.drawing import COLOURS, GREY, blank, floats, legend_below, panels
from darapti.reporting.sections import Data
from darapti.tracing.measures import ITEM_KINDS
from darapti.tracing.record import Trace
from darapti.tracing.search import Search

_MOST_SENTENCES = 20
_MOST_PATHS = 40
_LETTERS_AN_EM = 2.2
"""In small type."""


def _clipped(text: str, width: int) -> str:
    """A Chinese character is as wide as two letters."""
    text = " ".join(text.split())
    ends = accumulate(1 + (east_asian_width(letter) in "WF") for letter in text)
    kept = sum(end <= width for end in ends)
    return text if kept == len(text) else text[: kept - 1] + "…"


def shaded(trace: Trace, deciding: int | None) -> Figure:
    """A long trace keeps the sentences at which its path moves most."""
    valid = expit(trace.margins)
    steps = np.diff(valid, prepend=valid[0])
    wanted = {0, deciding or 0, min(trace.announcement + 1, trace.length), trace.length}
    by_size = sorted(range(len(steps)), key=lambda cut: (cut not in wanted, -abs(steps[cut])))
    shown = sorted(by_size[: _MOST_SENTENCES + 1])
    figure = blank(8, 1.2 + 0.24 * len(shown))
    words, path = figure.subplots(1, 2, sharey=True, width_ratios=(4, 1))
    ems = (0.8 * figure.get_figwidth() - 0.5) * 72 / matplotlib.rcParams["font.size"]
    width = int(_LETTERS_AN_EM * ems)
    shades, rows = matplotlib.colormaps["RdBu"], np.arange(len(shown))
    words.barh(rows, 1, 0.92, color=shades(0.5 + 0.3 * steps[shown]))
    for row, cut in enumerate(shown):
        text = _clipped(trace.sentences[cut - 1], width) if cut else "(before any thinking)"
        words.text(0.008, row, text, va="center", size="small", clip_on=True)
        if cut == deciding:
            words.barh(row, 0.998, 0.92, fill=False, edgecolor="black", label="deciding sentence")
    words.set_yticks(rows, map(str, shown), size="small")
    words.set(xlim=(0, 1), ylim=(len(shown) - 0.4, -0.6), xticks=[], frame_on=False)
    words.set_title(f"{trace.id}: {trace.verdict}", loc="left")
    path.plot(100 * valid[shown], rows, ".-", color=GREY, label="thinking closed here")
    counts = Search(trace).counts[shown]
    if (sampled := counts.sum(1) > 0).any():
        shares = counts[sampled, int(trace.sign < 0)] / counts[sampled].sum(1)
        path.plot(100 * shares, rows[sampled], "D", color=COLOURS[2], label="sampled on from here")
    path.set(xlim=(-8, 108), xticks=(0, 50, 100), xlabel='"valid" (%)')
    for axes in (words, path):
        axes.tick_params(left=False)
    legend_below(figure)
    return figure


def paths(traces: Sequence[Trace], kinds: Sequence[str]) -> Figure:
    present = [kind for kind in ITEM_KINDS if kind in kinds]
    figure, all_axes = panels(len(present), columns=2, height=2.3, sharex=True, sharey=True)
    shares = np.linspace(0, 100, 101)
    for kind, axes in zip(present, all_axes, strict=True):
        own = [trace for trace, its in zip(traces, kinds, strict=True) if its == kind]
        lines = [(np.linspace(0, 100, t.length + 1), 100 * expit(t.margins)) for t in own]
        for i in range(0, len(own), -(-len(own) // _MOST_PATHS)):
            style = {"color": COLOURS[own[i].sign < 0], "alpha": 0.35, "linewidth": 0.8}
            axes.plot(*lines[i], label=f"ends {own[i].verdict}", **style)
        mean = np.mean([np.interp(shares, *line) for line in lines], axis=0)
        axes.plot(shares, mean, color="black", label="mean")
        axes.set(title=f"{kind} ({len(own)})", ylim=(-4, 104))
        axes.set(xlabel="share of the sentences (%)", ylabel='"valid" (%)')
        axes.label_outer()
    legend_below(figure)
    return figure


def along(
    series: Mapping[str, Sequence[Data]], shares: Sequence[int], label: str, null: int
) -> Figure:
    """Figures by the share of the trace, each with its interval as a band."""
    figure, (axes,) = panels(1, height=2.6)
    axes.axhline(null, color=GREY, linewidth=0.6)
    for (name, figures), colour in zip(series.items(), COLOURS, strict=False):
        axes.plot(shares, floats([f["value"] for f in figures]), ".-", color=colour, label=name)
        ends = floats([f["interval"] or (None, None) for f in figures]).T
        axes.fill_between(shares, *ends, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="share of the sentences (%)", ylabel=label)
    if len(series) > 1:
        legend_below(figure)
    return figure
