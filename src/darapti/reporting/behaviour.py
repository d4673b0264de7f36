"""The section of a report that shows a run's answers."""

from collections.abc import Sequence
from functools import partial

from darapti.behaviour.answers import cell_of
from darapti.behaviour.kinds import family_of
from darapti.behaviour.metrics import PAPER
from darapti.behaviour.rungs import RUNGS
from darapti.reporting import answer_charts, methods, own_items, verdicts
from darapti.reporting.sections import Chart, Data, Section, Table, browsable, estimate, number
from darapti.reporting.verdicts import figure_of, has_verdicts
from darapti.stimuli.syllogisms import pattern_name

HEADINGS = {
    **dict(zip(PAPER, ("Acc_t", "Acc_m", "Cons", "pre_V", "rec_V", "pre_I", "rec_I"), strict=True)),
    "accept_contested": "Accepts contested",
    "competence": "Competence",
    "stance": "Stance",
    "matched_stance": "Stance at equal acceptance",
    "import_effect": "Import effect",
}
STANCE_CAPTION = (
    "Competence is acceptance of the 15 forms valid in both logics less that of the controls; "
    "within a mood, less that of invalid forms with the same quantifiers. Stance places acceptance "
    "of the 9 contested forms, which need existential import, between the valid forms (0) and the "
    "controls (100). The existence gap is acceptance with the needed existence premise less that "
    "with another. A rule about wording can earn any of these, so none names a logic. Brackets are "
    "95% intervals over triplets and forms."
)
PAPER_CAPTION = (
    "The metrics of Zang et al. on their 24 forms. Saying 'valid' to everything scores Acc_t 100, "
    "Acc_m 62.5 and Cons 100. Cons falls as triplets are added, and figures on fewer forms cannot "
    "be set beside theirs. + is a non-empty minor term."
)
MARGIN_CAPTION = (
    "From the margins, so the model's threshold plays no part. AUROC is that of valid forms "
    "against controls, or against invalid forms of their mood; 0.5 is chance. The import effect "
    "is that against the hardest foil, in nats."
)


def with_verdicts(summaries: Data) -> Data:
    return {name: summary for name, summary in summaries.items() if has_verdicts(summary)}


def stance_row(summary: Data) -> Data:
    return {
        "Triplets": summary["triplets"],
        "Logic": summary["logic"] or "not shown",
        "Import effect": figure_of(summary, "import_effect"),
        "Competence": figure_of(summary, "competence"),
        "Within a mood": figure_of(summary, "competence_within_mood"),
        "On mood-matched controls": figure_of(summary, "competence_matched"),
        "Stance": figure_of(summary, "stance"),
        "Existence gap": figure_of(summary, "existence_gap"),
        "Probability on the labels": number(summary["label_probability"]),
        "No verdict": summary["rows"] - summary["statuses"].get("ok", 0),
    }


def margin_rows(heading: str, summaries: Data) -> list[Data]:
    rows: list[Data] = []
    for name, summary in summaries.items():
        effects = summary["margin_import_effects"].values()
        hardest: Data = min(effects, key=lambda entry: entry["effect"], default={})
        if summary["auroc"] is not None or hardest:
            rows.append(
                {
                    heading: name,
                    "AUROC": figure_of(summary, "auroc", 2),
                    "AUROC within a mood": figure_of(summary, "auroc_within_mood", 2),
                    "Stance": figure_of(summary, "margin_stance"),
                    "Import effect": estimate(hardest.get("effect"), hardest.get("interval"), 2),
                }
            )
    return rows


def paper_row(summary: Data) -> Data:
    figures = {HEADINGS[name]: figure_of(summary, name, 2) for name in PAPER[:2]}
    figures |= {HEADINGS[name]: number(summary[name], 2) for name in PAPER[2:]}
    return {"Triplets": summary["triplets"], "Forms": summary["paper_forms"], **figures}


def change_row(difference: Data) -> Data:
    changes = {
        heading: estimate(difference[name]["change"], difference[name]["interval"], signed=True)
        for name, heading in HEADINGS.items()
        if name in difference
    }
    return {"Paired": "yes" if difference["paired"] else "no", **changes}


def section(name: str, metrics: Data, rows: Sequence[Data], manifest: Data) -> Section:
    overall = metrics["overall"]
    parts: list[Table | Chart] = []
    if not has_verdicts(overall):
        findings = [verdicts.no_verdicts(name, overall)]
    elif "own" in metrics:
        findings = own_items.findings(name, metrics)
        parts = [
            own_items.chart(metrics["own"]),
            *own_items.tables(metrics["own"]),
            *_rules(overall),
        ]
    else:
        findings = verdicts.findings(name, metrics)
        parts = [*_import_effect(overall), *_rules(overall), *_by_cell(metrics), _rungs(overall)]
    if "own" in metrics:
        text, table = own_items.disagreements(metrics["own"])
        findings, parts = [*findings, text], [*parts, table]
    findings = [text for text in (*findings, verdicts.conditions(overall, manifest)) if text]
    replies = browsable(rows, _place)
    return Section(f"{name}: answers", findings, parts, replies, methods=methods.answers(metrics))


def _import_effect(overall: Data) -> list[Chart]:
    caption = (
        "First: how far a verdict turns on whether the conclusion's subject is known to exist, "
        "beyond what the same words do with each foil, with 95% intervals over triplets and "
        "schemas. Second: the crossed items behind that. Modern logic accepts the boxed cell "
        "alone. Traditional logic accepts every intact chain, and gives a denial no label."
    )
    draw = partial(answer_charts.import_effect, overall)
    return [Chart("import-effect", caption, draw)] if overall["import_effects"] else []


def _rules(overall: Data) -> list[Table | Chart]:
    if len(rules := overall["rules"]) < 2:
        return []
    caption = (
        "Rival accounts of the verdicts, with 95% intervals. A learned rule is scored on forms "
        "that it was not learned on. Items that a logic gives no label are left out."
    )
    rows = [
        {
            "Account": rule["name"].partition(":")[0],
            "Rule": rule["rule"],
            "Agreement": estimate(rule["agreement"], rule["interval"]),
            "Verdicts": rule["verdicts"],
        }
        for rule in rules
    ]
    return [
        Chart("rules", caption, partial(answer_charts.ranking, rules)),
        Table("rules", "What each account says, and the percentage of verdicts it predicts.", rows),
    ]


def _rungs(overall: Data) -> Table:
    rows = [
        {"Items": rung} | {logic.capitalize(): own[rung] for logic, own in overall["rungs"].items()}
        for rung in RUNGS
    ]
    caption = (
        "How far up the answers fit each logic. A rung fails if one of its kinds of item is "
        "answered against the logic too often, and is untested if its items are missing or too "
        "few."
    )
    return Table("rungs", caption, rows)


def _by_cell(metrics: Data) -> list[Table | Chart]:
    cells = with_verdicts(metrics["cells"])
    groups = {**cells, **({"all": metrics["overall"]} if len(cells) > 1 else {})}
    groups |= {
        f"told to use {logic} logic": s for logic, s in with_verdicts(metrics["readings"]).items()
    }
    forms = Chart(
        "forms",
        "The percentage of readable answers that say 'valid', for each form. A tick marks a group "
        "that modern logic accepts; traditional logic also accepts every contested form.",
        partial(answer_charts.forms_map, cells),
    )
    paper = [{"Cell": cell, **paper_row(s)} for cell, s in cells.items() if s["paper_forms"]]
    return [
        Table("stance", STANCE_CAPTION, [{"Cell": c, **stance_row(s)} for c, s in groups.items()]),
        Table("paper", PAPER_CAPTION, paper),
        Table("margins", MARGIN_CAPTION, margin_rows("Cell", groups)),
        *([forms] if metrics["overall"]["forms"] else []),
        Table(
            "differences",
            "Differences within this run, in points, with 95% intervals.",
            [{"Difference": d, **change_row(found)} for d, found in metrics["differences"].items()],
        ),
    ]


def _place(row: Data) -> tuple[str, str]:
    cell = cell_of(row) + (f" ({row['reading']})" if row["reading"] else "")
    if family_of(row) == "own":
        return cell, row["verdict"] or row["status"]
    if family_of(row) == "crossed":
        return cell, f"crossed: chain of {row['chain']}, {row['link']}"
    return cell, pattern_name(row["form"], row["existence"])
