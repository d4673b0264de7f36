"""`patch`: activation patching, within a checkpoint or from one into another."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torch import Tensor

from darapti.api.trials import Bench, Trial, held_out
from darapti.benchmark.items import Item
from darapti.causal import effects
from darapti.causal.pairs import PAIRS, Pair, align, build_pairs, read_pairs
from darapti.causal.patching import Patch, attributed, exact
from darapti.engine import readout
from darapti.engine.sites import HOOKS, Site
from darapti.errors import Unrelated, UserError, require_choice
from darapti.options import Options, listed
from darapti.probing.directions import load_direction
from darapti.progress import progress
from darapti.results import Patching, Result
from darapti.runs.folder import Folder, Row, digest, plain

_HELD_BYTES = 1 << 30
Unit = tuple[int, str, int | None]
"""A layer, a kind of site (or `block`, for its attention and MLP together) and perhaps a head."""


def patch(
    model: str | Path,
    *,
    out: str | Path | None = None,
    pairs: str | Path | None = None,
    source: str | Path | None = None,
    sites: str | Sequence[str] = "resid",
    by: str | None = None,
    method: str = "exact",
    direction: str | Path | Result | None = None,
    contrast: str = "existence",
    thinking: str = "replay",
    **options: Any,
) -> Patching:
    """Patch between the two prompts of each pair, or with `source`, between two checkpoints.

    `pairs` is a kind of pair or a table of your own. `direction` is a probed run: its direction
    is patched alone, beside the whole activation.
    """
    settings = Options(**options)
    by = by or ("all" if source else "role")
    require_choice("alignment", by, ("role", "token", "all"))
    require_choice("method", method, ("exact", "screen"))
    taker = Bench.of(model, settings, thinking)
    giver = _donor(taker, source) if source else taker
    if taker.regenerates and method == "screen":
        raise UserError("A sampled reply has no gradient to screen with. Use --method exact.")
    units = _units(taker, listed(sites, "sites"))
    probed = Folder(Path(direction)) if direction else None
    chosen = _pairs(pairs, settings, probed, across=bool(source))
    sweep = _Sweep(giver, taker, chosen, units, by)
    along = _directions(probed, contrast, sweep) if probed else {}
    identity = {
        "kind": "patching",
        **taker.identity(),
        "source": giver.subject.checkpoint.revision if source else None,
        "pairs": str(pairs) if pairs in PAIRS else pairs and digest([p.id for p in chosen]),
        "sites": [site.name for site in sweep.sites],
        "block": any(kind == "block" for _, kind, _ in units),
        "by": by,
        "method": method,
        "direction": digest([plain(vector) for vector in along.values()]) if along else None,
    }
    facts = taker.subject.facts | {"source_name": giver.subject.name if source else None}
    name = f"{giver.subject.name} into " * bool(source) + taker.subject.name
    with Folder.claim(out, f"patch {name}", identity, facts) as folder:
        try:
            sweep.traces = taker.traces(folder, [pair.target for pair in chosen])
            sweep.run_all(folder, method, along)
        finally:
            giver.subject.unload()
            taker.subject.unload()
        return Patching(folder.path).redraw()


@dataclass
class _Sweep:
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
        stage: str,
        pairs: Sequence[Pair],
        cells: Collection[str] | None = None,
        along: Mapping[Site, Tensor] | None = None,
    ) -> None:
        """One row for each pair and direction that the folder lacks."""
        rows = {row["id"]: row for row in folder.rows()}
        ways = [(self.source, self.target), (self.target, self.source)]
        token_bytes = 4 * sum(math.prod(site.shape) for site in self.sites)
        for direction, (giver, taker) in zip(effects.DIRECTIONS, ways, strict=True):
            todo = [pair for pair in pairs if f"{stage}/{direction}/{pair.id}" not in rows]
            with progress(f"{stage.partition('-')[0]}, {direction}", len(todo), "pair") as bar:
                while todo:
                    # Two checkpoints are never loaded at once, so what one gives is held a while.
                    held: list[tuple[Pair, list[Trial], dict[Site, Tensor], float]] = []
                    size = 0
                    self._only(giver)
                    while todo and (not held or (giver is not taker and size < _HELD_BYTES)):
                        pair = todo.pop(0)
                        trials = self._trials(pair)[
                            :: 1 if direction == effects.DIRECTIONS[0] else -1
                        ]
                        clean, margins = giver.start(trials[0], self.sites)
                        known = rows.get(f"clean/{direction}/{pair.id}")
                        margin = known["giver"] if known else margins([clean.query], (), 0)[0]
                        held.append((pair, trials, clean.activations, margin))
                        size += token_bytes * len(clean.query.tokens)
                    self._only(taker)
                    for pair, trials, given, margin in held:
                        known = rows.get(f"clean/{direction}/{pair.id}")
                        own = known["margin"] if known else None
                        found = self._measure(taker, trials, given, own, stage, cells, along)
                        row = {"id": f"{stage}/{direction}/{pair.id}", "stage": stage, **found}
                        row |= {"pair": pair.id, "cluster": pair.cluster, "direction": direction}
                        folder.append(
                            [plain(row | {"giver": margin, "gap": margin - row["margin"]})]
                        )
                        bar.update()

    def _only(self, bench: Bench) -> None:
        if self.source is not self.target:
            (self.target if bench is self.source else self.source).subject.unload()

    def _trials(self, pair: Pair) -> list[Trial]:
        """Both sides are worded by the target, share its trace, and sample alike."""
        trace = self.traces.get(pair.target.id)
        trials = (self.target.trial(side, trace) for side in (pair.source, pair.target))
        return [replace(trial, id=pair.target.id) for trial in trials]

    def _measure(
        self,
        bench: Bench,
        trials: Sequence[Trial],
        given: Mapping[Site, Tensor],
        margin: float | None,
        stage: str,
        wanted: Collection[str] | None,
        along: Mapping[Site, Tensor] | None,
    ) -> Row:
        giver, taker = trials
        columns = align(giver.prompt, taker.prompt, self.by)
        clean, margins = bench.start(taker, self.sites)
        if margin is None:
            texts = {"giver_prompt": giver.prompt.text, "prompt": taker.prompt.text}
            margin = margins([taker.query], (), 0)[0] if columns else math.nan
            return {"margin": margin, "aligned": bool(columns), "changes": {}, **texts}
        cells = {
            name: [Patch(site, links, unit[2]) for site in sites]
            for unit, sites in self.units.items()
            for column, links in columns.items()
            if (name := effects.cell_name(*unit, column)) in (wanted or [name])
            and (along is None or all(site in along for site in sites))
        }
        if stage.startswith("together") and cells:
            cells = {"together": [patch for cell in cells.values() for patch in cell]}
        changes = dict.fromkeys(cells, 0.0)
        # Before the first difference, one checkpoint computes the same thing for both prompts.
        same = enumerate(zip(giver.prompt.tokens, taker.prompt.tokens, strict=False))
        first = next((at for at, (a, b) in same if a != b), 0) * (self.source is self.target)
        live = {n: c for n, c in cells.items() if any(max(p.links[-1]) >= first for p in c)}
        patches = list(live.values())
        if stage == "attribution":
            moved = attributed(bench.model, taker.query, patches, given, clean.activations)
        else:
            moved = [m - margin for m in exact(margins, taker.query, patches, given, along=along)]
        return {"margin": margin, "changes": changes | dict(zip(live, moved, strict=True))}


def _donor(taker: Bench, source: str | Path) -> Bench:
    giver = Bench.of(source, taker.options, taker.way)
    one, other = giver.subject, taker.subject
    alike = one.sites.by_name == other.sites.by_name and all(
        one.chat.tokens(text) == other.chat.tokens(text)
        for text in (prompt.text for prompt in other.encode(taker.options.items()[:1]))
    )
    bases = []
    for bench in (giver, taker) if alike else ():
        bases.append(readout.basis(bench.model).numpy())
        bench.subject.unload()
    if not alike or not readout.related(*bases):
        raise Unrelated(f"{one.name} and {other.name} are unrelated: name two of one lineage.")
    return replace(giver, way=taker.way)


def _units(bench: Bench, names: Sequence[str]) -> dict[Unit, Sequence[Site]]:
    sites = bench.subject.sites
    units: dict[Unit, Sequence[Site]] = {}
    for site in sites.select(name for name in names if name != "block"):
        for head in range(site.shape[0]) if len(site.shape) == 2 else [None]:
            units[site.layer, list(HOOKS)[site.order], head] = [site]
    for site in sites.select(["attn", "mlp"] if "block" in names else []):
        units[site.layer, "block", None] = [*units.get((site.layer, "block", None), ()), site]
    return units


def _pairs(
    pairs: str | Path | None, options: Options, probed: Folder | None, *, across: bool
) -> list[Pair]:
    triplets = held_out(options, probed)
    forms = [form for form, term in options.patterns if form.group == "contested" and not term]
    if across and pairs:
        raise UserError("Across checkpoints both sides get the same text. Drop --pairs.")
    if across:
        items = (Item(triplet, form) for triplet in triplets for form in forms)
        found = [Pair(item, item) for item in items]
    elif pairs and pairs not in PAIRS and Path(pairs).suffix:
        found = read_pairs(pairs, options.all_triplets)
    else:
        found = build_pairs(str(pairs or "existence"), triplets, forms)
    if not found:
        raise UserError("These options give no pairs. Include a contested form, and 2 triplets.")
    return found


def _directions(probed: Folder, contrast: str, sweep: _Sweep) -> dict[Site, Tensor]:
    """Each site's own direction, at the position that the probe chose."""
    subject = sweep.target.subject
    load_direction(probed.path, contrast).require_related(
        readout.basis(sweep.target.model), subject.name
    )
    probed_sites = probed.read_json("probes.json")["sites"]
    sites = [site for site in sweep.sites if site.name in probed_sites and len(site.shape) == 1]
    if not sites:
        raise UserError(f"{probed.path} has no direction at these sites. Probe them, heads aside.")
    return {site: load_direction(probed.path, contrast, site=site.name).unit for site in sites}
