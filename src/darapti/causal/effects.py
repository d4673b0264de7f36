"""From the rows of a patching run to effects with intervals. No model is needed.

A row is one pair in one direction at one stage. Its `changes` give, for each cell, how far the
patch moved the margin; `gap` is how far the giver's margin is from the taker's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from darapti.resampling import t_interval, weights
from darapti.runs.folder import Row, digest

DIRECTIONS = ("source into target", "target into source")
LEAST_GAP = 0.5
SCREENED = 24
TOGETHER = 5


def cell_name(layer: int, kind: str, head: int | None, column: str) -> str:
    return f"{layer}|{kind}|{'' if head is None else head}|{column}"


def stage_name(stage: str, cells: Sequence[str]) -> str:
    """More triplets can change which cells lead, and rows for other cells must not mix in."""
    return f"{stage}-{digest(sorted(cells))[:6]}"


def has_gap(row: Row) -> bool:
    return abs(row["gap"] or 0) >= LEAST_GAP


def _changes(rows: Sequence[Row], stage: str) -> Any:
    records = [
        (row["pair"], row["cluster"], row["direction"], cell, change, change / row["gap"])
        for row in rows
        if row["stage"] == stage and has_gap(row)
        for cell, change in row["changes"].items()
        if change is not None
    ]
    return pd.DataFrame(records, columns=["pair", "cluster", "direction", "cell", "raw", "effect"])


def screened(rows: Sequence[Row]) -> list[str]:
    """The cells with the largest attributions, which exact patching then confirms."""
    means = _changes(rows, "attribution").groupby("cell").effect.mean()
    return means.astype(float).abs().nlargest(SCREENED).index.tolist()


def exact_stage(rows: Sequence[Row], method: str) -> str:
    return stage_name("exact", screened(rows)) if method == "screen" else "exact"


def leading(rows: Sequence[Row], method: str) -> tuple[list[str], list[str]]:
    """The top cells on half of the clusters, and the other half, on which to try them together.

    A residual cell carries every earlier layer with it, so components lead where there are any.
    """
    changes = _changes(rows, exact_stage(rows, method))
    clusters = sorted(set(changes.cluster))
    changes = changes[changes.cluster.isin(clusters[::2])]
    parts = changes[~changes.cell.astype(str).str.contains("resid")]
    means = (parts if len(parts) else changes).groupby("cell").effect.mean()
    return means.astype(float).nlargest(TOGETHER).index.tolist(), clusters[1::2]


def _effects(changes: Any) -> list[Row]:
    found = []
    for (direction, cell), part in changes.groupby(["direction", "cell"], sort=False):
        codes, clusters = pd.factorize(part.cluster)
        drawn = weights(clusters)[:, codes]
        effect = part.effect.mean()
        draws = drawn @ part.effect.to_numpy() / drawn.sum(1)
        entry = {"direction": direction, "cell": cell, "effect": effect, "raw": part.raw.mean()}
        found.append(
            entry | {"interval": t_interval(effect, draws, len(clusters)), "pairs": len(part)}
        )
    return found


def _placed(effects: list[Row]) -> list[Row]:
    for entry in effects:
        layer, kind, head, column = entry["cell"].split("|")
        entry |= {"layer": int(layer), "kind": kind, "column": column}
        entry["head"] = int(head) if head else None
    return effects


def _rise(cells: list[Row]) -> Row | None:
    """The blocks over which the residual stream comes to carry the difference, from 5% to 95%."""
    for column in ("all", "answer", "-1"):
        curve = [c for c in cells if (c["kind"], c["column"]) == ("resid_post", column)]
        means = pd.DataFrame(curve, columns=["layer", "effect"]).groupby("layer").effect.mean()
        if (
            len(means) > 1
            and means.index.tolist() == list(range(len(means)))
            and means.max() > 0.95
        ):
            first, last = (int(means[means > level].index[0]) for level in (0.05, 0.95))
            return {"column": column, "first": first, "last": last}
    return None


def summarise_patching(rows: Sequence[Row], method: str) -> Row:
    pairs = [row for row in rows if row["stage"] == "clean" and row["direction"] == DIRECTIONS[0]]
    aligned = [row for row in pairs if row["aligned"]]
    kept = [row for row in aligned if has_gap(row)]
    exact, attributed = _changes(rows, exact_stage(rows, method)), _changes(rows, "attribution")
    both = exact.merge(attributed, on=["pair", "direction", "cell"], suffixes=("", "_attributed"))
    varied = len(both) > 2 and both.effect.std() > 0 and both.effect_attributed.std() > 0
    cells, top = _placed(_effects(exact)), leading(rows, method)[0]
    together = _effects(_changes(rows, stage_name("together", top)))
    return {
        "pairs": len(pairs),
        "unaligned": len(pairs) - len(aligned),
        "no_gap": len(aligned) - len(kept),
        "used": len(kept),
        "opposite_verdicts": sum(row["margin"] * (row["margin"] + row["gap"]) < 0 for row in kept),
        "source_lower": sum(row["gap"] < 0 for row in kept),
        "mean_gap": np.mean([abs(row["gap"]) for row in kept]) if kept else None,
        "cells": cells,
        "attribution": _placed(_effects(attributed)),
        "agreement": both.effect.corr(both.effect_attributed) if varied else None,
        "along": _placed(_effects(_changes(rows, "along"))),
        "top": top,
        "together": {
            name: entry
            for name, direction in zip(("sufficiency", "necessity"), DIRECTIONS, strict=True)
            for entry in together
            if entry["direction"] == direction
        },
        "rise": _rise(cells) if method == "exact" else None,
    }
