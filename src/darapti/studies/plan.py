"""What a study will ask of each checkpoint. Every name and option is checked before any run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from darapti.asking.local import Local
from darapti.engine.names import ModelName, expand_presets
from darapti.errors import UserError
from darapti.options import Options
from darapti.probing.plan import Plan
from darapti.rows import Row, digest
from darapti.runs.settings import held_run, settings
from darapti.stimuli.default_set import STUDY_TRIPLETS

DEFAULT = "smollm2-135m"
SCORED_TRIPLETS = 12
OF_REPLIES = ("samples", "max_tokens", "force_answer", "temperature", "top_p", "top_k")


def without_replies(options: Options) -> Options:
    """For a model that is scored, among others that write."""
    defaults = {name: getattr(Options, name) for name in ("generate", *OF_REPLIES)}
    return replace(options, **defaults)


def plan_study(
    models: Sequence[str | Path],
    given: Mapping[str, Any],
    out: str | Path | None,
    probing: Callable[[Local], Plan],
    *,
    same_text: bool,
    looks: bool = True,
) -> list[Plan]:
    """Unless it `looks` at what each model does, the templates alone say which of them think."""
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("server"):
        raise UserError("`study` reads activations, which no server gives. Use `evaluate`.")
    sampled = "items" not in given and "triplets" not in given
    if not given.keys() & {"items", "terms"}:
        given = {"languages": "en", **given}
    options = settings({"triplets": SCORED_TRIPLETS, **given} if sampled else given, out)
    opened = [Local.open(name, without_replies(options)) for name in _names(models, same_text)]
    for local in opened:
        probing(local)
    if not looks:
        opened = [local.as_templated() for local in opened]
    thinking = False
    for number, local in enumerate(opened, 1):
        for earlier in Path(out).glob(f"{number}-*") if out else ():
            local.resume(held_run(earlier))
        thinking |= local.mode == "thinking"
        if len(opened) > 1:
            local.unload()
    if sampled and (thinking or options.generate or options.prompt == "cot"):
        options = replace(options, triplets=STUDY_TRIPLETS)
    return [probing(local.under(_own(options, local, thinking=thinking))) for local in opened]


def _own(options: Options, local: Local, *, thinking: bool) -> Options:
    """Two modes are compared under one way of answering."""
    if thinking and not local.completes:
        return replace(options, generate=True)
    return (
        without_replies(options)
        if thinking and not (options.generate or local.reasons)
        else options
    )


def _names(models: Sequence[str | Path], same_text: bool) -> list[str]:
    names = expand_presets(models or [DEFAULT])
    if same_text:
        parts = map(ModelName.parse, names)
        names = [f"{p.name}@{p.revision}:base" if p.revision else f"{p.name}:base" for p in parts]
    return list(dict.fromkeys(names))


def study_identity(plans: Sequence[Plan], out: str | Path | None) -> Row:
    """How each model is led to its labels is its own run's to say, and is not yet known."""
    locals_ = [plan.local for plan in plans]
    each = [
        local.as_templated().identity | local.options.identity(completion=local.completes)
        for local in locals_
    ]
    chosen = locals_[0].options.prefill is None and held_run(out).get("format") != 1
    return {
        "kind": "comparison",
        "study": list(map(digest, each)),
        **({"prefill": "auto"} if chosen else {}),
    }
