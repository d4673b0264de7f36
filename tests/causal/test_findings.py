"""What is said of rows that are made to order."""

import pytest
import tiny

from darapti.causal.doses import Doses, condition_name
from darapti.causal.effects import DIRECTIONS, Effects
from darapti.reporting import patching
from darapti.results.causal import causal_section
from darapti.rows import plain
from darapti.stimuli.families import build_items

PATCHED = {"kind": "patching", "name": "patch M", "pairs": None, "source": None, "method": "exact"}
PATCHED |= {"by": "role", "sites": []}
STEERED = {"kind": "steering", "format": 2, "source_name": "M", "target_name": "M", "found": True}
STEERED |= {"contrast": "existence", "site": "blocks.1.hook_resid_post", "position": "answer"}
STEERED |= {"doses": [1], "random": 39}


def said(manifest, metrics):
    return causal_section({"thinking": "replay", **manifest}, plain(metrics)).findings[0]


def pair_rows(name, effects, *, held=0.9, off_labels=()):
    """`effects` has a list by layer for each column."""
    changes = {
        f"{layer}|resid_post||{column}": 4 * effect
        for column, curve in effects.items()
        for layer, effect in enumerate(curve)
    }
    shared = {"pair": f"a>{name}", "cluster": name, "margin": -2, "gap": 4, "aligned": True}
    shared |= {"label_probability": held, "changes": changes, "off_labels": off_labels}
    return [
        {"id": f"{stage}/{direction}/{name}", "stage": stage, "direction": direction, **shared}
        for stage in ("clean", "exact")
        for direction in DIRECTIONS
    ]


def patched(*rows, mode="instruct"):
    return Effects([row for part in rows for row in part], "exact", mode).summary(list_pairs=False)


def test_the_tokens_that_carry_the_difference_are_named_in_order():
    effects = {"answer": [0, 0, 0, 1], "subject": [0, 0.8, 0.9, 0], "predicate": [0, 0, 0.3, 0]}
    finding = said(PATCHED, patched(pair_rows("x", effects)))
    assert "at `subject` in layers 1 to 2; at `answer` in layer 3." in finding
    assert "predicate" not in finding
    where = patching.place(PATCHED, plain(patched(pair_rows("x", effects))))
    assert where == "layers 1 to 2 at `subject` and layer 3 at `answer`"
    assert "top cell" in said(PATCHED, patched(pair_rows("x", {"predicate": [0, 0.3]})))


def test_pairs_and_patches_off_the_labels_count_for_nothing():
    on, off = pair_rows("x", {"answer": [0, 1]}), pair_rows("y", {"answer": [9, 9]}, held=0.2)
    wild = pair_rows("z", {"answer": [9, 1]}, off_labels=["0|resid_post||answer"])
    metrics = patched(on, off, wild)
    assert [cell["effect"] for cell in metrics["cells"]] == [0, 1, 0, 1]
    assert "1 pair on which the answer words" in said(PATCHED, metrics)
    assert "Left out: 2 of the patches" in said(PATCHED, metrics)
    assert "answer words" not in said(PATCHED, patched(on))
    assert "has no finding" in said(PATCHED, patched(off))
    assert "did not record" in said(PATCHED, patched(pair_rows("x", {"answer": [0, 1]}, held=None)))


@pytest.mark.parametrize(("opener", "closer"), [("<think>", "</think>"), ("[THINK]", "[/THINK]")])
def test_pairs_whose_trace_is_empty_are_set_aside(opener, closer):
    def traced(name, thinking, effect):
        trace = {"id": f"trace/{name}", "stage": "trace", "reply": f"{opener}{thinking}{closer}No"}
        return [trace, *pair_rows(name, {"answer": [effect, 1]})]

    metrics = patched(traced("x", "Hm.", 0), traced("y", "\n", 1), mode="thinking")
    assert metrics["cells"][0]["effect"] == 0 and "did not think" in said(PATCHED, metrics)
    assert "nothing of its thinking" in said(PATCHED, patched(traced("y", "", 1), mode="thinking"))


def steered(own, random, *, off_from=9, moved="AAI-3"):
    """A margin of -1 that each direction moves by its slope, on the contested form alone."""
    slopes = {None: own} | dict.fromkeys(range(19), random)
    doses = [(who, dose) for who in slopes for dose in (0, -4, -1, 1, 4) if dose or who is None]
    rows = [{"id": "ordinary-text", "kl": {condition_name(None, d): 0.01 for d in (-1, 1)}}]
    for item in build_items(map(tiny.triplet, range(4)), "AAA-1,AAI-2,AAI-3"):
        moves, row = (
            moved in item.id,
            item.to_row() | {"label_probability": 0.9 if off_from else 0.1},
        )
        row["margins"] = {condition_name(w, d): -1 + moves * slopes[w] * d for w, d in doses}
        row["label_probabilities"] = {
            condition_name(who, dose): 0.1 if abs(dose) >= off_from else 0.9 for who, dose in doses
        }
        rows.append(row)
    return Doses(rows).summary(found=True)


@pytest.mark.parametrize(
    ("own", "random", "expected"),
    [
        (2, 0.1, "moves verdicts more than random"),
        (0.5, 0.1, "moves margins, but not verdicts"),
        (2, 2, "no more than random"),
        (0, 0, "no more than random"),
    ],
)
def test_steering_is_judged_against_random_directions_and_never_called_used(own, random, expected):
    metrics = steered(own, random)
    assert expected in said(STEERED, metrics) and metrics["used"] is None
    assert "used" not in said(STEERED, metrics | {"used": True})


def test_a_push_on_every_answer_is_told_from_one_on_the_contested_items():
    assert "does not single out" in said(STEERED, steered(2, 0.1, moved="A"))
    assert "does not single out" not in said(STEERED, steered(2, 0.1))


def test_a_dose_that_leaves_the_labels_gives_no_verdicts():
    metrics = plain(steered(2, 0.1, off_from=4))
    curves = {c["dose"]: c for c in metrics["curves"] if c["steered"] == "direction"}
    assert (curves[1]["flipped"], curves[1]["accept_contested"]) == (100, 100)
    assert (curves[4]["flipped"], curves[4]["accept_contested"]) == (0, None)
    assert "At -4, +4 the answer words" in said(STEERED, metrics)
    assert "answer words" not in said(STEERED, steered(2, 0.1))
    assert "has no finding" in said(STEERED, steered(2, 0.1, off_from=0))
