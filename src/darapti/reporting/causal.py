"""What patching and steering runs show."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from darapti.causal.effects import DIRECTIONS, LEAST_GAP
from darapti.reporting import drawing
from darapti.reporting.drawing import COLOURS, GREY, floats, layer_axis, legend_below, panels
from darapti.reporting.sections import Chart, Data, Section, Table, counted, estimate, number

_ORDER = (
    "major-premise", "minor-premise", "existence-premise", "minor-term", "major-term",
    "conclusion", "answer", "shared-ending", "all",
)  # fmt: skip
_FAILURES = {
    "was found": "was not found by the probes",
    "beats random directions": "does no more than random directions",
    "spares other forms": "changes other forms too",
    "spares ordinary text": "disturbs ordinary text",
}


def _effect(entry: Data) -> str:
    return estimate(entry["effect"], entry["interval"], 2)


def _cell(entry: Data) -> str:
    head = "" if entry["head"] is None else f" head {entry['head']}"
    return f"layer {entry['layer']} {entry['kind']}{head} at {entry['column']}"


def patching(manifest: Data, metrics: Data) -> Section:
    title = manifest["name"].replace("patch", "Patching", 1)
    aside = (
        f"{metrics['no_gap']} were set aside for a gap under {LEAST_GAP} and "
        f"{metrics['unaligned']} for unequal lengths"
    )
    if not metrics["cells"]:
        return Section(
            title, [f"{title} has nothing to explain: of {metrics['pairs']} pairs, {aside}."]
        )
    text = f"{title} used {metrics['used']} of {counted(metrics['pairs'], 'pair')}"
    text += f" ({aside})." if metrics["used"] < metrics["pairs"] else "."
    if 2 * (opposite := metrics["opposite_verdicts"]) < metrics["used"]:
        text += (
            f" {f'Only {opposite}' if opposite else 'None'} got opposite verdicts, so these are "
            "effects on a margin, and say little about a choice of logic."
        )
    of_existence = manifest["pairs"] in (None, "existence") and not manifest["source"]
    if of_existence and (lower := metrics.get("source_lower")):
        text += f" In {lower} the needed premise gets the lower margin, so that gap is not import."
    if rise := metrics["rise"]:
        where = "" if rise["column"] == "all" else " at the answer token"
        blocks = f"blocks {rise['first']} to {rise['last']}"
        text += f" The difference enters the residual stream{where} in {blocks}."
    if together := metrics["together"]:
        effects = " and ".join(f"{name} {_effect(entry)}" for name, entry in together.items())
        text += f" The top {len(metrics['top'])} cells together, on other triplets, have {effects}."
        if any("resid" in cell for cell in metrics["top"]):
            text += " That is expected of the residual stream, and picks out no component."
    screened = manifest["method"] == "screen"
    if metrics["agreement"] is not None:
        text += f" Attribution correlates {number(metrics['agreement'], 2)} with exact patching"
        text += ", over the screened cells alone, whose effects may hardly vary" * screened + "."

    attributed = {(e["direction"], e["cell"]): e["effect"] for e in metrics["attribution"]}
    parts: list[Table | Chart] = [
        Chart(
            "patching",
            "Exact patching: the share of the gap between the two margins that each patch closes."
            + " Grey cells were screened out." * screened,
            partial(_maps, metrics["cells"]),
        ),
        Table(
            "top-cells",
            "The cells with the largest effects on the triplets that chose them, here over all "
            "pairs. Raw effects are changes of the margin; brackets are 95% intervals over "
            "triplets.",
            [
                {"Cell": _cell(entry), "Direction": entry["direction"], "Effect": _effect(entry)}
                | {"Raw": number(entry["raw"], 2), "Pairs": entry["pairs"]}
                | {"Attribution": number(attributed.get((entry["direction"], cell)), 2)}
                for cell in metrics["top"]
                for entry in metrics["cells"]
                if entry["cell"] == cell
            ],
        ),
    ]
    if screened:
        caption = "Attribution patching, a first-order estimate that only screens."
        parts.append(Chart("attribution", caption, partial(_maps, metrics["attribution"])))
    if metrics["along"]:
        caption = "Patching along the direction alone, beside the whole activation."
        parts.append(Chart("along", caption, partial(_along, metrics["cells"], metrics["along"])))
    return Section(title, [text], parts)


def _maps(cells: list[Data]) -> Figure:
    table = pd.DataFrame(cells)
    grids = {}
    for kind, of_kind in table.groupby("kind", sort=False):
        for direction in DIRECTIONS:
            part = of_kind[of_kind.direction == direction]
            if len(part) and part["head"].notna().any():
                column = part.column[part.effect.abs().idxmax()]
                part = part[part.column == column].astype({"head": int})
                grids[f"heads at {column}, {direction}"] = part.pivot_table(
                    "effect", "head", "layer"
                )
            elif len(part):
                grid = part.pivot_table("effect", "column", "layer")
                order = sorted(grid.index, key=lambda c: _ORDER.index(c) if c in _ORDER else int(c))
                grids[f"{kind}, {direction}"] = grid.loc[order]
    height = 1.3 + 0.2 * min(24, max(map(len, grids.values())))
    figure, axes = panels(len(grids), columns=2, height=height)
    most = float(np.clip(table.effect.abs().max(), 0.05, 1))
    for ax, (title, grid) in zip(axes, grids.items(), strict=True):
        image = drawing.layer_map(ax, grid, -most, most)
        ax.set_title(title)
    figure.colorbar(image, ax=axes, label="effect", aspect=10 * len(grids) ** 0.5)
    return figure


def _along(cells: list[Data], along: list[Data]) -> Figure:
    whole, only = pd.DataFrame(cells), pd.DataFrame(along)
    best = only.loc[only.effect.abs().idxmax()]
    figure, axes = panels(2, sharey=True)
    for ax, direction in zip(axes, DIRECTIONS, strict=True):
        for table, label, colour in ((whole, "whole", COLOURS[0]), (only, "direction", COLOURS[1])):
            same = (table.kind == best.kind) & (table.column == best.column)
            part = table[same & (table.direction == direction)].sort_values("layer")
            ax.plot(part.layer, part.effect, ".-", color=colour, label=label)
            bounds = floats([interval or [None, None] for interval in part.interval]).reshape(-1, 2)
            ax.fill_between(part.layer, *bounds.T, color=colour, alpha=0.2, lw=0)
        ax.set(title=f"{best.kind} at {best.column}, {direction}", ylabel="effect")
        layer_axis(ax)
    legend_below(figure)
    return figure


def steering(manifest: Data, metrics: Data) -> Section:
    target, source = manifest["target_name"], manifest["source_name"]
    whose = "its own" if source == target else f"{source}'s"
    failed = [_FAILURES[name] for name, passed in metrics["checks"].items() if not passed]
    outcome = {
        True: "is used",
        False: f"is not shown to be used (it {', and '.join(failed)})",
        None: "cannot be judged without 19 random directions, contested items and others",
    }[metrics["used"]]
    text = (
        f"In {target}, {whose} `{manifest['contrast']}` direction at {manifest['site']} {outcome}. "
        f"At a dose of 1 it flips {number(metrics['flipped'], 0)}% of contested verdicts and "
        f"changes {number(metrics['others_changed'], 0)}% of the others, with a KL of "
        f"{number(metrics['kl'], 3)} on ordinary text. Adding against removing it swings "
        f"acceptance by {number(metrics['swing'], 0)} points; {metrics['random_directions']} "
        f"random directions reach {number(metrics['random_swing'], 0)} (p = {metrics['p']:.3f}, "
        f"{counted(metrics['triplets'], 'held-out triplet')})."
    )
    if shift := metrics.get("margin_shift"):
        text += (
            f" It moves the mean margin by {number(shift['contested'], 2)} on contested forms, and "
            f"by {number(shift['others'], 2)} on the others."
        )
    own = {f"{c['dose']:+g}": c for c in metrics["curves"] if c["steered"] == "direction"}
    own = dict(sorted(own.items(), key=lambda entry: entry[1]["dose"]))
    own |= {"erased": metrics["erased"]} if metrics["erased"] else {}
    rows = [
        {
            "Dose": dose,
            "Competence": estimate(curve["competence"], curve["intervals"]["competence"]),
            "Stance": estimate(curve["stance"], curve["intervals"]["stance"]),
            "Existence gap": number(curve["existence_gap"]),
            "Contested flipped": number(curve["flipped"]),
            "Others changed": number(curve["others_changed"]),
            "KL": number(curve["kl"], 3),
        }
        for dose, curve in own.items()
    ]
    caption = f"A dose of 1 is the gap between the class means, added at: {manifest['position']}."
    chart = Chart("doses", caption, partial(_doses, metrics["curves"]))
    table = Table("doses", "Each dose, and erasure by LEACE. Shares are in percent.", rows)
    return Section(f"Steering {target} with {whose} direction", [text], [chart, table])


def _doses(curves: list[Data]) -> Figure:
    figures = {
        "accept_contested": "contested forms accepted (%)",
        "stance": "stance (where competent)",
        "competence": "competence",
        "kl": "KL on ordinary text (nats)",
    }
    table = pd.DataFrame([{**c, "kl": 0} if c["dose"] == 0 else c for c in curves])
    figures = {name: title for name, title in figures.items() if table[name].notna().any()}
    figure, axes = panels(len(figures), columns=4)
    for ax, (name, title) in zip(axes, figures.items(), strict=True):
        for steered, part in table.groupby("steered"):
            part = pd.concat([part, table[table.dose == 0]]).sort_values("dose")
            if steered == "direction":
                ax.plot(
                    part.dose,
                    floats(part[name]),
                    "o-",
                    ms=3,
                    color=COLOURS[0],
                    label="direction",
                    zorder=3,
                )
            elif name != "kl":
                ax.plot(
                    part.dose, floats(part[name]), color=GREY, lw=0.6, label="random directions"
                )
        ax.set(title=title, xlabel="dose")
        if name != "kl":
            ax.update_datalim([(0, -3), (0, 103)])
    legend_below(figure)
    return figure
