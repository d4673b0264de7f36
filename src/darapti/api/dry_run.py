"""What a run would cost, from the checkpoint's settings and tokenizer alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from darapti.api.evaluate import Benchmark
from darapti.api.study import plan
from darapti.asking.subject import Subject
from darapti.engine.generation import cache_bytes
from darapti.engine.names import ModelName, expand_presets
from darapti.engine.tree import Tree
from darapti.options import Options

_MEASURED_TRIPLETS = 8


@dataclass(frozen=True)
class Cost:
    model: str
    items: int
    reply_tokens: int
    """At most."""
    prompt_tokens: int | None = None
    """Scaled up from the first triplets, as is the next. A server's tokens are not known."""
    shared_tokens: int | None = None
    dtype: str | None = None
    weight_bytes: int | None = None
    memory_bytes: int | None = None
    fits: bool | None = None
    cache_bytes_per_reply: int | None = None

    def __str__(self) -> str:
        lines = [f"{self.model}: {self.items:,} items"]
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
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Costs:
    models: list[Cost]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(map(str, self.models))


def dry_run(*models: str | Path, **options: Any) -> Costs:
    """Items, tokens and memory for `evaluate`. No weights are fetched."""
    settings = Options(**options)
    names = list(map(str, models)) if settings.server else expand_presets(models)
    return Costs([cost(name, settings) for name in names])


def dry_run_study(models: Sequence[str], options: dict[str, Any], *, same_text: bool) -> Costs:
    planned = plan(models, options, same_text=same_text)
    return Costs([cost(name, benchmark.options) for name, benchmark, _ in planned])


def cost(model: str, options: Options) -> Cost:
    items = options.items()
    if options.server:
        budget = options.budget(ModelName.parse(model, served=True).mode)
        return Cost(model, len(items), len(items) * budget)
    subject = Subject.find(model, options)
    generates = Benchmark(subject, options).generates
    hardware, checkpoint = subject.hardware(generates=generates), subject.checkpoint
    budget = options.budget(subject.chat.mode) * generates
    first = {t.id for t in options.sample[: _MEASURED_TRIPLETS * len(options.language_codes)]}
    prompts = [e.tokens for e in subject.encode([i for i in items if i.group in first])]
    scale = len(items) / len(prompts)
    per_token = cache_bytes(checkpoint.config, hardware.torch_dtype) * generates
    return Cost(
        subject.name,
        len(items),
        len(items) * budget,
        round(scale * sum(map(len, prompts))),
        round(scale * len(Tree.of(prompts).tokens)),
        hardware.dtype,
        hardware.weight_bytes(checkpoint),
        hardware.memory,
        hardware.fits(checkpoint),
        per_token * (max(map(len, prompts)) + budget),
    )
