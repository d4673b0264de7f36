"""A steering run, settled before any weights are loaded."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from darapti.asking.local import Local
from darapti.behaviour.kinds import kind_of
from darapti.causal.directions import direction_at
from darapti.causal.doses import TEST_DOSE
from darapti.causal.experiment import Experiment, Thinking
from darapti.causal.held_out import in_fresh_groups, on_fresh_triplets
from darapti.causal.margins import Margins
from darapti.causal.steering import ORDINARY_TEXT, Conditions, leace
from darapti.engine.restart import LastPass
from darapti.errors import UserError, require_choice, require_positive
from darapti.lists import listed
from darapti.options import Options
from darapti.probing.directions import Direction
from darapti.probing.places import Place
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE
from darapti.progress import note
from darapti.rows import Row, digest, plain
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item
from darapti.stimuli.syllogisms import Syllogism
from darapti.stimuli.triplets import Triplet

DOSES = (0.5, 1, 2, 4)
RANDOM = 39
_SHARD = 8


@dataclass(frozen=True)
class Dosing:
    """Each dose, in gaps between the class means, is both added and removed."""

    doses: list[float]
    random: int
    """How many random directions of the same length get the test dose."""

    @classmethod
    def of(cls, doses: str | Sequence[float] = DOSES, random: int = RANDOM) -> "Dosing":
        try:
            sizes = {abs(float(d)) for d in (listed(doses) if isinstance(doses, str) else doses)}
        except ValueError:
            sizes = {math.nan}
        if not all(map(math.isfinite, sizes)):
            raise UserError(f"doses must be numbers, such as 0.5,1,2, not {doses!r}.")
        if random < 0:
            raise UserError(f"random must be 0 or more, not {random}.")
        sizes = (sizes | {TEST_DOSE}) - {0}
        return cls(sorted(sign * size for size in sizes for sign in (-1, 1)), random)


@dataclass(frozen=True)
class SteerPlan(Experiment):
    kind = "steering"
    title = "steer"
    probed: Probed
    direction: Direction
    position: str
    items: Sequence[Item]
    dosing: Dosing

    @classmethod
    def of(
        cls,
        local: Local,
        probed: Probed,
        *,
        site: str | None = None,
        position: str | None = None,
        dosing: Dosing | None = None,
        limit: int | None = None,
        every_form: bool = False,
        thinking: Thinking | None = None,
    ) -> "SteerPlan":
        """Unless `every_form` of the options is wanted, those that bear on the contrast are."""
        require_positive(limit=limit)
        thinking = thinking or Thinking()
        items = _items(local.options, probed, every_form=every_form)
        available = thinking.available(items)
        items = [item for item in items if item.id in available]
        if limit and limit < len(items):
            items = [items[i * len(items) // limit] for i in range(limit)]
        local.check(items)
        positions = shared_positions(local, items)
        if position:
            require_choice("position", position, positions)
        place = _place(probed, site and local.sites[site].name, position, positions)
        direction = direction_at(probed, place)
        if not direction.vector.any():
            raise UserError(
                f"The classes do not differ at {place}, so there is no direction to steer with. "
                "Name a later --site or --position."
            )
        position = position or (place.position if place.position in positions else "prompt")
        return cls(local, thinking, probed, direction, position, items, dosing or Dosing.of())

    def check(self) -> None:
        super().check()
        basis = self.local.basis(generates=self.regenerates)
        self.direction.require_related(basis, self.local.name)

    @cached_property
    def conditions(self) -> Conditions:
        direction = self.direction
        try:
            eraser = leace(*self.probed.training(Place(direction.site, direction.position)))
        except UserError as reason:
            eraser = None
            note(f"Erasure is left out: {reason}.")
        return Conditions.of(
            self.local.sites[direction.site],
            direction.vector,
            self.dosing.doses,
            random=self.dosing.random,
            seed=self.local.options.seed,
            eraser=eraser,
        )

    @property
    def identity(self) -> Row:
        return {
            **self.local.options.identity(completion=self.local.completes),
            "direction": digest(plain(self.direction.vector)),
            "contrast": self.direction.contrast,
            "site": self.direction.site,
            "position": self.position,
            "doses": self.dosing.doses,
            "random": self.dosing.random,
            "erases": self.conditions.eraser is not None,
        }

    @property
    def facts(self) -> Row:
        return {
            "found": self.direction.found,
            "source_name": self.probed.folder.manifest["name"],
            "target_name": self.local.name,
        }

    def add_rows(self, folder: Folder) -> None:
        local, traces = self.local, self.traces(folder, self.items)
        work = partial(local.map, self._divergences, size=1)
        complete(folder, {"ordinary-text": ORDINARY_TEXT}, work, "Ordinary text")
        wanted = {item.id: (item, traces.get(item.id)) for item in self.items}
        complete(folder, wanted, partial(local.map, self._rows, size=_SHARD), f"steer {local.name}")

    def _divergences(self, tasks: Sequence[Sequence[str]]) -> Iterator[list[Row]]:
        model, conditions = self.local.model(generates=self.regenerates), self.conditions
        texts = [self.local.chat.plain_tokens(text) for text in tasks[0]]
        divergences = {
            name: conditions.divergence(model, texts, name, everywhere=self.position == "prompt")
            for name in conditions.names[1:]
            if not name.startswith("random")
        }
        yield [{"id": "ordinary-text", "kl": plain(divergences)}]

    def _rows(self, tasks: Sequence[tuple[Item, str | None]]) -> Iterator[list[Row]]:
        conditions, last = self.conditions, LastPass()
        for item, trace in tasks:
            prompt = self.encoded(item, trace)
            margins = Margins(self.local, prompt, regenerates=self.regenerates, last=last)
            variants = conditions.variants(margins.query, prompt.tokens_at(self.position))
            outcomes = margins(variants, [conditions.edit], conditions.site.layer)
            named = dict(zip(conditions.names, outcomes, strict=True))
            fields: Row = {"margins": {name: each.margin for name, each in named.items()}}
            if not self.regenerates:
                fields["label_probability"] = outcomes[0].label_probability
                fields["label_probabilities"] = {n: e.label_probability for n, e in named.items()}
            if outcomes[0].thought is not None:
                fields["thought"] = outcomes[0].thought
            yield [{**item.to_row(), "prompt": prompt.text, **plain(fields)}]


def shared_positions(local: Local, items: Sequence[Item]) -> list[str]:
    """Those that every one of the items has."""
    spans = [local.text(item).ends for item in items]
    return ["prompt", "answer", *(span for span in spans[0] if all(span in own for own in spans))]


def _items(options: Options, probed: Probed, *, every_form: bool) -> list[Item]:
    if options.items:
        return in_fresh_groups(options.build_items(), probed)

    def bears_on_it(item: Item) -> bool:
        if probed.contrast == HEADLINE:
            return isinstance(item, Crossed) and item.link == "real"
        return isinstance(item, Syllogism) and kind_of(str(item.form), item.existence) != "invalid"

    def items_of(triplet: Triplet) -> list[Item]:
        items = options.items_of([triplet])
        return items if every_form else list(filter(bears_on_it, items)) or items

    return on_fresh_triplets(options, probed, items_of)


def _place(probed: Probed, site: str | None, position: str | None, usable: Sequence[str]) -> Place:
    """The best on the validation items, at `position` if possible, or else at a `usable` one."""
    best = probed.best(site)
    places = [best, *(place for place in probed.places if site in (None, place.site))]
    place = max(
        places,
        key=lambda at: (
            at.position == position,
            at.position in usable,
            at == best,
            probed.validation(at),
        ),
    )
    if place != best and not position:
        note(f"Not every item has the span `{best.position}`, so steering at `{place.position}`.")
    return place
