"""From the rows of a patching run to effects with intervals. No model is needed.

A row is one pair in one direction at one stage. Its `changes` give, for each cell, how far the
patch moved the base's margin; `gap` is how far the source's margin is from that.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from darapti.causal.records import (
    COMMON_SUFFIX,
    Carrier,
    Cell,
    Effect,
    PairRecord,
    PatchingMetrics,
    Rise,
    Status,
)
from darapti.causal.support import mean_label_probability, on_labels, without_thinking
from darapti.resampling import t_interval, weights
from darapti.rows import Row, digest

DENOISING, NOISING = "source into target", "target into source"
"""As rows spell them."""
DIRECTIONS = {DENOISING: "denoising", NOISING: "noising"}
LEAST_GAP = 0.5
LEAST_STEP = 0.01
SCREENED = 24
TOGETHER = 5


def cell_name(layer: int, kind: str, head: int | None, column: str) -> str:
    return f"{layer}|{kind}|{'' if head is None else head}|{column}"


def _stage_name(stage: str, cells: Sequence[str]) -> str:
    """More triplets can change which cells lead, and rows for other cells must not mix in."""
    return f"{stage}-{digest(sorted(cells))[:6]}"


def _has_gap(row: Row) -> bool:
    return abs(row["gap"] or 0) >= LEAST_GAP


@dataclass(frozen=True)
class Effects:
    """Pairs off the labels, or without thinking, are set aside unless there are no others."""

    rows: Sequence[Row]
    method: str
    mode: str | None = None

    @cached_property
    def _clean(self) -> list[Row]:
        return [r for r in self.rows if r["stage"] == "clean" and r["direction"] == DENOISING]

    @cached_property
    def _off_labels(self) -> set[str]:
        mean = mean_label_probability(self._clean)
        return {
            row["pair"]
            for row in self._clean
            if not on_labels(
                row.get("label_probability", mean), row.get("source_label_probability")
            )
        }

    @cached_property
    def _unthinking(self) -> set[str]:
        bases = tuple(f">{id}" for id in without_thinking(self.rows, self.mode))
        rows = self._clean
        return {r["pair"] for r in rows if r.get("thought") is False or r["pair"].endswith(bases)}

    @cached_property
    def statuses(self) -> dict[str, Status]:
        close = {r["pair"] for r in self.rows if r["stage"] == "clean" and not _has_gap(r)}
        statuses: dict[str, Status] = {
            row["pair"]: "used" if row["aligned"] else "unaligned" for row in self._clean
        }
        reasons: dict[Status, set[str]] = {
            "off_labels": self._off_labels,
            "no_thinking": self._unthinking,
            "no_gap": close,
        }
        for reason, pairs in reasons.items():
            left = {pair for pair, status in statuses.items() if status == "used"}
            if left - pairs or reason == "no_gap":
                statuses |= dict.fromkeys(left & pairs, reason)
        return statuses

    @cached_property
    def used(self) -> set[str]:
        return {pair for pair, status in self.statuses.items() if status == "used"}

    @cached_property
    def supported(self) -> bool:
        return any(row["aligned"] and row["pair"] not in self._off_labels for row in self._clean)

    def _changes(self, stage: str) -> Any:
        records = [
            (row["pair"], row["cluster"], row["direction"], cell, change, change / row["gap"])
            for row in self.rows
            if row["stage"] == stage and row["pair"] in self.used
            for unsaid in [set(row.get("off_labels", ()) if self.supported else ())]
            for cell, change in row["changes"].items()
            if change is not None and cell not in unsaid
        ]
        columns = ["pair", "cluster", "direction", "cell", "raw", "effect"]
        return pd.DataFrame(records, columns=columns)

    @cached_property
    def _attributed(self) -> Any:
        return self._changes("attribution")

    @cached_property
    def screened(self) -> list[str] | None:
        """The cells with the largest attributions, which exact patching then confirms."""
        if self.method != "screen":
            return None
        means = self._attributed.groupby("cell").effect.mean()
        return means.astype(float).abs().nlargest(SCREENED).index.tolist()

    @property
    def exact_stage(self) -> str:
        return "exact" if self.screened is None else _stage_name("exact", self.screened)

    @cached_property
    def _exact(self) -> Any:
        return self._changes(self.exact_stage)

    @cached_property
    def held_out(self) -> set[str]:
        """The half of the clusters on which the top cells are tried together."""
        return set(sorted(set(self._exact.cluster))[1::2])

    @cached_property
    def top(self) -> list[str]:
        """A residual cell carries every earlier layer, so components lead where there are any."""
        changes = self._exact[~self._exact.cluster.isin(self.held_out)]
        parts = changes[~changes.cell.astype(str).str.match(r"\d+\|resid")]
        means = (parts if len(parts) else changes).groupby("cell").effect.mean()
        return means.astype(float).nlargest(TOGETHER).index.tolist()

    @property
    def together_stage(self) -> str:
        return _stage_name("together", self.top)

    def summary(self, *, list_pairs: bool) -> PatchingMetrics:
        counts, exact = Counter(self.statuses.values()), self._exact
        used = [row for row in self._clean if row["pair"] in self.used]
        both = exact.merge(self._attributed, on=["pair", "direction", "cell"], suffixes=("", "_"))
        varied = len(both) > 2 and both.effect.std() > 0 and both["effect_"].std() > 0
        cells, curves = _cells(exact), _residual_curves(exact) if self.method == "exact" else {}
        together = {e["direction"]: e for e in _effects(self._changes(self.together_stage))}
        held = mean_label_probability(self._clean)
        opposite = sum(row["margin"] * (row["margin"] + row["gap"]) < 0 for row in used)
        return PatchingMetrics(
            supported=self.supported,
            label_probability=held and 100 * held,
            pairs=len(self._clean),
            used=len(used),
            unaligned=counts["unaligned"],
            no_gap=counts["no_gap"],
            off_labels=counts["off_labels"],
            no_thinking=counts["no_thinking"],
            used_without_thinking=len(self.used & self._unthinking),
            patches_off_labels=sum(
                len(row.get("off_labels", ()))
                for row in self.rows
                if row["stage"] == self.exact_stage and row["pair"] in self.used
            ),
            opposite_verdicts=opposite if self.supported else None,
            source_lower=sum(row["gap"] < 0 for row in used),
            mean_gap=float(np.mean([abs(row["gap"]) for row in used])) if used else None,
            cells=cells,
            attribution=_cells(self._attributed),
            agreement=both.effect.corr(both["effect_"]) if varied else None,
            along=_cells(self._changes("along")),
            top=self.top,
            together={
                name: together[direction]
                for name, direction in (("sufficiency", DENOISING), ("necessity", NOISING))
                if direction in together
            },
            rise=_rise(curves),
            carriers=_carriers(curves),
            changed_blocks=_changed_blocks(curves["all"]) if "all" in curves else None,
            pair_list=list(map(self._record, self._clean)) if list_pairs else [],
        )

    def _record(self, row: Row) -> PairRecord:
        """Format 1 kept whole prompts alone."""
        margin, gap = row["margin"], row["gap"]
        source, base = ("source_text", "text") if "text" in row else ("giver_prompt", "prompt")
        return PairRecord(
            source=row[source],
            base=row[base],
            source_margin=None if gap is None else margin + gap,
            base_margin=margin,
            status=self.statuses[row["pair"]],
        )


def _effects(changes: Any) -> list[Effect]:
    codes, names = pd.factorize(changes.cluster)
    drawn = weights(names) if len(names) else np.empty((0, 0))
    shares, raw, effects = changes.effect.to_numpy(), changes.raw.to_numpy(), []
    groups = changes.groupby(["direction", "cell"], sort=False).indices
    for (direction, cell), at in sorted(groups.items(), key=lambda group: group[1][0]):
        own, effect = drawn[:, codes[at]], float(shares[at].mean())
        interval = t_interval(effect, own @ shares[at] / own.sum(1), len(set(codes[at])))
        effects.append(
            Effect(
                direction=direction,
                cell=cell,
                effect=effect,
                raw=float(raw[at].mean()),
                interval=interval,
                pairs=len(at),
            )
        )
    return effects


def _cells(changes: Any) -> list[Cell]:
    return [
        Cell(**effect, layer=int(layer), kind=kind, column=column, head=int(head) if head else None)
        for effect in _effects(changes)
        for layer, kind, head, column in [effect["cell"].split("|", 3)]
    ]


def _residual_curves(changes: Any) -> dict[str, Any]:
    """For each column that was patched after every block from the first: effects [row, layer]."""
    parts = changes.cell.astype(str).str.extract(r"^(?P<layer>\d+)\|resid_post\|\|(?P<column>.*)")
    table = changes.join(parts).dropna(subset="layer").astype({"layer": int})
    curves = {
        column: part.pivot(index=["pair", "direction"], columns="layer", values="effect")
        for column, part in table.groupby("column", sort=False)
    }
    return {c: v for c, v in curves.items() if 1 < len(v.columns) == max(v.columns) + 1}


def _rise(curves: dict[str, Any]) -> Rise | None:
    """The blocks over which the residual stream comes to carry the difference, from 5% to 95%."""
    for column in ("all", "answer", "-1"):
        if column in curves and (means := curves[column].mean()).max() > 0.95:
            first, last = (int(means[means > level].index[0]) for level in (0.05, 0.95))
            return Rise(column=column, first=first, last=last)
    return None


def _carriers(curves: dict[str, Any]) -> list[Carrier]:
    """The single tokens whose residual stream carries over half of the gap, lowest layer first."""
    carriers = [
        Carrier(column=column, layers=means.index[means > 0.5].tolist(), peak=float(means.max()))
        for column, curve in curves.items()
        if column not in ("all", COMMON_SUFFIX) and (means := curve.mean()).max() > 0.5
    ]
    return sorted(carriers, key=lambda carrier: carrier["layers"][0])


def _changed_blocks(curve: Any) -> list[int]:
    """With every token patched, the blocks up to a layer are the source's and the rest are the
    base's. So the effect takes a step at a block only if that block differs."""
    steps = curve.diff(axis=1).fillna({0: curve[0]})
    return [int(layer) for layer, step in steps.abs().mean().items() if step >= LEAST_STEP]
