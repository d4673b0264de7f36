"""The directions of several runs, side by side."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from darapti.probing.places import Place
from darapti.probing.records import (
    HEADLINE,
    Compared,
    ContrastResult,
    Likeness,
    Pair,
    chosen_place,
    scanned,
)
from darapti.reporting import probe_charts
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

Names = tuple[str, str]
_Results = Mapping[str, Mapping[str, ContrastResult]]
"""By run, and then by contrast."""


def directions(data: Data) -> Section | None:
    results = _results(data["runs"])
    if sum(map(bool, results.values())) < 2:
        return None
    compared: Compared = data["directions"]
    parts: list[Table | Chart] = []
    others = {
        name: {contrast: r for contrast, r in own.items() if "foil_shares" not in r}
        for name, own in results.items()
    }
    if any(others.values()):
        caption = (
            "Held-out AUROC of each model's chosen probe and position, over relative depth. A "
            "dotted curve above its null threshold fails another check."
        )
        parts.append(Chart("depth", caption, partial(_depth, others)))
    if pairs := [pair for pair in compared["pairs"] if pair["curves"]]:
        caption = (
            "Cosine between two models' mean differences, on different halves of the data. The "
            "ceiling is two halves of one model's data; the floor is the 95th percentile under "
            "shuffled labels. CKA compares the whole representations."
        )
        parts.append(Chart("cosines", caption, partial(_cosines, pairs, results)))
    transfer = [{**entry, "value": number(entry["auroc"], 2)} for entry in compared["transfer"]]
    caption = "Held-out AUROC of a probe fitted in one model, at its chosen site, in each model."
    parts.append(Table("probe-transfer", caption, _source_by_target(transfer)))
    agreements = (_agreement(pair, results) for pair in compared["pairs"])
    return Section("Directions compared", [*filter(None, agreements), *_refusals(compared)], parts)


def _results(runs: Sequence[Data]) -> _Results:
    return {run["name"]: scanned(run["probes"]) for run in runs if run["probes"]}


def _refusals(compared: Compared) -> list[str]:
    refused = defaultdict(list)
    for entry in compared["refused"]:
        refused[entry["reason"]].append(f"{entry['one']} and {entry['other']}")
    return [
        f"The directions of {names} were not compared: {reason}."
        for reason, whose in refused.items()
        for names in (whose if len(whose) <= 3 else [f"{len(whose)} pairs of runs"])
    ]


def _source_by_target(entries: Sequence[Data]) -> list[Data]:
    targets = dict.fromkeys((f"in {entry['target']}" for entry in entries), "–")
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for entry in entries:
        blank = {"Contrast": entry["contrast"], "Source": entry["source"], **targets}
        row = rows.setdefault((entry["contrast"], entry["source"]), blank)
        row[f"in {entry['target']}"] = entry["value"]
    return [rows[key] for key in sorted(rows)]


def _reference(pair: Pair, results: _Results) -> ContrastResult:
    """The probe at whose place a pair is compared: one that was found, if there is one."""
    own = (results[name][pair["contrast"]] for name in (pair["other"], pair["one"]))
    return max(own, key=lambda result: result["found"])


def likeness(pair: Pair, results: _Results) -> Likeness | None:
    place = chosen_place(_reference(pair, results))
    return next((curve for curve in pair["curves"] if Place.of(curve) == place), None)


def _is_same(at: Likeness | None) -> bool:
    if at is None or at["cosine"] is None or at["ceiling"] is None:
        return False
    return at["cosine"] > at["floor"] and at["cosine"] >= 0.8 * at["ceiling"]


def same_pairs(runs: Sequence[Data], pairs: Sequence[Pair], contrast: str | None) -> set[Names]:
    """The runs whose mean differences for this contrast are the same."""
    results, own = _results(runs), (pair for pair in pairs if pair["contrast"] == contrast)
    return {(pair["one"], pair["other"]) for pair in own if _is_same(likeness(pair, results))}


def _agreement(pair: Pair, results: _Results) -> str | None:
    """Said of the headline, of `existence` and of a user's contrasts, where one was found."""
    one, other, contrast = pair["one"], pair["other"], pair["contrast"]
    reference = _reference(pair, results)
    if not reference["found"] or not (contrast in (HEADLINE, "existence") or reference.get("own")):
        return None
    place, at = chosen_place(reference), likeness(pair, results)
    if at is None or at["cosine"] is None or at["ceiling"] is None:
        return f"For `{contrast}`, {one} and {other} cannot be compared at {place}."
    having = [name for name in (one, other) if results[name][contrast]["found"]]
    if len(having) == 1:
        verdict = (
            f"Of {one} and {other}, a direction for `{contrast}` was found only in {having[0]}"
        )
    elif at["cosine"] <= at["floor"]:
        verdict = f"{one} and {other} are not shown to share a direction for `{contrast}`"
    else:
        share = "the same" if _is_same(at) else "partly the same"
        verdict = f"{one} and {other} have {share} direction for `{contrast}`"
    figures = (
        f"cosine {number(at['cosine'], 2)}, ceiling {number(at['ceiling'], 2)}, "
        f"floor {number(at['floor'], 2)}"
    )
    differs = pair["same_text"] is False
    text = " They read different text, which moves activations too." if differs else ""
    return f"{verdict} (at {place}: {figures}).{text}"


def _depth(results: _Results) -> Figure:
    contrasts = list(dict.fromkeys(contrast for own in results.values() for contrast in own))
    figure, axes = panels(len(contrasts), height=3.3, sharey=True)
    for ax, contrast in zip(axes, contrasts, strict=True):
        title = contrast
        for name, colour in coloured(list(results)).items():
            if result := results[name].get(contrast):
                curve = probe_charts.chosen_curve(result)
                depth = (curve.layer + 1) / (curve.layer.max() + 1)
                style = {"marker": "o", "ms": 3, "lw": 2} if result["found"] else {"ls": ":"}
                ax.plot(depth, curve[result["estimator"]], color=colour, **style)
                ax.plot([], color=colour, lw=4, label=name)
                if "threshold" in result:
                    ax.axhline(result["threshold"], color=colour, ls="--", lw=0.8)
                if result["status"] == "never counts":
                    title = f"{contrast} (never counts)"
        ax.plot([], "o-", color=GREY, ms=3, lw=2, label="found")
        ax.plot([], color=GREY, ls=":", label="not found")
        ax.plot([], color=GREY, ls="--", lw=0.8, label="null thresholds")
        ax.set(title=title, xlabel="relative depth", xlim=(0, 1.02))
    axes[0].set(ylabel="AUROC", ylim=(0, 1.03))
    legend_below(figure, 3)
    return figure


def _cosines(pairs: Sequence[Pair], results: _Results) -> Figure:
    figure, axes = panels(len(pairs), columns=2, height=3.3, sharey=True)
    styles = {
        "cosine": (COLOURS[0], ".-", "cosine"),
        "ceiling": (COLOURS[2], "--", "ceiling"),
        "floor": (COLOURS[1], ":", "floor"),
        "cka": (GREY, "-", "CKA"),
    }
    for ax, pair in zip(axes, pairs, strict=True):
        table, position = pd.DataFrame(pair["curves"]), _reference(pair, results)["position"]
        position = position if position in set(table.position) else table.position.iloc[-1]
        table = table[table.position == position].groupby("layer").last()
        for name, (colour, style, label) in styles.items():
            dash = {"marker": "_", "ms": 30} if len(table) == 1 and name != "cosine" else {}
            ax.plot(table.index, floats(table[name]), style, color=colour, label=label, **dash)
        title = f"{pair['contrast']}, {position} token\n{pair['one']}\nand {pair['other']}"
        ax.set_title(title)
        layer_axis(ax)
    for ax in axes[::2]:
        ax.set_ylabel("similarity")
    legend_below(figure)
    return figure


def _steered(metrics: Data) -> str:
    if metrics.get("supported") is False:
        return "–"
    return " / ".join(number(metrics.get(key), 0) for key in ("flipped", "others_changed"))


def steering_table(causal: Sequence[Data]) -> Section | None:
    entries = [
        {
            "contrast": f"{run['manifest']['contrast']} at {run['manifest']['site']}",
            "source": run["manifest"]["source_name"],
            "target": run["manifest"]["target_name"],
            "value": _steered(run["metrics"]),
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
