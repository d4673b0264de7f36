"""What a run would cost, from the checkpoint's settings and tokenizer alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from darapti.asking.backend import Backend
from darapti.asking.local import Local
from darapti.engine.generation import cache_bytes
from darapti.engine.tree import Tree
from darapti.stimuli.item import Item

_MEASURED_ITEMS = 2000


@dataclass(frozen=True)
class Cost:
    model: str
    items: int
    reply_tokens: int
    """At most."""
    prompt_tokens: int | None = None
    """Scaled up from the first items, as is the next. A server's tokens are not known."""
    shared_tokens: int | None = None
    dtype: str | None = None
    weight_bytes: int | None = None
    memory_bytes: int | None = None
    fits: bool | None = None
    cache_bytes_per_reply: int | None = None
    read_items: int = 0
    """Those whose activations are kept with no answer asked for, beside the `items`."""
    training_steps: int | None = None
    copy_bytes: int | None = None

    def __str__(self) -> str:
        read = f" answered, and {self.read_items:,} only read" if self.read_items else ""
        lines = [f"{self.model}: {self.items:,} items{read}"]
        if self.reply_tokens:
            lines.append(f"at most {self.reply_tokens:,} generated tokens")
        if self.weight_bytes and self.memory_bytes:
            lines += [
                f"about {self.prompt_tokens:,} prompt tokens, {self.shared_tokens:,} once shared",
                f"{self.weight_bytes / 1e9:.1f} GB of weights in {self.dtype}, which "
                f"{'fit' if self.fits else 'do not fit'} in {self.memory_bytes / 1e9:.1f} GB",
            ]
        if self.cache_bytes_per_reply:
            lines.append(f"up to {self.cache_bytes_per_reply / 1e6:,.0f} MB for each open reply")
        if self.copy_bytes:
            copy = f"a copy of {self.copy_bytes / 1e9:.1f} GB"
            lines.append(f"{self.training_steps:,} steps of training, saved as {copy}")
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Costs:
    models: list[Cost]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(map(str, self.models))


def cost(
    backend: Backend, items: Sequence[Item], read: Sequence[Item] = (), until: Sequence[str] = ()
) -> Cost:
    """Of answering `items`, and of keeping the activations of those that are only `read`, which
    may end at the last of the positions `until`."""
    if not isinstance(backend, Local):
        return Cost(backend.name, len(items), len(items) * backend.budget(backend.mode))
    local = backend.as_templated()
    hardware, checkpoint = local.hardware(generates=local.generates), local.checkpoint
    budget = local.budget(local.mode) if local.generates and items else 0
    tokens = shared = longest = 0.0
    for part, ends in ((items, ()), (read, until)):
        if not part:
            continue
        encoded = local.encode(part[:_MEASURED_ITEMS])
        fed = [
            local.query(prompt, ends).until_last_read() if ends else prompt for prompt in encoded
        ]
        prompts = [prompt.tokens for prompt in fed]
        tokens += len(part) / len(prompts) * sum(map(len, prompts))
        shared += len(part) / len(prompts) * len(Tree.of(prompts).tokens)
        longest = max(longest, *map(len, prompts))
    per_token = cache_bytes(checkpoint.config, hardware.torch_dtype) if budget else 0
    return Cost(
        local.name,
        len(items),
        len(items) * budget,
        round(tokens),
        round(shared),
        hardware.dtype,
        hardware.weight_bytes(checkpoint),
        hardware.memory,
        hardware.fits(checkpoint),
        per_token * (round(longest) + budget),
        len(read),
    )
