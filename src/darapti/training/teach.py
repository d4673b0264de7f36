"""Teach a model one logic's labels, in full or in chosen blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from darapti.asking.local import Local
from darapti.behaviour.kinds import kind_of
from darapti.engine.scoring import score_together
from darapti.logic.propositions import Logic
from darapti.runs.folder import Folder
from darapti.stimuli.syllogisms import Pattern, Syllogism
from darapti.stimuli.triplets import Triplet
from darapti.training.loop import Training, half_precision


@dataclass(frozen=True)
class Recipe:
    logic: Logic
    blocks: list[int] | None
    """None trains every weight."""
    steps: int
    learning_rate: float
    batch: int = 24

    def rate(self, step: int) -> float:
        """Up over the first tenth of the steps, and down over the last third."""
        return self.learning_rate * min(1, 10 * (step + 1) / self.steps, 3 - 3 * step / self.steps)


def lesson(
    triplets: Sequence[Triplet], patterns: Sequence[Pattern], size: int, seed: int, step: int
) -> list[Syllogism]:
    """Items of one triplet, so that they pack into a tree, with every kind of form among them."""
    random = np.random.default_rng([seed, step])
    kinds = [kind_of(str(form), existence) for form, existence in patterns]
    # The square root keeps the few forms of a small kind from being all that is learnt.
    odds = np.array([kinds.count(kind) for kind in kinds]) ** -0.5
    chosen = random.choice(len(kinds), min(size, len(kinds)), replace=False, p=odds / odds.sum())
    triplet = triplets[int(random.integers(len(triplets)))]
    return [Syllogism(triplet, *patterns[i]) for i in chosen]


def teach(subject: Local, triplets: Sequence[Triplet], recipe: Recipe, folder: Folder) -> None:
    """Train, resuming from the folder's last saved state, and leave a model in the folder."""
    model = subject.model()
    module = model.module
    roots = [subject.sites.blocks[block] for block in recipe.blocks] if recipe.blocks else [""]
    weights = [weight for root in roots for weight in module.get_submodule(root).parameters()]
    for weight in weights:
        weight.requires_grad_(True)
    optimiser = torch.optim.AdamW(weights, weight_decay=0, betas=(0.9, 0.95), fused=True)
    options = subject.options

    def losses(step: int, size: int) -> Iterator[torch.Tensor]:
        optimiser.param_groups[0]["lr"] = recipe.rate(step)
        items = lesson(triplets, options.patterns, recipe.batch, options.seed, step)
        queries = list(map(subject.query, subject.encode(items)))
        model.packs(max(len(query.tokens) for query in queries))  # In the model's own dtype.
        answers = [int(not item.form.is_valid(recipe.logic, item.existence)) for item in items]
        for i in range(0, len(items), size):
            with half_precision(module):
                log_probs = score_together(model, queries[i : i + size]).log_probs
            yield -log_probs[range(len(log_probs)), answers[i : i + size]].sum() / len(items)

    training = Training(folder, optimiser, recipe.batch, clip=1.0)
    training.run(losses, recipe.steps)
    training.finish(module, subject.checkpoint.tokenizer, {"triplets": [t.id for t in triplets]})
