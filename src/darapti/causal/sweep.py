"""The stages of a patching run, and the rows that each adds."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from torch import Tensor

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.asking.questions import Askable, Question
from darapti.causal.alignment import align
from darapti.causal.effects import DENOISING, DIRECTIONS, NOISING, Effects, cell_name
from darapti.causal.experiment import Experiment
from darapti.causal.margins import Margins, Outcome
from darapti.causal.pairs import Pair
from darapti.causal.patching import Patch, attributed, exact
from darapti.causal.support import on_labels
from darapti.engine.restart import LastPass
from darapti.engine.sites import Site
from darapti.engine.tree import overlap
from darapti.rows import Row, plain
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete

_HELD_BYTES = 1 << 30
_SHARD = 9
Unit = tuple[int, str, int | None]
"""A layer, a kind of site (or `block`, for its attention and MLP together) and perhaps a head."""
_Task = tuple[Pair, Row | None]
"""A pair, and its row of the clean stage once there is one."""


@dataclass(frozen=True)
class _Stage:
    name: str
    cells: Collection[str] | None = None
    along: Mapping[Site, Tensor] | None = None


@dataclass(frozen=True)
class _Read:
    """A pair in one direction, once its source has been run."""

    pair: Pair
    clean: Row | None
    source: Encoded
    base: Encoded
    activations: Mapping[Site, Tensor]
    outcome: Outcome | None


@dataclass(frozen=True)
class Sweep:
    experiment: Experiment
    other: Local | None
    """The checkpoint that reads each pair's source, if the experiment's own does not."""
    units: Mapping[Unit, Sequence[Site]]
    by: str
    traces: Mapping[str, str] = field(default_factory=dict)

    def run(
        self, folder: Folder, pairs: Sequence[Pair], method: str, along: Mapping[Site, Tensor]
    ) -> None:
        def so_far() -> Effects:
            return Effects(folder.rows(), method, self.experiment.local.mode)

        self._complete(folder, _Stage("clean"), pairs)
        used = so_far().used
        pairs = [pair for pair in pairs if pair.id in used]
        if not self.experiment.regenerates:
            self._complete(folder, _Stage("attribution"), pairs)
        effects = so_far()
        self._complete(folder, _Stage(effects.exact_stage, effects.screened), pairs)
        if along:
            self._complete(folder, _Stage("along", along=along), pairs)
        effects = so_far()
        others = [pair for pair in pairs if pair.cluster in effects.held_out]
        self._complete(folder, _Stage(effects.together_stage, effects.top), others)

    def _complete(self, folder: Folder, stage: _Stage, pairs: Sequence[Pair]) -> None:
        for direction, word in DIRECTIONS.items():
            rows = {row["id"]: row for row in folder.rows() if row["stage"] == "clean"}
            job = partial(self._rows, stage, direction)
            wanted = {
                f"{stage.name}/{direction}/{pair.id}": (
                    pair,
                    rows.get(f"clean/{direction}/{pair.id}"),
                )
                for pair in pairs
            }
            label = f"{stage.name.partition('-')[0]}, {word}"
            work = partial(self.experiment.local.map, job, size=_SHARD)
            complete(folder, wanted, work, label, unit="pair")
            if (stage.name, direction) == ("clean", DENOISING):
                mirrored = (_mirrored(row) for row in folder.rows() if "source_text" in row)
                complete(folder, {row["id"]: row for row in mirrored}, lambda todo: [todo], label)

    def _rows(self, stage: _Stage, direction: str, tasks: Sequence[_Task]) -> Iterator[list[Row]]:
        local, order = self.experiment.local, 1 if direction == DENOISING else -1
        source, base = (self.other or local, local)[::order]
        source_last = LastPass()
        base_last = LastPass() if self.other else source_last
        waiting = iter(tasks)
        while held := self._read(source, source_last, waiting, order):
            self._load_only(base)
            for read in held:
                if read.clean:
                    fields = self._patched(base, base_last, read, read.clean, stage)
                else:
                    fields = self._clean(base, base_last, read, order)
                names = {"pair": read.pair.id, "cluster": read.pair.cluster, "direction": direction}
                id = f"{stage.name}/{direction}/{read.pair.id}"
                yield [plain({"id": id, "stage": stage.name, **names, **fields})]

    def _margins(
        self, local: Local, prompt: Encoded, last: LastPass, sites: Sequence[Site] = ()
    ) -> Margins:
        regenerates = self.experiment.regenerates
        return Margins(local, prompt, regenerates=regenerates, sites=sites, last=last)

    def _read(
        self, local: Local, last: LastPass, waiting: Iterator[_Task], order: int
    ) -> list[_Read]:
        """Two checkpoints are never loaded at once, so what one gives is held a while."""
        sites, held, size = sites_of(self.units), [], 0
        for pair, clean in waiting:
            self._load_only(local)
            source, base = self._prompts(pair)[::order]
            margins = self._margins(local, source, last, sites if clean else ())
            activations, outcome = margins.clean.activations, None if clean else margins.unedited()
            held.append(_Read(pair, clean, source, base, activations, outcome))
            size += sum(tensor.nbytes for tensor in activations.values())
            if not self.other or size > _HELD_BYTES:
                break
        return held

    def _load_only(self, local: Local) -> None:
        if self.other:
            (self.experiment.local if local is self.other else self.other).unload()

    def _prompts(self, pair: Pair) -> list[Encoded]:
        """Both sides share the base's trace, and sample alike."""
        trace = self.traces.get(pair.base.id)
        sides = (self.experiment.encoded(side, trace) for side in (pair.source, pair.base))
        return [replace(side, id=pair.base.id) for side in sides]

    def _clean(self, local: Local, last: LastPass, read: _Read, order: int) -> Row:
        aligned, source = bool(align(read.source, read.base, self.by)), read.outcome
        base = self._margins(local, read.base, last).unedited() if aligned else Outcome(math.nan)
        assert source is not None
        texts = [_text(side) for side in (read.pair.source, read.pair.base)][::order]
        return {
            "aligned": aligned,
            "margin": base.margin,
            "gap": source.margin - base.margin,
            "label_probability": base.label_probability,
            "text": texts[1],
            "prompt": read.base.text,
            "source_margin": source.margin,
            "source_label_probability": source.label_probability,
            "source_text": texts[0],
            "source_prompt": read.source.text,
            **({} if base.thought is None else {"thought": base.thought and source.thought}),
            "changes": {},
        }

    def _patched(self, local: Local, last: LastPass, read: _Read, clean: Row, stage: _Stage) -> Row:
        along, columns = stage.along, align(read.source, read.base, self.by)
        cells = {
            name: [Patch(site, links, unit[2]) for site in sites]
            for unit, sites in self.units.items()
            for column, links in columns.items()
            if (name := cell_name(*unit, column)) in (stage.cells or [name])
            and (along is None or all(site in along for site in sites))
        }
        if stage.name.startswith("together") and cells:
            cells = {"together": [patch for cell in cells.values() for patch in cell]}
        # Before the first difference, one checkpoint computes the same thing for both prompts.
        first = 0 if self.other else overlap(read.source.tokens, read.base.tokens)
        live = {
            name: cell
            for name, cell in cells.items()
            if any(max(link) >= first or link[0] != link[1] for p in cell for link in p.links[-1:])
        }
        patches, off_labels = list(live.values()), []
        if not live:
            changes = []
        elif stage.name == "attribution":
            model, query = local.model(), local.query(read.base)
            changes = attributed(model, query, patches, read.activations, last)
        else:
            margins = self._margins(local, read.base, last)
            outcomes = exact(margins, margins.query, patches, read.activations, along=along)
            changes = [outcome.margin - clean["margin"] for outcome in outcomes]
            named = zip(live, outcomes, strict=True)
            off_labels = [name for name, each in named if not on_labels(each.label_probability)]
        return {
            **{name: clean.get(name) for name in ("margin", "gap", "label_probability")},
            "changes": dict.fromkeys(cells, 0.0) | dict(zip(live, changes, strict=True)),
            "off_labels": off_labels,
        }


def _mirrored(clean: Row) -> Row:
    """The clean row of the other direction, which needs no model."""
    direction = NOISING if clean["direction"] == DENOISING else DENOISING
    row = clean | {"id": f"clean/{direction}/{clean['pair']}", "direction": direction}
    for name in ("margin", "label_probability", "text", "prompt"):
        row[name], row[f"source_{name}"] = clean[f"source_{name}"], clean[name]
    return row | {"gap": clean["gap"] and -clean["gap"]}


def sites_of(units: Mapping[Unit, Sequence[Site]]) -> list[Site]:
    return list(dict.fromkeys(site for sites in units.values() for site in sites))


def _text(side: Askable) -> str:
    if isinstance(side, Question):
        return side.text.string
    return "\n".join([*side.premises, side.conclusion])
