"""What an interchange run will test. Refusals that need no weights come first."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import torch.nn.functional as F
from torch import Tensor

from darapti.asking.local import Local
from darapti.asking.traces import STEPS
from darapti.causal.interchange.candidates import EARLY, ONWARD, Candidate
from darapti.causal.interchange.crossed import crossed_design, deal
from darapti.causal.interchange.das import MAX_RANK
from darapti.causal.interchange.labelled import Example, labelled_design
from darapti.causal.interchange.runner import Runner, writes
from darapti.causal.interchange.search import Scope, Search
from darapti.causal.interchange.trials import Design, items_of
from darapti.engine.sites import Site
from darapti.errors import Unrelated, UserError, require_choice, require_positive
from darapti.lists import listed, numbers
from darapti.probing.places import Place
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE
from darapti.rows import Row, digest, plain
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item

SETS = 20
SETS_OF_REPLIES = 12
RANKS = (1, 2, 4, 8)
_SWEPT = "mean-difference"
"""A swap along it moves an activation by the whole gap between the classes."""


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What a user may ask for. Each field is as `darapti.interchange` takes it."""

    layers: str | Sequence[int] | None = None
    positions: str | Sequence[str] | None = None
    ranks: str | Sequence[int] | None = None
    steps: int = 60
    random: int = 20
    sets: int | None = None

    def __post_init__(self) -> None:
        require_positive(steps=self.steps, random=self.random, triplets=self.sets)
        _ = self.chosen_ranks

    @property
    def chosen_ranks(self) -> list[int] | None:
        if self.ranks is None:
            return None
        if not self.ranks or self.ranks in ("none", "0"):
            return []
        return numbers("ranks", self.ranks, range(1, MAX_RANK + 1))

    def layers_among(self, possible: Sequence[int]) -> list[int]:
        return list(possible) if self.layers is None else numbers("layers", self.layers, possible)


def require_unedited(local: Local) -> None:
    if local.interventions:
        raise UserError("`interchange` makes its own edits. Leave `intervene` first.")
    if local.options.samples > 1:
        raise UserError("`interchange` takes one reply for each swap. Drop --samples.")


@dataclass(frozen=True)
class Plan:
    runner: Runner
    probed: Probed
    scope: Scope

    @classmethod
    def of(cls, local: Local, probed: Probed, choices: Choices) -> "Plan":
        require_unedited(local)
        places = _places(local, probed)
        layers = choices.layers_among(sorted({place.layer for place in places}))
        positions = list(dict.fromkeys(place.position for place in places))
        further = [EARLY, ONWARD] if probed.contrast == HEADLINE else []
        if choices.positions is not None:
            named = listed(choices.positions, "positions")
            for name in named:
                require_choice("position", name, [*positions, *further])
            further = [name for name in further if name in named]
            # The probe's direction is always tested, if only at its own token.
            positions = [name for name in positions if name in named] or positions[:1]
        design = _design(local, probed, choices.sets or SETS)
        items = items_of(design.trials("test"))
        local.check(items)

        direction = probed.direction()
        own = direction.revision == local.checkpoint.revision
        if not own:
            direction.require_related(local.basis(generates=local.generates), local.name)
        replies = writes(local, {item.language for item in items})
        if replies:
            design = _design(local, probed, choices.sets or SETS_OF_REPLIES)
            if not (positions := [name for name in positions if name not in STEPS]):
                raise UserError(
                    f"{local.name} writes its replies, so the swap must be in the prompt. Probe "
                    "a position there, such as --positions conclusion."
                )
        places = [at for at in places if at.layer in layers and at.position in positions]
        best = probed.chosen if probed.chosen in places else max(places, key=probed.validation)
        estimators = sorted(probed.estimators, key=lambda name: name != _SWEPT)
        ranks = choices.chosen_ranks
        scope = Scope(
            chosen=Candidate("probe", best.position, best.layer, best.layer, variant=estimators[0]),
            layers=layers,
            positions=positions,
            further=further,
            estimators=estimators,
            # A subspace learned here would say nothing of another checkpoint's direction.
            ranks=(RANKS if own else ()) if ranks is None else ranks,
            steps=choices.steps,
            random=choices.random,
        )
        sites = local.sites.select({place.site for place in places})
        return cls(Runner(local, design, sites, replies), probed, scope)

    @property
    def identity(self) -> Row:
        design = self.runner.design
        pairs = [(t.base.id, t.source.id) for split in design.shards for t in design.trials(split)]
        return {
            "contrast": self.probed.contrast,
            "direction": digest(plain(self.probed.direction().vector)),
            "sites": [site.name for site in self.runner.sites],
            **{name: value for name, value in asdict(self.scope).items() if name != "layers"},
            "trials": digest(pairs),
        }

    @property
    def facts(self) -> Row:
        local, design = self.runner.local, self.runner.design
        return {
            "target_name": local.name,
            "source_name": self.probed.folder.manifest["name"],
            "source_revision": self.probed.direction().revision,
            "found": self.probed.found,
            "layers": len(local.sites.blocks),
            "unit": design.unit,
            "tested_in": sorted({trial.base.language for trial in design.trials("test")}),
        }

    def carry_out(self, folder: Folder) -> None:
        Search(self.runner, self.scope, self._unit, folder).run()

    def _unit(self, site: Site, position: str, estimator: str) -> Tensor:
        vector = self.probed.direction(Place(site.name, position), estimator).vector
        return F.normalize(vector.float(), dim=0)


def _places(local: Local, probed: Probed) -> list[Place]:
    """Of one kind of site: the residual stream, if that was probed."""
    whole = [place for place in probed.places if place.head is None]
    if not whole:
        raise UserError(f"{probed.folder.path} has directions of heads alone. Probe --sites resid.")
    kind = "resid_post" if any(place.kind == "resid_post" for place in whole) else whole[0].kind
    places = [place for place in whole if place.kind == kind]
    shape = tuple(probed.direction(places[0]).vector.shape)
    sites = local.sites.by_name
    if any(place.site not in sites or sites[place.site].shape != shape for place in places):
        raise Unrelated(
            f"The direction comes from {probed.direction().model}, which has another shape than "
            f"{local.checkpoint.name}. Probe this model, or one of its lineage."
        )
    return places


def _design(local: Local, probed: Probed, sets: int) -> Design:
    seen = probed.seen
    if probed.contrast == HEADLINE:
        dealt = deal(
            local.options,
            sets,
            seen.schemas,
            lambda draw: (
                draw.group in seen.groups or not seen.terms.isdisjoint(draw.minors + draw.others)
            ),
        )
        return crossed_design(dealt)
    examples = []
    for row in probed.folder.rows():
        valid = row["modern"] if row.get("label") is None else row["label"]
        if row["id"] in probed.labels and valid is not None and not row["sample"]:
            examples.append(Example(Item.from_row(row), probed.labels[row["id"]], valid))
    return labelled_design(probed.contrast, examples, seen.includes)
