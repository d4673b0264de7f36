"""The stages of a run. Each choice is made on the validation items, and then tested once."""

import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.causal.interchange.candidates import ONWARD, Candidate, Method
from darapti.causal.interchange.choosing import bands, finalists, passages, ranked, winner
from darapti.causal.interchange.outcomes import Baseline, Outcome, Record, counts
from darapti.causal.interchange.runner import Fit, Runner, Shard, Task
from darapti.causal.interchange.swaps import Subspaces
from darapti.causal.interchange.trials import Split, Trial
from darapti.causal.interchange.verdict import shortfall
from darapti.engine.sites import Site
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete

_TASKS_A_WORKER = 24
_RIVALS: tuple[Method, ...] = ("validity", "answer")


@dataclass(frozen=True)
class Scope:
    """Where to look, and how hard."""

    chosen: Candidate
    """Where the probe did best. A model that cannot do the task is tested there alone."""
    layers: Sequence[int]
    positions: Sequence[str]
    """Where the probe has directions."""
    further: Sequence[str]
    """Where only DAS can look."""
    estimators: Sequence[str]
    """The first is swept, and the others are tried where that did best."""
    ranks: Sequence[int]
    steps: int
    random: int


@dataclass
class Search:
    runner: Runner
    scope: Scope
    direction: Callable[[Site, str, str], Tensor]
    """The probe's unit vector, by site, position and estimator."""
    folder: Folder

    def run(self) -> None:
        searches = not self.runner.writes and self._able("validation")
        tested = self._find() if searches else [self.scope.chosen]
        able = self._able("test")
        controls = [
            replace(candidate, method="random", variant=f"{candidate.method}-{n}")
            for candidate in tested
            for n in range(self.scope.random if able and candidate.method not in _RIVALS else 0)
        ]
        self._swap("test", "test", tested + controls)

    def _able(self, split: Split) -> bool:
        runner = self.runner
        wanted = {f"unswapped/{shard.id}": shard for shard in self._shards(split)}
        complete(
            self.folder,
            wanted,
            lambda todo: runner.local.map(runner.unswapped, todo, 1),
            f"Asking the {split} items",
            unit="pass",
        )
        return Baseline.of(Record(self.folder.rows()).unswapped(split)).able

    def _find(self) -> list[Candidate]:
        """The probe's best swap, DAS's, and each rival's."""
        scope = self.scope
        singles = [(layer, layer) for layer in scope.layers]
        probes = [
            Candidate("probe", position, *layers, variant=scope.estimators[0])
            for position in scope.positions
            for layers in singles + bands(scope.layers)
        ]
        rivals = [Candidate(rival, "answer", *layers) for rival in _RIVALS for layers in singles]
        swept = self._swap("sweep", "validation", probes + rivals, lambda trial: trial.brief)
        places = finalists(swept)
        places += [replace(places[0], variant=estimator) for estimator in scope.estimators[1:]]
        probe = winner(self._swap("finalists", "validation", places))
        learned = self._learn(probe) if scope.ranks else []
        best = [probe, *learned[:1], *(ranked(swept, rival)[0] for rival in _RIVALS)]
        return [outcome.candidate for outcome in best]

    def _learn(self, probe: Outcome) -> list[Outcome]:
        """DAS where the probe's direction works, or else wherever patching finds the variable."""
        ranks = self.scope.ranks
        place = replace(probe.candidate, method="das", rank=max(ranks), variant="")
        outcomes = []
        if shortfall(probe):
            places = self._places()
            places = [*places, place] if probe.rescued.percent or not places else places
            outcomes = self._fit("places", places)
            place = outcomes[0].candidate
        others = [replace(place, rank=rank) for rank in ranks]
        if outcomes and shortfall(outcomes[0]) and (spans := bands(self.scope.layers)):
            first, last = min(spans, key=lambda span: abs(sum(span) / 2 - place.layer))
            others.append(replace(place, layer=first, last_layer=last))
        done = {outcome.candidate for outcome in outcomes}
        outcomes += self._fit("ranks", [other for other in others if other not in done])
        return ranked(outcomes, "das")

    def _places(self) -> list[Candidate]:
        scope = self.scope
        patches = [
            Candidate("patch", position, layer, layer)
            for position in (*scope.positions, *scope.further)
            for layer in scope.layers
        ]
        outcomes = self._swap("sweep", "validation", patches, lambda t: t.brief and _flips(t))
        rank = max(scope.ranks)
        return [Candidate("das", at, n, n, rank) for at, n in passages(outcomes).items()]

    def _fit(self, name: str, candidates: Sequence[Candidate]) -> list[Outcome]:
        runner = self.runner
        starts = {c: {site: self._start(c, site) for site in self._sites(c)} for c in candidates}
        fit = Fit(f"fit/{name}", starts, self.scope.steps)
        complete(
            self.folder,
            {fit.id: fit} if candidates else {},
            lambda todo: runner.local.map(runner.fitted, todo, 1),
            "Learning subspaces",
            unit="fit",
        )
        return ranked(self._swap("finalists", "validation", list(starts)), "das")

    def _start(self, candidate: Candidate, site: Site) -> Tensor:
        position = "subject" if candidate.position == ONWARD else candidate.position
        if position in self.scope.positions:
            vector = self.direction(site, position, self.scope.estimators[0])
            if vector.any():
                return vector
        return self._random(replace(candidate, rank=1), site)[0]

    def _swap(
        self,
        stage: str,
        split: Split,
        candidates: Collection[Candidate],
        takes: Callable[[Trial], bool] = lambda _: True,
    ) -> list[Outcome]:
        """Trials that cannot count, since the model gets an item wrong, are not run."""
        runner, record = self.runner, Record(self.folder.rows())
        right = iter(map(counts, record.unswapped(split)))
        trials = [
            [i for i, trial in enumerate(shard) if next(right) and takes(trial)]
            for shard in runner.design.shards[split]
        ]
        wanted = {
            f"{stage}/{shard.index}/{candidate.id}": (shard, candidate)
            for shard in self._shards(split)
            for candidate in sorted(candidates, key=lambda candidate: candidate.layer)
        }
        ids = {task: id for id, task in wanted.items()}

        def task(shard: Shard, candidate: Candidate) -> Task:
            swapped, redirected, own = candidate, {}, trials[shard.index]
            if candidate.method == "random":
                method, _, number = candidate.variant.partition("-")
                swapped = next(c for c in candidates if c.method == method)
                redirected = {site: self._random(candidate, site) for site in self._sites(swapped)}
                every = runner.design.shards[split][shard.index]
                flips = sorted((i for i in own if _flips(every[i])), key=lambda i: every[i].kind)
                own = flips[int(number) :: self.scope.random]
            subspaces, id = self._subspaces(swapped), ids[shard, candidate]
            return Task(id, stage, shard, candidate, own, subspaces, redirected)

        complete(
            self.folder,
            wanted,
            lambda todo: runner.local.map(
                runner.swapped, [task(*t) for t in todo], _TASKS_A_WORKER
            ),
            f"Swapping on the {split} items",
            unit="place",
        )
        outcomes = Record(self.folder.rows()).outcomes(stage)
        return [outcome for outcome in outcomes if outcome.candidate in candidates]

    def _subspaces(self, candidate: Candidate) -> Subspaces:
        sites = self._sites(candidate)
        if candidate.method == "patch":
            return dict.fromkeys(sites)
        if candidate.method == "das":
            fits = (row["subspaces"] for row in self.folder.rows() if row["stage"] == "fit")
            bases = next(fit[candidate.id] for fit in fits if candidate.id in fit)
            return {site: torch.tensor(bases[site.name]) for site in sites}
        if candidate.method == "probe":
            return {
                s: self.direction(s, candidate.position, candidate.variant)[None] for s in sites
            }
        return {site: self._rivals[candidate.method][site][None] for site in sites}

    @cached_property
    def _rivals(self) -> Mapping[str, Mapping[Site, Tensor]]:
        return self.runner.local.call(self.runner.rivals)

    def _random(self, candidate: Candidate, site: Site) -> Tensor:
        name = f"{self.runner.local.options.seed}/{candidate.id}/{site.name}"
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        vectors = torch.randn(*site.shape, candidate.rank, generator=generator)
        return F.normalize(torch.linalg.qr(vectors).Q.T, dim=1)

    def _sites(self, candidate: Candidate) -> list[Site]:
        return [site for site in self.runner.sites if site.layer in candidate.layers]

    def _shards(self, split: Split) -> list[Shard]:
        return [Shard(split, index) for index in range(len(self.runner.design.shards[split]))]


def _flips(trial: Trial) -> bool:
    return trial.valid_after != trial.base_valid
