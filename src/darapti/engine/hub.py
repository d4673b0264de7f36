"""Small files from Hugging Face, and what to say when they cannot be had."""

from pathlib import Path

from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download, try_to_load_from_cache

from darapti.engine import adapter
from darapti.engine.names import PRESETS, ModelName
from darapti.errors import UserError


def fetch_if_present(name: str, file: str, revision: str | None) -> Path | None:
    cached = try_to_load_from_cache(name, file, revision=revision)
    if len(revision or "") == 40 and cached is not None:  # A commit's files never change.
        return Path(cached) if isinstance(cached, str) else None
    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except hub_errors.EntryNotFoundError:
        return None


def fetch_settings(model: ModelName) -> Path:
    """Its adapter_config.json, or else its config.json, in a folder named for the commit."""
    name = model.name
    if name.lower() in PRESETS:
        choices = ", ".join(PRESETS[name.lower()])
        raise UserError(f"{name} is a family. Give it to `study`, or name one of: {choices}.")
    try:
        config = fetch_if_present(name, "config.json", model.revision)
        # Once the commit is known, the cache can say that a file is absent without asking again.
        revision = config.parent.name if config else model.revision
        settings = fetch_if_present(name, adapter.SETTINGS, revision) or config
        return settings or Path(hf_hub_download(name, "config.json", revision=revision))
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
