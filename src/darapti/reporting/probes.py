"""What a run's probes show."""

from functools import partial
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from darapti.asking.traces import STEPS
from darapti.behaviour.metrics import KINDS
from darapti.reporting import drawing
from darapti.reporting.drawing import COLOURS, GREY, floats, layer_axis, legend_below, panels
from darapti.reporting.sections import Chart, Data, Section, Table, counted, estimate, number

_ESTIMATORS = ("mean-difference", "logistic")
_MEANINGS = {
    "existence": "an existential-import direction, which tracks whether the needed term exists",
    "needs-import": "a direction that sets apart the arguments that import would save",
    "stance": "a direction for which logic it is told to apply",
    "verdict": "a direction for its own verdict on contested forms",
}


def scanned(probes: Data) -> dict[str, Data]:
    return {name: result for name, result in probes["contrasts"].items() if "curves" in result}


def place_of(result: Data) -> str:
    head = "" if result["head"] is None else f" head {result['head']}"
    return f"{result['site']}{head} at the {result['position']} token"


def findings(name: str, probes: Data) -> list[str]:
    found, absent = [], []
    for contrast, result in probes["contrasts"].items():
        if result["status"] == "cannot tell":
            found += [f"For `{contrast}` it cannot tell: {result['reason']}."] * (
                contrast != "paper"
            )
        elif result["status"] == "none found":
            absent.append(f"`{contrast}` (AUROC {number(result['auroc'], 2)}; {result['reason']})")
        elif result["found"]:
            found.append(_found(name, contrast, result))
    if absent:
        found.append(f"No direction was found in {name} for {' or '.join(absent)}.")
    if (existence := scanned(probes).get("existence")) and len(decoyed := _decoyed(existence)):
        found.append(
            f"At {counted(len(decoyed), 'place')}, an `existence` probe beats the null (AUROC up "
            f"to {number(decoyed.best.max(), 2)}) but also fires on controls that no premise can "
            "make valid. It reads the wording there, and does not count."
        )
    if (paper := scanned(probes).get("paper")) and paper["auroc"] > 0.7:
        found.append(
            f"The `paper` contrast reaches AUROC {number(paper['auroc'], 2)}, which is no "
            f"evidence: {paper['reason']}."
        )
    if settled := _settled(scanned(probes).get("verdict")):
        found.append(settled)
    return found


def _found(name: str, contrast: str, result: Data) -> str:
    meaning = _MEANINGS.get(contrast, "a direction")
    text = (
        f"Found in {name}: {meaning} (`{contrast}`). It is best at {place_of(result)}, with AUROC "
        f"{estimate(result['auroc'], result['interval'], 2)} and p = {result['p']:.3f}, and it "
        f"appears from layer {_onset(result)}."
    )
    if (first := result["decodable"]["layer"]) < result["onset"]["layer"]:
        text += f" The contrast can be read from layer {first}, but there it also fires on decoys."
    rivals = result["rivals"]
    if cosines := {rival: c for rival, c in rivals["cosines"].items() if c is not None}:
        nearest = max(cosines, key=lambda rival: abs(cosines[rival]))
        text += (
            f" Its cosine with the {nearest} direction is {number(cosines[nearest], 2)}; without "
            f"the rival directions the AUROC is {number(rivals['auroc_without'], 2)}."
        )
    if contrast == "needs-import":
        text += _mere_validity(result.get("valid_level"))
    return text


def _mere_validity(level: float | None) -> str:
    """The 9 against the controls is also valid against invalid, in traditional logic."""
    caution = "it may mark only what follows in traditional logic, and is no evidence of import"
    if level is None:
        return f" But {caution}."
    where = (
        "with the controls at 0 and the contested forms at 1, the forms valid in both logics lie "
        f"at {number(level, 2)} along it"
    )
    return f" But {where}, so {caution}." if level >= 0.5 else f" And {where}."


def _onset(result: Data) -> str:
    if "onset" not in result:
        return "–"
    low, high = ("none" if bound is None else bound for bound in result["onset"]["interval"])
    return f"{result['onset']['layer']} [{low}, {high}]"


def _curves(result: Data) -> Any:
    curves = pd.DataFrame(result["curves"])
    kinds = curves.site.str.split(".").str[-1].str.removeprefix("hook_")
    return curves.assign(kind=kinds, best=curves[list(_ESTIMATORS)].max(axis=1))


def _decoyed(result: Data) -> Any:
    curves = _curves(result)
    return curves[curves.barred & (curves.best > result.get("threshold", 1))]


def _by_step(result: Data) -> Any:
    """For each step of thinking, the test AUROC of the layer that the choosing triplets favour."""
    curves = _curves(result).sort_values("choose").groupby("position").last()
    return curves.reindex([step for step in STEPS if step in curves.index]).best


def _settled(result: Data | None) -> str | None:
    if not result or not result.get("text") or result["status"] == "cannot tell":
        return None
    steps = _by_step(result)
    if (above := steps[steps > result["threshold"]]).empty:
        return "At no step of the thinking can its verdict be read above the null."
    step = above.index[0]
    return (
        f"Its verdict can first be read above the null at {step} (AUROC {number(above[step], 2)}, "
        f"against {number(result['text'][step], 2)} from the text so far)."
    )


def chosen_curve(result: Data) -> Any:
    """By layer, at the position, kind of site and head that were chosen."""
    curves = _curves(result)
    same = curves.site.str.endswith(result["site"].split(".")[-1])
    same &= curves["head"].fillna(-1) == (-1 if result["head"] is None else result["head"])
    return curves[same & (curves.position == result["position"])]


def section(name: str, probes: Data) -> Section:
    results = scanned(probes)
    parts: list[Table | Chart] = [
        Table(
            "probes",
            "Each contrast at the site chosen on other triplets, with terms and forms held out. To "
            "be found it must beat the family-wise null, the surface baseline (on the pairs that "
            "it gets wrong, if it is too good to beat) and random weights.",
            [_row(contrast, result) for contrast, result in probes["contrasts"].items()],
        )
    ]
    if results:
        caption = "Test AUROC by layer at the chosen position, beside what it has to beat."
        parts.append(Chart("layers", caption, partial(_layers, results)))
    if any(len(result["curves"]) > len(chosen_curve(result)) for result in results.values()):
        caption = (
            "Test AUROC by layer and position: the better estimator, and the best head. A cross "
            "marks a probe that beats the null but also fires on decoys."
        )
        parts.append(Chart("positions", caption, partial(_maps, results)))
    if thinking := {contrast: result for contrast, result in results.items() if result.get("text")}:
        caption = "How well each contrast can be read as the thinking goes on."
        parts.append(Chart("thinking", caption, partial(_thinking, thinking)))
    found = {contrast: result for contrast, result in results.items() if result["found"]}
    parts += [
        Table(
            "rivals",
            "Cosine of each found direction with its rivals, and what is left without them.",
            [_rival_row(contrast, result["rivals"]) for contrast, result in found.items()],
        ),
        Table(
            "transfer",
            "AUROC of each found direction when fitted on one subset and tested on another.",
            [
                {"Contrast": contrast, "Across": entry["axis"], "Fitted on": entry["source"]}
                | {"Tested on": entry["target"], "AUROC": number(entry["auroc"], 2)}
                for contrast, result in found.items()
                for entry in result["transfer"]
            ],
        ),
    ]
    if len(probes.get("lens", ())) > 1 and pd.DataFrame(probes["lens"]).notna().all(axis=None):
        caption = "The logit lens: the mean margin of the labels' first tokens, read at each layer."
        parts.append(Chart("lens", caption, partial(_lens, probes["lens"])))
    return Section(f"{name}: directions", findings(name, probes), parts)


def _row(contrast: str, result: Data) -> Data:
    return {
        "Contrast": contrast,
        "Result": result["status"],
        "Layer": result.get("layer", "–"),
        "Position": result.get("position", "–"),
        "AUROC": estimate(result.get("auroc"), result.get("interval"), 2),
        "Null": number(result.get("threshold"), 2),
        "p": number(result.get("p"), 3),
        "Surface": number(result.get("surface_auroc"), 2),
        "Where surface fails": number(result.get("hard_auroc"), 2),
        "Random weights": number(result.get("random_auroc"), 2),
        "Same mood": number(result.get("matched_auroc"), 2),
        "Decoy effect": number(result.get("decoy_effect"), 2),
        "Onset": _onset(result),
    }


def _rival_row(contrast: str, rivals: Data) -> Data:
    return {
        "Contrast": contrast,
        **{
            rival.capitalize(): number(rivals["cosines"].get(rival), 2)
            for rival in ("validity", "emptiness", "answer")
        },
        "Norm left": number(rivals["norm_left"], 2),
        "AUROC without": number(rivals["auroc_without"], 2),
    }


def _layers(results: Data) -> Figure:
    figure, axes = panels(len(results), height=3.3, sharey=True)
    for ax, (contrast, result) in zip(axes, results.items(), strict=True):
        curve = chosen_curve(result)
        for estimator, colour, marker in zip(_ESTIMATORS, COLOURS, "os", strict=False):
            ax.plot(
                curve.layer, curve[estimator], color=colour, marker=marker, ms=2.5, label=estimator
            )
        ax.plot(curve.layer, curve.random, color=GREY, label="random weights")
        ax.axhline(result["surface_auroc"], color=COLOURS[2], ls="-.", label="surface baseline")
        if len(decoyed := _decoyed(result).merge(curve)):
            ax.plot(decoyed.layer, decoyed.best, "x", color="black", label="fires on decoys")
        if "threshold" in result:
            ax.axhline(result["threshold"], color="black", ls="--", lw=1, label="null threshold")
        ax.set(title=f"{contrast}: {result['status']}\n{result['position']} token", ylim=(0, 1.03))
        layer_axis(ax)
    axes[0].set_ylabel("AUROC")
    legend_below(figure, 6)
    return figure


def _maps(results: Data) -> Figure:
    grids = {}
    for contrast, result in results.items():
        for kind, curves in _curves(result).groupby("kind", sort=False):
            grid = curves.pivot_table("best", "position", "layer", "max", sort=False)
            title = f"{contrast} ({result['status']}), {kind}"
            grids[title] = grid, _decoyed(result).query("kind == @kind")
    height = 1 + 0.22 * max(len(grid) for grid, _ in grids.values())
    figure, axes = panels(len(grids), columns=2, height=height)
    for ax, (title, (grid, decoyed)) in zip(axes, grids.items(), strict=True):
        image = drawing.layer_map(ax, grid, 0, 1)
        ax.plot(decoyed.layer, grid.index.get_indexer(decoyed.position), "x", color="white", ms=4)
        ax.set_title(title)
    figure.colorbar(image, ax=axes, label="AUROC")
    return figure


def _thinking(results: Data) -> Figure:
    figure, axes = panels(len(results), height=3.6, sharey=True)
    for ax, (contrast, result) in zip(axes, results.items(), strict=True):
        steps = _by_step(result)
        ax.plot(steps.index, steps, "o-", color=COLOURS[0], label="activations")
        text = floats([result["text"][step] for step in steps.index])
        ax.plot(steps.index, text, "s-", color=COLOURS[1], label="the text so far")
        ax.axhline(result["threshold"], color="black", ls="--", lw=1, label="null threshold")
        ax.set_xticks(range(len(steps)), steps.index, rotation=35, ha="right")
        ax.set(title=f"{contrast}: {result['status']}", ylim=(0, 1.03))
    axes[0].set_ylabel("AUROC")
    legend_below(figure)
    return figure


def _lens(lens: list[Data]) -> Figure:
    figure, (ax,) = panels(1)
    table = pd.DataFrame(lens)
    kinds = [kind for kind in ("valid", "contested", "control", "right", "wrong") if kind in table]
    for kind, colour in drawing.coloured(kinds).items():
        style = "--" if kind in ("right", "wrong") else "-"
        ax.plot(table.layer, table[kind], style, color=colour, label=KINDS[kind])
    ax.axhline(0, color=GREY, lw=0.5)
    ax.set_ylabel("margin (valid - invalid)")
    layer_axis(ax)
    legend_below(figure, 3)
    return figure
