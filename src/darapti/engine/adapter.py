"""A LoRA adapter, which peft lays over the model that it was trained on."""

import json
import warnings
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from darapti.errors import UserError

SETTINGS = "adapter_config.json"
WEIGHTS = "adapter_model.safetensors"
# These need peft's own forward pass, add blocks, or import a module that the file names.
_UNSUPPORTED = ("alora_invocation_tokens", "layer_replication", "megatron_config")


@dataclass(frozen=True)
class Adapter:
    base: str
    base_revision: str | None

    @classmethod
    def read(cls, name: str, file: Path) -> "Adapter":
        try:
            settings = {**json.loads(file.read_bytes())}
        except (ValueError, TypeError):
            raise UserError(f"The {SETTINGS} of {name} is damaged. Save it again.") from None
        merge = "Merge it into its base model with peft, and name that folder."
        if (kind := settings.get("peft_type")) != "LORA":
            raise UserError(f"{name} is an adapter of type {kind}, and only LoRA is read. {merge}")
        if (task := settings.get("task_type")) not in (None, "CAUSAL_LM", "SEQ_2_SEQ_LM"):
            raise UserError(f"{name} is an adapter for {task}. Name one for a language model.")
        if unsupported := [key for key in _UNSUPPORTED if settings.get(key)]:
            raise UserError(f"{name} sets {unsupported[0]}. Serve it and use --server.")
        if not (base := settings.get("base_model_name_or_path")) or not isinstance(base, str):
            raise UserError(f"{name} names no base. Set base_model_name_or_path in its {SETTINGS}.")
        # A relative path is from the working folder, as peft saves it; or else from the adapter.
        places = [Path(base), file.parent / base, file.parent.parent / base]
        folder = next((place for place in places if place.is_dir()), None)
        return cls(str(folder.resolve()) if folder else base, settings.get("revision"))


def adapted(module: Any, folder: Path, *, merge: bool) -> Any:
    """Unmerged, the adapter stays exact: half-precision or packed weights would round it away."""
    from peft import LoraConfig, PeftModel  # Late, as it takes a second to import.

    if rows := _vocabulary(module, folder / WEIGHTS):
        module.resize_token_embeddings(rows, mean_resizing=False)
    if merge:  # What is added to the head must not reach an embedding that is tied to it.
        head = module.get_output_embeddings()
        head.weight, module.config.tie_word_embeddings = deepcopy(head.weight), False
    with warnings.catch_warnings(action="ignore"):
        model = PeftModel(module, LoraConfig.from_pretrained(folder))
        loaded = model.load_adapter(folder, "default", torch_device="cpu")
        # peft can save a whole layer under two names, and reads one.
        unused = [key for key in loaded.unexpected_keys if "lora_" in key]
        if unmatched := [*loaded.missing_keys, *unused]:
            raise ValueError(f"its weights and its {SETTINGS} disagree on {unmatched[0]}")
        return model.merge_and_unload() if merge else model.get_base_model()


def _vocabulary(module: Any, file: Path) -> int | None:
    """An adapter that was trained with more tokens holds a whole embedding."""
    embedding = module.get_input_embeddings()
    path = next(name for name, part in module.named_modules() if part is embedding)
    with safe_open(file, "pt") as weights:
        for key in list(weights.keys()):
            if key.endswith((f"{path}.weight", f"{path}.base_layer.weight")):
                return weights.get_slice(key).get_shape()[0]
    return None
