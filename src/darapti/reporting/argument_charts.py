"""The figures of a run on a file of arguments."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from darapti.arguments.files import LABELS
from darapti.arguments.metrics import VIEWS
from darapti.reporting.drawing import COLOURS, GREY, coloured, inches, legend_below, panels, wrapped
from darapti.reporting.sections import Data

Named = Sequence[tuple[str, Data]]
"""Each condition's label and figures."""
ROWS = {"all": "all", "supported": "supported by formulas"}


def scores(named: Named) -> Figure:
    height = 1.5 + 0.32 * len(named)
    figure, axes = panels(2, height=height, sharex=True, sharey=True)
    for ax, view in zip(axes, VIEWS, strict=True):
        for y, (_, found) in enumerate(named):
            if summary := found[view]:
                ax.plot(
                    summary["intervals"]["macro_f1"] or [],
                    [y, y][: 2 * (summary["stories"] > 1)],
                    color=COLOURS[0],
                )
                ax.plot(summary["macro_f1"], y, "o", color=COLOURS[0], label="macro F1")
                ax.plot(
                    summary["chance_f1"], y, "x", color=COLOURS[1], label="its answers, shuffled"
                )
                constant = summary["constant"]["macro_f1"]
                ax.plot(constant, y, "|", color=GREY, markersize=12, label="a constant answer")
        ax.set(title=f"Rows: {ROWS[view]}", xlabel="macro F1", xlim=(0, 1))
    axes[0].set_yticks(range(len(named)), [wrapped(label) for label, _ in named])
    axes[0].set_ylim(len(named) - 0.5, -0.5)
    legend_below(figure)
    return figure


def confusion(named: Named) -> Figure:
    figure, axes = panels(len(named), height=2.3)
    figure.set_figwidth(inches(min(10, 3.6 * len(named))))
    for ax, (label, found) in zip(axes, named, strict=True):
        counts = np.array(found["all"]["confusion"])
        shares = counts / np.maximum(1, counts.sum(1, keepdims=True))
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (y, x), count in np.ndenumerate(counts):
            colour = "white" if shares[y, x] > 0.55 else "black"
            ax.text(x, y, count, ha="center", va="center", color=colour)
        ax.set_xticks(
            range(4), [*LABELS, "none"], size="small", rotation=0 if inches(10) > 5 else 90
        )
        ax.set_yticks(range(3), LABELS, size="small")
        ax.set(xlabel="answer", ylabel="label")
        ax.set_title(label.replace(", ", ",\n", len(label) > 36))
    return figure


def epochs(trained: Sequence[Data]) -> Figure:
    figure, (ax,) = panels(1)
    for run, colour in zip(trained, coloured(range(len(trained))).values(), strict=True):
        points = [(point["epoch"], point["macro_f1"]) for point in run["metrics"]["validation"]]
        ax.plot(*zip(*points, strict=True), "o-", color=colour, label=run["name"])
    ax.set(xlabel="epoch", ylabel="macro F1", ylim=(0, None))
    ax.xaxis.get_major_locator().set_params(integer=True)
    legend_below(figure, 3)
    return figure
