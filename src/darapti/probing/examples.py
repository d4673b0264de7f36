"""A run's rows as one frame, with each triplet in a split: train, validation or test."""

from collections.abc import Iterable, Sequence
from itertools import chain, cycle, zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from darapti.asking.answering import ENOUGH
from darapti.behaviour.kinds import kind_of
from darapti.logic.propositions import TERMS
from darapti.rows import Row

SPLIT_NAMES = {"train": "fit", "validation": "choose", "test": "test"}
"""As probes.json spells them."""
_SPLITS = ("train", "train", "test", "test", "validation", "validation", "train", "test")
_FACTORS = {
    "triplet": "", "form": "", "existence": "", "empty": False, "schema": "", "chain": 0,
    "link": "", "asserted": 0, "subject": 0, "intact": False,
}  # fmt: skip


def examples(rows: Sequence[Row]) -> Any:
    """Rows may be unanswered. A `cluster` is the groups that share a term or an argument."""
    table = pd.DataFrame(map(_example, rows)).sort_values("id", ignore_index=True)
    table["cluster"] = table.group.map(_clusters(rows))
    halves = [sorted(set(part.cluster)) for _, part in table.groupby("empty")]
    order = dict.fromkeys(filter(None, chain(*zip_longest(*halves))))
    table["split"] = table.cluster.map(dict(zip(order, cycle(_SPLITS))))
    return table


def _example(row: Row) -> Row:
    factors = {} if row["family"] == "own" else row  # A user's columns may have our names.
    is_syllogism = row["family"] == "syllogism"
    return {
        **{name: row[name] for name in ("id", "family", "language", "group", "sample")},
        **{name: factors.get(name) or absent for name, absent in _FACTORS.items()},
        "reading": row["reading"] or "",
        "kind": kind_of(row["form"], row["existence"]) if is_syllogism else "",
        "verdict": {"valid": 1, "invalid": 0}.get(own_verdict(row) or "", np.nan),
        "text": argument_of(row),
    }


def own_verdict(row: Row) -> str | None:
    """None where it was read from labels that the model would not have said."""
    is_scored = "reply" not in row or row.get("forced")
    return None if is_scored and row.get("label_probability", 1) < ENOUGH else row.get("verdict")


def argument_of(row: Row) -> str:
    return "\n".join([*row["premises"], row["conclusion"]])


def terms_of(row: Row) -> list[str]:
    if row["family"] == "own":
        return []
    return row.get("terms") or [row[term] for term in TERMS if row.get(term)]


def _clusters(rows: Iterable[Row]) -> dict[str, str]:
    """Crossed items of two groups share no term, so their terms need not be looked at."""
    linked = DisjointSet()
    first: dict[str, str] = {}
    for row in rows:
        linked.add(group := row["group"])
        shared = [] if row["family"] == "crossed" else terms_of(row)
        for text in [argument_of(row)] if row["family"] == "own" else shared:
            linked.merge(first.setdefault(text.casefold(), group), group)
    return {
        group: name for subset in linked.subsets() for name in [min(subset)] for group in subset
    }
