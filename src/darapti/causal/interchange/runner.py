"""The work that needs the weights. A cluster's workers each get a copy of the runner."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.asking.answering import ENOUGH
from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.causal.interchange import das
from darapti.causal.interchange.candidates import EARLY, Candidate, aligned
from darapti.causal.interchange.outcomes import Unswapped, counts
from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Condition, Subspaces, Swap, branches, swapped
from darapti.causal.interchange.trials import Design, Split, Trial, items_of
from darapti.engine.model import Edit
from darapti.engine.readout import answer_direction
from darapti.engine.scoring import Query
from darapti.engine.sites import Site
from darapti.rows import Row

_PAIRS_A_STEP = 16
# Adam moves each entry by about its rate, and a unit vector's entries shrink with its length.
_LEARNING_RATE = 0.5
_LOW_LOSS = 0.1
# A reply has a verdict and no margin. This one stands for near certainty.
_REPLY_MARGINS = {"valid": 10.0, "invalid": -10.0, None: None}


@dataclass(frozen=True)
class Shard:
    split: Split
    index: int

    @property
    def id(self) -> str:
        return f"{self.split}/{self.index}"


@dataclass(frozen=True)
class Task:
    """One candidate's swaps on one shard."""

    id: str
    stage: str
    shard: Shard
    candidate: Candidate
    trials: Sequence[int]
    subspaces: Subspaces
    redirected: Mapping[Site, Tensor]


@dataclass(frozen=True)
class Fit:
    """Subspaces that are learned together, each from a direction at each of its sites."""

    id: str
    starts: Mapping[Candidate, Mapping[Site, Tensor]]
    steps: int


class _Pass:
    """A shard's items, run once."""

    def __init__(self, runner: "Runner", trials: Sequence[Trial]) -> None:
        self.trials, self.prompts = trials, runner.local.encode(items_of(trials))
        self.index = {prompt.id: i for i, prompt in enumerate(self.prompts)}
        queries = [Query(prompt.tokens, prompt.labels) for prompt in self.prompts]
        self.rerun = Rerun(
            runner.local.model(generates=runner.local.generates), queries, runner.sites
        )

    def swap(self, trial: Trial, candidate: Candidate) -> Swap:
        source = trial.early_source if candidate.position == EARLY else trial.source
        source = trial.counterpart if candidate.method == "patch" else source
        ends = self.index[trial.base.id], self.index[source.id]
        return Swap(*ends, aligned(candidate.position, *(self.prompts[i] for i in ends)))

    def unswapped(self, margins: Mapping[str, float | None]) -> list[Unswapped]:
        return [
            Unswapped(
                kind=trial.kind,
                cluster=trial.cluster,
                base=trial.base.id,
                source=trial.source.id,
                base_valid=trial.base_valid,
                source_valid=trial.source_valid,
                base_margin=margins[trial.base.id],
                source_margin=margins[trial.source.id],
            )
            for trial in self.trials
        ]

    @property
    def margins(self) -> dict[str, float | None]:
        return dict(zip(self.index, verdict_margins(self.rerun.clean.log_probs), strict=True))


def writes(local: Local, languages: Collection[str]) -> bool:
    """Whether its verdicts come from replies, which must then be written anew after each swap."""
    return any(local.answering[language].way == "generated" for language in languages)


def verdict_margins(log_probs: Tensor) -> list[float | None]:
    """None where the labels hold too little of the probability for the likelier to be a verdict."""
    held = log_probs.exp().sum(1).tolist()
    margins = (log_probs[:, 0] - log_probs[:, 1]).tolist()
    return [round(m, 5) if p >= ENOUGH else None for m, p in zip(margins, held, strict=True)]


@dataclass
class Runner:
    local: Local
    design: Design
    sites: Sequence[Site]
    """One for each layer."""
    writes: bool
    _last: dict[Shard, _Pass] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

    def _pass(self, shard: Shard) -> _Pass:
        if shard not in self._last:
            self._last.clear()
            trials = self.design.shards[shard.split][shard.index]
            self._last[shard] = _Pass(self, trials)
        return self._last[shard]

    def unswapped(self, shards: Sequence[Shard]) -> Iterator[list[Row]]:
        for shard in shards:
            clean = self._pass(shard)
            margins = clean.margins
            if self.writes:
                queried = list(zip(clean.prompts, clean.rerun.queries, strict=True))
                margins = dict(zip(clean.index, self._replies(queried, ()), strict=True))
            row = {"id": f"unswapped/{shard.id}", "stage": "unswapped"}
            where = {"split": shard.split, "shard": shard.index}
            prompts = {prompt.id: prompt.text for prompt in clean.prompts}
            yield [{**row, **where, "trials": clean.unswapped(margins), "prompts": prompts}]

    def swapped(self, tasks: Sequence[Task]) -> Iterator[list[Row]]:
        """Neighbours of one shard and first layer share their passes."""
        for (shard, _), group in groupby(tasks, lambda task: (task.shard, task.candidate.layer)):
            together, clean = list(group), self._pass(shard)
            swaps = [
                {i: s for i in t.trials if (s := clean.swap(clean.trials[i], t.candidate)).tokens}
                for t in together
            ]
            conditions = [
                Condition(task.subspaces, list(own.values()), task.redirected)
                for task, own in zip(together, swaps, strict=True)
            ]
            yield [
                {
                    "id": task.id,
                    "stage": task.stage,
                    "split": shard.split,
                    "shard": shard.index,
                    **asdict(task.candidate),
                    "margins": list(zip(own, margins, strict=True)),
                }
                for task, own, margins in zip(
                    together, swaps, self._margins(clean, conditions), strict=True
                )
            ]

    @torch.no_grad()
    def _margins(self, clean: _Pass, conditions: Sequence[Condition]) -> list[list[float | None]]:
        if not self.writes:
            return [verdict_margins(own) for own in swapped(clean.rerun, conditions)]
        variants, edits = branches(clean.rerun, conditions)
        bases = [clean.prompts[swap.base] for condition in conditions for swap in condition.swaps]
        margins = iter(self._replies(list(zip(bases, variants, strict=True)), edits))
        return [[next(margins) for _ in condition.swaps] for condition in conditions]

    def _replies(
        self, queried: Sequence[tuple[Encoded, Query]], edits: Sequence[Edit]
    ) -> list[float | None]:
        replies = dict(self.local.generate(queried, edits))
        return [_REPLY_MARGINS[replies[i]["verdict"]] for i in range(len(queried))]

    def rivals(self) -> dict[str, dict[Site, Tensor]]:
        """Unit directions at the answer's token, from the validation items.

        Validity is the part of the valid items' mean that is left when the variable and the rest
        of the argument have each had their own share.
        """
        clean = self._pass(Shard("validation", 0))
        cells: list[tuple[int, list[str]]] = [
            (sign, [trial.base.id for trial in clean.trials if trial.kind == kind])
            for sign, kind in ((1, "removal"), (-1, "rescue"), (1, "leak"))
        ]
        sources = [t.source.id for t in clean.trials if t.kind == "rescue" and not t.source_valid]
        cells = [*cells, (-1, sources)] if sources and cells[2][1] else cells[:2]

        def mean(site: Site, ids: Sequence[str]) -> Tensor:
            indices = (clean.index[id] for id in ids)
            nodes = [clean.rerun.nodes[i][clean.prompts[i].positions["answer"]] for i in indices]
            return clean.rerun.activations[site][torch.tensor(nodes)].float().mean(0).cpu()

        answer = answer_direction(clean.rerun.model, clean.prompts[0].labels)
        validity = {
            site: torch.stack([sign * mean(site, ids) for sign, ids in cells]).sum(0)
            for site in self.sites
        }
        return {
            "validity": {site: F.normalize(vector, dim=0) for site, vector in validity.items()},
            "answer": dict.fromkeys(self.sites, F.normalize(answer, dim=0)),
        }

    def fitted(self, fits: Sequence[Fit]) -> Iterator[list[Row]]:
        for fit in fits:
            clean, seed = self._pass(Shard("train", 0)), self.local.options.seed
            generator = torch.Generator().manual_seed(seed)
            learners = {
                candidate: {
                    site: das.Subspace(start, candidate.rank, generator)
                    for site, start in starts.items()
                }
                for candidate, starts in fit.starts.items()
            }
            losses = das.fit(
                list(learners.values()),
                _batches(clean, list(learners), fit.steps, np.random.default_rng(seed)),
                _LEARNING_RATE / self.sites[0].shape[0] ** 0.5,
                low_enough=_LOW_LOSS,
            )
            subspaces = {
                candidate.id: {
                    site.name: module().detach().double().numpy().round(7).tolist()
                    for site, module in learner.items()
                }
                for candidate, learner in learners.items()
            }
            history = dict(zip(subspaces, losses.T.tolist(), strict=True))
            yield [{"id": fit.id, "stage": "fit", "losses": history, "subspaces": subspaces}]


def _batches(
    clean: _Pass, candidates: Sequence[Candidate], steps: int, rng: np.random.Generator
) -> Iterator[das.Batch]:
    """Of the trials that the model gets right unswapped, so that DAS has no errors to mend."""
    right = map(counts, clean.unswapped(clean.margins))
    trials = [
        trial
        for trial, counted in zip(clean.trials, right, strict=True)
        if counted and all(clean.swap(trial, candidate).tokens for candidate in candidates)
    ]
    for _ in range(steps if trials else 0):
        chosen = [trials[i] for i in rng.permutation(len(trials))[:_PAIRS_A_STEP]]
        swaps = [[clean.swap(trial, candidate) for trial in chosen] for candidate in candidates]
        yield das.Batch(clean.rerun, swaps, torch.tensor([t.valid_after for t in chosen]))
