"""Whether a prefix tree gives, on one model, what a plain batch gives."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from transformers.modeling_layers import GradientCheckpointingLayer

from darapti.engine.layout import Layout
from darapti.engine.precision import TF32_EPSILON
from darapti.errors import OutOfMemory
from darapti.progress import note

if TYPE_CHECKING:
    from darapti.engine.model import Model

_BRANCHES, _BRANCH_TOKENS = 6, 3


@torch.no_grad()
def tree_error(model: "Model", tree: Layout, batch: Layout, trunk: int) -> float:
    """The largest relative error of any block, at the median token past the trunk.

    Each block of the tree's pass is given the plain pass's input. So rounding cannot build up
    through the layers, and in half precision too an error above two rounding steps is a fault.
    """
    tree_nodes, batch_nodes = (np.concatenate(layout.paths) for layout in (tree, batch))
    origins = np.zeros(tree.tokens.size, np.int64)
    origins[tree_nodes] = batch_nodes
    branches = np.concatenate([path[trunk:] for path in tree.paths])
    plain: dict[Any, Tensor] = {}
    errors: list[float] = []

    def record(block: Any, hidden: Tensor) -> None:
        plain[block] = hidden.reshape(-1, batch.tokens.size, hidden.shape[-1])[:, origins].cpu()

    def compare(block: Any, hidden: Tensor) -> None:
        expected = plain.pop(block).to(hidden.device)
        errors.append(_error(hidden.reshape(expected.shape)[:, branches], expected[:, branches]))
        hidden.copy_(expected.reshape(hidden.shape))

    def logits(layout: Layout, at: Any, visit: Callable[[Any, Tensor], None]) -> Tensor:
        def hook(block: Any, _: Any, output: Any) -> None:
            visit(block, output if isinstance(output, Tensor) else output[0])

        with ExitStack() as hooks:
            for block in model.module.modules():
                if isinstance(block, GradientCheckpointingLayer):
                    hooks.enter_context(block.register_forward_hook(hook))
            return model.run(layout, at)[0]

    expected = logits(batch, origins[branches], record)
    return max(_error(logits(tree, branches, compare), expected), *errors, 0.0)


def _error(found: Tensor, expected: Tensor) -> float:
    found, expected = found.float(), expected.float()
    if not expected.isfinite().all():  # Such weights are refused where they are scored.
        return 0
    errors = (found - expected).norm(dim=-1) / expected.norm(dim=-1).clamp(min=1e-30)
    return float(errors.nan_to_num(torch.inf).median())


def tree_is_exact(model: "Model", trunk: int) -> bool:
    """Tried on sequences that share `trunk` tokens. Where it is not, the user is told once."""
    vocabulary = min(model.module.config.get_text_config().vocab_size, 2000)
    count = trunk + _BRANCHES * _BRANCH_TOKENS
    tokens = np.random.default_rng(0).integers(vocabulary // 2, vocabulary, count).tolist()
    sequences = [(*tokens[:trunk], *tokens[trunk + i :: _BRANCHES]) for i in range(_BRANCHES)]
    try:
        error = tree_error(model, Layout.as_tree(sequences), Layout.as_batch(sequences), trunk)
    except OutOfMemory:
        raise
    except Exception as objection:  # Whatever the architecture objects to, plain batches work.
        cause = f"{type(objection).__name__}: {' '.join(str(objection).split())[:100]}"
    else:
        training = torch.is_autocast_enabled(model.module.device.type)
        step = torch.finfo(torch.bfloat16 if training else model.module.dtype).eps
        if error <= max(1e-4, 2 * step, 2 * TF32_EPSILON * model.tf32):
            return True
        cause = "that would change its results"
    _tell(type(model.module).__name__, cause)
    return False


@cache
def _tell(architecture: str, cause: str) -> None:
    note(
        f"{architecture} cannot share work between prompts ({cause}), so it runs in plain batches, "
        "which is slower."
    )
