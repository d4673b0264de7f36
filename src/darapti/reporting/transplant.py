"""The report of the difference between two checkpoints."""

from functools import partial

from matplotlib.figure import Figure

from darapti.causal.interchange.restoring import RESTORED
from darapti.reporting import drawing, methods, support
from darapti.reporting.sections import Chart, Data, Overview, Section, Table, estimate, number

_WAYS = {"one-vector": "one vector", "by-role": "a vector for each kind of token"}
_KEY = {
    "import effect (points)": "traditional 0, modern 100",
    "valid accepted": "percent",
    "restored": "percent of the shift",
}


def section(manifest: Data, metrics: Data) -> Section:
    source, target = manifest["source_name"], manifest["target_name"]
    title = f"The difference between {source} and {target}"
    if metrics["answered"] < 50:
        finding = (
            f"{source} and {target} cannot be compared: on the text that {target} gets, the labels "
            "hold under half of the probability. Try --prefill or --answers."
        )
        sentence = f"{source} and {target} could not be compared on existential import."
        overview = Overview(sentence, cautions=[support.FEW_LABELS])
        return Section(title, [finding], overview=overview, methods=methods.transplant(manifest))
    rows = [_row(target, metrics["target"]), _row(source, metrics["source"])]
    rows += [
        _row(f"{target} with {_WAYS[a['way']]} after layer {a['layer']}", a["behaviour"])
        | {"restored": _figure(a["restored"], 0)}
        for a in metrics["attempts"]
    ]
    caption = (
        "On held-out schemas and terms, against the hardest foil, with 95% intervals over schemas."
    )
    parts: list[Table | Chart] = [Table("transplant", caption, rows)]
    if metrics["curves"]:
        caption = "The sweep that chose the layer, in margins, on a few validation items."
        parts.append(Chart("transplant-by-layer", caption, partial(_by_layer, metrics)))
    effects = (
        f"On the same text, the import effect is {_figure(metrics['target']['effect'], 0)} points "
        f"in {target} and {_figure(metrics['source']['effect'], 0)} in {source}."
    )
    return Section(
        title,
        [*_findings(source, target, metrics), effects],
        parts,
        overview=Overview(_sentence(source, target, metrics), rows, _KEY),
        methods=methods.transplant(manifest),
    )


def _sentence(source: str, target: str, metrics: Data) -> str:
    if not metrics["attempts"]:
        return f"{source} and {target} are not shown to differ on existential import."
    verdict = "One vector carries" if metrics["carried"] else "No one vector is shown to carry"
    return f"{verdict} the shift on existential import from {target} to {source}."


def _findings(source: str, target: str, metrics: Data) -> list[str]:
    if not metrics["attempts"]:
        return [
            f"No shift to explain: {source} and {target} are not shown to differ in import effect."
        ]
    first, *others = metrics["attempts"]
    only = " The shift is in the margins alone." if metrics["measures"] == ["margins"] else ""
    added = (
        f"Adding the mean difference of their activations after layer {first['layer']} restores "
        f"{_figure(first['restored'], 0)} percent of the change in the import effect.{only}"
    )
    if first["carries"]:
        return [f"One vector carries the shift from {target} to {source}. {added}"]
    if (first["restored"]["value"] or 0) >= RESTORED and (first["mended"] or 0) < 50:
        added += f" But it does not bring the verdicts near those of {source}."
    by_role = [
        f"With {_WAYS[other['way']]}, after layer {other['layer']}, it is "
        f"{_figure(other['restored'], 0)} percent."
        for other in others
    ]
    return [
        " ".join(
            [
                f"No one vector is shown to carry the shift from {target} to {source}.",
                added,
                *by_role,
            ]
        ),
        "That does not show that the logic was newly built. `patch --source` names the blocks that "
        "matter, and `finetune` says how many steps a checkpoint needs to learn modern logic.",
    ]


def _figure(figure: Data, digits: int) -> str:
    return estimate(figure["value"], figure["interval"], digits)


def _row(name: str, behaviour: Data) -> dict[str, str]:
    return {
        "model": name,
        "import effect (points)": _figure(behaviour["effect"], 0),
        "in margins (nats)": _figure(behaviour["margin_effect"], 1),
        "valid accepted": number(behaviour["accepts_valid"], 0),
        "restored": number(None),
    }


def _by_layer(metrics: Data) -> Figure:
    figure, (axes,) = drawing.panels(1)
    for colour, (way, title) in zip(drawing.COLOURS, _WAYS.items(), strict=False):
        if points := [point for point in metrics["curves"] if point["way"] == way]:
            restored = drawing.floats([point["restored"] for point in points])
            axes.plot([p["layer"] for p in points], restored, ".-", color=colour, label=title)
    axes.axhline(RESTORED, color=drawing.GREY, linestyle=":", label=f"{RESTORED}%")
    axes.set_ylabel("% of the shift restored")
    drawing.layer_axis(axes)
    drawing.legend_below(figure)
    return figure
