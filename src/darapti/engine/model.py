"""A loaded model, and the one forward pass that everything else is built on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from darapti.engine.attention import Attention, TreeAttention, attending
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.hardware import Hardware
from darapti.engine.linear import use_onednn
from darapti.engine.memory import keep_freed_memory, memory_errors
from darapti.engine.sites import Site, Sites, in_order
from darapti.engine.tree import Indices, Tokens, Tree, padded
from darapti.errors import OutOfMemory, UserError

MARK = 1 << 32
"""A token plus `n * MARK` is that token with the mark n. The model sees the token alone, edits
see the mark, and a tree branches there: that is how one pass holds many interventions."""

Cache = dict[tuple[int, int], Tensor]
"""Keys at (layer, 0) and values at (layer, 1)."""


@dataclass(frozen=True)
class Edit:
    site: Site
    function: Callable[[Tensor, Tensor], Tensor]
    """From activations [token, ...] and marks [token], on the CPU, to new activations."""


@dataclass(frozen=True)
class Layout:
    """Token sequences, arranged for one pass."""

    tokens: Indices
    paths: list[Indices]
    """For each sequence, where its tokens are among the flattened `tokens`."""
    inputs: Mapping[str, Indices]
    attention: Attention | None = None
    start: tuple[int, Tensor] | None = None
    """A layer, and the residual stream that enters it. The layers below are skipped."""

    @classmethod
    def as_tree(cls, sequences: Sequence[Tokens]) -> "Layout":
        tree = Tree.of(sequences)
        inputs = {"position_ids": tree.depths[None]}
        return cls(tree.tokens[None], tree.paths, inputs, TreeAttention(tree))

    @classmethod
    def as_batch(cls, sequences: Sequence[Tokens]) -> "Layout":
        tokens, mask, paths = padded(sequences)
        return cls(tokens, paths, {"attention_mask": mask})

    def keeping(self, cache: Cache) -> "Layout":
        """This layout, leaving its keys and values in `cache` if it is a tree."""
        if (attention := self.attention) is None:
            return self

        def keep(
            layer: int, q: Tensor, k: Tensor, v: Tensor, scale: float | None, window: int | None
        ) -> Tensor:
            cache[layer, 0], cache[layer, 1] = k, v
            return attention(layer, q, k, v, scale, window)

        return replace(self, attention=keep)


@dataclass
class Model:
    module: Any
    spare_memory: int = 1 << 30
    """Bytes that are left beside the weights."""
    _packs: dict[int, bool] = field(default_factory=dict)

    @classmethod
    def load(
        cls,
        checkpoint: Checkpoint,
        hardware: Hardware,
        *,
        random_seed: int | None = None,
        **options: Any,
    ) -> "Model":
        """With a `random_seed`, the same architecture with untrained weights."""
        hardware.require_fit(checkpoint)
        if hardware.device == "cpu":
            keep_freed_memory()
        auto, dtype = checkpoint.auto, hardware.torch_dtype
        if random_seed is None:
            module, loaded = checkpoint.load(
                auto,
                dtype=dtype,
                device_map="balanced" if hardware.shares else hardware.device,
                max_memory=hardware.shares,
                use_safetensors=True,
                output_loading_info=True,
                **options,
            )
            if missing := sorted(loaded["missing_keys"]):
                raise UserError(
                    f"{checkpoint.name} lacks {len(missing)} weights, such as {missing[0]}. "
                    "Name a complete language model."
                )
        else:
            first = "cpu" if hardware.shares else hardware.device
            with torch.random.fork_rng(), torch.device(first), memory_errors():
                torch.manual_seed(random_seed)
                module = auto.from_config(deepcopy(checkpoint.config), dtype=dtype)
            if hardware.shares:
                _spread(module, hardware)
        weights = hardware.weight_bytes(checkpoint)
        prepack = hardware.device == "cpu" and weights < 0.3 * hardware.memory
        use_onednn(module.eval().requires_grad_(False), prepack=prepack)
        return cls(module, int(0.9 * hardware.memory) - weights * (1 + prepack))

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.module)

    @cached_property
    def _traced(self) -> Any:
        from nnsight import NNsight  # Late, since importing it patches built-in types.

        return NNsight(self.module)

    @cached_property
    def pass_tokens(self) -> int:
        """On a CPU enough to pay for the common prefix, and on a GPU what its memory holds.

        It is lowered whenever memory runs out.
        """
        if self.module.device.type == "cpu":
            return 4096
        config = self.module.config.get_text_config()
        # One block's activations, and float32 logits for about one token in ten.
        token = 40 * config.hidden_size * self.module.dtype.itemsize + config.vocab_size
        devices = len({weight.device for weight in self.module.parameters()})
        return int(np.clip(self.spare_memory // devices // (4 * token), 512, 16384))

    def lay_out(self, sequences: Sequence[Tokens]) -> Layout:
        as_tree = self.packs(max(map(len, sequences)))
        return Layout.as_tree(sequences) if as_tree else Layout.as_batch(sequences)

    def packs(self, length: int) -> bool:
        """Whether a tree of sequences this long gives what a plain batch gives.

        It is tried on the model itself: once on short sequences, and once more past the model's
        attention window if `length` reaches that.
        """
        config = self.module.config.get_text_config()
        windows = [getattr(config, key, None) for key in ("sliding_window", "attention_chunk_size")]
        trial = max((window for window in windows if window and window < length), default=0)
        if trial not in self._packs:
            self._packs[trial] = self._tree_is_exact(trial + trial // 4 + 6)
        return self._packs[trial]

    @torch.no_grad()
    def _tree_is_exact(self, trunk: int) -> bool:
        vocabulary = min(self.module.config.get_text_config().vocab_size, 2000)
        tokens = np.random.default_rng(0).integers(vocabulary // 2, vocabulary, trunk + 18).tolist()
        sequences = [(*tokens[:trunk], *tokens[trunk + i :: 3]) for i in range(3)]

        def logits(layout: Layout) -> Tensor:
            found, _ = self.run(layout, np.concatenate([path[trunk:] for path in layout.paths]))
            return found - found.mean(-1, keepdim=True)

        plain = logits(Layout.as_batch(sequences))
        try:
            packed = logits(Layout.as_tree(sequences))
        except OutOfMemory:
            raise
        except Exception:  # Whatever the architecture objects to, plain batches still work.
            return False
        tolerance = 1e-4 if self.module.dtype == torch.float32 else 0.1
        return bool((packed - plain).norm() <= tolerance * plain.norm())

    @memory_errors()
    def run(
        self,
        layout: Layout,
        logits_at: Indices,
        *,
        reads: Mapping[Site, Indices] | None = None,
        edits: Sequence[Edit] = (),
    ) -> tuple[Tensor, dict[Site, Tensor]]:
        """One pass: float32 logits at some tokens, and activations at others, after any edits."""
        device = self.module.device
        marks, tokens = np.divmod(layout.tokens, MARK)
        arrays = {"input_ids": tokens, **layout.inputs}
        inputs = {name: torch.as_tensor(array, device=device) for name, array in arrays.items()}
        found: dict[Site, Tensor] = {}
        logits: list[Tensor] = []
        rows = torch.as_tensor(logits_at)  # An index on the CPU serves every device.
        head = self.module.get_output_embeddings().register_forward_pre_hook(
            lambda _, hidden: (hidden[0].flatten(0, -2)[None, rows],)
        )
        attention = attending(self.module, layout.attention) if layout.attention else nullcontext()
        with head, attention:
            if not (reads or edits or layout.start):
                return self.module(**inputs, use_cache=False).logits[0].float(), found
            flat_marks = torch.as_tensor(marks.ravel())
            with self._traced.trace(**inputs, use_cache=False):
                self._skip(layout)
                self._visit(reads or {}, edits, flat_marks, found)
                logits.append(self._traced.output.logits)
        return logits[0][0].float(), found

    def _skip(self, layout: Layout) -> None:
        if layout.start:
            layer, residuals = layout.start
            for block in self.sites.blocks[:layer]:
                self._traced.get(block).skip(residuals.reshape(*layout.tokens.shape, -1))

    def _visit(
        self,
        reads: Mapping[Site, Indices],
        edits: Sequence[Edit],
        marks: Tensor,
        found: dict[Site, Tensor],
    ) -> None:
        """Runs inside the trace, which serves each site as the model reaches it."""
        for site in in_order([*reads, *(edit.site for edit in edits)]):
            envoy, side = self._traced.get(site.path), "input" if site.is_input else "output"
            served = getattr(envoy, side)
            tensor = served[0] if isinstance(served, tuple) else served
            activations = tensor.reshape(len(marks), *site.shape)
            if here := [edit for edit in edits if edit.site == site]:
                for edit in here:
                    activations = edit.function(activations, marks)
                edited = activations.to(tensor.dtype).reshape(tensor.shape)
                setattr(envoy, side, (edited, *served[1:]) if served is not tensor else edited)
            if site in reads:
                found[site] = activations[torch.as_tensor(reads[site])]


def _spread(module: Any, hardware: Hardware) -> None:
    import accelerate

    whole = {"no_split_module_classes": list(module._no_split_modules)}
    shares = accelerate.utils.get_balanced_memory(module, hardware.shares, **whole)
    accelerate.dispatch_model(module, accelerate.infer_auto_device_map(module, shares, **whole))
