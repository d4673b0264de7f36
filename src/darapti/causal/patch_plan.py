"""A patching run, settled before any weights are loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from torch import Tensor

from darapti.asking.local import Local
from darapti.asking.questions import Question, spread
from darapti.causal import pairs as making
from darapti.causal.alignment import ALIGNMENTS, align
from darapti.causal.directions import direction_at
from darapti.causal.experiment import Experiment, Thinking
from darapti.causal.held_out import in_fresh_groups
from darapti.causal.pairs import Pair
from darapti.causal.sweep import Sweep, Unit, sites_of
from darapti.engine import readout
from darapti.engine.sites import HOOKS, Site, Sites
from darapti.errors import Unrelated, UserError, require_choice, require_positive
from darapti.lists import listed
from darapti.options import Options
from darapti.probing.probed import Probed
from darapti.rows import Row, digest, plain
from darapti.runs.folder import Folder
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item

OWN_PAIRS = 36
"""How many pairs are made of a user's items, unless a limit is given."""


@dataclass(frozen=True)
class PatchPlan(Experiment):
    kind = "patching"
    source: Local | None
    pairs: Sequence[Pair]
    origin: Row
    """Where the pairs came from, as the manifest says it."""
    units: Mapping[Unit, Sequence[Site]]
    by: str
    method: str
    probed: Probed | None

    @classmethod
    def of(
        cls,
        local: Local,
        *,
        pairs: str | Path | None = None,
        source: Local | None = None,
        sites: str | Sequence[str] = "resid",
        by: str | None = None,
        method: str = "exact",
        probed: Probed | None = None,
        contrast: str | None = None,
        limit: int | None = None,
        thinking: Thinking | None = None,
    ) -> "PatchPlan":
        """`contrast` is the column by which a user's items are paired."""
        by, thinking = by or ("all" if source else "role"), thinking or Thinking()
        require_choice("alignment", by, ALIGNMENTS)
        require_choice("method", method, ("exact", "screen"))
        require_positive(limit=limit)
        units = _units(local.sites, listed(sites, "sites"))
        chosen, origin = _pairs(local.options, pairs, contrast, probed, across=bool(source))
        available = thinking.available([pair.base for pair in chosen])
        limit = limit or (OWN_PAIRS if origin["pairs"] == "items" else None)
        chosen = [pair for pair in chosen if pair.base.id in available][:limit]
        local = _asking(local, [side for pair in chosen for side in (pair.source, pair.base)])
        plan = cls(local, thinking, source, chosen, origin, units, by, method, probed)
        plan._require_comparable()
        _ = plan._along
        return plan

    def _require_comparable(self) -> None:
        local, source = self.local.as_templated(), self.source
        encoded = (local.encode([pair.source, pair.base]) for pair in self.pairs)
        if not (text := next((a.text for a, b in encoded if align(a, b, self.by)), None)):
            raise UserError(
                f"No pair's prompts have the same number of tokens, which --by {self.by} needs. "
                "Use --by role."
            )
        if source and (
            source.sites.by_name != local.sites.by_name
            or source.chat.tokens(text) != local.chat.tokens(text)
        ):
            raise self._unrelated(source)

    def _unrelated(self, source: Local) -> Unrelated:
        names = " and ".join(each.checkpoint.short_name for each in (source, self.local))
        return Unrelated(f"{names} are unrelated: name two of one lineage.")

    @cached_property
    def _along(self) -> dict[Site, Tensor]:
        """Each site's own direction, at the position that the probe chose."""
        if not (probed := self.probed):
            return {}
        places = {
            place.site: place
            for place in probed.places
            if place.head is None and place.position == probed.chosen.position
        }
        directions = {
            site: direction_at(probed, places[site.name])
            for site in sites_of(self.units)
            if site.name in places
        }
        # Where the classes' activations are the same, the vector is zero.
        if not (units := {site: d.unit for site, d in directions.items() if d.vector.any()}):
            raise UserError(
                f"{probed.folder.path} has no direction at these sites. Probe them, heads aside."
            )
        return units

    def check(self) -> None:
        super().check()
        local, source, generates = self.local, self.source, self.regenerates
        if generates and self.method == "screen":
            raise UserError("A sampled reply has no gradient to screen with. Use --method exact.")
        if not (source or self.probed):
            return
        basis = local.basis(generates=generates)
        if self.probed:
            self.probed.direction().require_related(basis, local.name)
        if source:
            _ = local.identity  # It may need these weights, which are about to go.
            local.unload()
            _, other = source.name, source.basis(generates=generates)
            source.unload()
            if not readout.related(other.numpy(), basis.numpy()):
                raise self._unrelated(source)

    @property
    def title(self) -> str:
        return f"patch {self.source.name} into" if self.source else "patch"

    @property
    def identity(self) -> Row:
        """It names only the settings that shaped these prompts."""
        asked = self.local.options.identity(completion=self.local.completes)
        if "pairs_file" in self.origin:
            sides = (side for pair in self.pairs for side in (pair.source, pair.base))
            has_items = any(isinstance(side, Item) for side in sides)
            asked = {key: asked[key] for key in asked if has_items and key != "forms"}
        directions = [plain(vector) for vector in self._along.values()]
        return {
            **asked,
            **{key: value for key, value in self.origin.items() if key in ("pairs", "paired_by")},
            "source": self.source.checkpoint.revision if self.source else None,
            "sites": [site.name for site in sites_of(self.units)],
            "block": any(kind == "block" for _, kind, _ in self.units),
            "by": self.by,
            "method": self.method,
            "direction": digest(directions) if directions else None,
        }

    @property
    def facts(self) -> Row:
        along = {"contrast": self.probed.contrast} if self.probed else {}
        return {**self.origin, **along, "source_name": self.source.name if self.source else None}

    def add_rows(self, folder: Folder) -> None:
        traces = self.traces(folder, [pair.base for pair in self.pairs])
        sweep = Sweep(self, self.source, self.units, self.by, traces)
        sweep.run(folder, self.pairs, self.method, self._along)

    def unload(self) -> None:
        super().unload()
        if self.source:
            self.source.unload()


def _units(sites: Sites, names: Sequence[str]) -> dict[Unit, Sequence[Site]]:
    units: dict[Unit, Sequence[Site]] = {}
    for site in sites.select(name for name in names if name != "block"):
        for head in range(site.shape[0]) if len(site.shape) == 2 else [None]:
            units[site.layer, list(HOOKS)[site.order], head] = [site]
    for site in sites.select(["attn", "mlp"] if "block" in names else []):
        units[site.layer, "block", None] = [*units.get((site.layer, "block", None), ()), site]
    return units


def _pairs(
    options: Options,
    name: str | Path | None,
    column: str | None,
    probed: Probed | None,
    *,
    across: bool,
) -> tuple[list[Pair], Row]:
    """Across checkpoints, both read the base of each pair."""
    origin: Row = {"pairs": name and str(name)}
    if name and name not in making.KINDS and (Path(name).suffix or Path(name).is_file()):
        pairs = making.read_pairs(name, options)
        origin = {"pairs": digest([pair.id for pair in pairs]), "pairs_file": Path(name).name}
    elif options.items and name:
        raise UserError("Your own items are paired by a column. Give --contrast, not --pairs.")
    elif options.items and across:
        pairs = [Pair(item, item) for item in in_fresh_groups(options.build_items(), probed)]
        origin = {"pairs": "items"}
    elif options.items:
        pairs = making.matched_pairs(options, column or "label", probed)
        within = all(isinstance(p.base, Item) and p.base.group == p.cluster for p in pairs)
        origin = {"pairs": "items", "paired_by": column or "label", "within_groups": within}
    elif not name and Crossed in options.selection.chosen and not making.contested_forms(options):
        pairs, origin = making.built_in_pairs("crossed", options, probed), {"pairs": "crossed"}
    elif across and not name:
        pairs = [Pair(item, item) for item in making.contested_syllogisms(options, probed)]
    else:
        pairs = making.built_in_pairs(str(name or "existence"), options, probed)
    if across:
        pairs = list({pair.base.id: Pair(pair.base, pair.base) for pair in pairs}.values())
    return pairs, origin


def _asking(local: Local, sides: Sequence[Item | Question]) -> Local:
    """A user's whole questions show how the model answers, in whatever language they are in."""
    asking, task = local.options.asking, local.task
    languages = {side.language for side in sides}
    if any(isinstance(side, Question) for side in sides) or languages - task.words.keys():
        task = replace(
            task,
            words={**task.words, **{code: asking.labels(code) for code in sorted(languages)}},
            lead_ins={**task.lead_ins, **{code: asking.lead_in(code) for code in languages}},
            trials=spread(sides),
        )
        local = Local(local.options, task, local.weights, local.asked_mode, local.interventions)
    local.check(sides)
    return local
