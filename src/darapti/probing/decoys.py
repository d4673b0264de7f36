"""Does a direction for `existence` also fire on controls, where no premise can help?

Two rules about wording come close to the labels, and pretrained models represent both:

- The named term is the minor premise's subject. This gets 23 of the 27 cells right.
- The named term is no predicate of an "All" premise. This gets all 18 right that name the minor
  or the middle term, so no held-out form can expose it. Only the decoys do.
"""

from typing import Any

import numpy as np

from darapti.logic.forms import FORMS
from darapti.resampling import Floats, ratio

MOST_EFFECT = 0.5


def names_minor_subject(table: Any) -> Any:
    return table.existence == table.form.map(lambda form: FORMS[form].premises()[1].subject)


def names_no_affirmed_predicate(table: Any) -> Any:
    affirmed = table.form.map(lambda f: {p.predicate for p in FORMS[f].premises() if p.kind == "A"})
    return np.array(
        [term not in terms for term, terms in zip(table.existence, affirmed, strict=True)]
    )


class Decoys:
    def __init__(self, table: Any) -> None:
        named = table.existence.isin(["minor", "middle"]) & (table.reading == "")
        table = table[named & table.kind.isin(["right", "wrong", "decoy"])]
        self.ids: list[str] = table.id.tolist()
        self._contrasts = {split: _contrasts(table, split) for split in ("validation", "test")}

    def effect(self, projections: Floats, split: str) -> float:
        """How strongly the direction fires on decoys, where 1 is as on the needed premise.

        It is the larger of how far the direction follows either rule there, and of how far any
        decoy lies above the wrong premises. NaN if the sample has no decoys.
        """
        gap, *others = self._contrasts[split] @ projections
        return float(ratio(max(others), abs(gap))) if others else np.nan


def _contrasts(table: Any, split: str) -> Floats:
    """Rows of weights on the items: right less wrong premises first, and then each way to fire."""
    kinds, roles = table.kind.to_numpy(), table.existence.to_numpy()
    inside = (table.split == split).to_numpy()
    decoy, wrong = kinds == "decoy", kinds == "wrong"

    def within_roles(first: Any, second: Any) -> list[Floats]:
        sides = [
            [side & inside & (roles == role) for side in (first, second)] for role in set(roles)
        ]
        found = [a / a.sum() - b / b.sum() for a, b in sides if a.any() and b.any()]
        return [np.mean(found, axis=0)] if found else []

    rows = within_roles(kinds == "right", wrong) or [np.zeros(len(table))]
    for rule in (np.asarray(names_minor_subject(table)), names_no_affirmed_predicate(table)):
        rows += within_roles(decoy & rule, decoy & ~rule)
    for form, role in set(zip(table.form[decoy], roles[decoy], strict=True)):
        rows += within_roles((table.form == form).to_numpy() & (roles == role), wrong)
    return np.array(rows)
