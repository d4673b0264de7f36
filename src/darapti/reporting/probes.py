"""What a run's probes show, in words and tables."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import isfinite

from darapti.asking.answering import ENOUGH
from darapti.probing.places import Place
from darapti.probing.records import (
    MOST_SHARE,
    ContrastResult,
    Probes,
    Rivals,
    chosen_place,
    scanned,
)
from darapti.reporting import methods, probe_charts
from darapti.reporting.sections import (
    Chart,
    Data,
    Section,
    Table,
    counted,
    estimate,
    filled,
    number,
)

_MEANINGS = {
    "existence": "a direction for whether the needed premise is given",
    "needs-import": "a direction that sets apart the arguments that import would save",
    "stance": "a direction for which logic it is told to apply",
    "verdict": "a direction for its own verdict on the forms that need import",
}
_LIMITS = {
    "existence": "Here the needed premise also makes the argument valid, so this may be validity.",
    "stance": "That shows what the instruction does, and not which logic it follows unprompted.",
    "verdict": "That shows where the answer is settled, and not why.",
}


def findings(name: str, probes: Probes) -> list[str]:
    """The headline first, and then a paragraph for each other contrast that has something."""
    texts, absent, untold = [], [], []
    for contrast, result in probes["contrasts"].items():
        built_in = None if result.get("own") else contrast
        if result["status"] == "cannot tell" and built_in != "paper":
            untold.append(f"For `{contrast}` it cannot tell: {result['reason']}.")
        elif "foil_shares" in result:
            texts.append(headline(name, result))
        elif result["found"]:
            texts.append(_found(name, contrast, result))
        elif result["status"] == "none found":
            auroc = estimate(result["auroc"], result["interval"], 2)
            absent.append(f"`{contrast}` (AUROC {auroc}; {result['reason']}{_limit(result)})")
    if absent:
        texts.append(f"No direction was found in {name} for {' or '.join(absent)}.")
    results = {contrast: r for contrast, r in scanned(probes).items() if not r.get("own")}
    if "existence" in results and len(decoyed := probe_charts.decoyed(results["existence"])):
        texts.append(
            f"At {counted(len(decoyed), 'place')}, an `existence` probe beats the null (AUROC up "
            f"to {number(decoyed.best.max(), 2)}) but also fires on controls that no premise can "
            "make valid. It reads the wording there, and does not count."
        )
    if (paper := results.get("paper")) and paper["auroc"] > 0.7:
        texts.append(
            f"The `paper` contrast reaches AUROC {number(paper['auroc'], 2)}, which is no "
            f"evidence: {paper['reason']}."
        )
    if "verdict" in results and (settled := _settled(results["verdict"])):
        texts.append(settled)
    return texts + untold


def headline(name: str, result: ContrastResult) -> str:
    foil, share = probe_charts.largest_share(result)
    held_out = f"{result['schemas']} held-out schemas"
    if result["found"]:
        return (
            f"{name} represents whether the subject exists. The direction is there "
            f"{probe_charts.onset(result)}, and is taken at {chosen_place(result)}. On "
            f"{held_out} it beats every foil (p = {result['p']:.3f}), and the largest, {foil}, "
            f"has {number(share, 2)} of its signal."
        )
    if shared := shared_signal(result):
        why = (
            f"On {held_out} there is a signal, of which {shared}. In a foil nothing makes the "
            "subject exist, so each must be shown to have under a half"
        )
    elif result["checks"]["null"] and result["checks"]["foil shares"]:
        why = "A probe beats every foil on broken chains, but it does not hold on intact ones"
    elif result["checks"]["null"]:
        why = f"On {held_out}, the foils' shares are not shown to be under a half"
    else:
        why = f"On {held_out}, no probe beats every foil (p = {result['p']:.2f})"
    return (
        f"No direction for whether the subject exists was found in {name}. {why}. A gap of "
        f"{result['detection_limit']:g} times the activations' spread would have been found."
    )


def shared_signal(result: ContrastResult) -> str | None:
    """If there is a signal and a foil's share is why it fails, that foil and how much it has."""
    curve = next(c for c in result["curves"] if Place.of(c) == chosen_place(result))
    foil, share = probe_charts.largest_share(result)
    is_shared = curve["share"] is not None and not result["checks"]["foil shares"]
    if not (probe_charts.has_signal(result) and is_shared and isfinite(share)):
        return None
    loosest, bound = max(result["foil_bounds"].items(), key=lambda entry: entry[1] or 0)
    if share < MOST_SHARE <= (bound or 0):
        own = number(result["foil_shares"][loosest], 2)
        return f"the {loosest} foil has {own} (95% bound {number(bound, 2)})"
    return f"the {foil} foil has {number(share, 2)}"


def _limit(result: ContrastResult) -> str:
    limit = result.get("detection_limit")
    return f"; detection limit {limit:g}" if limit else ""


def _found(name: str, contrast: str, result: ContrastResult) -> str:
    own = result.get("own")
    meaning = "a direction" if own else _MEANINGS.get(contrast, "a direction")
    text = (
        f"Found in {name}: {meaning} (`{contrast}`). It is best at {chosen_place(result)}, with "
        f"AUROC {estimate(result['auroc'], result['interval'], 2)} and p = {result['p']:.3f}, and "
        f"it appears {_onset(result)}."
    )
    if own:
        return f"{text} The text alone gives {number(result['surface_auroc'], 2)}."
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
        return text + _mere_validity(result.get("valid_level"))
    return f"{text} {_LIMITS[contrast]}" if contrast in _LIMITS else text


def _mere_validity(level: float | None) -> str:
    """Against the controls, the forms that need import are also the valid ones, traditionally."""
    caution = "it may mark only what follows in traditional logic, and is no evidence of import"
    if level is None:
        return f" But {caution}."
    where = (
        "with the controls at 0 and the forms that need import at 1, the forms valid in both "
        f"logics lie at {number(level, 2)} along it"
    )
    return f" But {where}, so {caution}." if level >= 0.5 else f" And {where}."


def _onset(result: ContrastResult) -> str:
    if "onset" not in result:
        return "–"
    bounds = ", ".join("none" if at is None else str(at) for at in result["onset"]["interval"])
    return probe_charts.onset(result) + (f" [{bounds}]" if bounds else "")


def _settled(result: ContrastResult) -> str | None:
    if not result.get("text") or result["status"] == "cannot tell":
        return None
    steps = probe_charts.by_step(result)
    if (above := steps[steps > result["threshold"]]).empty:
        return "At no step of the thinking can its verdict be read above the null."
    step = above.index[0]
    return (
        f"Its verdict can first be read above the null at {step} (AUROC {number(above[step], 2)}, "
        f"against {number(result['text'][step], 2)} from the text so far)."
    )


def section(name: str, probes: Probes, rows: Sequence[Data] = ()) -> Section:
    results = scanned(probes)
    paired = {contrast: r for contrast, r in results.items() if "foil_shares" not in r}
    parts: list[Table | Chart] = []
    for result in (result for result in results.values() if "foil_shares" in result):
        caption = (
            "First: how often the real link beats its hardest foil on held-out schemas and terms; "
            "a dot marks a direction that is found. Second: each foil's share of the real link's "
            "signal, with a line up to its 95% bound. All must lie under a half."
        )
        parts.append(Chart("subject-exists", caption, partial(probe_charts.headline, result)))
        caption = "`subject-exists` against each foil, at places chosen without the sets tested."
        parts.append(Table("foils", caption, _foil_rows(result)))
    lines = [_row(contrast, result) for contrast, result in probes["contrasts"].items()]
    parts.append(Table("probes", _table_caption(probes), filled(lines)))
    parts += _charts(paired)
    parts += _found_tables({contrast: r for contrast, r in paired.items() if r["found"]})
    # The lens reads the labels, so it is drawn only if the model would mostly have said them.
    said = sum(row.get("label_probability", 0) >= ENOUGH for row in rows)
    margins = probes.get("lens", []) if said > len(rows) / 2 else []
    if len(margins) > 1 and all(None not in layer.values() for layer in margins):
        caption = "The logit lens: the mean margin of the labels' first tokens, read at each layer."
        parts.append(Chart("lens", caption, partial(probe_charts.lens, margins)))
    return Section(
        f"{name}: directions", findings(name, probes), parts, methods=methods.probing(probes)
    )


def _table_caption(probes: Probes) -> str:
    if "asked" not in probes:
        return (
            "Each contrast at one chosen site. That site was chosen on the forms that test it, so "
            "these AUROCs are too high. Probe again for unbiased ones."
        )
    asked, number_shown = probes["asked"], probes["analysis"]
    earlier = " The earlier ones are in `analyses/`." if number_shown > 1 else ""
    return (
        "Each contrast on held-out items, at places chosen without them. The detection limit is "
        "the least gap between the classes that would have been found, over the activations' "
        f"spread. This is analysis {number_shown} of the run, on {asked['items']:,} items in "
        f"{asked['groups']:,} groups.{earlier}"
    )


def _charts(results: Mapping[str, ContrastResult]) -> list[Chart]:
    charts = []
    if results:
        caption = "Held-out AUROC by layer at the chosen position, beside what it has to beat."
        charts.append(Chart("layers", caption, partial(probe_charts.layers, results)))
    if any(len(r["curves"]) > len(probe_charts.chosen_curve(r)) for r in results.values()):
        caption = (
            "Held-out AUROC by layer and position: the better estimator, and the best head. A "
            "cross marks a probe that beats the null but also fires on decoys."
        )
        charts.append(Chart("positions", caption, partial(probe_charts.maps, results)))
    if thinking := {contrast: result for contrast, result in results.items() if result.get("text")}:
        caption = "How well each contrast can be read as the thinking goes on."
        charts.append(Chart("thinking", caption, partial(probe_charts.thinking, thinking)))
    return charts


def _found_tables(found: Mapping[str, ContrastResult]) -> list[Table]:
    rivals = [_rival_row(contrast, result["rivals"]) for contrast, result in found.items()]
    transfers = [
        {"Contrast": contrast, "Across": entry["axis"], "Fitted on": entry["source"]}
        | {"Tested on": entry["target"], "AUROC": number(entry["auroc"], 2)}
        for contrast, result in found.items()
        for entry in result["transfer"]
    ]
    overlap = "Cosine of each found direction with its rivals, and what is left without them."
    subsets = "AUROC of each found direction when fitted on one subset and tested on another."
    return [
        Table("rivals", overlap, filled(rivals)),
        Table("transfer", subsets, transfers),
    ]


def _foil_rows(result: ContrastResult) -> list[Data]:
    return [
        {
            "Foil": foil,
            "Real link wins": number(wins, 2),
            "Share": number(None if bound is None else result["foil_shares"][foil], 2),
            "At most": number(bound, 2),
        }
        for foil, wins in result["foil_wins"].items()
        for bound in [result["foil_bounds"][foil]]
    ]


def _row(contrast: str, result: ContrastResult) -> Data:
    limit = result.get("detection_limit")
    return {
        "Contrast": contrast,
        "Result": result["status"],
        "Layer": result.get("layer", "–"),
        "Position": result.get("position", "–"),
        "AUROC": estimate(result.get("auroc"), result.get("interval"), 2),
        "Null": number(result.get("threshold"), 2),
        "p": number(result.get("p"), 3),
        "Text alone": number(result.get("surface_auroc"), 2),
        "Where text fails": number(result.get("hard_auroc"), 2),
        "Random weights": number(result.get("random_auroc"), 2),
        "Same mood": number(result.get("matched_auroc"), 2),
        "Decoy effect": number(result.get("decoy_effect"), 2),
        "Onset": _onset(result).removeprefix("from layer "),
        "Detection limit": f"{limit:g}" if limit else "–",
    }


def _rival_row(contrast: str, rivals: Rivals) -> Data:
    return {
        "Contrast": contrast,
        **{
            rival.capitalize(): number(rivals["cosines"].get(rival), 2)
            for rival in ("validity", "emptiness", "answer")
        },
        "Norm left": number(rivals["norm_left"], 2),
        "AUROC without": number(rivals["auroc_without"], 2),
    }
