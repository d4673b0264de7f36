"""The report of the interchange test."""

from collections.abc import Sequence
from functools import partial

from matplotlib.figure import Figure

from darapti.causal.interchange import verdict as rule
from darapti.reporting import drawing, methods, support
from darapti.reporting.checkpoints import OBSTACLES, place_cell, used_cell
from darapti.reporting.overview import KEY
from darapti.reporting.sections import (
    UNTESTED,
    Chart,
    Data,
    Overview,
    Section,
    Table,
    counted,
    estimate,
    filled,
    listing,
    number,
)

_RATES = {"rescued": "rescued", "removed": "removed", "broken_accepted": "broken accepted"}
# The curves often coincide, so each marker leaves the others in sight.
_MARKERS: Data = {
    "rescued": {"marker": "o", "markersize": 6, "markerfacecolor": "none"},
    "removed": {"marker": ".", "markersize": 5},
    "broken_accepted": {"marker": "x", "markersize": 4, "linestyle": ":"},
}
_CLAUSES = {
    "rescued": "rescued {percent} of {count} verdicts",
    "removed": "removed {percent} of {count}",
    "broken_accepted": "let {percent} of {count} invalid ones through",
}
_CROSSED_KINDS = {
    "valid": "the valid arguments",
    "lacking": "intact chains whose subject is not known to exist",
    "broken": "broken chains",
}
_LABELLED_KINDS = {
    "valid": "the valid arguments",
    "lacking": "those that lack only the variable",
    "broken": "the other invalid ones",
}
_RIVALS = {
    "validity": "validity",
    "answer": "the answer direction",
    "random": "a random direction",
    "patch": "the whole activation",
}
_TOKENS = {
    "existence-premise": "the existence premise",
    "subject-onward": "every token from the subject on",
}
_TEST_CAPTION = (
    "Each group of bars swaps one direction between two items, at the layer and token named. "
    "A direction that is used rescues and removes verdicts, and lets no broken chain through; "
    "directions for validity, for the answer or at random cannot do all three."
)


def section(manifest: Data, metrics: Data) -> Section:
    findings = [_headline(manifest, metrics), *_evidence(manifest, metrics)]
    held_out = counted(metrics["clusters"], f"held-out {manifest['unit']}")
    parts: list[Table | Chart] = []
    if metrics["baseline"]["answered"] >= 50:
        caption = f"Percent of verdicts changed, on {held_out}, with 95% intervals over those."
        parts.append(Table("interchange", caption, [*map(_row, metrics["tests"])]))
    if metrics["curves"]:
        parts += [
            Chart("interchange-test", f"{_TEST_CAPTION} {caption}", partial(_bars, metrics)),
            Chart(
                "interchange-by-layer",
                "The sweep that chose the place, on a few validation items. Dots are single "
                "layers, and level lines are bands of layers swapped together.",
                partial(
                    _by_layer, metrics, [*manifest["positions"], *manifest["further"], "answer"]
                ),
            ),
            Table(
                "interchange-finalists",
                "On all the validation items. The best of each method went on to the test.",
                [*map(_row, metrics["finalists"])],
            ),
        ]
    whose = "" if _is_own(manifest) else f", with the direction of {manifest['source_name']}"
    return Section(
        f"Interchange: {manifest['target_name']}{whose}",
        findings,
        parts,
        overview=_overview(manifest, metrics),
        methods=methods.interchange(manifest, metrics),
    )


def _is_own(manifest: Data) -> bool:
    same_weights = manifest["source_revision"] == manifest["revision"]
    return same_weights and manifest["source_name"] == manifest["target_name"]


def _overview(manifest: Data, metrics: Data) -> Overview:
    name, cause = manifest["target_name"], metrics["cause"]
    variable = f"`{manifest['contrast']}`"
    if manifest["unit"] == "schema":
        variable = "whether the subject exists, the variable behind existential import"
    if metrics["used"]:
        sentence = f"{name} uses {variable}: swapping it between items makes the verdict follow."
    else:
        why = metrics["reason"].partition(". ")[0]
        sentence = f"{name} is not shown to use {variable}: {why}."
    judged = cause not in OBSTACLES
    row = {
        "Checkpoint": name + (" (control)" if manifest.get("plant") else ""),
        "Does the task": {"no-verdicts": "no verdicts", "no-task": "no"}.get(cause, "yes"),
        "Represented": ("yes" if manifest["found"] else "not shown")
        if _is_own(manifest)
        else UNTESTED,
        "Used": used_cell(metrics),
        "Where": place_cell(metrics) if metrics["used"] else UNTESTED,
        **{
            title.capitalize(): f"{number(metrics[rate], 0)}%" if judged else UNTESTED
            for rate, title in _RATES.items()
        },
    }
    doubts = {
        support.FEW_LABELS: cause == "no-verdicts",
        f"The direction is that of {manifest['source_name']}.": not _is_own(manifest),
        "That holds of a subspace learned by DAS, and not of the probe's direction.": (
            metrics["used"] and "probe" not in metrics["passed"]
        ),
    }
    key = KEY | {"Rescued": "turned valid", "Removed": "turned invalid"}
    key |= {"Broken accepted": "should stay 0"}
    cautions = [*support.planted(manifest), *(text for text, holds in doubts.items() if holds)]
    return Overview(sentence, filled([row]), key, cautions, "interchange-test")


def _headline(manifest: Data, metrics: Data) -> str:
    name, crossed = manifest["target_name"], manifest["unit"] == "schema"
    variable = "whether the subject exists" if crossed else f"the variable {manifest['contrast']}"
    if metrics["used"]:
        return f"Used: the verdicts of {name} follow {variable}, {_place(metrics)}."
    return f"Not shown to be used by {name}: {metrics['reason']}."


def reason(cause: rule.Cause | None, *, crossed: bool) -> str | None:
    """Why the variable does not count as used, as a clause."""
    lacking = "whose subject is not known to exist" if crossed else "that lack the variable"
    reasons = {
        "no-verdicts": (
            "it gives too few verdicts to test. Its labels hold under half of the probability, or "
            "its replies have none; try --prefill, --answers or --generate"
        ),
        "no-task": "it cannot do the task, so there is no verdict for a swap to change",
        "ignored": f"it accepts arguments {lacking}, so there is nothing to rescue",
        "few": f"the test needs {rule.CLUSTERS} held-out groups. Probe more of them",
        "no-rescue": "its verdicts follow the variable, but no swap that was tried rescues most",
        "no-removal": "a swap rescues most verdicts, but does not remove most",
        "leak": "the swap also makes it accept arguments that are invalid either way",
        "control": "swaps that should change nothing turn its verdicts too",
        "blunt": (
            "the swap controls its verdict, but on these items a direction for validity would do "
            "the same. Add items that are invalid both with the variable and without it"
        ),
    }
    return reasons[cause] if cause else None


def _evidence(manifest: Data, metrics: Data) -> list[str]:
    if metrics["cause"] == "no-verdicts":
        return []
    crossed, baseline = manifest["unit"] == "schema", metrics["baseline"]
    kinds = _CROSSED_KINDS if crossed else _LABELLED_KINDS
    accepted = [
        f"{_percent(baseline[k])} of {name}" for k, name in kinds.items() if baseline[k]["count"]
    ]
    own = f"Unswapped, it accepts {listing(accepted)}."
    if metrics["cause"] in ("no-task", "ignored"):
        return [f"{own} Only the probe's own place was tried."] if not metrics["curves"] else [own]
    swaps = [_swap(test) for test in metrics["tests"] if test["method"] in ("probe", "das")]
    paragraphs = [" ".join([*swaps, _rivals(metrics["tests"])]).strip(), own]
    if metrics["used"] and "probe" not in metrics["passed"]:
        paragraphs.insert(0, "That holds of a learned subspace, and not of the probe's direction.")
    if patched := _patched(metrics["curves"]):
        paragraphs.append(patched)
    if not metrics["curves"]:
        paragraphs.append("Only the probe's own place was tried.")
    if manifest["source_revision"] != manifest["revision"]:
        paragraphs.append(f"The direction comes from {manifest['source_name']}.")
    if not crossed:
        paragraphs.append(
            "What a swap must do is read from the items' labels, so this cannot tell the variable "
            "from anything that goes with it in every item."
        )
    return paragraphs


def _swap(test: Data) -> str:
    clauses = [
        clause.format(
            percent=_percent(rate, interval=name != "broken_accepted"), count=rate["count"]
        )
        for name, clause in _CLAUSES.items()
        if (rate := test[name])["count"]
    ]
    return (
        f"Swapping {_method(test)} {_place(test)} {listing(clauses) or 'had no trial that counts'}."
    )


def _rivals(tests: Sequence[Data]) -> str:
    clauses = []
    for method, name in _RIVALS.items():
        if own := [test for test in tests if test["method"] == method]:
            best = max(own, key=lambda test: test["rescued"]["percent"])
            leak = best["broken_accepted"]
            but = f" (letting {_percent(leak)} through)" if leak["percent"] >= rule.LEAK else ""
            clauses.append(f"{name} rescued {_percent(best['rescued'])}{but}")
    return f"By comparison, {listing(clauses)}." if clauses else ""


def _patched(curves: Sequence[Data]) -> str:
    """Where the whole activation of the base's counterpart turns the verdict."""
    layers: dict[str, list[int]] = {}
    for point in curves:
        if point["method"] == "patch" and point["rescued"] + point["removed"] > 100:
            layers.setdefault(point["position"], []).append(point["layer"])
    places = (f"{_tokens(at)} in {_layers(min(own), max(own))}" for at, own in layers.items())
    return (
        f"Patching whole activations turns most verdicts at {'; '.join(places)}." if layers else ""
    )


def _percent(rate: Data, *, interval: bool = False) -> str:
    percent = f"{number(rate['percent'], 0)}%"
    if interval and (ends := rate["interval"]):
        return f"{percent} [{ends[0]:.0f}, {ends[1]:.0f}]"
    return percent


def _method(swap: Data) -> str:
    if swap["method"] == "das":
        return f"a DAS subspace of rank {swap['rank']}"
    if swap["method"] == "probe":
        return f"the probe's {swap['variant']} direction"
    return _RIVALS[swap["method"]]


def _short(swap: Data) -> str:
    names = {"probe": "probe", "das": f"DAS, rank {swap['rank']}", "random": "random"}
    return names.get(swap["method"]) or _method(swap).removeprefix("the ")


def _layers(first: int, last: int) -> str:
    return f"layer {first}" if first == last else f"layers {first} to {last}"


def _tokens(position: str) -> str:
    return _TOKENS.get(position, f"the {position} token")


def _place(swap: Data) -> str:
    return f"at {_tokens(swap['position'])} in {_layers(swap['layer'], swap['last_layer'])}"


def _row(swap: Data) -> Data:
    rates = _RATES | {"sham_flipped": "sham flipped"}
    return {
        "swapped": _method(swap) + (f" ({swap['variant']})" if swap["method"] == "random" else ""),
        "where": f"{swap['position']}, {_layers(swap['layer'], swap['last_layer'])}",
        **{
            title: estimate(rate["percent"] if rate["count"] else None, rate["interval"], 0)
            for name, title in rates.items()
            for rate in [swap[name]]
        },
        "rescue trials": swap["rescued"]["count"],
    }


def _bars(metrics: Data) -> Figure:
    randoms = [test for test in metrics["tests"] if test["method"] == "random"]
    tests = [test for test in metrics["tests"] if test not in randoms]
    tests += sorted(randoms, key=lambda test: test["rescued"]["percent"])[-1:]
    figure, (axes,) = drawing.panels(1, height=1.1 + 0.55 * len(tests))
    for offset, (name, title) in enumerate(_RATES.items()):
        drawn = [
            (i + 0.26 * (offset - 1), t[name]) for i, t in enumerate(tests) if t[name]["count"]
        ]
        lengths = [rate["percent"] for _, rate in drawn]
        axes.barh([y for y, _ in drawn], lengths, 0.24, color=drawing.COLOURS[offset], label=title)
        for y, rate in drawn:
            low, high = rate["interval"] or [rate["percent"]] * 2
            axes.plot([low, high], [y, y], color="black", linewidth=0.8)
            axes.text(high + 1, y, f"{rate['percent']:.0f}", va="center", size="small")
    axes.set_yticks(range(len(tests)), [f"{_short(test)}\n{place_cell(test)}" for test in tests])
    axes.set(xlim=(0, 110), xticks=range(0, 101, 25), xlabel="% of verdicts changed")
    axes.set(ylim=(len(tests) - 0.5, -0.5), ylabel="direction swapped")
    drawing.legend_below(figure)
    return figure


def _by_layer(metrics: Data, positions: Sequence[str]) -> Figure:
    groups: dict[tuple[str, str], list[Data]] = {}
    for method in ("probe", "validity", "answer", "patch"):
        for point in sorted(metrics["curves"], key=lambda p: positions.index(p["position"])):
            if point["method"] == method:
                groups.setdefault((method, point["position"]), []).append(point)
    figure, panels = drawing.panels(len(groups), height=2.3, sharex=True, sharey=True)
    for axes, ((method, position), points) in zip(panels, groups.items(), strict=True):
        singles = [point for point in points if point["layer"] == point["last_layer"]]
        for colour, (name, title) in zip(drawing.COLOURS, _RATES.items(), strict=False):
            if method == "patch" and name == "broken_accepted":
                continue
            layers, rates = ([point[key] for point in singles] for key in ("layer", name))
            axes.plot(layers, rates, color=colour, label=title, linewidth=1, **_MARKERS[name])
            for band in (point for point in points if point not in singles):
                ends = [band["layer"], band["last_layer"]]
                axes.plot(ends, [band[name]] * 2, color=colour, linewidth=4, alpha=0.2)
        if (method, position) == ("probe", metrics["position"]):
            axes.axvspan(
                metrics["layer"] - 0.5, metrics["last_layer"] + 0.5, color="#eeeeee", zorder=0
            )
        axes.set(title=f"{_short(points[0])}: {position}", ylim=(-5, 105))
        axes.tick_params(labelbottom=True)
        drawing.layer_axis(axes)
    figure.supylabel("% of verdicts changed", size="medium")
    drawing.legend_below(figure)
    return figure
