"""What a run's answers show."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from darapti.behaviour.metrics import KINDS, LEAST_COMPETENCE, PAPER, cell_of, kind_of
from darapti.reporting.drawing import panels
from darapti.reporting.sections import (
    Chart,
    Data,
    Section,
    Table,
    browsable,
    counted,
    estimate,
    number,
)
from darapti.resampling import ratio
from darapti.stimuli.syllogisms import pattern_name, select_patterns

HEADINGS = {
    **dict(zip(PAPER, ("Acc_t", "Acc_m", "Cons", "pre_V", "rec_V", "pre_I", "rec_I"), strict=True)),
    "accept_contested": "Accepts the 9",
    "competence": "Competence",
    "stance": "Stance",
}
_LOGICS = {
    "traditional": "It follows traditional logic",
    "modern": "It follows modern logic",
    "between": "It stands between the two logics",
    None: "This sample cannot tell which logic it follows",
}


def figure_of(summary: Data, name: str, digits: int = 1) -> str:
    return estimate(summary[name], summary["intervals"].get(name), digits)


def findings(name: str, metrics: Data) -> list[str]:
    overall = metrics["overall"]
    found = [f"{name} {_verdict(overall)}"]
    if not overall["competent"] and (
        able := [c for c, s in metrics["cells"].items() if s["competent"]]
    ):
        found.append(
            f"It looks competent in {', '.join(able)} alone. With {len(metrics['cells'])} cells "
            "that can be chance: see their intervals, or add triplets."
        )
    if unread := {status: n for status, n in overall["statuses"].items() if status != "ok"}:
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(unread.items()))
        retry = " Run the same command to retry the errors." * ("error" in unread)
        found.append(
            f"Of {counted(overall['rows'], 'answer')}, some gave no verdict: {counts}.{retry}"
        )
    if overall["forced"]:
        found.append(
            f"{counted(overall['forced'], 'verdict')} had to be forced at the token budget."
        )
    if (mass := overall["label_probability"]) is not None and mass < 50:
        found.append(
            f"The two labels held only {number(mass)}% of its probability, so it would mostly have "
            "said something else."
        )
    return found


def _verdict(overall: Data) -> str:
    rates = {kind: number(overall[f"accept_{kind}"], 0) for kind in KINDS}
    if overall["competent"] is None:
        return (
            f"scores Acc_t {number(overall['acc_t'])} and Acc_m {number(overall['acc_m'])}. "
            "Without verdicts on both valid forms and controls, that cannot tell a logic from a "
            "bias to one answer."
        )
    evidence = (
        f"it accepts {rates['valid']}% of the forms valid in both logics and {rates['control']}% "
        f"of the invalid controls (competence {figure_of(overall, 'competence', 0)}, "
        f"{counted(overall['triplets'], 'triplet')})"
    )
    if not overall["competent"] and overall["intervals"]["competence"][1] >= 2 * LEAST_COMPETENCE:
        return f"is not shown to grasp the task: {evidence}. More triplets and forms could tell."
    if not overall["competent"]:
        return f"shows no grasp of the task: {evidence}. So its answers show neither logic."
    text = f"can do the task: {evidence}."
    if overall["stance"] is not None:
        text += (
            f" {_LOGICS[overall['logic']]}: it accepts {rates['contested']}% of the contested "
            f"forms (stance {figure_of(overall, 'stance', 0)}; 0 is traditional, 100 modern)."
        )
    doubts = []
    for name, doubt in (
        ("competence_matched", "reject the controls that share a mood with the contested forms"),
        ("existence_gap", "tell the needed existence premise from another"),
    ):
        interval = overall["intervals"][name]
        relevant = name != "existence_gap" or overall["logic"] in ("modern", "between")
        weak = interval and (interval[0] <= 0 or overall[name] < LEAST_COMPETENCE)
        if relevant and (weak or overall[name] is None):
            doubts.append(f"to {doubt}")
    if doubts:
        text += f" But it is not shown {', or '.join(doubts)}"
        text += ", so it may be going by the quantifiers."
    return text


def stance_row(summary: Data) -> Data:
    return {
        "Triplets": summary["triplets"],
        "Competence": figure_of(summary, "competence"),
        "On mood-matched controls": figure_of(summary, "competence_matched"),
        "Stance": figure_of(summary, "stance"),
        "Existence gap": figure_of(summary, "existence_gap"),
        "On the labels": number(summary["label_probability"]),
        "No verdict": summary["rows"] - summary["statuses"].get("ok", 0),
    }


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


STANCE_CAPTION = (
    "Competence is acceptance of the 15 forms valid in both logics less that of the controls. "
    "Stance places acceptance of the 9 contested forms between those two, from 0 (traditional) to "
    "100 (modern), and is given only where there is competence. The existence gap is acceptance "
    "with the needed existence premise less that with another. Brackets are 95% intervals."
)
PAPER_CAPTION = (
    "The metrics of Zang et al. on their 24 forms. Saying 'valid' to everything scores Acc_t 100, "
    "Acc_m 62.5 and Cons 100. Cons falls as triplets are added, and figures on fewer forms cannot "
    "be set beside theirs. + is a non-empty minor term."
)


def section(name: str, metrics: Data, rows: Sequence[Data]) -> Section:
    cells = metrics["cells"]
    groups = {**cells, **({"all": metrics["overall"]} if len(cells) > 1 else {})}
    groups |= {f"told to use {logic} logic": s for logic, s in metrics["readings"].items()}
    parts: list[Table | Chart] = [
        Table("stance", STANCE_CAPTION, [{"Cell": c, **stance_row(s)} for c, s in groups.items()]),
        Table("paper", PAPER_CAPTION, [{"Cell": c, **paper_row(s)} for c, s in cells.items()]),
        Chart(
            "forms",
            "The percentage of readable answers that say 'valid', for each form. A tick marks a "
            "group that modern logic accepts; traditional logic also accepts every contested form.",
            partial(_heatmap, cells),
        ),
        Table(
            "differences",
            "Differences within this run, in points, with 95% intervals.",
            [{"Difference": d, **change_row(found)} for d, found in metrics["differences"].items()],
        ),
    ]
    return Section(f"{name}: answers", findings(name, metrics), parts, browsable(rows, _place))


def _heatmap(cells: Data) -> Figure:
    asked = {pattern for summary in cells.values() for pattern in summary["forms"]}
    by_kind: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for form, term in select_patterns(["all"]):
        if (pattern := pattern_name(str(form), term)) in asked:
            by_kind[kind_of(str(form), term)].append(pattern)
    lines = [("valid", "contested"), ("control", "matched"), ("right", "wrong"), ("decoy",)]
    strips = [{kind: by_kind[kind] for kind in line if by_kind[kind]} for line in lines]
    strips += [
        {"invalid": by_kind["invalid"][i : i + 27]} for i in range(0, len(by_kind["invalid"]), 27)
    ]
    strips = [strip for strip in strips if strip]
    figure, axes = panels(max(1, len(strips)), columns=1, height=1.15 + 0.24 * len(cells))
    figure.set_figwidth(10)
    width = max((sum(map(len, strip.values())) for strip in strips), default=0)
    for ax, strip in zip(axes, strips, strict=False):
        patterns = [pattern for group in strip.values() for pattern in group]
        counts = np.array(
            [[s["forms"].get(p, [0, 0, 0]) for p in patterns] for s in cells.values()]
        )
        shares = 100 * ratio(counts[..., 0], counts[..., :2].sum(-1))
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        for (y, x), share in np.ndenumerate(shares):
            colour = "white" if share > 55 else "black"
            ax.text(x, y, number(share, 0), ha="center", va="center", color=colour, size=8)
        start = -0.5
        for kind, group in strip.items():
            short = "same mood" if kind == "matched" else KINDS[kind]
            ax.text(start + 0.1, -0.65, short + " ✓" * (kind in ("valid", "right")), va="bottom")
            ax.axvline(start, color="black", linewidth=1.5)
            start += len(group)
        ax.set_xticks(range(len(patterns)), patterns, rotation=50, ha="right", size=8)
        ax.set_yticks(range(len(cells)), cells)
        ax.set_xlim(-0.5, max(width, 16) - 0.5)
        ax.spines[:].set_visible(False)
    return figure


def _place(row: Data) -> tuple[str, str]:
    cell = cell_of(row) + (f" ({row['reading']})" if row["reading"] else "")
    return cell, pattern_name(row["form"], row["existence"])
