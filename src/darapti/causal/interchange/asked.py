"""The items of some trials, encoded and run once."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from darapti.asking.answering import ENOUGH
from darapti.asking.local import Local
from darapti.causal.interchange.candidates import EARLY, Candidate, aligned
from darapti.causal.interchange.outcomes import Unswapped
from darapti.causal.interchange.rerun import Rerun
from darapti.causal.interchange.swaps import Swap
from darapti.causal.interchange.trials import Trial, items_of
from darapti.engine.scoring import Query
from darapti.engine.sites import Site


class Asked:
    """A shard's items, run once."""

    def __init__(self, local: Local, trials: Sequence[Trial], sites: Sequence[Site]) -> None:
        self.trials, self.prompts = trials, local.encode(items_of(trials))
        self.index = {prompt.id: i for i, prompt in enumerate(self.prompts)}
        queries = [Query(prompt.tokens, prompt.labels) for prompt in self.prompts]
        self.rerun = Rerun(local.model(generates=local.generates), queries, sites)

    def swap(self, trial: Trial, candidate: Candidate) -> Swap:
        source = trial.early_source if candidate.position == EARLY else trial.source
        source = trial.counterpart if candidate.method == "patch" else source
        ends = self.index[trial.base.id], self.index[source.id]
        return Swap(*ends, aligned(candidate.position, *(self.prompts[i] for i in ends)))

    def swaps(self, trials: Sequence[int], candidate: Candidate) -> dict[int, Swap]:
        """Of those trials whose items have the candidate's position."""
        swaps = {i: self.swap(self.trials[i], candidate) for i in trials}
        return {i: swap for i, swap in swaps.items() if swap.tokens}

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


def verdict_margins(log_probs: Tensor) -> list[float | None]:
    """None where the labels hold too little of the probability for the likelier to be a verdict."""
    held = log_probs.exp().sum(1).tolist()
    margins = (log_probs[:, 0] - log_probs[:, 1]).tolist()
    return [round(m, 5) if p >= ENOUGH else None for m, p in zip(margins, held, strict=True)]
