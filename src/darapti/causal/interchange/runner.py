"""The work that needs the weights. A cluster's workers each get a copy of the runner."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from darapti.asking.chat import Encoded
from darapti.asking.local import Local
from darapti.causal.interchange import das
from darapti.causal.interchange.asked import Asked, verdict_margins
from darapti.causal.interchange.candidates import Candidate
from darapti.causal.interchange.outcomes import counts
from darapti.causal.interchange.swaps import Condition, Subspaces, branches, swapped
from darapti.causal.interchange.trials import Design, Split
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

    @property
    def fields(self) -> Row:
        return {"split": self.split, "shard": self.index}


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


def writes(local: Local, languages: Collection[str]) -> bool:
    """Whether its verdicts come from replies, which must then be written anew after each swap."""
    return any(local.answering[language].way == "generated" for language in languages)


def _scored(log_probs: Tensor) -> list[Row]:
    return [{"margin": margin} for margin in verdict_margins(log_probs)]


@dataclass
class Runner:
    local: Local
    design: Design
    sites: Sequence[Site]
    """One for each layer."""
    writes: bool
    _last: dict[Shard, Asked] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": {}}

    def _pass(self, shard: Shard) -> Asked:
        if shard not in self._last:
            # The default test has two shards, and each is wanted again for its swaps.
            kept = [held for held in self._last if held.split == shard.split][-1:]
            self._last = {held: self._last[held] for held in kept}
            trials = self.design.shards[shard.split][shard.index]
            self._last[shard] = Asked(self.local, trials, self.sites)
        return self._last[shard]

    def unswapped(self, shards: Sequence[Shard]) -> Iterator[list[Row]]:
        for shard in shards:
            clean = self._pass(shard)
            answers = _scored(clean.rerun.clean.log_probs)
            if self.writes:
                answers = self._written(clean.prompts, clean.rerun.queries, ())
            margins = {id: own["margin"] for id, own in zip(clean.index, answers, strict=True)}
            items = [
                {"id": prompt.id, "prompt": prompt.text, **answer}
                for prompt, answer in zip(clean.prompts, answers, strict=True)
            ]
            row = {"id": f"unswapped/{shard.id}", "stage": "unswapped", **shard.fields}
            yield [row | {"trials": clean.unswapped(margins), "items": items}]

    def swapped(self, tasks: Sequence[Task]) -> Iterator[list[Row]]:
        """Neighbours of one shard and first layer share their passes."""
        for (shard, _), group in groupby(tasks, lambda task: (task.shard, task.candidate.layer)):
            together, clean = list(group), self._pass(shard)
            swaps = [clean.swaps(task.trials, task.candidate) for task in together]
            conditions = [
                Condition(task.subspaces, list(own.values()), task.redirected)
                for task, own in zip(together, swaps, strict=True)
            ]
            answers, rows = iter(self._answers(clean, conditions)), []
            for task, own in zip(together, swaps, strict=True):
                after = [{"trial": i, **next(answers)} for i in own]
                row = {"id": task.id, "stage": task.stage, **shard.fields}
                rows.append(row | asdict(task.candidate) | {"swaps": after})
            yield rows

    @torch.no_grad()
    def _answers(self, clean: Asked, conditions: Sequence[Condition]) -> list[Row]:
        if not self.writes:
            return _scored(torch.cat(swapped(clean.rerun, conditions)))
        bases = [clean.prompts[swap.base] for condition in conditions for swap in condition.swaps]
        return self._written(bases, *branches(clean.rerun, conditions))

    def _written(
        self, prompts: Sequence[Encoded], queries: Sequence[Query], edits: Sequence[Edit]
    ) -> list[Row]:
        """A reply that skips its thinking says nothing of the thinking mode."""
        replies = dict(self.local.generate(list(zip(prompts, queries, strict=True)), edits))
        return [
            {
                "margin": _REPLY_MARGINS[own["verdict"]] if own.get("thought", True) else None,
                "reply": own["reply"],
            }
            for own in map(replies.__getitem__, range(len(prompts)))
        ]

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
    clean: Asked, candidates: Sequence[Candidate], steps: int, rng: np.random.Generator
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
