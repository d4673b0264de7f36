"""Where a TransformerLens site lies in a Hugging Face model, by TransformerLens's own adapters."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from torch import Tensor

from darapti.errors import UserError

# In the order that a block computes them.
HOOKS = {
    "resid_pre": "hook_resid_pre",
    "z": "attn.hook_z",
    "attn_out": "hook_attn_out",
    "mlp_out": "hook_mlp_out",
    "resid_post": "hook_resid_post",
}
_WORDS = {"resid": "resid_post", "attn": "attn_out", "mlp": "mlp_out", "heads": "z"}
KINDS = {kind: HOOKS[_WORDS.get(kind, kind)] for kind in (*_WORDS, *HOOKS)}


@dataclass(frozen=True)
class Site:
    name: str
    layer: int
    order: int
    path: str
    is_input: bool
    shape: tuple[int, ...]
    """Of one token's activation: (d_model,) or (head, d_head)."""
    scale: float = 1.0
    """What a block multiplies this module's output by, as it adds it to the residual stream."""


class Sites:
    """The sites that a model has. `module` may be a skeleton without weights."""

    def __init__(self, module: Any) -> None:
        from transformer_lens.factories.architecture_adapter_factory import (
            ArchitectureAdapterFactory,
        )
        from transformer_lens.model_bridge.sources._bridge_builder import (
            build_bridge_config_from_hf,
        )

        architecture = type(module).__name__
        try:
            config = build_bridge_config_from_hf(module.config, architecture, "", module.dtype)
            adapter = ArchitectureAdapterFactory.select_architecture_adapter(config)
        except ValueError as error:
            raise UserError(
                f"TransformerLens has no adapter for {architecture}, so its activations cannot be "
                "read. Use `evaluate` alone, or another model."
            ) from error
        parts = adapter.component_mapping
        block = parts["blocks"]
        self.transform_logits: Callable[[Tensor], Tensor] = adapter.apply_output_logits_transform
        """From the head's output to the model's logits: scaling and soft-capping."""
        self.logit_scale: float = adapter.output_logits_scale()
        self.blocks = [f"{block.name}.{i}" for i in range(len(module.get_submodule(block.name)))]
        self.final_norm: str | None = parts["ln_final"].name if "ln_final" in parts else None
        modules = dict(module.named_modules())
        self.by_name: dict[str, Site] = {}
        for layer, root in enumerate(self.blocks):
            for order, hook in enumerate(HOOKS.values()):
                output, scale = _contribution(block, hook)
                place = _follow(block, output)
                if place and (path := ".".join([root, *place[0]])) in modules:
                    heads = hook == HOOKS["z"]
                    shape = (config.n_heads, config.d_head) if heads else (config.d_model,)
                    name = f"blocks.{layer}.{hook}"
                    self.by_name[name] = Site(name, layer, order, path, place[1], shape, scale)

    def select(self, names: Iterable[str]) -> list[Site]:
        """Each name is one site, or a kind such as `resid` or `heads` for that of every layer."""
        chosen: set[Site] = set()
        for name in names:
            hook = KINDS.get(name, re.sub(r"^blocks\.\*\.", "", name))
            found = {
                site
                for site in self.by_name.values()
                if site.name in (name, f"blocks.{site.layer}.{hook}")
            }
            if not found:
                near = get_close_matches(name, [*self.by_name, *KINDS], n=1)
                hint = f" Did you mean {near[0]!r}?" if near else ""
                raise UserError(
                    f"This model has no site {name!r}.{hint} Use {', '.join(_WORDS)}, or "
                    f"blocks.N.HOOK with N below {len(self.blocks)} and HOOK one of "
                    f"{', '.join(HOOKS.values())}."
                )
            chosen |= found
        return in_order(chosen)

    def __getitem__(self, name: str) -> Site:
        site, *others = self.select([name])
        if others:
            raise UserError(f"{name!r} names every layer. Name one site, such as {site.name}.")
        return site


def in_order(sites: Iterable[Site]) -> list[Site]:
    return sorted(set(sites), key=lambda site: (site.layer, site.order))


def _contribution(block: Any, hook: str) -> tuple[str, float]:
    """Granite's blocks scale a sublayer's output inline, so that no module gives the product."""
    if hook == HOOKS["attn_out"] and (name := getattr(block, "scaled_attn_submodule", None)):
        return f"{name}.hook_out", block.residual_contribution_scale
    if hook == HOOKS["mlp_out"] and (name := getattr(block, "scaled_mlp_submodule", None)):
        return f"{name}.hook_out", block.mlp_contribution_scale
    return hook, 1.0


def _follow(component: Any, hook: str) -> tuple[list[str], bool] | None:
    """The module path below a component that a hook reads, and whether it reads the input."""
    first, _, rest = component.hook_aliases.get(hook, hook).partition(".")
    if not rest:
        return ([], first == "hook_in") if first in ("hook_in", "hook_out") else None
    child = component.submodules.get(first)
    below = _follow(child, rest) if child is not None else None
    return ([*filter(None, [child.name]), *below[0]], below[1]) if below else None
