"""What can be known of a checkpoint before its weights are fetched."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from darapti.engine import adapter, hub
from darapti.engine.memory import memory_errors
from darapti.engine.names import ModelName
from darapti.engine.quantisation import Quantisation
from darapti.errors import OutOfMemory, UserError

_MODEL_FILES = (".safetensors", ".jinja", ".model")
_SETTINGS = ("config.json", "tokenizer.json", "vocab.json", "merges.txt")
_NO_SAFETENSORS = "it has no safetensors weights, and pickles are never loaded. Convert it"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The commit on the Hub; for a folder, a hash of its weights, settings and tokenizer.
    An adapter's is its own and its base's, joined by a plus."""
    local: bool
    seq2seq: bool = False
    """Whether it must be an encoder-decoder, in place of a causal language model."""
    stamps: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    """The size and time of a folder's files when they were hashed."""

    base: "Checkpoint | None" = None
    """For an adapter, the model that it lies over."""

    @classmethod
    def find(cls, model: ModelName, *, seq2seq: bool = False) -> "Checkpoint":
        own, _, of_base = (model.revision or "").partition("+")
        found, settings = cls._find(ModelName(model.name, own or None), seq2seq)
        if settings.name != adapter.SETTINGS:
            return found
        lora = adapter.Adapter.read(model.name, settings)
        try:
            base, settings = cls._find(ModelName(lora.base, of_base or lora.base_revision), seq2seq)
        except UserError as error:
            raise UserError(
                f"{model.name} is an adapter for {lora.base}. {error} The base is named in its "
                f"{adapter.SETTINGS}."
            ) from None
        if settings.name == adapter.SETTINGS:
            raise UserError(f"The base of {model.name} is an adapter too. Merge that with peft.")
        if not found._file(adapter.WEIGHTS):
            raise UserError(f"Cannot load {model.name}: {_NO_SAFETENSORS}.")
        return replace(found, revision=f"{found.revision}+{base.revision}", base=base)

    @classmethod
    def _find(cls, model: ModelName, seq2seq: bool) -> tuple["Checkpoint", Path]:
        """With the file of settings that says whether it is a model or an adapter."""
        folder = Path(model.name)
        if not folder.is_dir():
            settings = hub.fetch_settings(model)
            return cls(model.name, settings.parent.name, False, seq2seq), settings
        settings = folder / adapter.SETTINGS
        if not settings.is_file():
            settings = folder / "config.json"
        elif any(folder.glob("model*.safetensors")):
            raise UserError(
                f"{folder} holds both a model and an adapter. Move the adapter's files to a folder "
                "of their own, and name the one that you mean."
            )
        if not settings.is_file():
            raise UserError(f"{folder} has no config.json. Name a saved Hugging Face model.")
        stamps = _stamps(folder)
        return cls(model.name, _hash_folder(folder), True, seq2seq, stamps), settings

    @property
    def _commit(self) -> str | None:
        return None if self.local else self.revision.partition("+")[0]

    def _file(self, name: str) -> Path | None:
        if self.local:
            return file if (file := Path(self.name, name)).is_file() else None
        return hub.fetch_if_present(self.name, name, self._commit)

    @property
    def short_name(self) -> str:
        return Path(self.name).resolve().name

    @property
    def auto(self) -> Any:
        if self.seq2seq:
            return transformers.AutoModelForSeq2SeqLM
        return transformers.AutoModelForCausalLM

    def load(self, kind: Any, **options: Any) -> Any:
        """Call `kind.from_pretrained` at this revision, and never run the checkpoint's code."""
        with self._loading(), memory_errors():
            return kind.from_pretrained(
                self.name, revision=self._commit, trust_remote_code=False, **options
            )

    def load_weights(self, *, merge: bool = False, **options: Any) -> Any:
        if self.base:
            module = self.base.load_weights(**options)
            with self._loading(), memory_errors():
                files = [self._file(name) for name in (adapter.SETTINGS, adapter.WEIGHTS)]
                return adapter.adapted(module, Path(str(files[0])).parent, merge=merge)
        if getattr(self.config.get_text_config(), "attn_logit_softcapping", None):
            options["attn_implementation"] = "eager"  # Some releases drop the cap under sdpa.
        module, loaded = self.load(
            self.auto, use_safetensors=True, output_loading_info=True, **options
        )
        if missing := sorted(loaded["missing_keys"]):
            raise UserError(
                f"{self.name} lacks {len(missing)} weights, such as {missing[0]}. "
                "Name a complete language model."
            )
        return module

    @contextmanager
    def _loading(self) -> Iterator[None]:
        if self.local and _stamps(Path(self.name)) != self.stamps:
            raise UserError(f"The files in {self.name} changed during the run. Start it again.")
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        bars = transformers.logging.is_progress_bar_enabled() and not sys.stderr.isatty()
        if bars:
            transformers.logging.disable_progress_bar()
        try:
            yield
        except OutOfMemory:
            raise
        except (RuntimeError, OSError, ValueError, ImportError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:200]
            if "trust_remote_code" in str(error):
                cause = "it needs its own code, which is never run. Serve it and use --server"
            elif "safetensors" in cause and isinstance(error, OSError):
                cause = _NO_SAFETENSORS
            raise UserError(f"Cannot load {self.name}: {cause.rstrip('.')}.") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
            if bars:
                transformers.logging.enable_progress_bar()

    @cached_property
    def config(self) -> Any:
        if self.base:
            return self.base.config
        config = self.load(transformers.AutoConfig)
        if self.seq2seq:
            if type(config) not in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
                raise UserError(
                    f"{self.name} is not an encoder-decoder. Name one, as google/flan-t5-small."
                )
            return config
        masked = any(name.endswith("MaskedLM") for name in config.architectures or ())
        causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        if masked or config.is_encoder_decoder or not causal:
            raise UserError(
                f"{self.name} is not a causal language model. Name one, or serve it and use "
                "--server."
            )
        return config

    @cached_property
    def tokenizer(self) -> Any:
        if self.base and not self._file("tokenizer_config.json"):
            return self.base.tokenizer
        options = {"config": self.config} if self.base else {}
        tokenizer = self.load(transformers.AutoTokenizer, **options)
        if not tokenizer("valid", add_special_tokens=False)["input_ids"]:
            raise UserError(f"{self.name} has no tokenizer. Save one beside the weights.")
        return tokenizer

    @cached_property
    def generation_config(self) -> Any:
        if self.base and not self._file("generation_config.json"):
            return self.base.generation_config
        with suppress(UserError):
            return self.load(transformers.GenerationConfig)
        return transformers.GenerationConfig.from_model_config(self.config)

    @cached_property
    def quantisation(self) -> Quantisation | None:
        return Quantisation.of(self.name, self.config)

    @cached_property
    def skeleton(self) -> Any:
        """The model's modules, without weights."""
        with torch.device("meta"):
            return self.auto.from_config(deepcopy(self.config))

    @cached_property
    def parameters(self) -> int:
        return self.skeleton.num_parameters()

    @cached_property
    def context(self) -> int:
        return getattr(self.config.get_text_config(), "max_position_embeddings", None) or 1 << 30


def _files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.name.endswith(_MODEL_FILES + _SETTINGS))


def _stamps(folder: Path) -> tuple[tuple[int, int], ...]:
    return tuple((stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, _files(folder)))


def _hash_folder(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(folder):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:40]
