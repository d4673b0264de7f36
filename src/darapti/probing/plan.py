"""What a `probe` will ask and read. Making a plan checks it, and loads no weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from darapti.asking.costs import Costs, cost
from darapti.asking.local import Local
from darapti.asking.traces import STEPS
from darapti.engine.sites import Site
from darapti.errors import UserError, require_choice
from darapti.lists import listed
from darapti.probing.columns import contrasts_named
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.estimators import Estimator, estimator_from
from darapti.probing.examples import examples
from darapti.probing.records import HEADLINE
from darapti.probing.search import CannotTell, Contrast, Settings
from darapti.probing.sets import is_read
from darapti.rows import Row, digest
from darapti.runs.capture import chosen_positions
from darapti.runs.traces import Traces
from darapti.stimuli.crossed import Crossed
from darapti.stimuli.item import Item

USUAL = (HEADLINE, "existence", "needs-import", "paper")


@dataclass(frozen=True)
class Plan:
    local: Local
    asked: Sequence[Item]
    """The items that the options name, or those of them that the traces hold."""
    named: Sequence[Contrast]
    sites: Sequence[Site]
    given_positions: Sequence[str] | None
    estimators: Sequence[Estimator]
    traces: Traces | None
    is_usual: bool
    answer_all: bool
    prompts_only: bool

    @classmethod
    def of(
        cls,
        local: Local,
        *,
        contrasts: str | Sequence[str] | None = None,
        sites: str | Sequence[str] = "resid",
        positions: str | Sequence[str] | None = None,
        labels: str | Path | None = None,
        estimator: object = None,
        traces: Traces | None = None,
        answer_all: bool = False,
        prompts_only: bool = False,
    ) -> "Plan":
        """With `answer_all`, a model that reasons answers even the items that no probe needs."""
        options = local.options
        names = [] if contrasts is None else listed(contrasts, "contrasts")
        readings = any(name in CONTRASTS and CONTRASTS[name].needs_readings for name in names)
        items = options.build_items(readings=readings)
        if prompts_only:
            _require_prompts_suffice(names := names or [HEADLINE], items, traces)
        rows = [item.to_row() for item in items]
        chosen = contrasts_named(names or _usual(rows), rows, labels, options)
        if own := [contrast for contrast in chosen if isinstance(contrast, Own)]:
            _require_enough(own, rows, options.seed)
        estimators = [] if estimator is None else [estimator_from(estimator, options.seed)]
        at = None if positions is None else listed(positions, "positions")
        for name in at or ():
            require_choice("position", name, ("all", *options.positions, *STEPS))
        local.check(items)
        where = local.sites.select(listed(sites, "sites"))
        if traces:
            items = [Item.from_row(row) for row in traces.rows(items)]
        return cls(
            local, items, chosen, where, at, estimators, traces, not names, answer_all, prompts_only
        )

    @cached_property
    def contrasts(self) -> list[Contrast]:
        """This and what follows may load the weights, to see whether the model thinks."""
        has_verdict = self.is_usual and self.local.reasons and self.named[0].name == HEADLINE
        return [*self.named, CONTRASTS["verdict"]] if has_verdict else list(self.named)

    @cached_property
    def usual_positions(self) -> list[str]:
        """Where the items that are answered are read."""
        return chosen_positions(self.local, self.given_positions)

    def positions(self, contrast: Contrast) -> list[str]:
        if not contrast.positions:
            return self.usual_positions
        positions = self.usual_positions if self.given_positions else contrast.positions
        if self.local.reasons and not self._reads_thinking:
            return [name for name in positions if name not in STEPS]
        return list(positions)

    @cached_property
    def _cells(self) -> list[Item]:
        """Those that the headline reads, of each crossed set that is asked at all."""
        if CONTRASTS[HEADLINE] not in self.named:
            return []
        crossed = (item for item in self.asked if isinstance(item, Crossed) and not item.sample)
        sets = {(item.triplet, item.schema): item for item in crossed if not item.reading}
        whole = (cell for item in sets.values() for cell in item.whole_set())
        return [cell for cell in whole if is_read(cell.link, cell.intact)]

    @cached_property
    def _reads_thinking(self) -> bool:
        """Replies are dear, so the headline reads them only on request, and asks for none more."""
        wants = self.given_positions and set(self.usual_positions) & set(STEPS)
        if self.prompts_only or not wants:
            return False
        return {cell.id for cell in self._cells} <= {i.id for i in self.asked}

    @cached_property
    def items(self) -> list[Item]:
        """Those that the model answers."""
        if self.prompts_only:
            return []
        if self.answer_all or self.traces or not self.local.reasons:
            return list(self.asked)
        labelled = {id for each in self.named if isinstance(each, Own) for id in each.labels}
        cells = {cell.id for cell in self._cells} if self._reads_thinking else set()
        has_syllogisms = any(c.name != HEADLINE and not isinstance(c, Own) for c in self.contrasts)
        return [
            item
            for item in self.asked
            if item.stem in labelled
            or item.id in cells
            or (has_syllogisms and item.family == "syllogism")
        ]

    @cached_property
    def unanswered(self) -> list[Item]:
        """Those that are read in the prompt, where a reply would make no difference."""
        if not self._cells or not self.positions(CONTRASTS[HEADLINE]):
            return []
        if self.local.reasons:
            return [] if self._reads_thinking else self._cells
        answered = {item.id for item in self.items}
        return [cell for cell in self._cells if cell.id not in answered]

    @property
    def request(self) -> Row:
        """What tells this analysis from another of the same run."""
        own = {c.name: digest(sorted(c.labels.items())) for c in self.named if isinstance(c, Own)}
        return {
            "items": len(self.asked),
            "groups": len({item.group for item in self.asked}),
            "ids": digest([item.id for item in self.asked]),
            "contrasts": {contrast.name: self.positions(contrast) for contrast in self.contrasts},
            "labels": own,
            "sites": digest([site.name for site in self.sites]),
            "estimators": [estimator.identity for estimator in self.estimators],
            "version": version("darapti"),
        }

    def costs(self) -> Costs:
        """By the chat template alone, so that no weights are fetched."""
        plan = replace(self, local=self.local.as_templated())
        if self.traces:
            return Costs([cost(self.local, [], [*plan.items, *plan.unanswered])])
        is_apart = plan.local.generates or plan.prompts_only
        until = plan.positions(CONTRASTS[HEADLINE]) if is_apart else ()
        return Costs([cost(self.local, plan.items, plan.unanswered, until)])


def _require_prompts_suffice(
    contrasts: Sequence[str], items: Sequence[Item], traces: Traces | None
) -> None:
    if contrasts != [HEADLINE] or traces or not any(isinstance(item, Crossed) for item in items):
        raise UserError(
            f"--prompts-only looks for {HEADLINE} in the prompts of crossed items. Other "
            "contrasts, other items and --traces need answers, so drop it for those."
        )


def _usual(rows: Sequence[Row]) -> Sequence[str]:
    if any(row["family"] != "own" for row in rows):
        return USUAL
    for column in ("label", "modern"):
        if any(row[column] is not None for row in rows):
            return [column]
    raise UserError("These items have no labels. Name a true-or-false column in --contrasts.")


def _require_enough(contrasts: Sequence[Own], rows: Sequence[Row], seed: int) -> None:
    table = examples(rows)
    for contrast in contrasts:
        try:
            contrast.search(table, Settings(seed))
        except CannotTell as reason:
            raise UserError(
                f"Cannot probe {contrast.name!r}: {reason}. Add items, or name another column."
            ) from None
