"""Across checkpoints: where existence is represented, how strongly, and whether it is used."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from darapti.probing.records import HEADLINE, ContrastResult
from darapti.reporting import directions, existence_chart, learning, probe_charts, probes
from darapti.reporting.checkpoints import Checkpoint
from darapti.reporting.existence_chart import SWAPS, Between
from darapti.reporting.sections import UNTESTED, Chart, Data, Section, Table, estimate, number

_SIZES = "Sizes and detection limits are gaps between the classes, over the activations' spread."


def section(data: Data) -> Section | None:
    everyone = (Checkpoint.of(run, HEADLINE, data["causal"]) for run in data["runs"])
    probed = [(c, c.result) for c in everyone if c.result and not c.result.get("own")]
    if not any("curves" in result for _, result in probed):
        return None
    checkpoints = [checkpoint for checkpoint, _ in probed]
    pairs = _pairs(checkpoints, data)
    caption = (
        "Whether the subject exists, by layer, on held-out schemas and terms. Left: how often a "
        "probe scores the real link above its hardest foil; ½ is chance. Middle: a direction "
        "counts only if no foil has half of its signal. Right: the interchange test. A direction "
        "is used when swapping it rescues and removes verdicts, and broken chains stay invalid."
    )
    if pairs:
        caption += (
            " Bottom: pairs of related checkpoints, by their numbers; the last panel adds their "
            "mean difference to the first, to see if its import effect becomes the second's."
        )
    if any(checkpoint.learning for checkpoint in checkpoints):
        caption += f" {learning.MEANING}"
    parts: list[Table | Chart] = [
        Chart("existence", caption, partial(existence_chart.figure, checkpoints, pairs)),
        Table("existence", _SIZES, [_row(*entry) for entry in probed]),
    ]
    finding = " ".join(_sentence(*entry) for entry in probed)
    return Section("Is existence represented, and is it used?", [finding], parts)


def _pairs(checkpoints: Sequence[Checkpoint], data: Data) -> list[Between]:
    compared = data.get("directions") or {}
    results = {c.name: {HEADLINE: c.result} for c in checkpoints if c.result}
    alike = {
        (pair["one"], pair["other"]): directions.likeness(pair, results)
        for pair in compared.get("pairs", ())
        if pair["contrast"] == HEADLINE and {pair["one"], pair["other"]} <= results.keys()
    }
    transfer = {
        (entry["source"], entry["target"]): entry["auroc"]
        for entry in compared.get("transfer", ())
        if entry["contrast"] == HEADLINE
    }
    restored = {
        frozenset((test["manifest"]["revision"], test["manifest"]["source"])): test["metrics"]
        for test in data["causal"]
        if test["manifest"]["kind"] == "transplant"
    }
    pairs = []
    for (i, one), (j, other) in combinations(enumerate(checkpoints, 1), 2):
        names = one.name, other.name
        shift = restored.get(frozenset(c.manifest.get("revision") for c in (one, other)), {})
        if names in alike or shift:
            aurocs = [transfer.get(names), transfer.get(names[::-1])]
            pairs.append(Between(i, j, alike.get(names), aurocs, shift.get("restored")))
    return pairs


def _sentence(checkpoint: Checkpoint, result: ContrastResult) -> str:
    name, test = checkpoint.name, checkpoint.interchange
    if checkpoint.planted is not None:
        name = f"The control, {name}, planted at layer {checkpoint.planted},"
    if result["found"]:
        has = f"{name} represents whether the subject exists, {probe_charts.onset(result)}"
        if not test:
            return f"{has}; whether it uses that was not tested."
        if checkpoint.is_used:
            return f"{has}, and uses it."
        return f"{has}, but is not shown to use it: {test['reason']}."
    used = " Yet its verdicts do follow a swap of the variable." if checkpoint.is_used else ""
    if result["status"] == "cannot tell":
        return f"{name} could not be probed for it: {result['reason']}.{used}"
    limit = f"detection limit {result['detection_limit']:g}"
    share = probes.shared_signal(result)
    shared = f", only a signal of which {share}" if share else ""
    return f"{name} shows no direction for whether the subject exists ({limit}){shared}.{used}"


def _row(checkpoint: Checkpoint, result: ContrastResult) -> Data:
    test, limit = checkpoint.swaps or {}, result.get("detection_limit")
    has_share = result["found"] or ("curves" in result and probes.shared_signal(result))
    return {
        "Checkpoint": checkpoint.label,
        "Direction": result["status"],
        "Layer": f"{result['layer']}, {result['position']}" if result["found"] else "–",
        "AUROC": estimate(result.get("auroc"), result.get("interval"), 2),
        "Largest foil share": number(
            probe_charts.largest_share(result)[1] if has_share else None, 2
        ),
        "Size": f"{result['size']:.2g}" if result["found"] else UNTESTED,
        "Detection limit": f"{limit:g}" if limit and not result["found"] else UNTESTED,
        "Use": f"used, at layer {test['layer']}" if checkpoint.is_used else checkpoint.used,
        **{label.capitalize(): number(test.get(key), 0) for key, (label, _, _) in SWAPS.items()},
    }
