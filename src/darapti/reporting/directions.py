"""The directions of several runs, side by side."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from darapti.behaviour.metrics import split_by
from darapti.reporting import probes
from darapti.reporting.drawing import (
    COLOURS,
    GREY,
    coloured,
    floats,
    layer_axis,
    legend_below,
    panels,
)
from darapti.reporting.sections import Chart, Data, Section, Table, number


def directions(data: Data) -> Section | None:
    results = {run["name"]: probes.scanned(run["probes"]) for run in data["runs"] if run["probes"]}
    if sum(map(bool, results.values())) < 2:
        return None
    compared = data["directions"]
    found = []
    for reason, refused in split_by(compared["refused"], lambda entry: entry["reason"]).items():
        whose = [f"{entry['one']} and {entry['other']}" for entry in refused]
        for names in whose if len(whose) <= 3 else [f"{len(whose)} pairs of runs"]:
            found.append(f"The directions of {names} were not compared: {reason}.")
    found += [
        _agreement(pair, results) for pair in compared["pairs"] if pair["contrast"] == "existence"
    ]
    caption = (
        "Test AUROC of each model's chosen probe and position, over relative depth. A dotted curve "
        "above its null threshold fails another check."
    )
    parts: list[Table | Chart] = [Chart("depth", caption, partial(_depth, results))]
    if pairs := [pair for pair in compared["pairs"] if pair["curves"]]:
        caption = (
            "Cosine between two models' mean differences, on different triplets. The ceiling is "
            "two halves of one model's data; the floor is the 95th percentile under shuffled "
            "labels. CKA compares the whole representations."
        )
        parts.append(Chart("cosines", caption, partial(_cosines, pairs, results)))
    transfer = [{**entry, "value": number(entry["auroc"], 2)} for entry in compared["transfer"]]
    caption = "AUROC of a probe fitted in one model, at its chosen site, and tested in another."
    parts.append(Table("probe-transfer", caption, _source_by_target(transfer)))
    return Section("Directions compared", found, parts)


def _source_by_target(entries: Sequence[Data]) -> list[Data]:
    targets = dict.fromkeys((f"in {entry['target']}" for entry in entries), "–")
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for entry in entries:
        blank = {"Contrast": entry["contrast"], "Source": entry["source"], **targets}
        row = rows.setdefault((entry["contrast"], entry["source"]), blank)
        row[f"in {entry['target']}"] = entry["value"]
    return [rows[key] for key in sorted(rows)]


def _reference(pair: Data, results: Data) -> Data:
    """The probe at whose place a pair is compared: one that was found, if there is one."""
    own = (results[pair[side]][pair["contrast"]] for side in ("other", "one"))
    return max(own, key=lambda result: result["found"])


def _agreement(pair: Data, results: Data) -> str:
    names = [pair["one"], pair["other"]]
    having = [name for name in names if results[name]["existence"]["found"]]
    text = " They read different text, which moves activations by itself." * (not pair["same_text"])
    if not having:
        return f"Neither {names[0]} nor {names[1]} has an `existence` direction to compare."
    chosen = _reference(pair, results)
    place = (chosen["site"], chosen["position"])
    at = next((c for c in pair["curves"] if (c["site"], c["position"]) == place), None)
    if at is None or at["cosine"] is None or at["ceiling"] is None:
        return f"{names[0]} and {names[1]} cannot be compared at {probes.place_of(chosen)}."
    if len(having) == 1:
        verdict = f"Of {names[0]} and {names[1]}, only {having[0]} has an `existence` direction"
    elif at["cosine"] <= at["floor"]:
        verdict = f"{names[0]} and {names[1]} are not shown to share an `existence` direction"
    else:
        share = "the same" if at["cosine"] >= 0.8 * at["ceiling"] else "partly the same"
        verdict = f"{names[0]} and {names[1]} have {share} `existence` direction"
    figures = ", ".join(f"{name} {number(at[name], 2)}" for name in ("cosine", "ceiling", "floor"))
    return f"{verdict} (at {probes.place_of(chosen)}: {figures}).{text}"


def _depth(results: Data) -> Figure:
    contrasts = list(dict.fromkeys(contrast for own in results.values() for contrast in own))
    figure, axes = panels(len(contrasts), height=3.3, sharey=True)
    for ax, contrast in zip(axes, contrasts, strict=True):
        for name, colour in coloured(list(results)).items():
            if result := results[name].get(contrast):
                curve = probes.chosen_curve(result)
                depth = curve.layer / max(1, curve.layer.max())
                style = {"marker": "o", "ms": 3, "lw": 2} if result["found"] else {"ls": ":"}
                ax.plot(depth, curve[result["estimator"]], color=colour, **style)
                ax.plot([], color=colour, lw=4, label=name)
                if "threshold" in result:
                    ax.axhline(result["threshold"], color=colour, ls="--", lw=0.8)
        ax.plot([], "o-", color=GREY, ms=3, lw=2, label="found")
        ax.plot([], color=GREY, ls=":", label="not found")
        ax.plot([], color=GREY, ls="--", lw=0.8, label="null thresholds")
        ax.set(title=contrast + " (never counts)" * (contrast == "paper"), xlabel="relative depth")
    axes[0].set(ylabel="AUROC", ylim=(0, 1.03))
    legend_below(figure, 3)
    return figure


def _cosines(pairs: Sequence[Data], results: Data) -> Figure:
    figure, axes = panels(len(pairs), columns=2, height=3.3, sharey=True)
    styles = {
        "cosine": (COLOURS[0], ".-"),
        "ceiling": (COLOURS[2], "--"),
        "floor": (COLOURS[1], ":"),
    }
    for ax, pair in zip(axes, pairs, strict=True):
        table, chosen = pd.DataFrame(pair["curves"]), _reference(pair, results)
        position = (
            chosen["position"]
            if chosen["position"] in set(table.position)
            else table.position.iloc[-1]
        )
        table = table[table.position == position].groupby("layer").last()
        for name, (colour, style) in (styles | {"cka": (GREY, "-")}).items():
            ax.plot(
                table.index,
                floats(table[name]),
                style,
                color=colour,
                label=name.replace("cka", "CKA"),
            )
        ax.set_title(
            f"{pair['contrast']}, {position} token\n{pair['one']}\nand {pair['other']}", size=9
        )
        layer_axis(ax)
    for ax in axes[::2]:
        ax.set_ylabel("similarity")
    legend_below(figure)
    return figure


def steering_table(causal: Sequence[Data]) -> Section | None:
    entries = [
        {
            "contrast": f"{run['manifest']['contrast']} at {run['manifest']['site']}",
            "source": run["manifest"]["source_name"],
            "target": run["manifest"]["target_name"],
            "value": " / ".join(number(run["metrics"][k], 0) for k in ("flipped", "others_changed"))
            + ", used" * bool(run["metrics"]["used"]),
        }
        for run in causal
        if run["manifest"]["kind"] == "steering"
    ]
    caption = (
        "One model steered with another's direction, at a dose of 1: the percentage of contested "
        "verdicts flipped / of other verdicts changed."
    )
    table = Table("causal-transfer", caption, _source_by_target(entries))
    return Section("Steering compared", (), [table]) if len(entries) > 1 else None
