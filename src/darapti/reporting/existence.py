"""The one figure: for each checkpoint, where existence is represented, and whether it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from darapti.probing.records import HEADLINE, ContrastResult
from darapti.reporting import probe_charts
from darapti.reporting.drawing import COLOURS, GREY, floats, legend_below
from darapti.reporting.sections import Chart, Data, Section, Table, estimate, number

_SWAPS = {
    "rescued": ("rescued", "black", "-"),
    "removed": ("removed", GREY, "--"),
    "broken_accepted": ("broken chains accepted", COLOURS[3], "-"),
}
_OBSTACLES = {
    "no-verdicts": "use untestable: no verdicts",
    "few": "use untestable: too few items",
    "no-task": "not used: it cannot do the task",
    "ignored": "not used: its verdicts ignore it",
}
_SIZES = "Sizes and detection limits are gaps between the classes, over the activations' spread."
_CONTROL_TINT = "#f4f1ea"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    result: ContrastResult
    layers: int
    planted: int | None
    """The layer at which the variable was planted, if this is a control."""
    interchange: Data | None
    """The metrics of the test of its own direction."""

    @classmethod
    def of(cls, run: Data, causal: Sequence[Data]) -> "Checkpoint":
        result, manifest = run["probes"]["contrasts"][HEADLINE], run["manifest"]
        sites = (int(site.split(".")[1]) for site in run["probes"]["sites"])
        tests = [
            test["metrics"]
            for test in causal
            if _tests_own_direction(test["manifest"], manifest) and "used" in test["metrics"]
        ]
        return cls(
            run["name"],
            result,
            run["probes"].get("layers") or 1 + max(sites),
            (manifest.get("plant") or {}).get("layer"),
            max(tests, key=lambda metrics: bool(metrics["used"]), default=None),
        )

    def depth(self, layer: Any) -> Any:
        """The share of the blocks that lie before a layer's output."""
        return (layer + 1) / self.layers

    @property
    def represented(self) -> str:
        result = self.result
        if result["found"]:
            return f"represented, from layer {result['onset']['layer']} of {self.layers}"
        if result["status"] == "cannot tell":
            return "cannot tell"
        return (
            "none found; foils share its signal"
            if probe_charts.shared_signal(result)
            else "no direction found"
        )

    @property
    def strength(self) -> str:
        if self.result["found"]:
            return f"size {self.result['size']:.2g}"
        limit = self.result.get("detection_limit")
        return f"detection limit {limit:g}" if limit else ""

    @property
    def is_used(self) -> bool:
        return bool(self.interchange and self.interchange["used"])

    @property
    def swaps(self) -> Data | None:
        """The interchange test, if it got as far as judging a swap."""
        test = self.interchange
        return test if test and test["cause"] not in _OBSTACLES else None

    @property
    def use(self) -> str:
        if not self.interchange:
            return "use not tested"
        if self.is_used:
            return f"used, at layer {self.interchange['layer']}"
        return _OBSTACLES.get(self.interchange["cause"], "not shown to be used")


def _tests_own_direction(test: Data, probed: Data) -> bool:
    """Two runs of one name may differ in their weights or in how they are asked."""
    named = test.get("target_name") == test.get("source_name") == probed["name"]
    settings = ("revision", "notation", "prompt", "wording", "template")
    alike = all(test[key] == probed.get(key) for key in settings if key in test)
    alike &= test.get("source_revision") == probed.get("revision")
    return test["kind"] == "interchange" and test.get("contrast") == HEADLINE and named and alike


def section(data: Data) -> Section | None:
    checkpoints = [
        Checkpoint.of(run, data["causal"])
        for run in data["runs"]
        if run["probes"] and HEADLINE in run["probes"]["contrasts"]
        if not run["probes"]["contrasts"][HEADLINE].get("own")
    ]
    if not any("curves" in checkpoint.result for checkpoint in checkpoints):
        return None
    caption = (
        "One row for each checkpoint, over relative depth, on held-out schemas and terms. Left: "
        "how often the real link beats its hardest foil; a dot marks a direction that is found. "
        "Middle: where there is a signal, the largest foil's share, which must lie under a half. "
        "Right: the interchange test. A direction is used when swapping it rescues and removes "
        "verdicts, and broken chains stay invalid. The curves choose the swap, which is then "
        f"tested on other items. {_SIZES}"
    )
    finding = " ".join(map(_sentence, checkpoints))
    parts: list[Table | Chart] = [
        Chart("existence", caption, partial(_figure, checkpoints)),
        Table("existence", _SIZES, list(map(_row, checkpoints))),
    ]
    return Section("Is existence represented, and is it used?", [finding], parts)


def _sentence(checkpoint: Checkpoint) -> str:
    name, result, test = checkpoint.name, checkpoint.result, checkpoint.interchange
    if checkpoint.planted is not None:
        name = f"The control, {name}, planted at layer {checkpoint.planted},"
    if result["found"]:
        onset = result["onset"]["layer"]
        has = f"{name} represents whether the subject exists, from layer {onset}"
        if not test:
            return f"{has}; whether it uses that was not tested."
        if checkpoint.is_used:
            return f"{has}, and uses it."
        return f"{has}, but is not shown to use it: {test['reason']}."
    used = " Yet its verdicts do follow a swap of the variable." if checkpoint.is_used else ""
    if result["status"] == "cannot tell":
        return f"{name} could not be probed for it: {result['reason']}.{used}"
    limit = f"detection limit {result['detection_limit']:g}"
    shared = ""
    if (share := probe_charts.shared_signal(result)) is not None:
        shared = f", only a signal of which the {share[0]} foil has {number(share[1], 2)}"
    return f"{name} shows no direction for whether the subject exists ({limit}){shared}.{used}"


def _row(checkpoint: Checkpoint) -> Data:
    result, test = checkpoint.result, checkpoint.swaps or {}
    has_signal = result["found"] or ("curves" in result and probe_charts.shared_signal(result))
    return {
        "Checkpoint": checkpoint.name + ("" if checkpoint.planted is None else " (control)"),
        "Direction": result["status"],
        "Layer": f"{result['layer']}, {result['position']}" if result["found"] else "–",
        "AUROC": estimate(result.get("auroc"), result.get("interval"), 2),
        "Largest foil share": number(
            probe_charts.largest_share(result)[1] if has_signal else None, 2
        ),
        "Strength": checkpoint.strength or "–",
        "Use": checkpoint.use,
        **{label.capitalize(): number(test.get(key), 0) for key, (label, _, _) in _SWAPS.items()},
    }


def _figure(checkpoints: Sequence[Checkpoint]) -> Figure:
    figure = Figure(figsize=(11, 1.1 + 1.65 * len(checkpoints)), layout="constrained")
    grid = figure.subplots(len(checkpoints), 4, squeeze=False, width_ratios=(1.0, 1.25, 1.1, 1.1))
    positions = [c["position"] for each in checkpoints for c in each.result.get("curves", ())]
    colours = probe_charts.token_colours(positions)
    for checkpoint, (words, *axes) in zip(checkpoints, grid, strict=True):
        _describe(words, checkpoint)
        _represented(axes[0], axes[1], checkpoint, colours)
        _used(axes[2], checkpoint)
        for ax in axes:
            ax.set(
                xlim=(0, 1.02), xticks=[0, 0.25, 0.5, 0.75, 1], xticklabels=["0", "", "½", "", "1"]
            )
            if checkpoint.planted is not None:
                ax.set_facecolor(_CONTROL_TINT)
                where = checkpoint.depth(checkpoint.planted)
                ax.axvline(
                    where, color=COLOURS[4], lw=3, alpha=0.5, zorder=0, label="planted layer"
                )
    titles = (
        ("Is it represented?", "wins against the hardest foil"),
        ("Is it existence alone?", "the largest foil's share"),
        ("Is it used?", "% of swaps"),
    )
    for ax, last, (question, measure) in zip(grid[0, 1:], grid[-1, 1:], titles, strict=True):
        ax.set_title(question, weight="bold", loc="left", pad=17)
        ax.annotate(measure, (0, 1), (0, 5), "axes fraction", "offset points", color=GREY)
        last.set_xlabel("relative depth")
    grid[0, 1].plot([], "o", color=GREY, ms=3.5, label="found")
    legend_below(figure, 8)
    return figure


def _describe(ax: Any, checkpoint: Checkpoint) -> None:
    ax.set_axis_off()
    name = fill(checkpoint.name.replace(":", ": "), 27, max_lines=3, placeholder="…")
    lines = [
        (name, {"weight": "bold"}),
        ("" if checkpoint.planted is None else "CONTROL: planted twin", {"color": "#9a6a00"}),
        (checkpoint.represented, _emphasis(checkpoint.result["found"])),
        (checkpoint.strength, {"color": GREY}),
        (checkpoint.use, _emphasis(checkpoint.is_used)),
    ]
    above: Any = None
    for text, style in (line for line in lines if line[0]):
        anchor = ((0, 1), "axes fraction") if above is None else ((0, 0), above)
        above = ax.annotate(
            text, anchor[0], (0, -3), anchor[1], "offset points", va="top", in_layout=False, **style
        )


def _emphasis(positive: bool) -> dict[str, str]:
    return {"color": "#00694c" if positive else "black"}


def _represented(wins: Any, shares: Any, checkpoint: Checkpoint, colours: dict[str, str]) -> None:
    wins.set(ylim=(0, 1.05), yticks=[0, 0.5, 1])
    shares.set(ylim=(-0.25, 1.25), yticks=[0, 0.5, 1])
    if "curves" not in checkpoint.result:
        return _note(wins, checkpoint.result["reason"])
    wins.axhline(0.5, color=GREY, ls=":", lw=1)
    shares.axhline(0.5, color="black", ls="--", lw=0.8)
    table = probe_charts.by_layer(checkpoint.result)
    table = table.assign(depth=checkpoint.depth(table.layer), share=floats(table.share))
    probe_charts.draw_by_token(wins, table, "depth", "wins", colours)
    if table.share.isna().all():
        return _note(shares, "no signal to take a share of")
    table = table.assign(share=table.share.clip(-0.22, 1.22))
    probe_charts.draw_by_token(shares, table, "depth", "share", colours, marker=".")


def _used(ax: Any, checkpoint: Checkpoint) -> None:
    """The probe's direction at single layers, on validation items; and the swap that decides."""
    ax.set(ylim=(-6, 106), yticks=[0, 50, 100])
    if not (test := checkpoint.swaps):
        return _note(ax, checkpoint.use.rpartition(": ")[2])
    table = pd.DataFrame(test["curves"])
    table = table[(table.method == "probe") & (table.layer == table.last_layer)]
    if len(table):
        best = table.position[table.rescued.fillna(0).idxmax()]
        position = test["position"] if test["position"] in set(table.position) else best
        table = table[table.position == position].drop_duplicates("layer").sort_values("layer")
        ax.text(0.02, 0.8, f"{position} token", transform=ax.transAxes, color=GREY, size=8)
    for key, (label, colour, style) in _SWAPS.items():
        depth = checkpoint.depth(np.array(table.layer))
        ax.plot(depth, floats(table[key]), style, color=colour, lw=1.4, label=label)
    where = checkpoint.depth(test["layer"])
    ax.plot(
        where, test["rescued"], "D", color="black", mfc="white", ms=5, label="rescued, in the test"
    )


def _note(ax: Any, text: str) -> None:
    style = {"ha": "center", "va": "center", "color": GREY, "size": 8, "in_layout": False}
    ax.text(0.5, 0.72, fill(text, 34, max_lines=4), transform=ax.transAxes, **style)
