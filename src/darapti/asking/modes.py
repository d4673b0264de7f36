"""Which mode a checkpoint runs in, by its template, its folder and what it does."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from darapti.asking.chat import Chat
from darapti.asking.thinking import begins_thinking
from darapti.engine.checkpoint import Checkpoint
from darapti.errors import UserError

_BASE_NAME = re.compile(r"[-_](base|pt)\b", re.IGNORECASE)


def chat_for(checkpoint: Checkpoint, asked: str | None, base: Chat) -> Chat:
    """Refuse a mode that the template rules out. `base` has the options of the prompt."""
    mode = asked or _taught_mode(checkpoint)
    has_template = bool(checkpoint.tokenizer.chat_template)
    names = " ".join(own.short_name for own in (checkpoint, checkpoint.base) if own)
    # Some base checkpoints ship their family's chat template.
    if mode is None and (not has_template or _BASE_NAME.search(names)):
        mode = "base"
    if mode == "base":
        if base.template_options:
            raise UserError("A base model gets no chat template. Drop --template-option.")
        return base
    if not has_template:
        raise _refusal(checkpoint, mode, "it has no chat template", "base")
    if not replace(base, mode="instruct").opener:
        return replace(base, mode=mode or "instruct")
    if mode == "instruct":
        raise _refusal(checkpoint, mode, "its chat template always opens the thinking", "thinking")
    return replace(base, mode="thinking")


def true_mode(
    checkpoint: Checkpoint,
    chat: Chat,
    asked: str | None,
    prefill: str | None,
    look: Callable[[], bool],
) -> str:
    """Where the template does not show it, `look` says whether the model thinks by itself."""
    if chat.mode == "base" or chat.opener or (chat.mode == "thinking" and chat.has_switch):
        return chat.mode
    if prefill:
        thinks = begins_thinking(prefill)
    else:  # An empty prefill says to score the labels at once.
        thinks = (prefill is None or asked == "thinking") and look()
    if asked == "instruct" and thinks:
        raise _refusal(checkpoint, asked, "it thinks all the same", "thinking")
    if asked == "thinking" and not thinks:
        under = " under this system prompt" if chat.system else ""
        cause = f"it opens no thinking, and its chat template has no known switch{under}"
        remedy = "instruct, or turn it on with --template-option, --system or --prefill"
        raise _refusal(checkpoint, asked, cause, remedy)
    return "thinking" if thinks else "instruct"


def _refusal(checkpoint: Checkpoint, mode: str | None, cause: str, other: str) -> UserError:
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
