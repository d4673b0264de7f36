"""The report of `trace`."""

from collections.abc import Sequence
from functools import partial

from darapti.reporting import trace_charts
from darapti.reporting.sections import (
    Chart,
    Data,
    Overview,
    Section,
    Table,
    browsable,
    counted,
    estimate,
    number,
)
from darapti.tracing.marking import KINDS
from darapti.tracing.record import Trace
from darapti.tracing.search import OUTCOMES
from darapti.tracing.verdict import SMALL

_CAUSES = {
    "fixed": "Its thinking does not matter: the verdict is fixed before it thinks.",
    "chance": "Its thinking does not matter: the verdict stays open until the model gives it.",
    "swayed": "Its own thinking does not settle the verdict, but a thought put in moves it.",
    None: "These traces cannot tell whether its thinking settles the verdict.",
}
_EMPTINESS = {
    True: "Its thinking settles the verdict, mostly at a sentence about emptiness or existence.",
    False: "Its thinking settles the verdict, but mostly not at a sentence about emptiness or "
    "existence.",
    None: "Its thinking settles the verdict; these traces cannot tell whether thinking about "
    "emptiness is what does so.",
}
_MOVES = {
    "import": "moves the {gap}",
    "readiness": 'moves only the readiness to say "{verdict}"',
    "verdict": "moves the verdict",
    "nothing": "moves nothing",
    None: "cannot tell",
}
_ANSWERS = {True: "Yes", False: "No", None: "Cannot tell"}
_MOST_LISTED = 300


def _shown(figure: Data, *, signed: bool = False) -> str:
    return estimate(figure["value"], figure["interval"], 0, signed=signed)


def _moves(effect: Data, metrics: Data) -> str:
    verdict = "valid" if (effect["accepted"]["value"] or 0) > 0 else "invalid"
    return _MOVES[effect["moves"]].format(gap=metrics["gap"]["name"], verdict=verdict)


def sections(manifest: Data, metrics: Data, traces: Sequence[Trace]) -> list[Section]:
    first = _settling(manifest, metrics, traces)
    if not traces:
        return [first]
    rest = _path(metrics, traces), _thoughts(manifest, metrics), _activations(manifest, metrics)
    return [first, _kinds(manifest, metrics), *filter(None, rest)]


def _overview(manifest: Data, metrics: Data) -> Overview:
    counts, cause = metrics["counts"], metrics["cause"]
    sentence = _EMPTINESS[metrics["emptiness"]] if cause == "reasoning" else _CAUSES[cause]
    if not counts["studied"]:
        sentence = "No trace has both reasoning and a verdict, so there is nothing to study."
    row = {
        "traces": counts["studied"],
        "same again": _shown(metrics["same_again"]),
        "same unthought": _shown(metrics["same_unthought"]),
        "sentence named": sum(trace["deciding"] is not None for trace in metrics["traces"]),
        "about emptiness": _shown(metrics["about_emptiness"]),
    }
    key = {
        "same again": "% of new traces with the verdict",
        "same unthought": "% with it, given no reasoning",
        "about emptiness": "% of deciding sentences",
    }
    return Overview(sentence, [row], key, _cautions(manifest, metrics), "trace")


def _cautions(manifest: Data, metrics: Data) -> list[str]:
    counts, held = metrics["counts"], metrics["label_probability"]
    troubles = {
        "no_reasoning": "had no reasoning (left out)",
        "no_verdict": "gave no verdict (left out)",
        "cut_off": "ran out of tokens (closed there)",
        "unbroken": "lacked sentence breaks",
    }
    had = [f"{counts[name]:,} {words}" for name, words in troubles.items() if counts[name]]
    cautions = [f"Of {counted(counts['traces'], 'trace')}, {', '.join(had)}."] if had else []
    if held is not None and held < 50:
        cautions.append(f"The answer words hold only {held:.0f}% at the cuts: try --lead-in.")
    if 5 * counts["ends_elsewhere"] > counts["studied"]:
        cautions.append(f"{counts['ends_elsewhere']:,} paths end against their reply's verdict.")
    if 5 * counts["samples_forced"] > counts["samples"]:
        cautions.append(f"{counts['samples_forced']:,} continuations gave no verdict until closed.")
    if not manifest["resamples"]:
        cautions.append("With --resamples 0, no deciding sentence is looked for.")
    return cautions


def _settling(manifest: Data, metrics: Data, traces: Sequence[Trace]) -> Section:
    overview, counts = _overview(manifest, metrics), metrics["counts"]
    findings = [" ".join([overview.sentence, *overview.cautions])]
    if not traces:
        return Section("What settles the verdict", findings, overview=overview)
    if manifest["resamples"]:
        findings.append(
            f"A new trace reaches the same verdict in {_shown(metrics['same_again'])} percent of "
            f"samples, and the model with no reasoning in {_shown(metrics['same_unthought'])}. The "
            "reasoning before the verdict is first stated adds "
            f"{_shown(metrics['settled_by_reasoning'], signed=True)} points to the first. An "
            f"effect counts as none when its interval is within {100 * SMALL:.0f} points."
        )
    if metrics["deciding_effect"]["value"] is not None:
        findings.append(
            "On new samples, a sentence that the search put forward raises the verdict by "
            f"{_shown(metrics['deciding_effect'], signed=True)} points on average."
        )
    described = metrics["traces"]
    outcomes = [{"the verdict": OUTCOMES[k], "traces": n} for k, n in metrics["outcomes"].items()]
    # The example is a trace that a sentence settles, on an item that needs import if possible.
    example, about = max(
        zip(traces, described, strict=True),
        key=lambda pair: (
            pair[1]["outcome"] in ("decided", "turned"),
            pair[1]["kind"] == "needs import",
            pair[1]["no_return"] != 0,
        ),
    )
    parts: list[Table | Chart] = [
        Chart(
            "trace",
            'One trace. A sentence is blue if it moves the closed answer towards "valid", and red '
            'towards "invalid".',
            partial(trace_charts.shaded, example, about["deciding"]),
        ),
        Table("outcomes", "What settles each trace's verdict.", outcomes),
        Table(
            "traces",
            "The point of no return is the sentence from which the closed answer stays with the "
            "verdict. The effect, in points, is with the deciding sentence less without."
            + (" metrics.json has the other traces." if len(described) > _MOST_LISTED else ""),
            list(map(_listed, described[:_MOST_LISTED])),
        ),
    ]
    methods = (
        f"The reasoning of {counted(counts['studied'], 'trace')} was closed after each sentence, "
        "and the answer words were scored. Intervals are 95%, over traces."
    )
    if samples := manifest["resamples"]:
        methods += (
            f" The deciding sentence was sought by bisection, with {samples} continuations from "
            "each cut that was tried, and tested with and without it on new, paired samples."
        )
    rows = [_annotated(trace, own) for trace, own in zip(traces, described, strict=True)]
    replies = browsable(rows, lambda row: (row["kind"], OUTCOMES[row["outcome"]]))
    return Section("What settles the verdict", findings, parts, replies, overview, methods)


def _listed(trace: Data) -> Data:
    return {
        "trace": trace["id"],
        "verdict": trace["verdict"],
        "sentences": trace["sentences"],
        "no return": number(trace["no_return"], 0),
        "outcome": trace["outcome"],
        "deciding": number(trace["deciding"], 0),
        "effect": number(trace["effect"], 0, signed=True),
        "sentence": trace["sentence"] or "",
    }


def _annotated(trace: Trace, about: Data) -> Data:
    """Each sentence on a line, after its number and the margin there."""
    lines = [
        f"{'>' if cut == about['deciding'] else ' '}{cut:3} {margin:+6.1f}  {sentence}"
        for cut, (margin, sentence) in enumerate(
            zip(trace.margins, ["", *trace.sentences], strict=True)
        )
    ]
    return {**trace.row, **about, "reply": "\n".join(lines), "forced": trace.forced}


def _kinds(manifest: Data, metrics: Data) -> Section:
    rows = [
        {
            "sentence": KINDS.get(kind["name"], "none of these"),
            "count": kind["sentences"],
            "% of all": number(kind["share"], 0),
            "deciding": kind["deciding"],
            "% of deciding": _shown(kind["deciding_share"]),
        }
        for kind in metrics["kinds"]
    ]
    marker, unmarked = manifest["marker"] or "phrases", metrics["counts"]["unmarked"]
    finding = (
        f"Sentences were marked by {marker}. Is thinking about emptiness what settles most "
        f"verdicts, where existential import is at stake? {_ANSWERS[metrics['emptiness']]}."
    )
    if unmarked:
        finding += f" Phrases stood in for {counted(unmarked, 'answer')} that it did not give."
    table = Table("sentences", "A sentence may be of several kinds.", rows)
    return Section("What the sentences say", [finding], [table])


def _path(metrics: Data, traces: Sequence[Trace]) -> Section:
    gap, kinds = metrics["gap"], [trace["kind"] for trace in metrics["traces"]]
    caption = "The answer when the thinking is closed after each sentence, by kind of item."
    charts = [Chart("paths", caption, partial(trace_charts.paths, traces, kinds))]
    if not (name := gap["name"]):
        finding = "These items have no crossed sets or existence pairs, so no import effect."
        return Section("The verdict along the trace", [finding], charts)
    along = gap["along"]
    grows = {True: "grows", False: "does not grow", None: "is not shown to grow"}[gap["grows"]]
    finding = (
        f"The {name} {grows} along the trace: it is {_shown(along[0], signed=True)} points before "
        f"the thinking and {_shown(along[-1], signed=True)} after it, a change of "
        f"{_shown(gap['growth'], signed=True)}."
    )
    shares = [point["share"] for point in along]
    draw = partial(trace_charts.along, {name: along}, shares, f"{name} (points)", 0)
    charts.append(Chart("import-effect", f"The {name} of the closed answers.", draw))
    return Section("The verdict along the trace", [finding], charts)


def _effects(name: str, caption: str, effects: Sequence[Data], metrics: Data) -> Table:
    gap = metrics["gap"]["name"]
    rows = [
        {
            "edit": effect["name"],
            "traces": effect["traces"],
            '"valid"': _shown(effect["accepted"], signed=True),
            **({gap: _shown(effect["gap"], signed=True)} if gap else {}),
            "overturned": _shown(effect["overturned"], signed=True),
            "finding": _moves(effect, metrics),
        }
        for effect in effects
    ]
    return Table(name, caption, rows)


def _sentence(subject: str, effect: Data, metrics: Data) -> str:
    if effect["moves"] is None:
        return f"These traces cannot tell whether {subject} moves the verdict."
    both = effect["moves"] == "verdict" and metrics["gap"]["name"]
    rest = f"; they cannot tell whether the {both} moves" if both else ""
    return f"In these traces {subject} {_moves(effect, metrics)}{rest}."


def _thoughts(manifest: Data, metrics: Data) -> Section | None:
    if not (effects := metrics["thoughts"]):
        return None
    if manifest["edit"] == "remove":
        subjects, control = ["removing the sentence"], "the sentence left in"
    else:
        texts = (next(iter(manifest["thoughts"][e["name"]].values())) for e in effects)
        subjects, control = [f'"{text}"' for text in texts], "a neutral sentence of its length"
    finding = " ".join(_sentence(s, e, metrics) for s, e in zip(subjects, effects, strict=True))
    caption = (
        f"Changes in points, beside {control} (--edit {manifest['edit']} --at {manifest['at']})."
    )
    methods = f"Each edit of a trace was compared with {control}, on the same random numbers."
    table = _effects("thoughts", caption, effects, metrics)
    return Section("A thought put in", [finding], [table], methods=methods)


def _activations(manifest: Data, metrics: Data) -> Section | None:
    if "direction" not in manifest:
        return None
    named = f"`{manifest['contrast']}` at {manifest['site']}"
    along, parts = metrics["reading"]["along"], list[Table | Chart]()
    better = [f"{point['share']}%" for point in along if point["beats_text"]]
    if not along:
        finding = "No two items differ only in whether the subject exists, so nothing was read."
    elif better:
        finding = f"{named} reads the subject's existence better than the text does, at "
        finding += f"{', '.join(better)} of the trace."
    else:
        finding = f"{named} is not shown to read the subject's existence better than the text does."
    findings = [finding if manifest["found"] else f"{finding} Its probe did not find it."]
    if along:
        series = {name: [point[name] for point in along] for name in ("direction", "text")}
        shares = [point["share"] for point in along]
        draw = partial(trace_charts.along, series, shares, "pairs in order (%)", 50)
        caption = f"{counted(metrics['reading']['pairs'], 'pair')}, read at sentences' last tokens."
        parts.append(Chart("reading", caption, draw))
    if effects := metrics["steering"]:
        subjects = "steering it while the model thinks", "a random direction"
        findings.append(
            " ".join(_sentence(s, e, metrics) for s, e in zip(subjects, effects, strict=True))
        )
        caption = f"Changes in points: dose {manifest['dose']:g} added, less the same removed."
        parts.append(_effects("steering", caption, effects, metrics))
    return Section("Activations", findings, parts)
