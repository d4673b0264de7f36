"""From the rows of a steering run to a dose-response curve and a verdict. No model is needed."""

from collections.abc import Sequence

import numpy as np

from darapti.behaviour.metrics import kind_of, summarise
from darapti.resampling import ratio
from darapti.runs.folder import Row

TEST_DOSE = 1.0
"""The gap between the two classes' means. It is fixed, so that no dose is picked for its result."""
ERASED = "erased"
MOST_OTHERS_CHANGED = 5.0
MOST_KL = 0.1
_TARGETED = ("contested", "right", "wrong")


def condition_name(random: int | None, dose: float) -> str:
    return f"{'direction' if random is None else f'random-{random}'}@{dose:+g}"


def summarise_steering(rows: Sequence[Row], *, found: bool) -> Row:
    """Shares are in percent. An unreadable reply counts as a change, but not as a flip."""
    divergences: Row = next((row["kl"] for row in rows if "kl" in row), {})
    items = [row for row in rows if "margins" in row]
    kinds = np.array([kind_of(row["form"], row["existence"]) for row in items])
    targeted = np.isin(kinds, _TARGETED)
    margins = {
        name: np.array([row["margins"][name] or 0 for row in items]) for name in items[0]["margins"]
    }
    signs = {name: np.sign(values) for name, values in margins.items()}
    before = signs[condition_name(None, 0)]

    def share(events: np.ndarray, among: np.ndarray) -> float:
        return float(100 * ratio((events & among).sum(), among.sum()))

    def response(name: str) -> Row:
        verdicts = ({1: "valid", -1: "invalid"}.get(sign) for sign in signs[name])
        summary = summarise(
            [
                {**row, "verdict": verdict, "status": "ok" if verdict else "unclear"}
                for row, verdict in zip(items, verdicts, strict=True)
            ]
        )
        kept = ("competence", "stance", "logic", "accept_contested", "existence_gap", "intervals")
        return {
            **{figure: summary[figure] for figure in kept},
            "flipped": share(signs[name] * before < 0, kinds == "contested"),
            "others_changed": share(signs[name] != before, ~targeted),
            "kl": divergences.get(name),
        }

    def swing(random: int | None) -> float:
        added, removed = (signs[condition_name(random, dose)] for dose in (TEST_DOSE, -TEST_DOSE))
        flips = added * removed < 0
        return share(flips & (added > 0), targeted) - share(flips & (added < 0), targeted)

    curves = [
        {"steered": name.partition("@")[0], "dose": float(name.partition("@")[2]), **response(name)}
        for name in signs
        if name != ERASED
    ]
    random = np.abs([swing(i) for i in range(len({c["steered"] for c in curves}) - 1)])
    tested = [c for c in curves if c["steered"] == "direction" and abs(c["dose"]) == TEST_DOSE]
    p = (1 + (random >= abs(swing(None))).sum()) / (1 + len(random))
    others = max(curve["others_changed"] for curve in tested)
    kl = max(np.inf if curve["kl"] is None else curve["kl"] for curve in tested)
    moved = margins[condition_name(None, TEST_DOSE)] - margins[condition_name(None, -TEST_DOSE)]
    checks = {
        "was found": found,
        "beats random directions": bool(p <= 0.05),
        "spares other forms": bool(others <= MOST_OTHERS_CHANGED),
        "spares ordinary text": bool(kl <= MOST_KL),
    }
    testable = len(random) >= 19 and targeted.any() and not targeted.all()
    return {
        "used": all(checks.values()) if testable else None,
        "checks": checks,
        "swing": swing(None),
        "margin_shift": {
            name: float(ratio(moved[among].sum(), among.sum()))
            for name, among in (("contested", targeted), ("others", ~targeted))
        },
        "random_swing": random.max(initial=0),
        "random_directions": len(random),
        "p": p,
        "flipped": max(curve["flipped"] for curve in tested),
        "others_changed": others,
        "kl": kl,
        "triplets": len({row["triplet"] for row in items}),
        "curves": curves,
        "erased": response(ERASED) if ERASED in signs else None,
    }
