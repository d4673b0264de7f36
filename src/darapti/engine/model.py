"""A loaded model, and the one forward pass that everything else is built on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor

from darapti.engine.attention import attending
from darapti.engine.checkpoint import Checkpoint
from darapti.engine.hardware import Hardware, free_memory
from darapti.engine.layout import Cache, Layout
from darapti.engine.linear import use_onednn
from darapti.engine.memory import keep_freed_memory, memory_errors, take, to_device
from darapti.engine.parity import tree_is_exact
from darapti.engine.precision import keep_positions_exact, tensor_cores
from darapti.engine.rope import Rope
from darapti.engine.sites import Site, Sites, in_order
from darapti.engine.tree import Indices, Tokens

__all__ = ["MARK", "Cache", "Edit", "Layout", "Model"]

MARK = 1 << 32
"""A token plus `n * MARK` is that token with the mark n. The model sees the token alone, edits
see the mark, and a tree branches there: that is how one pass holds many interventions."""


@dataclass(frozen=True)
class Edit:
    site: Site
    function: Callable[[Tensor, Tensor], Tensor]
    """From activations [token, ...] and marks [token], on the CPU, to new activations."""


@dataclass
class Model:
    module: Any
    spare_memory: int = 1 << 30
    """Bytes that are left beside the weights, of those that were free."""
    tf32: bool = False
    _packs: dict[int, bool] = field(default_factory=dict)

    @classmethod
    def load(
        cls,
        checkpoint: Checkpoint,
        hardware: Hardware,
        *,
        random_seed: int | None = None,
        merge: bool = False,
        **options: Any,
    ) -> "Model":
        """With a `random_seed`, the same architecture with untrained weights. With `merge`, an
        adapter is added into the weights, so that they can be trained and saved as one model."""
        hardware.require_fit(checkpoint)
        hardware = hardware.free(checkpoint)
        if hardware.device == "cpu":
            keep_freed_memory()
        auto, dtype = checkpoint.auto, hardware.torch_dtype
        if random_seed is None:
            if quantisation := checkpoint.quantisation:
                options |= quantisation.loading_options(hardware.device)
            module = checkpoint.load_weights(
                merge=merge,
                dtype=dtype,
                device_map="balanced" if hardware.shares else hardware.device,
                max_memory=hardware.shares,
                **options,
            )
            if quantisation and not getattr(module, "is_quantized", False):
                for weight in module.parameters():  # Expanded weights come in a dtype of their own.
                    weight.data = weight.data.to(dtype)
        else:
            first = "cpu" if hardware.shares else hardware.device
            with torch.random.fork_rng(), torch.device(first), memory_errors():
                torch.manual_seed(random_seed)
                module = auto.from_config(deepcopy(checkpoint.config), dtype=dtype)
            if hardware.shares:
                _spread(module, hardware)
        weights, prepack = hardware.weight_bytes(checkpoint), False
        left = hardware.memory - weights
        if hardware.device == "cpu":
            # Weights that are mapped from their file still count as free. A copy takes their place.
            free = min(hardware.memory, free_memory("cpu"))
            if prepack := weights < 0.55 * free:
                left = free - weights
        use_onednn(module.eval().requires_grad_(False), prepack=prepack)
        if tf32 := hardware.precision == "tf32":
            keep_positions_exact(module)
        return cls(module, max(int(0.9 * left), 1 << 28), tf32)

    @cached_property
    def sites(self) -> Sites:
        return Sites(self.module)

    @cached_property
    def rope(self) -> Rope:
        return Rope.of(self.module.config)

    @cached_property
    def _blocks_give_tuples(self) -> bool:
        outputs = []
        block = self.module.get_submodule(self.sites.blocks[0])
        with block.register_forward_hook(lambda _, __, output: outputs.append(output)):
            self.run(Layout.as_batch([(0,)]), np.zeros(1, np.int64))
        return not isinstance(outputs[0], Tensor)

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
            self._packs[trial] = tree_is_exact(self, trial + trial // 4 + 6)
        return self._packs[trial]

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The scope of a forward or backward pass."""
        with memory_errors(), tensor_cores(self.tf32):
            yield

    def run(
        self,
        layout: Layout,
        logits_at: Indices,
        *,
        reads: Mapping[Site, Indices] | None = None,
        edits: Sequence[Edit] = (),
    ) -> tuple[Tensor, dict[Site, Tensor]]:
        """One pass: float32 logits at some tokens, and activations at others, after any edits.

        A pass that reads activations and no logits ends at its last site.
        """
        device, reads = self.module.device, reads or {}
        as_tuples = bool(layout.start) and self._blocks_give_tuples
        self.rope.reset(self.module)
        marks, tokens = np.divmod(layout.tokens, MARK)
        arrays = {"input_ids": tokens, **layout.inputs}
        inputs = {name: to_device(array, device) for name, array in arrays.items()}
        found: dict[Site, Tensor] = {}
        logits: list[Tensor] = []
        with self.computing(), ExitStack() as scope:
            scope.enter_context(_given_only(self.module.get_output_embeddings(), logits_at))
            if layout.attention:
                scope.enter_context(attending(self.module, layout.attention))
                scope.enter_context(self._last_mlp_where_read(layout, logits_at, reads, edits))
            if not (reads or edits or layout.start):
                return self.module(**inputs, use_cache=False).logits[0].float(), found
            flat_marks = torch.as_tensor(marks.ravel())
            with self._traced.trace(**inputs, use_cache=False) as tracer:
                self._skip(layout, as_tuples)
                self._visit(reads, edits, flat_marks, found)
                if not len(logits_at):
                    tracer.stop()
                logits.append(self._traced.output.logits)
        return logits[0][0].float() if logits else torch.empty(0, 1, device=device), found

    @cached_property
    def _last_mlp(self) -> tuple[int, Any]:
        """Its layer, and the module if there is one that takes the hidden states alone."""
        layer = self.module.config.get_text_config().num_hidden_layers - 1
        found = [m for name, m in self.module.named_modules() if name.endswith(f".{layer}.mlp")]
        plain = len(found) == 1 and len(signature(found[0].forward).parameters) == 1
        return layer, found[0] if plain else None

    @contextmanager
    def _last_mlp_where_read(
        self,
        layout: Layout,
        logits_at: Indices,
        reads: Mapping[Site, Indices],
        edits: Sequence[Edit],
    ) -> Iterator[None]:
        """Nothing attends to what the last block gives, so the other tokens can go without."""
        (layer, mlp), size = self._last_mlp, layout.tokens.size
        last = {site: at for site, at in reads.items() if site.layer == layer}
        rows = np.unique(np.concatenate([logits_at, *last.values()]) % size)
        seen = any(e.site.layer == layer for e in edits) or any(".mlp" in s.path for s in last)
        if mlp is None or seen or len(rows) > size // 2:
            yield
            return

        def scatter(_: Any, __: Any, output: Any) -> Any:
            some = output if isinstance(output, Tensor) else output[0]
            every = some.new_zeros(1, size, some.shape[-1])
            every = every.index_copy_(1, to_device(rows, some.device), some)
            return every if some is output else (every, *output[1:])

        with _given_only(mlp, rows), mlp.register_forward_hook(scatter, prepend=True):
            yield

    def _skip(self, layout: Layout, as_tuples: bool) -> None:
        if layout.start:
            layer, residuals = layout.start
            residuals = residuals.reshape(*layout.tokens.shape, -1)
            for block in self.sites.blocks[:layer]:
                self._traced.get(block).skip((residuals, None) if as_tuples else residuals)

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
            scaled = tensor if site.scale == 1 else tensor * site.scale
            activations = scaled.reshape(len(marks), *site.shape)
            if here := [edit for edit in edits if edit.site == site]:
                for edit in here:
                    activations = edit.function(activations, marks)
                edited = activations.to(tensor.dtype).reshape(tensor.shape)
                if site.scale != 1:  # In this form, what was not edited is not rounded.
                    edited = tensor + (edited - tensor * site.scale) / site.scale
                setattr(envoy, side, (edited, *served[1:]) if served is not tensor else edited)
            if site in reads:
                found[site] = take(activations, reads[site])


def _given_only(part: Any, rows: Indices) -> Any:
    """A scope in which a module is given only these tokens."""

    def select(_: Any, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        return (take(rearrange(inputs[0], "... d_model -> (...) d_model"), rows)[None],)

    return part.register_forward_pre_hook(select)


def _spread(module: Any, hardware: Hardware) -> None:
    import accelerate

    whole = {"no_split_module_classes": list(module._no_split_modules)}
    shares = accelerate.utils.get_balanced_memory(module, hardware.shares, **whole)
    accelerate.dispatch_model(module, accelerate.infer_auto_device_map(module, shares, **whole))
