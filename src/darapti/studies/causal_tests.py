"""The interventions of a study: each is run where its result could mean something."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations, product
from pathlib import Path

from darapti.asking.local import Local
from darapti.causal.patch_plan import PatchPlan
from darapti.causal.steer_plan import SteerPlan
from darapti.errors import OutOfMemory, UserError
from darapti.probing.probed import Probed
from darapti.probing.records import HEADLINE, scanned
from darapti.probing.stored import read_probes
from darapti.results.base import Result
from darapti.results.probing import Probing
from darapti.rows import digest
from darapti.runs.folder import Folder, slug
from darapti.studies.plan import without_replies
from darapti.studies.steps import run_interchange, run_patch, run_steer, run_transplant

_OWN_STEERED = 96


@dataclass(frozen=True)
class Studied:
    local: Local
    run: Probing

    @property
    def name(self) -> str:
        return self.run.manifest["name"]

    @cached_property
    def probed(self) -> dict[str, Probed]:
        """By contrast, those that have directions."""
        return {
            name: Probed.open(self.run, name)
            for name in scanned(read_probes(Folder(self.run.path)))
        }

    @property
    def has_own_items(self) -> bool:
        return self.local.options.items is not None

    @property
    def is_competent(self) -> bool:
        return bool(self.run.metrics["overall"]["competent"])

    @property
    def heeds_import(self) -> bool:
        return self.run.metrics["overall"]["logic"] == "modern"

    @property
    def is_control(self) -> bool:
        return "plant" in self.run.manifest

    @cached_property
    def intervened(self) -> Local:
        """On each intervention's own number of held-out items, and scored unless it reasons."""
        options = replace(self.local.options, triplets=None, samples=1)
        return self.local.under(options if self.local.reasons else without_replies(options))


@dataclass
class CausalTests:
    home: Path
    studied: Sequence[Studied]
    done: list[Result] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def run(self) -> None:
        for target, source in product(self.studied, repeat=2):
            for probed in source.probed.values():
                self._swap(target, source, probed)
                self._steer(target, source, probed)
        for target in self.studied:
            self._patch(target)
        released = [each for each in self.studied if not (each.is_control or each.local.reasons)]
        for earlier, later in combinations(released, 2):
            self._across(earlier, later)

    def _swap(self, target: Studied, source: Studied, probed: Probed) -> None:
        """A model's own direction is tested even if it was not found, unless that costs replies.
        Another's is tested if it was found, and this model shows an effect to swap."""
        if probed.contrast != HEADLINE and not target.has_own_items:
            return
        if target is source:
            wanted = probed.found or not target.local.reasons
        else:
            can = target.heeds_import or target.is_competent or target.has_own_items
            wanted = probed.found and can and not (source.is_control or target.is_control)
        if wanted:
            name = _by("interchange", target, source, probed)
            self._try(name, partial(run_interchange, target.intervened, probed, None))

    def _steer(self, target: Studied, source: Studied, probed: Probed) -> None:
        if target.has_own_items:
            wanted = target is source or probed.found
        else:
            wanted = probed.contrast == "existence" and probed.found and target.is_competent
        if wanted:
            name = _by("steer", target, source, probed)
            limit = _OWN_STEERED if target.has_own_items else None
            plan = partial(SteerPlan.of, target.intervened, probed, limit=limit)
            self._try(name, lambda out: run_steer(plan(), out))

    def _patch(self, target: Studied) -> None:
        name, plan = target.run.path.name, partial(PatchPlan.of, target.intervened)
        if target.has_own_items:
            for column in target.run.contrasts:
                self._try(
                    f"patch-{name}-{column}",
                    lambda out, column=column: run_patch(plan(contrast=column), out),  # type: ignore[misc]
                )
        elif target.is_control:
            return  # Where it was planted is known, and the interchange tests that.
        elif target.heeds_import:
            self._try(f"patch-{name}-crossed", lambda out: run_patch(plan(pairs="crossed"), out))
        elif target.is_competent:
            self._try(f"patch-{name}", lambda out: run_patch(plan(), out))
        else:
            self.skipped.append(f"{target.name} was not patched: it shows no competence to move.")

    def _across(self, earlier: Studied, later: Studied) -> None:
        names = f"{later.run.path.name}-into-{earlier.run.path.name}"
        if later.heeds_import and not earlier.heeds_import:
            transplant = partial(run_transplant, earlier.intervened, later.intervened, None)
            self._try(f"transplant-{names}", transplant)
        if earlier.is_competent and later.is_competent:
            pairs = "crossed" if later.heeds_import != earlier.heeds_import else None
            plan = partial(PatchPlan.of, earlier.intervened, source=later.intervened, pairs=pairs)
            self._try(f"patch-{names}", lambda out: run_patch(plan(), out))

    def _try(self, name: str, test: Callable[[Path], Result]) -> None:
        """A test that these items or models do not allow is left out, with its reason."""
        try:
            self.done.append(test(self.home / slug(name, 160)))
        except OutOfMemory:
            raise
        except UserError as reason:
            self.skipped.append(f"Left out, {name.partition('-')[0]}: {reason}")


def _by(test: str, target: Studied, source: Studied, probed: Probed) -> str:
    """Another analysis gives another direction, and so another run."""
    fitted = digest([probed.contrast, probed.probes.get("asked")])[:6]
    return f"{test}-{target.run.path.name}-by-{source.run.path.name}-{fitted}"
