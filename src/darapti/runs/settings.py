"""A command that takes a run, or resumes one, takes that run's settings too."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darapti.errors import UserError
from darapti.options import Options
from darapti.rows import Row, plain
from darapti.runs.folder import Folder

if TYPE_CHECKING:
    from darapti.asking.local import Local

_AS_THEY_ARE = ("prompt", "wording", "system", "seed", "notation")
_LISTS = ("languages", "forms", "answers")
_OF_REPLIES = ("max_tokens", "force_answer", "temperature", "top_p", "top_k")
_OF_THE_PROMPT = ("prompts", "system", "examples", "template_options", "answers")


def held_run(out: str | Path | None) -> Row:
    """The manifest of the run that a command would resume; empty if there is none."""
    return Folder(Path(out)).manifest if out and Folder(Path(out)).has("manifest.json") else {}


def settings(given: Mapping[str, Any], out: str | Path | None = None) -> Options:
    """The user's options. A format 1 run in `out` goes on under the defaults that it began with."""
    given = {name: value for name, value in given.items() if value is not None}
    manifest = held_run(out)
    if manifest.get("format") == 1 and manifest["kind"] != "arguments" and "items" not in given:
        given.setdefault("forms", "controls")
    return Options(**given)


def settings_of(run: Folder, given: Mapping[str, Any]) -> Options:
    """The items, the prompt and the dtype of `run`, but for what the user has `given`."""
    given = {name: value for name, value in given.items() if value is not None}
    manifest = run.manifest
    own = {name: manifest[name] for name in _AS_THEY_ARE if manifest.get(name) is not None}
    own |= {name: ",".join(manifest[name]) for name in _LISTS if manifest.get(name)}
    own |= {name: file for name in Options.FILES if (file := run.input(name))}
    own |= manifest.get("given", {})
    if "items" in own or "items" in given:
        own = {name: value for name, value in own.items() if name not in ("forms", "terms")}
    if "items" in given:
        own.pop("notation", None)
    if given.keys() & {"items", "terms"}:
        own = {k: v for k, v in own.items() if k not in ("items", "columns", "languages")}
    if manifest["format"] == 1 and manifest.get("dtype") and not manifest.get("generation"):
        own["dtype"] = manifest["dtype"]
    options = Options(**own | given)
    terms = options.identity(completion=False).get("terms") if "terms" in given else None
    if terms and terms == manifest.get("terms") and "languages" not in given:  # The run's own.
        options = replace(options, languages=",".join(manifest["languages"]))
    if manifest["format"] == 1:  # It has no copies of its files.
        asked = options.identity(completion=manifest.get("mode") == "base")
        for name in ("terms", "template"):
            if name not in given and name in manifest and asked[name] != manifest[name]:
                raise UserError(f"Give the --{name} that {run.path} was made with.")
    return options


def local_like(run: Folder, model: str | Path, given: Mapping[str, Any]) -> "Local":
    """A model under the settings of `run`. The model of that run is also asked as it was there."""
    from darapti.asking.local import Local

    manifest, local = run.manifest, Local.open(model, settings_of(run, given))
    asked = plain(local.options.identity(completion=local.completes) | local.shared_identity)
    if all(asked.get(name) == manifest.get(name) for name in _OF_THE_PROMPT):
        local.resume(manifest)
    generation = manifest.get("generation") or {}
    if generation and local.reasons and local.mode == manifest.get("mode"):
        lacking = [name for name in _OF_REPLIES if name in generation and given.get(name) is None]
        local.options = replace(local.options, **{name: generation[name] for name in lacking})
    return local
