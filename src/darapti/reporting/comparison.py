"""The answers of several runs, side by side."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from darapti.behaviour.metrics import KINDS, split_by
from darapti.reporting import behaviour
from darapti.reporting.drawing import (
    coloured,
    floats,
    legend_below,
    panels,
)
from darapti.reporting.landscape import landscape
from darapti.reporting.sections import Chart, Data, Section, Table, estimate, number

BETTER_MODEL = "HuggingFaceTB/SmolLM3-3B"


def answers(data: Data) -> Section:
    runs = data["runs"]
    found = [_shift(shift) for shift in data["shifts"]] + _robustness(runs)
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
            [{"Model": r["name"], **behaviour.stance_row(r["metrics"]["overall"])} for r in runs],
        ),
        Table(
            "shifts",
            "The second run less the first on the items that they share, with 95% intervals. Acc_t "
            "and Acc_m are the paper's only if those cover its 24 forms.",
            [{"From": s["from"], "To": s["to"], **behaviour.change_row(s)} for s in data["shifts"]],
        ),
        Table(
            "papers",
            behaviour.PAPER_CAPTION,
            [
                {"Model": run["name"], "Cell": cell, **behaviour.paper_row(summary)}
                for run in runs
                for cell, summary in run["metrics"]["cells"].items()
            ],
        ),
        *landscape(runs),
    ]
    return Section("Answers compared", found, parts)


def advice(runs: Sequence[Data]) -> list[str]:
    if {run["metrics"]["overall"]["competent"] for run in runs} != {False}:
        return []
    tried = any(run["manifest"].get("model") == BETTER_MODEL for run in runs)
    better = "" if tried else f"`darapti study {BETTER_MODEL}:thinking` or "
    return [
        "No model here is shown to do the task, so none has a logic to locate. Try a stronger one: "
        f"{better}`darapti study qwen3-8b`, best on a GPU."
    ]


def _shift(shift: Data) -> str:
    stance = shift["stance"]
    change, interval = stance["change"], stance["interval"]
    text = f"From {shift['from']} to {shift['to']}, "
    if change is None:
        accepted, competence = (
            estimate(shift[name]["change"], shift[name]["interval"], 0, signed=True)
            for name in ("accept_contested", "competence")
        )
        text += (
            f"competence changes by {competence} points and acceptance of the contested forms by "
            f"{accepted}. That shows no shift of logic, which needs competence on both sides."
        )
    else:
        moved = interval and interval[0] * interval[1] > 0
        towards = f"a shift towards {'modern' if change > 0 else 'traditional'} logic"
        text += f"the stance changes by {estimate(change, interval, 0, signed=True)}: "
        text += f"{towards}." if moved else "no shift that this sample can show."
    if not shift["same_answering"]:
        text += " One run was scored and the other generated, which can itself move the answers."
    return text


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
                for name in ("acc_t", "acc_m", "competence", "stance")
                if table[name].notna().all()
            )
            found.append(
                f"Over {len(wordings)} wordings, {alike[0]['manifest']['name']} has {spans}."
            )
    return found


def _acceptance(runs: Sequence[Data]) -> Figure:
    overall = [run["metrics"]["overall"] for run in runs]
    kinds = ("valid", "control", "contested", "right", "wrong")
    asked = [kind for kind in kinds if any(s[f"accept_{kind}"] is not None for s in overall)]
    figure, (ax,) = panels(1, height=3.2 + 0.1 * len(runs))
    width = 0.8 / len(runs)
    for i, colour in coloured(range(len(runs))).items():
        shares = floats([overall[i][f"accept_{kind}"] for kind in asked])
        bounds = floats([overall[i]["intervals"][f"accept_{k}"] or [None, None] for k in asked])
        places = [k - 0.4 + width * (i + 0.5) for k in range(len(asked))]
        errors = abs(bounds.reshape(-1, 2).T - shares)
        bars = ax.bar(places, shares, width, yerr=errors, color=colour, label=runs[i]["name"])
        ax.bar_label(bars, [number(share, 0) for share in shares], size=7, padding=1)
    ax.set_xticks(range(len(asked)), [KINDS[kind].replace(" + ", "\n+ ") for kind in asked])
    ax.set(ylabel="accepted (%)", ylim=(0, 108))
    legend_below(figure, 2)
    return figure
