"""Teach a model one logic's labels, in full or in chosen blocks."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load_file, save

from darapti.benchmark.items import Item, Pattern
from darapti.benchmark.metrics import kind_of
from darapti.benchmark.terms import Triplet
from darapti.engine.scoring import score_together
from darapti.engine.subject import Subject
from darapti.logic.propositions import Logic
from darapti.progress import progress
from darapti.runs.folder import Folder, write_whole

STATE = "training.safetensors"
_SAVE_EVERY_SECONDS = 120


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
) -> list[Item]:
    """Items of one triplet, so that they pack into a tree, with every kind of form among them."""
    random = np.random.default_rng([seed, step])
    kinds = [kind_of(str(form), existence) for form, existence in patterns]
    # The square root keeps the few forms of a small kind from being all that is learnt.
    odds = np.array([kinds.count(kind) for kind in kinds]) ** -0.5
    chosen = random.choice(len(kinds), min(size, len(kinds)), replace=False, p=odds / odds.sum())
    triplet = triplets[int(random.integers(len(triplets)))]
    return [Item(triplet, *patterns[i]) for i in chosen]


def teach(subject: Subject, triplets: Sequence[Triplet], recipe: Recipe, folder: Folder) -> None:
    """Train, resuming from the folder's last saved state, and leave a model in the folder."""
    model = subject.model()
    module = model.module
    roots = [subject.sites.blocks[block] for block in recipe.blocks] if recipe.blocks else [""]
    weights = [weight for root in roots for weight in module.get_submodule(root).parameters()]
    for weight in weights:
        weight.requires_grad_(True)
    optimiser = torch.optim.AdamW(weights, weight_decay=0, betas=(0.9, 0.95), fused=True)
    losses = _restore(folder, weights, optimiser)
    device = module.device.type
    fast = device == "cuda" or (device == "cpu" and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    fast &= module.num_parameters() > 1e7  # Below that, half precision costs more than it saves.
    options, saved = subject.options, time.monotonic()
    with progress("Training", recipe.steps - len(losses), "step") as bar:
        for step in range(len(losses), recipe.steps):
            items = lesson(triplets, options.patterns, recipe.batch, options.seed, step)
            queries = list(map(subject.query, items, subject.encode(items)))
            model.packs(max(len(query.tokens) for query in queries))  # In the model's own dtype.
            with torch.autocast(device, torch.bfloat16, enabled=fast):
                log_probs = score_together(model, queries).log_probs
            answers = [int(not item.form.is_valid(recipe.logic, item.existence)) for item in items]
            loss = -log_probs[range(len(items)), answers].mean()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimiser.param_groups[0]["lr"] = recipe.rate(step)
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.item())
            bar.set_postfix(loss=f"{np.mean(losses[-10:]):.3f}", refresh=False)
            bar.update()
            if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                _save(folder, weights, optimiser, losses)
                saved = time.monotonic()
    module.save_pretrained(folder.path)
    subject.checkpoint.tokenizer.save_pretrained(folder.path)
    folder.write_json("training.json", {"losses": losses, "triplets": [t.id for t in triplets]})
    (folder.path / STATE).unlink(missing_ok=True)


def _save(
    folder: Folder, weights: list[torch.Tensor], optimiser: torch.optim.AdamW, losses: list[float]
) -> None:
    state = {"losses": torch.tensor(losses)}
    for i, weight in enumerate(weights):
        moments = {"weight": weight.detach(), **optimiser.state[weight]}
        state |= {f"{i}.{name}": tensor for name, tensor in moments.items()}
    write_whole(folder.path / STATE, save(state))


def _restore(
    folder: Folder, weights: list[torch.Tensor], optimiser: torch.optim.AdamW
) -> list[float]:
    if not folder.has(STATE):
        return []
    state = load_file(folder.path / STATE)
    losses = state.pop("losses").tolist()
    for key, tensor in state.items():
        index, name = key.split(".")
        weight = weights[int(index)]
        if name == "weight":
            weight.detach().copy_(tensor)
        else:
            optimiser.state[weight][name] = tensor.to(weight.device, copy=True)
    return losses
