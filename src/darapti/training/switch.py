"""One set of weights that follows modern logic with a vector added, and traditional with it taken
away. It is saved as two checkpoints, which differ in the bias of one MLP."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from numpy.random import Generator
from safetensors.torch import save
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from darapti.engine.checkpoint import Checkpoint
from darapti.engine.model import Edit
from darapti.engine.sites import Site
from darapti.errors import UserError
from darapti.files import write_whole
from darapti.logic.propositions import LOGICS, Logic
from darapti.runs.folder import Folder
from darapti.stimuli.item import Item
from darapti.training.loop import save_model
from darapti.training.teacher import Example, Teacher

FILE = "switch.safetensors"
_SIGNS = {"traditional": -1, "modern": 1}
# Modern logic takes the longer to learn.
_MODERN_SHARE = 0.7


def _with_biases(module: Any) -> Any:
    """The architecture without weights, and with biases in its MLPs if it has that option."""
    config = deepcopy(module.config)
    if hasattr(config, "mlp_bias"):
        config.mlp_bias = True
    with torch.device("meta"):
        return type(module)(config)


def bias_name(module: Any, site: Site) -> str | None:
    """The parameter that adds a constant to the residual stream at this MLP's output."""
    parts = _with_biases(module).get_submodule(site.path).named_children()
    layers = [(name, part) for name, part in parts if isinstance(part, nn.Linear | Conv1D)]
    if layers and layers[-1][1].bias is not None and layers[-1][1].bias.shape == site.shape:
        return f"{site.path}.{layers[-1][0]}.bias"
    return None


def require_bias(checkpoint: Checkpoint, site: Site) -> None:
    if not bias_name(checkpoint.skeleton, site):
        raise UserError(
            f"{checkpoint.name} cannot hold a switch, as its MLPs can add no bias to the residual "
            "stream. Name a model such as Llama, SmolLM, Granite or GPT-2."
        )


@dataclass
class Switcher(Teacher):
    site: Site
    vector: Tensor

    @property
    def edits(self) -> list[Edit]:
        return [Edit(self.site, self._add)]

    def _add(self, outputs: Tensor, marks: Tensor) -> Tensor:
        """Marked tokens are read under traditional logic."""
        return outputs + torch.outer(1.0 - 2 * marks, self.vector).to(outputs)

    def examples(self, items: Sequence[Item], random: Generator) -> list[Example]:
        """Items that begin alike get one logic, so that they still share their tokens."""
        examples = []
        for _, alike in groupby(items, lambda item: item.premises[:1]):
            logic: Logic = "modern" if random.random() < _MODERN_SHARE else "traditional"
            examples += self.labelled(list(alike), logic)
        return examples

    def labelled(self, items: Sequence[Item], logic: Logic) -> list[Example]:
        return [
            Example(e.query.marked(range(len(e.query.tokens)), logic == "traditional"), e.valid)
            for e in super().labelled(items, logic)
        ]

    def save(self, folder: Folder) -> None:
        module, name = self.model.module, bias_name(self.model.module, self.site)
        twin, weights = _with_biases(module), module.state_dict()
        for key, bias in twin.state_dict().items():
            weights.setdefault(key, torch.zeros(bias.shape, device=module.device))
        twin.generation_config, held = module.generation_config, weights[name]
        for logic in LOGICS:
            weights[name] = held + _SIGNS[logic] * self.vector.to(held.device) / self.site.scale
            twin.load_state_dict(weights, assign=True)
            twin.tie_weights()
            save_model(twin, self.local.checkpoint.tokenizer, folder.path / logic)
            manifest = folder.manifest | {"logic": logic}
            Folder(folder.path / logic).write_json("manifest.json", manifest)
        difference = {"difference": 2 * self.vector}
        write_whole(folder.path / FILE, save(difference, {"site": self.site.name}))
