"""What can be known of a checkpoint before its weights are fetched."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError

from darapti.engine.memory import memory_errors
from darapti.engine.names import PRESETS, ModelName
from darapti.errors import OutOfMemory, UserError

_MODEL_FILES = (".safetensors", ".jinja", ".model")
_SETTINGS = ("config.json", "tokenizer.json", "vocab.json", "merges.txt")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    revision: str
    """The commit on the Hub; for a folder, a hash of its weights, settings and tokenizer."""
    local: bool
    seq2seq: bool = False
    """Whether it must be an encoder-decoder, in place of a causal language model."""
    stamps: tuple[tuple[int, int], ...] = field(default=(), compare=False)
    """The size and time of a folder's files when they were hashed."""

    @classmethod
    def find(cls, model: ModelName, *, seq2seq: bool = False) -> "Checkpoint":
        folder = Path(model.name)
        if folder.is_dir():
            if not (folder / "config.json").is_file():
                raise UserError(f"{folder} has no config.json. Name a saved Hugging Face model.")
            stamps = _stamps(folder)
            return cls(model.name, _hash_folder(folder), True, seq2seq, stamps)
        return cls(model.name, _find_commit(model), local=False, seq2seq=seq2seq)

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
        revision = None if self.local else self.revision
        if self.local and _stamps(Path(self.name)) != self.stamps:
            raise UserError(f"The files in {self.name} changed during the run. Start it again.")
        with self._loading(), memory_errors():
            return kind.from_pretrained(
                self.name, revision=revision, trust_remote_code=False, **options
            )

    @contextmanager
    def _loading(self) -> Iterator[None]:
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        bars = transformers.logging.is_progress_bar_enabled() and not sys.stderr.isatty()
        if bars:
            transformers.logging.disable_progress_bar()
        try:
            yield
        except OutOfMemory:
            raise
        except (RuntimeError, OSError, ValueError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:200]
            if "trust_remote_code" in str(error):
                cause = "it needs its own code, which is never run. Serve it and use --server"
            elif "safetensors" in cause and isinstance(error, OSError):
                cause = "it has no safetensors weights, and pickles are never loaded. Convert it"
            raise UserError(f"Cannot load {self.name}: {cause.rstrip('.')}.") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
            if bars:
                transformers.logging.enable_progress_bar()

    @cached_property
    def config(self) -> Any:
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
        tokenizer = self.load(transformers.AutoTokenizer)
        if not tokenizer("valid", add_special_tokens=False)["input_ids"]:
            raise UserError(f"{self.name} has no tokenizer. Save one beside the weights.")
        return tokenizer

    @cached_property
    def generation_config(self) -> Any:
        with suppress(UserError):
            return self.load(transformers.GenerationConfig)
        return transformers.GenerationConfig.from_model_config(self.config)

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


def _find_commit(model: ModelName) -> str:
    name = model.name
    if name.lower() in PRESETS:
        choices = ", ".join(PRESETS[name.lower()])
        raise UserError(f"{name} is a family. Give it to `study`, or name one of: {choices}.")
    try:
        return Path(hf_hub_download(name, "config.json", revision=model.revision)).parent.name
    except hub_errors.GatedRepoError:
        advice = "is gated. Accept its licence on huggingface.co, then run `hf auth login`"
    except hub_errors.RevisionNotFoundError:
        advice = f"has no revision {model.revision!r}. Name a branch, tag or commit"
    except (hub_errors.RepositoryNotFoundError, hub_errors.HFValidationError):
        advice = "is neither a folder nor a model on Hugging Face. Check its spelling"
    except hub_errors.RemoteEntryNotFoundError:
        advice = "has no config.json. Name a model in the transformers format"
    except (hub_errors.LocalEntryNotFoundError, hub_errors.HfHubHTTPError, OSError):
        advice = (
            "could not be fetched from Hugging Face and is not cached. Check its spelling, your "
            "connection and your access to it, or name a folder"
        )
    raise UserError(f"The model {name} {advice}.")
