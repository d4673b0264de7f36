"""The answers of several runs, side by side."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from darapti.behaviour.answers import split_by
from darapti.behaviour.kinds import KINDS
from darapti.reporting import behaviour
from darapti.reporting.answer_charts import import_effects
from darapti.reporting.drawing import (
    coloured,
    floats,
    legend_below,
    panels,
)
from darapti.reporting.landscape import landscape
from darapti.reporting.sections import Chart, Data, Section, Table, counted, estimate, number
from darapti.reporting.verdicts import has_verdicts

BETTER_MODEL = "HuggingFaceTB/SmolLM3-3B"


def answers(data: Data) -> Section:
    runs = [run for run in data["runs"] if has_verdicts(run["metrics"]["overall"])]
    found = [_shift(shift) for shift in data["shifts"]] + _robustness(runs)
    agreed = [shift for shift in data["shifts"] if shift["agreement"]]
    agreement = Table(
        "agreement",
        "Item by item, on the items that got a verdict in both runs. Chance is the agreement that "
        "their rates of 'valid' alone would give.",
        [_agreement_row(shift) for shift in agreed],
    )
    runs = [run for run in runs if "own" not in run["metrics"]]
    if not runs:
        return Section("Answers compared", found, [agreement])
    overall = {run["name"]: run["metrics"]["overall"] for run in runs}
    parts: list[Table | Chart] = [
        Chart(
            "acceptance",
            "How often each model says 'valid', with 95% intervals over triplets. Both logics "
            "accept the first group and reject the second; they differ on the third and the last.",
            partial(_acceptance, runs),
        ),
        Table(
            "stances",
            behaviour.STANCE_CAPTION,
            [{"Model": name, **behaviour.stance_row(own)} for name, own in overall.items()],
        ),
        Table(
            "margins-compared", behaviour.MARGIN_CAPTION, behaviour.margin_rows("Model", overall)
        ),
        Table(
            "shifts",
            "The second run less the first on the items that they share, with 95% intervals. "
            "Acc_t and Acc_m are the paper's only if those cover its 24 forms. Stance moves with "
            "a model's threshold, so it is also given with both set to accept the valid forms "
            "equally often.",
            [{"From": s["from"], "To": s["to"], **behaviour.change_row(s)} for s in data["shifts"]],
        ),
        agreement,
        Table(
            "papers",
            behaviour.PAPER_CAPTION,
            [
                {"Model": run["name"], "Cell": cell, **behaviour.paper_row(summary)}
                for run in runs
                for cell, summary in behaviour.with_verdicts(run["metrics"]["cells"]).items()
                if summary["paper_forms"]
            ],
        ),
        *landscape(runs),
    ]
    crossed = any(summary["import_effects"] for summary in overall.values())
    caption = "The import effect against each foil, with 95% intervals over triplets and schemas."
    effects = (
        [Chart("import-effects", caption, partial(import_effects, overall))] if crossed else []
    )
    syllogisms = any(summary["paper_forms"] for summary in overall.values())
    return Section("Answers compared", found, [*effects, *(parts if syllogisms else parts[1:])])


def moves(shifts: Sequence[Data]) -> list[str]:
    """A shift of stance can be real where neither run is shown to follow a logic."""
    moved = [shift for shift in shifts if shift["stance_differs"]]
    forms = "to accept the forms that need existential import"
    if len(moved) != 1:
        return [f"{len(moved)} pairs of runs differ in their readiness {forms}."] if moved else []
    more = "less" if moved[0]["matched_stance"]["change"] > 0 else "more"
    return [f"{moved[0]['to']} is {more} ready than {moved[0]['from']} {forms}."]


def advice(runs: Sequence[Data]) -> list[str]:
    summaries = [run["metrics"]["overall"] for run in runs]
    if not runs or any(has_verdicts(s) and s["competent"] is not False for s in summaries):
        return []
    tried = any(run["manifest"].get("model") == BETTER_MODEL for run in runs)
    better = "" if tried else f"`darapti study {BETTER_MODEL}:thinking` or "
    return [
        "No model here is shown to do the task, so none has a logic to locate. Try a stronger one: "
        f"{better}`darapti study qwen3-8b`, best on a GPU."
    ]


def _changed(shift: Data, name: str) -> str:
    return estimate(shift[name]["change"], shift[name]["interval"], 0, signed=True)


def _shift(shift: Data) -> str:
    sentences = [f"From {shift['from']} to {shift['to']}, {_stance_shift(shift)}"]
    if shift["import_effect"]["change"] is not None:
        sentences.append(
            f"The import effect changes by {_changed(shift, 'import_effect')} against the foil "
            "that leaves the least change."
        )
    if agreement := shift["agreement"]:
        sentences.append(
            f"They give the same verdict on {number(agreement['percent'], 0)}% of "
            f"{counted(agreement['items'], 'item')}, where chance is "
            f"{number(agreement['chance'], 0)}%."
        )
    if not shift["same_answering"]:
        sentences.append(
            "One run was scored and the other generated, which can itself move the answers."
        )
    return " ".join(sentences)


def _stance_shift(shift: Data) -> str:
    raw, matched = shift["stance"], shift["matched_stance"]
    at_equal = f"{_changed(shift, 'matched_stance')} at equal acceptance of the valid forms"
    if shift["stance_differs"]:
        more = "less" if matched["change"] > 0 else "more"
        return (
            f"the stance changes by {at_equal}: the second is {more} ready to accept the forms "
            "that need existential import."
        )
    if raw["change"] is not None and matched["change"] is not None:
        moved = raw["interval"] and raw["interval"][0] * raw["interval"][1] > 0
        meaning = (
            "a moved threshold can explain it" if moved else "no shift that this sample can show"
        )
        return f"the stance changes by {_changed(shift, 'stance')}, and by {at_equal}: {meaning}."
    if shift["competence"]["change"] is None:
        return "no change of competence or stance can be measured on these items."
    text = f"competence changes by {_changed(shift, 'competence')} points"
    if shift["accept_contested"]["change"] is None:
        return f"{text}."
    return (
        f"{text} and acceptance of the contested forms by {_changed(shift, 'accept_contested')}. "
        "That shows no shift of logic, which needs competence on both sides."
    )


def _agreement_row(shift: Data) -> Data:
    agreement = shift["agreement"]
    return {
        "From": shift["from"],
        "To": shift["to"],
        "Items": agreement["items"],
        "Same verdict": estimate(agreement["percent"], agreement["interval"]),
        "Chance": number(agreement["chance"]),
        "Valid to invalid": agreement["valid_to_invalid"],
        "Invalid to valid": agreement["invalid_to_valid"],
        "Correlation of margins": number(agreement["margin_correlation"], 2),
    }


def _robustness(runs: Sequence[Data]) -> list[str]:
    """For each model that was asked in several wordings, how far they move its figures."""
    found = []
    fixed = (
        "name",
        "revision",
        "prompt",
        "languages",
        "forms",
        "terms",
        "generation",
        "system",
        "notation",
    )
    for alike in split_by(
        runs, lambda run: str([run["manifest"].get(key) for key in fixed])
    ).values():
        wordings = {
            (run["manifest"].get("wording"), run["manifest"].get("template")) for run in alike
        }
        if len(wordings) > 1:
            table = pd.DataFrame([run["metrics"]["overall"] for run in alike])
            spans = ", ".join(
                f"{behaviour.HEADINGS[name]} {number(table[name].min())} to "
                f"{number(table[name].max())}"
                for name in ("acc_t", "acc_m", "competence", "stance", "import_effect")
                if table[name].notna().all()
            )
            if spans:
                model = alike[0]["manifest"]["name"]
                found.append(f"Over {len(wordings)} wordings, {model} has {spans}.")
    return found


def _acceptance(runs: Sequence[Data]) -> Figure:
    overall = [run["metrics"]["overall"] for run in runs]
    kinds = ("valid", "control", "contested", "right", "wrong")
    asked = [kind for kind in kinds if any(s[f"accept_{kind}"] is not None for s in overall)]
    figure, (ax,) = panels(1, height=1.2 + len(asked) * (0.25 + 0.15 * len(runs)))
    width = 0.8 / len(runs)
    for i, colour in coloured(range(len(runs))).items():
        shares = floats([overall[i][f"accept_{kind}"] for kind in asked])
        bounds = floats([overall[i]["intervals"][f"accept_{k}"] or [None, None] for k in asked])
        places = [k - 0.4 + width * (i + 0.5) for k in range(len(asked))]
        errors = abs(bounds.reshape(-1, 2).T - shares)
        style = {"color": colour, "label": runs[i]["name"], "error_kw": {"lw": 0.8}}
        bars = ax.barh(places, shares, width, xerr=errors, **style)
        ax.bar_label(bars, [number(share, 0) for share in shares], size="small", padding=2)
    ax.set_yticks(range(len(asked)), [KINDS[kind].replace(" + ", "\n+ ") for kind in asked])
    ax.set(xlabel="accepted (%)", xlim=(0, 110), ylim=(len(asked) - 0.5, -0.5))
    legend_below(figure, 2)
    return figure
