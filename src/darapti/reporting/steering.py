"""What a steering run shows."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from darapti.causal.doses import LEAST_RANDOM
from darapti.causal.records import Curve, Response, SteeringMetrics
from darapti.reporting import methods
from darapti.reporting.drawing import COLOURS, GREY, floats, legend_below, panels
from darapti.reporting.sections import (
    Chart,
    Data,
    Overview,
    Section,
    Table,
    counted,
    estimate,
    filled,
    number,
)
from darapti.reporting.support import FEW_LABELS, caveats, planted, unsupported

_MOST_ITEMS = 1000


def was_found(manifest: Data) -> bool | None:
    """Format 1 recorded whether the contrast was found anywhere, and not this very vector."""
    return None if manifest["format"] == 1 and manifest["found"] else manifest["found"]


def section(manifest: Data, metrics: SteeringMetrics) -> Section:
    target, source = manifest["target_name"], manifest["source_name"]
    whose = "its own" if source == target else f"{source}'s"
    title = f"Steering {target} with {whose} `{manifest['contrast']}` direction"
    if refusal := unsupported(title, metrics):
        overview = Overview(f"{title} has no finding.", cautions=[FEW_LABELS])
        described = methods.steering(manifest)
        return Section(title.replace("`", ""), [refusal], overview=overview, methods=described)
    items = "your items" if metrics.get("item_list") else "contested items"
    finding = [f"{title} at {manifest['site']} {_control(metrics, items)}", _side_effects(metrics)]
    if _is_general(metrics):
        finding.append("So it does not single out the contested items.")
    if was_found(manifest) is False:
        finding.append("The probe did not count this direction as found.")
    doses = _by_dose(metrics)
    if unsaid := [dose for dose, response in doses.items() if response.get("off_labels")]:
        most = max(doses[dose]["off_labels"] for dose in unsaid)
        finding.append(
            f"At {', '.join(unsaid)} the answer words hold under half of the probability on up to "
            f"{number(most, 0)}% of the items, which then have no verdict."
        )
    finding += caveats(manifest, metrics, "item")
    finding.append("Steering tests control alone; `darapti interchange` tests what a model uses.")
    caption = (
        f"A dose of 1 is the gap between the class means, added at `{manifest['position']}`. "
        f"The items are of {counted(metrics['triplets'], 'group')}, held out from the probe."
    )
    chart = Chart("doses", caption, partial(_doses, metrics["curves"], items))
    parts: list[Table | Chart] = [chart, _dose_table(doses), _item_table(metrics)]
    return Section(
        title.replace("`", ""),
        [" ".join(filter(None, finding))],
        parts,
        overview=_overview(title, manifest, metrics),
        methods=methods.steering(manifest),
    )


def _overview(title: str, manifest: Data, metrics: SteeringMetrics) -> Overview:
    items = "your items" if metrics.get("item_list") else "syllogisms that need existential import"
    row = {
        "Checkpoint": manifest["target_name"],
        "Where": f"layer {manifest['site'].split('.')[1]}, {manifest['position']}",
        "Acceptance": number(metrics["swing"], 0, signed=True),
        "Random directions": number(metrics["random_swing"], 0),
        "Other verdicts": number(metrics["others_changed"], 0),
    }
    key = {"Where": "layer, token", "Acceptance": "points, added less removed"}
    key |= {"Random directions": "the most they do", "Other verdicts": "percent changed"}
    doubts = {
        "The probe did not count this direction as found.": was_found(manifest) is False,
        "It moves the other items too.": _is_general(metrics),
        "At some doses the answer words hold under half of the probability.": any(
            response.get("off_labels") for response in _by_dose(metrics).values()
        ),
        "Steering shows control; `darapti interchange` tests whether a model uses it.": True,
    }
    cautions = [*planted(manifest), *caveats(manifest, metrics, "item")]
    cautions += [text for text, holds in doubts.items() if holds]
    return Overview(
        f"On {items}, {title[0].lower()}{title[1:]} {_outcome(metrics)}.",
        filled([row]),
        key,
        cautions,
    )


def _outcome(metrics: SteeringMetrics) -> str:
    p, shift_p = metrics["p"], metrics.get("shift_p")
    if metrics["swing"] is None:
        return "had no contested item to move"
    if metrics["random_directions"] < LEAST_RANDOM:
        return f"was not tested against chance, which takes {LEAST_RANDOM} random directions"
    if p is not None and p <= 0.05:
        return "moves verdicts more than random directions do"
    if shift_p is not None and shift_p <= 0.05:
        return "moves margins, but not verdicts, more than random directions do"
    return "moves verdicts no more than random directions do"


def _control(metrics: SteeringMetrics, items: str) -> str:
    """Each figure is of adding the direction once, against removing it once."""
    swing, shift = metrics["swing"], metrics.get("margin_shift", {}).get("contested")
    if swing is None:
        return f"{_outcome(metrics)}."
    count, p, shift_p = metrics["random_directions"], metrics["p"], metrics.get("shift_p")

    def chance(most: float | None, p: float | None, digits: int) -> str:
        if count < LEAST_RANDOM or p is None:
            return ""
        return f" ({count} random ones reach {number(most, digits)}, p = {p:.3f})"

    text = (
        f"{_outcome(metrics)}. Adding it, against removing it, changes acceptance of {items} by "
        f"{number(swing, 0, signed=True)} points{chance(metrics['random_swing'], p, 0)}"
    )
    if shift is not None:
        beside = chance(metrics.get("random_shift"), shift_p, 2)
        text += f" and their margin by {number(shift, 2, signed=True)}{beside}"
    return text + "."


def _side_effects(metrics: SteeringMetrics) -> str:
    effects = []
    if metrics["others_changed"] is not None:
        effects.append(f"changes {number(metrics['others_changed'], 0)}% of the other verdicts")
    if (shift := metrics.get("margin_shift", {}).get("others")) is not None:
        effects.append(f"moves their margin by {number(shift, 2, signed=True)}")
    if metrics["kl"] is not None:
        effects.append(f"has a KL of {number(metrics['kl'], 3)} on ordinary text")
    if not effects:
        return ""
    *first, last = effects
    return f"It {', '.join(first)} and {last}." if first else f"It {last}."


def _is_general(metrics: SteeringMetrics) -> bool:
    """Whether the other items move at least half as far as the contested ones, and the same way."""
    shifts = metrics.get("margin_shift", {})
    contested, others = shifts.get("contested"), shifts.get("others")
    return bool(contested and others and others / contested >= 0.5)


def _by_dose(metrics: SteeringMetrics) -> dict[str, Response]:
    own = (curve for curve in metrics["curves"] if curve["steered"] == "direction")
    doses: dict[str, Response] = {
        f"{curve['dose']:+g}": curve for curve in sorted(own, key=lambda curve: curve["dose"])
    }
    return doses | ({"erased": metrics["erased"]} if metrics["erased"] else {})


def _dose_table(doses: dict[str, Response]) -> Table:
    lines = [
        {
            "Dose": dose,
            "Accepted": number(response["accept_contested"]),
            "Margin": number(response.get("mean_margin"), 2),
            "Flipped": number(response["flipped"]),
            "Others changed": number(response["others_changed"]),
            "Competence": estimate(response["competence"], response["intervals"]["competence"]),
            "Stance": estimate(response["stance"], response["intervals"]["stance"]),
            "Existence gap": number(response["existence_gap"]),
            "Answer words under a half": number(response.get("off_labels")),
            "KL": number(response["kl"], 3),
        }
        for dose, response in doses.items()
    ]
    caption = (
        "Each dose, and erasure by LEACE. Shares are in percent. The first three figures are of "
        "the contested items, or of your own."
    )
    return Table("doses", caption, filled(lines))


def _item_table(metrics: SteeringMetrics) -> Table:
    items, doses = metrics.get("item_list", []), list(_by_dose(metrics))
    lines = [
        {"Id": item["id"], "Argument": item["argument"]}
        | {dose: number(item["margins"][dose], 2) for dose in doses}
        for item in items[:_MOST_ITEMS]
    ]
    caption = "Each item's margin by dose. Above 0 is valid, and a dash is no verdict."
    if len(items) > _MOST_ITEMS:
        caption += f" These are the first {_MOST_ITEMS:,}; metrics.json has them all."
    return Table("items", caption, lines)


def _doses(curves: list[Curve], items: str) -> Figure:
    titles = {
        "accept_contested": f"{items} accepted (%)",
        "mean_margin": "mean margin",
        "competence": "competence",
        "kl": "KL on ordinary text (nats)",
    }
    table = pd.DataFrame([{**curve, "kl": 0} if curve["dose"] == 0 else curve for curve in curves])
    titles = {name: titles[name] for name in titles if name in table and table[name].notna().any()}
    figure, axes = panels(len(titles), columns=4)
    for ax, (name, title) in zip(axes, titles.items(), strict=True):
        for steered, part in table.groupby("steered"):
            part = pd.concat([part, table[table.dose == 0]]).sort_values("dose")
            points = part.dose, floats(part[name])
            if steered == "direction":
                ax.plot(*points, "o-", ms=3, color=COLOURS[0], label="direction", zorder=3)
            elif name != "kl":
                ax.plot(*points, color=GREY, lw=0.6, label="random directions")
        ax.set(title=title, xlabel="dose")
        ax.update_datalim([(table.dose.min(), 0), (table.dose.max(), 0)])
        if name in ("accept_contested", "competence"):
            ax.update_datalim([(0, -3), (0, 103)])
    legend_below(figure)
    return figure
