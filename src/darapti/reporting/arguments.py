"""What a model's answers on a file of arguments show."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.resources import files

from darapti.arguments.metrics import VIEWS
from darapti.asking.answering import ENOUGH
from darapti.logic.notations import losses
from darapti.logic.sef import CATEGORIES
from darapti.reporting import argument_charts
from darapti.reporting.argument_charts import ROWS, Named
from darapti.reporting.sections import (
    UNTESTED,
    Chart,
    Data,
    Overview,
    Section,
    Table,
    browsable,
    counted,
    estimate,
    filled,
    number,
    some,
)
from darapti.reporting.support import FEW_LABELS
from darapti.resampling import excludes_zero

_LEAST_STORIES = 10


def section(runs: Sequence[Data], changes: Sequence[Data], rows: Sequence[Data] = ()) -> Section:
    """Each run has its `name`, `manifest`, `metrics` and `details`."""
    named = [
        (_label(run, found, alone=len(runs) == 1), found)
        for run in runs
        for found in run["metrics"]["conditions"]
    ]
    said = [(label, found) for label, found in named if not _unsaid(found)]
    scored = [(label, found) for label, found in said if found["all"]]
    trained = [run for run in runs if "training" in run["manifest"]]
    parts: list[Table | Chart] = [
        *([Chart("f1", _F1_CAPTION, partial(argument_charts.scores, scored))] if scored else []),
        Table("scores", _SCORES_CAPTION, list(_scores(scored))),
        Table("changes", _CHANGES_CAPTION, list(_changes(runs, changes)) if said == named else []),
        Table("published", _PUBLISHED_CAPTION, list(_published(trained))),
        Table("accuracy", "Accuracy by label and by SEF category (rows).", list(_accuracy(scored))),
        *(
            [Chart("confusion", _CONFUSION_CAPTION, partial(argument_charts.confusion, scored))]
            if scored
            else []
        ),
        Table("belief-bias", _BELIEF_CAPTION, list(_belief_bias(scored))),
        Table("logics", _LOGICS_CAPTION, list(_logics(said))),
        Table("cost", "Means for one argument. Time leaves out loading.", list(_cost(named))),
        *(
            [Chart("epochs", _EPOCHS_CAPTION, partial(argument_charts.epochs, trained))]
            if trained
            else []
        ),
        Table("inputs", _INPUTS_CAPTION, list(_inputs(trained))),
        Table("left-out", "Rows that were not asked, and why.", _left_out(runs)),
    ]
    findings = [_finding(label, found, len(scored)) for label, found in named]
    findings += filter(None, map(_caveats, runs))
    tested = [row for row in rows if row.get("split", "test") == "test"]
    overview = _overview(runs, named, len(scored))
    return Section("Arguments", findings, parts, browsable(tested, _place), overview)


def _beats_chance(found: Data, tests: int) -> bool | None:
    """None if there is too little to tell."""
    every = found["all"]
    if _unsaid(found) or not every or every["stories"] < _LEAST_STORIES:
        return None
    interval = every["intervals"]["above_chance"]
    return every["above_chance"] > 0 and excludes_zero(interval, every["stories"], tests)


def _overview(runs: Sequence[Data], named: Named, tests: int) -> Overview:
    rows, beats = [], [_beats_chance(found, tests) for _, found in named]
    for (label, found), beaten in zip(named, beats, strict=True):
        every, said = found["all"], not _unsaid(found)
        task = {True: "yes", False: "not shown", None: "cannot tell"}[beaten]
        rows.append(
            {
                "Condition": label,
                "Does the task": task if said else "no verdicts",
                "Macro F1": _figure(every, "macro_f1") if said and every else UNTESTED,
                "Chance": number(every["chance_f1"], 3) if said and every else UNTESTED,
                "Commonest answer": max(found["answers"], key=found["answers"].get)
                if said and found["answers"]
                else UNTESTED,
            }
        )
    who = runs[0]["name"] if len(runs) == 1 else "The models"
    above, labels = beats.count(True), "True, False or Unknown"
    if all(_unsaid(found) for _, found in named):
        sentence = f"{who} gave no verdicts, so there is no finding."
    elif all(beaten is None for beaten in beats):
        sentence = f"{who} labelled arguments {labels}, too few of them to test against chance."
    else:
        where = f" in {above or 'any'} of {len(named)} conditions" if len(named) > 1 else ""
        verb = "labelled" if above else "could not be shown to label"
        sentence = f"{who} {verb} the arguments {labels} better than chance{where}."
    unsaid = [label for label, found in named if _unsaid(found)]
    cautions = [f"No verdicts for {some(unsaid, 'conditions')}. {FEW_LABELS}"] if unsaid else []
    if left_out := len(_left_out(runs)):
        cautions.append(f"{counted(left_out, 'row')} had to be left out.")
    if any(part["cut"] for run in runs for part in run["details"].get("splits", {}).values()):
        cautions.append("Some inputs were cut short.")
    if any(run["details"].get("unknown") for run in runs):
        cautions.append("Some inputs hold symbols that the tokenizer does not know.")
    key = {"Does the task": "beats chance", "Chance": "its answers, shuffled"}
    return Overview(sentence, filled(rows), key, cautions, "f1")


def _condition(found: Data) -> str:
    return found["notation"] + (f", scenario {found['scenario']}" if found["scenario"] else "")


def _label(run: Data, found: Data, *, alone: bool) -> str:
    if "training" in run["manifest"]:
        return run["name"]
    return _condition(found) if alone else f"{run['name']}, {_condition(found)}"


def _place(row: Data) -> tuple[str, str]:
    return _condition(row), f"label {row['label']}" if row["label"] else "no label"


def _figure(summary: Data, name: str) -> str:
    return estimate(summary[name], summary["intervals"][name], 3)


def _change(found: Data | None) -> str:
    return estimate(found["change"], found["interval"], 3, signed=True) if found else "–"


def _unsaid(found: Data) -> bool:
    held = found["label_probability"]
    return held is not None and held < ENOUGH


def _finding(label: str, found: Data, tests: int) -> str:
    if _unsaid(found):
        return (
            f"{label}: no finding. The three labels held only "
            f"{number(100 * found['label_probability'])}% of the probability, so they are not "
            "what the model would say. Ask again with `--generate`, or with a `--prefill`."
        )
    answers = ", ".join(f"{count:,} {answer}" for answer, count in found["answers"].items())
    if not (every := found["all"]):
        agreed = [
            f"{round(share['accuracy'] * share['rows']):,} of {share['rows']:,} under {logic} logic"
            for logic, share in found["logics"].items()
            if share["rows"]
        ]
        right = f"It is right on {' and '.join(agreed)}." if agreed else "None could be proved."
        return f"{label}: the answers are {answers}. {right}"
    text = f"{label}: macro F1 {_figure(every, 'macro_f1')} on {counted(every['rows'], 'row')}"
    if (supported := found["supported"]) and supported["rows"] < every["rows"]:
        text += (
            f", and {_figure(supported, 'macro_f1')} on the {supported['rows']:,} whose formulas "
            "support their label"
        )
    chance = f"the {number(every['chance_f1'], 3)} that its answers would score if shuffled"
    stories, allowing = every["stories"], f", allowing for {tests} conditions" * (tests > 1)
    if stories < _LEAST_STORIES:
        text += f". Under {_LEAST_STORIES} stories are too few to tell that from chance."
    elif _beats_chance(found, tests):
        text += f". That is above {chance}{allowing}."
    else:
        text += f". That is not shown to beat {chance}{allowing}; they are {answers}."
    if bias := found["belief_bias"]:
        shown = stories >= _LEAST_STORIES and excludes_zero(bias["gap"]["interval"], stories, tests)
        text += f" The belief-bias gap is {_change(bias['gap'])}{': none is shown' * (not shown)}."
    return text


def _caveats(run: Data) -> str:
    details, found = run["details"], []
    way = (run["manifest"].get("answering") or {}).get("en", {})
    if way.get("prefill"):
        found.append(f"each answer was begun with “{way['prefill']}”")
    elif way.get("way") == "generated" and way["label_probability"] is not None:
        found.append("the labels held under half of the probability, so replies were read")
    if splits := details.get("splits"):
        total, cut, unknown = (
            sum(len(part[key]) if key == "ids" else part[key] for part in splits.values())
            for key in ("ids", "cut", "with_unknown")
        )
        symbols = " ".join(list(details["unknown"])[:8])
        found += [f"{cut:,} of {total:,} inputs were cut short"] * bool(cut)
        found += [f"{unknown:,} of {total:,} inputs hold unknown tokens ({symbols})"] * bool(
            unknown
        )
    if left_out := details["left_out"]:
        found.append(f"the report lists {counted(len(left_out), 'row')} that had to be left out")
    return f"{run['name']}: {'; '.join(found)}." if found else ""


_F1_CAPTION = "Macro F1 over True, False and Unknown, with 95% intervals over stories."
_SCORES_CAPTION = (
    f"{_F1_CAPTION} 'Shuffled' is the F1 of the same answers dealt out at random, and 'Constant' "
    "that of always giving the commonest label. An unreadable answer is a miss."
)
_CHANGES_CAPTION = (
    "Changes in macro F1 on the rows that both sides were asked, with 95% intervals that are not "
    "corrected for their number. From scenario 1 to 2 is the absolute gain."
)
_PUBLISHED_CAPTION = (
    "Beside Table 5 of 'Are you Talking Logic to Me?'. Its FOLIO-KR split has 800 training and 203 "
    "test rows, and its P-FOLIO-KR split 144 and 61. Ours is another split, which keeps each story "
    "whole, and our validation rows are never trained on."
)
_CONFUSION_CAPTION = "Counts on all rows, shaded by the share of each label's rows."
_BELIEF_CAPTION = (
    "Accuracy on content that fits belief, less that on content against it. The gap is the mean "
    "over the labels; the raw gap also reflects how the two groups' labels are mixed."
)
_LOGICS_CAPTION = (
    "Agreement with the prover (rows). Contested rows are those on which the two logics differ."
)
_EPOCHS_CAPTION = "Macro F1 on the validation split. The last epoch's model is the one tested."
_INPUTS_CAPTION = "What the model could see. An input that is cut short loses its conclusion first."


def _scores(named: Named) -> Iterator[Data]:
    for label, found in named:
        for view, summary in ((view, found[view]) for view in VIEWS if found[view]):
            yield {
                "Condition": label,
                "Rows": f"{summary['rows']:,}, {ROWS[view]}",
                "Macro F1": _figure(summary, "macro_f1"),
                "Accuracy": _figure(summary, "accuracy"),
                "Shuffled": number(summary["chance_f1"], 3),
                "Constant": number(summary["constant"]["macro_f1"], 3),
                "No answer": sum(counts[-1] for counts in summary["confusion"]),
            }


def _changes(runs: Sequence[Data], between: Sequence[Data]) -> Iterator[Data]:
    found = list(between)
    for run in runs:
        prefix = f"{run['name']}, " * (len(runs) > 1)
        found += [
            {
                "from": f"{prefix}{notation}, scenario 1",
                "to": "scenario 2",
                "scenario": None,
                **gain,
            }
            for notation, gain in run["metrics"]["gains"].items()
        ]
        found += [d | {"from": prefix + d["from"]} for d in run["metrics"]["differences"]]
    for change in found:
        within = ", ".join(
            filter(
                None,
                [change.get("notation"), change["scenario"] and f"scenario {change['scenario']}"],
            )
        )
        if change["all"]:
            yield {
                "From": change["from"] + f" ({within})" * bool(within),
                "To": change["to"],
                "All rows": _change(change["all"]),
                "Supported rows": _change(change["supported"]),
            }


def _published(trained: Sequence[Data]) -> Iterator[Data]:
    text = (files("darapti.arguments") / "published.csv").read_text(encoding="utf-8")
    paper = {tuple(row[:3]): row[3] for row in csv.reader(text.splitlines())}
    for run in (run for run in trained if "flan-t5" in run["manifest"]["model"]):
        (found,), splits = run["metrics"]["conditions"], run["details"]["splits"]
        yield {
            "Run": run["name"],
            "Train / test rows": f"{len(splits['train']['ids'])} / {found['rows']}",
            "Macro F1": _figure(found["all"], "macro_f1"),
            **{
                f"{dataset}, {size}": paper.get(
                    (dataset, f"flan-t5-{size}", found["notation"]), "–"
                )
                for dataset in ("FOLIO-KR", "P-FOLIO-KR")
                for size in ("small", "large")
            },
        }


def _share(found: Data | None) -> str:
    return f"{number(found['accuracy'], 2)} ({found['rows']:,})" if found and found["rows"] else "–"


def _accuracy(named: Named) -> Iterator[Data]:
    for label, found in named:
        for view, summary in ((view, found[view]) for view in VIEWS if found[view]):
            yield {
                "Condition": label,
                "Rows": view,
                **{name: number(share, 2) for name, share in summary["by_label"].items()},
                **{name.capitalize(): _share(summary["by_sef"].get(name)) for name in CATEGORIES},
            }


def _belief_bias(named: Named) -> Iterator[Data]:
    for label, bias in ((label, f["belief_bias"]) for label, f in named if f["belief_bias"]):
        yield {
            "Condition": label,
            "Congruent": _share(bias["congruent"]),
            "Incongruent": _share(bias["incongruent"]),
            "Gap": _change(bias["gap"]),
            "Raw gap": _change(bias["raw_gap"]),
        }


def _logics(named: Named) -> Iterator[Data]:
    for label, found in named:
        yield {
            "Condition": label,
            **{logic.capitalize(): _share(share) for logic, share in found["logics"].items()},
            **{f"Contested, {logic}": _share(share) for logic, share in found["contested"].items()},
        }


def _cost(named: Named) -> Iterator[Data]:
    for label, found in named:
        yield {
            "Condition": label,
            "Prompt tokens": number(found["prompt_tokens"], 0),
            "Reply tokens": number(found["reply_tokens"], 0),
            "Seconds": number(found["seconds"], 3),
            "The notation loses": losses(found["notation"]) or "nothing",
        }


def _inputs(trained: Sequence[Data]) -> Iterator[Data]:
    for run in trained:
        splits, unknown = run["details"]["splits"], run["details"]["unknown"]
        yield {
            "Run": run["name"],
            "Train / validation / test": " / ".join(str(len(s["ids"])) for s in splits.values()),
            "Cut short": " / ".join(str(part["cut"]) for part in splits.values()),
            "With unknown tokens": " / ".join(str(s["with_unknown"]) for s in splits.values()),
            "Commonest unknown": " ".join(list(unknown)[:8]) or "–",
        }


def _left_out(runs: Sequence[Data]) -> list[Data]:
    reasons = dict.fromkeys(reason for run in runs for reason in run["details"]["left_out"])
    return [{"Row": reason} for reason in reasons]
