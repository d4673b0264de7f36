"""Which mode a checkpoint runs in, as far as its template and its folder can tell."""

import json
import re
from dataclasses import replace
from pathlib import Path

from darapti.asking.chat import Chat
from darapti.engine.checkpoint import Checkpoint
from darapti.errors import UserError

_BASE_NAME = re.compile(r"[-_](base|pt)\b", re.IGNORECASE)


def chat_for(checkpoint: Checkpoint, asked: str | None, base: Chat) -> Chat:
    """Refuse a mode that the template rules out. `base` has the options of the prompt."""
    mode = asked or _taught_mode(checkpoint)
    has_template = bool(checkpoint.tokenizer.chat_template)
    # Some base checkpoints ship their family's chat template.
    if mode is None and (not has_template or _BASE_NAME.search(checkpoint.short_name)):
        mode = "base"
    if mode == "base":
        if base.template_options:
            raise UserError("A base model gets no chat template. Drop --template-option.")
        return base
    if not has_template:
        raise refusal(checkpoint, mode, "it has no chat template", "base")
    if not replace(base, mode="instruct").opener:
        return replace(base, mode=mode or "instruct")
    if mode == "instruct":
        raise refusal(checkpoint, mode, "its chat template always opens the thinking", "thinking")
    return replace(base, mode="thinking")


def refusal(checkpoint: Checkpoint, mode: str | None, cause: str, other: str) -> UserError:
    return UserError(f"{checkpoint.name} cannot run as :{mode}: {cause}. Use :{other}.")


def training_manifest(checkpoint: Checkpoint) -> dict[str, object]:
    """What `finetune` left beside the weights, if it made them."""
    try:
        manifest = json.loads(Path(checkpoint.name, "manifest.json").read_bytes())
        return manifest if checkpoint.local and manifest["kind"] == "finetuning" else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _taught_mode(checkpoint: Checkpoint) -> str | None:
    mode = training_manifest(checkpoint).get("mode")
    return mode if isinstance(mode, str) else None
