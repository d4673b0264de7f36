"""`patch`: activation patching, within a checkpoint or from one into another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from darapti.causal.pairs import PAIRS, Pair, build_pairs, read_pairs
from darapti.causal.sweep import Sweep, Unit
from darapti.causal.trials import Bench, held_out
from darapti.engine import readout
from darapti.engine.sites import HOOKS, Site
from darapti.errors import Unrelated, UserError, require_choice
from darapti.lists import listed
from darapti.options import Options
from darapti.probing.probed import load_direction
from darapti.results.base import Result
from darapti.results.causal import Patching
from darapti.runs.folder import Folder, digest, plain
from darapti.stimuli.syllogisms import Syllogism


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
    traces: str | Path | None = None,
    **options: Any,
) -> Patching:
    """Patch between the two prompts of each pair, or with `source`, between two checkpoints.

    `pairs` is a kind of pair or a table of your own. `direction` is a probed run: its direction
    is patched alone, beside the whole activation. `traces` is a run of replies to replay in place
    of generating.
    """
    by = by or ("all" if source else "role")
    require_choice("alignment", by, ("role", "token", "all"))
    require_choice("method", method, ("exact", "screen"))
    taker = Bench.of(model, Options(**options), thinking, traces)
    giver = _donor(taker, source) if source else taker
    if taker.regenerates and method == "screen":
        raise UserError("A sampled reply has no gradient to screen with. Use --method exact.")
    units = _units(taker, listed(sites, "sites"))
    probed = Folder(Path(direction)) if direction else None
    chosen = _pairs(pairs, taker.options, probed, across=bool(source))
    available = taker.available([pair.target for pair in chosen])
    chosen = [pair for pair in chosen if pair.target.id in available]
    sweep = Sweep(giver, taker, chosen, units, by)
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
        return Patching.finish(folder)


def _donor(taker: Bench, source: str | Path) -> Bench:
    giver = Bench.of(source, taker.options, taker.way)
    one, other = giver.subject, taker.subject
    alike = one.sites.by_name == other.sites.by_name and all(
        one.chat.tokens(text) == other.chat.tokens(text)
        for text in (prompt.text for prompt in other.encode(taker.options.build_items()[:1]))
    )
    bases = []
    for bench in (giver, taker) if alike else ():
        bases.append(bench.basis().numpy())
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
        items = (Syllogism(triplet, form) for triplet in triplets for form in forms)
        found = [Pair(item, item) for item in items]
    elif pairs and pairs not in PAIRS and Path(pairs).suffix:
        found = read_pairs(pairs, options.all_triplets)
    else:
        found = build_pairs(str(pairs or "existence"), triplets, forms)
    if not found:
        raise UserError("These options give no pairs. Include a contested form, and 2 triplets.")
    return found


def _directions(probed: Folder, contrast: str, sweep: Sweep) -> dict[Site, Tensor]:
    """Each site's own direction, at the position that the probe chose."""
    subject = sweep.target.subject
    load_direction(probed.path, contrast).require_related(sweep.target.basis(), subject.name)
    probed_sites = probed.read_json("probes.json")["sites"]
    sites = [site for site in sweep.sites if site.name in probed_sites and len(site.shape) == 1]
    if not sites:
        raise UserError(f"{probed.path} has no direction at these sites. Probe them, heads aside.")
    return {site: load_direction(probed.path, contrast, site=site.name).unit for site in sites}
