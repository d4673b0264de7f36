"""A user's models among the published ones."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from darapti.behaviour.published import TRIPLETS, published
from darapti.reporting.behaviour import HEADINGS, with_verdicts
from darapti.reporting.drawing import COLOURS, GREY, coloured, legend_below, panels
from darapti.reporting.sections import Chart, Data
from darapti.reporting.verdicts import has_verdicts

_FAMILIES = {"Qwen": "o", "Qwen, thinking": "^", "Gemma": "s", "Llama": "D", "closed": "P"}
_UNKNOWN_SIZE = 700


def landscape(runs: Sequence[Data]) -> list[Chart]:
    """Only runs that cover the paper's 24 forms can stand beside it."""
    runs = [
        run
        for run in runs
        if run["metrics"]["overall"]["paper_forms"] == 24
        and has_verdicts(run["metrics"]["overall"])
    ]
    if not runs:
        return []
    prompts = {run["manifest"].get("prompt") for run in runs}
    prompt = "baseline" if prompts == {"baseline"} else "prior-check"
    caption = (
        "Stars were measured here; an open star has no competence shown, so its place means no "
        f"logic. The other marks are from Zang et al. (arXiv 2601.17426), under their {prompt} "
        "prompt and on different items. Each is a mean over the cells that were run."
    )
    return [Chart("published", caption, partial(_draw, runs, prompt))]


def _draw(runs: Sequence[Data], prompt: str) -> Figure:
    cells = [with_verdicts(run["metrics"]["cells"]) for run in runs]
    complete = [all(cell["triplets"] == TRIPLETS for cell in own.values()) for own in cells]
    names = ["acc_t", "acc_m", *["cons"] * any(complete)]
    table = published()
    table = table[(table.prompt == prompt) & table.cell.isin({c for own in cells for c in own})]
    family = table.family.where(table.kind != "closed", "closed")
    table = table.assign(
        family=family + np.where(table.kind == "thinking", ", thinking", ""),
        parameters=table.parameters.fillna(_UNKNOWN_SIZE),
    )
    means = table.groupby(["family", "model"])[["parameters", *names]].mean()
    figure, axes = panels(len(names), height=4 + 0.1 * len(runs), sharey=True)
    for ax, name in zip(axes, names, strict=True):
        for (label, marker), colour in zip(_FAMILIES.items(), COLOURS, strict=False):
            if label in means.index:
                part = means.loc[label]
                ax.scatter(
                    part.parameters, part[name], 22, colour, marker=marker, alpha=0.6, label=label
                )
        for i, colour in coloured(range(len(runs))).items():
            if name != "cons" or complete[i]:
                size = (runs[i]["manifest"].get("parameters") or _UNKNOWN_SIZE * 1e9) / 1e9
                value = np.mean([c[name] for c in cells[i].values() if c[name] is not None])
                face = colour if runs[i]["metrics"]["overall"]["competent"] else "none"
                style = {"facecolors": face, "edgecolors": colour, "label": runs[i]["name"]}
                ax.scatter(size, value, 170, marker="*", zorder=3, **style)
        if name != "cons":
            ax.axhline(81.25, color=GREY, ls="--", lw=1, label="halfway between the logics")
        ax.set(xscale="log", title=HEADINGS[name], xlabel="parameters (billions)")
        ticks = {0.1: "0.1", 1: "1", 10: "10", 100: "100"}
        if ax.dataLim.x1 > 0.99 * _UNKNOWN_SIZE:
            ticks[_UNKNOWN_SIZE] = "unknown"
        ax.set_xticks(list(ticks), list(ticks.values()))
        ax.minorticks_off()
    axes[0].set_ylabel("percent")
    legend_below(figure, 3)
    return figure
