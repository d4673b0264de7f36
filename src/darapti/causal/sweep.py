"""The stages of a patching run, and the rows that each adds."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor

from darapti.causal import effects
from darapti.causal.pairs import Pair, align
from darapti.causal.patching import Patch, attributed, exact
from darapti.causal.trials import Bench, Trial
from darapti.engine.sites import Site
from darapti.engine.tree import overlap
from darapti.errors import UserError
from darapti.progress import progress
from darapti.runs.folder import Folder, Row, plain

_HELD_BYTES = 1 << 30
_SHARD = 9
Unit = tuple[int, str, int | None]
"""A layer, a kind of site (or `block`, for its attention and MLP together) and perhaps a head."""


@dataclass(frozen=True)
class _Stage:
    name: str
    direction: str
    cells: Collection[str] | None
    along: Mapping[Site, Tensor] | None


@dataclass(frozen=True)
class _Given:
    pair: Pair
    giver: Trial
    taker: Trial
    clean: Row | None
    """The pair's row of the clean stage, once there is one."""
    activations: Mapping[Site, Tensor]
    margin: float


@dataclass
class Sweep:
    source: Bench
    target: Bench
    pairs: Sequence[Pair]
    units: Mapping[Unit, Sequence[Site]]
    by: str
    traces: Mapping[str, str] = field(default_factory=dict)

    @property
    def sites(self) -> list[Site]:
        return list(dict.fromkeys(site for sites in self.units.values() for site in sites))

    def run_all(self, folder: Folder, method: str, along: Mapping[Site, Tensor]) -> None:
        self.run(folder, "clean", self.pairs)
        rows = folder.rows()
        clean = [row for row in rows if row["stage"] == "clean"]
        if not any(row["aligned"] for row in clean):
            raise UserError(
                f"No pair's prompts have the same number of tokens, which --by {self.by} needs. "
                "Use --by role, with another --out."
            )
        close = {row["pair"] for row in clean if not effects.has_gap(row)}
        pairs = [pair for pair in self.pairs if pair.id not in close]
        if not self.target.regenerates:
            self.run(folder, "attribution", pairs)
        rows = folder.rows()
        cells = effects.screened(rows) if method == "screen" else None
        self.run(folder, effects.exact_stage(rows, method), pairs, cells)
        if along:
            self.run(folder, "along", pairs, along=along)
        top, clusters = effects.leading(folder.rows(), method)
        others = [pair for pair in pairs if pair.cluster in clusters]
        self.run(folder, effects.stage_name("together", top), others, top)

    def run(
        self,
        folder: Folder,
        name: str,
        pairs: Sequence[Pair],
        cells: Collection[str] | None = None,
        along: Mapping[Site, Tensor] | None = None,
    ) -> None:
        """One row for each pair and direction that the folder lacks."""
        rows = {row["id"]: row for row in folder.rows()}
        for direction in effects.DIRECTIONS:
            job = partial(self._rows, _Stage(name, direction, cells, along))
            todo = [
                (pair, rows.get(f"clean/{direction}/{pair.id}"))
                for pair in pairs
                if f"{name}/{direction}/{pair.id}" not in rows
            ]
            with progress(f"{name.partition('-')[0]}, {direction}", len(todo), "pair") as bar:
                for row in self.target.subject.map(job, todo, _SHARD):
                    folder.append([row])
                    bar.update()

    def _rows(self, stage: _Stage, todo: Sequence[tuple[Pair, Row | None]]) -> Iterator[Row]:
        order = 1 if stage.direction == effects.DIRECTIONS[0] else -1
        giver, taker = (self.source, self.target)[::order]
        waiting = iter(todo)
        while held := self._give(giver, waiting, order):
            self._only(taker)
            for given in held:
                yield plain(self._row(taker, given, stage))

    def _row(self, bench: Bench, given: _Given, stage: _Stage) -> Row:
        found = self._patched(bench, given, stage) if given.clean else self._clean(bench, given)
        return {
            "id": f"{stage.name}/{stage.direction}/{given.pair.id}",
            "stage": stage.name,
            **found,
            "pair": given.pair.id,
            "cluster": given.pair.cluster,
            "direction": stage.direction,
            "giver": given.margin,
            "gap": given.margin - found["margin"],
        }

    def _give(
        self, bench: Bench, waiting: Iterator[tuple[Pair, Row | None]], order: int
    ) -> list[_Given]:
        """Two checkpoints are never loaded at once, so what one gives is held a while."""
        held, size = [], 0
        for pair, known in waiting:
            self._only(bench)
            giver, taker = self._trials(pair)[::order]
            clean, margins = bench.start(giver, self.sites if known else ())
            margin = known["giver"] if known else margins([giver.query], (), 0)[0]
            held.append(_Given(pair, giver, taker, known, clean.activations, margin))
            size += sum(tensor.nbytes for tensor in clean.activations.values())
            if self.source is self.target or size > _HELD_BYTES:
                break
        return held

    def _only(self, bench: Bench) -> None:
        if self.source is not self.target:
            (self.target if bench is self.source else self.source).subject.unload()

    def _trials(self, pair: Pair) -> list[Trial]:
        """Both sides are worded by the target, share its trace, and sample alike."""
        trace = self.traces.get(pair.target.id)
        trials = (self.target.trial(side, trace) for side in (pair.source, pair.target))
        return [replace(trial, id=pair.target.id) for trial in trials]

    def _clean(self, bench: Bench, given: _Given) -> Row:
        giver, taker = given.giver, given.taker
        aligned = bool(align(giver.prompt, taker.prompt, self.by))
        margin = bench.start(taker)[1]([taker.query], (), 0)[0] if aligned else math.nan
        texts = {"giver_prompt": giver.prompt.text, "prompt": taker.prompt.text}
        return {"margin": margin, "aligned": aligned, "changes": {}, **texts}

    def _patched(self, bench: Bench, given: _Given, stage: _Stage) -> Row:
        giver, taker, along = given.giver, given.taker, stage.along
        columns = align(giver.prompt, taker.prompt, self.by)
        cells = {
            name: [Patch(site, links, unit[2]) for site in sites]
            for unit, sites in self.units.items()
            for column, links in columns.items()
            if (name := effects.cell_name(*unit, column)) in (stage.cells or [name])
            and (along is None or all(site in along for site in sites))
        }
        if stage.name.startswith("together") and cells:
            cells = {"together": [patch for cell in cells.values() for patch in cell]}
        # Before the first difference, one checkpoint computes the same thing for both prompts.
        first = overlap(giver.prompt.tokens, taker.prompt.tokens) * (self.source is self.target)
        live = {n: c for n, c in cells.items() if any(max(p.links[-1]) >= first for p in c)}
        patches, margin = list(live.values()), (given.clean or {})["margin"]
        if stage.name == "attribution":
            moved = attributed(bench.model, taker.query, patches, given.activations, bench.last)
        else:
            _, margins = bench.start(taker)
            found = exact(margins, taker.query, patches, given.activations, along=along)
            moved = [patched - margin for patched in found]
        return {
            "margin": margin,
            "changes": dict.fromkeys(cells, 0.0) | dict(zip(live, moved, strict=True)),
        }
