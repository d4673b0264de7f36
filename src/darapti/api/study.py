"""`study`: evaluate, probe, compare and intervene on a set of checkpoints, in one report."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from darapti.api.compare import comparison
from darapti.api.patch import patch
from darapti.api.probe import probe
from darapti.api.steer import steer
from darapti.asking.costs import Costs, cost
from darapti.asking.local import Local
from darapti.engine.names import ModelName, expand_presets
from darapti.errors import Unrelated, UserError
from darapti.options import Options
from darapti.results.base import Result
from darapti.results.comparison import Comparison
from darapti.results.probing import Probing
from darapti.runs.capture import chosen_positions
from darapti.runs.folder import Folder, digest, slug

DEFAULT = "smollm2-135m"
TRIPLETS = 12
_POSITIONS = "existence-premise,conclusion,answer"
_INTERVENED_TRIPLETS = 4
_GENERATION = ("samples", "max_tokens", "force_answer", "temperature", "top_p", "top_k")


def plan(
    models: Sequence[str | Path], options: dict[str, Any], *, same_text: bool = False
) -> list[tuple[str, Local, dict[str, Any]]]:
    """Each model with its options. Every name is checked before any model runs."""
    options = {key: value for key, value in options.items() if value is not None}
    options = {
        "triplets": TRIPLETS,
        **({} if "terms" in options else {"languages": "en"}),
        **options,
    }
    settings = Options(**options)
    if settings.server:
        raise UserError("`study` reads activations, which no server gives. Use `evaluate`.")
    names = list(dict.fromkeys(expand_presets(models or [DEFAULT])))
    if same_text:
        parts = [ModelName.parse(name) for name in names]
        plain = (f"{p.name}{f'@{p.revision}' if p.revision else ''}:base" for p in parts)
        names = list(dict.fromkeys(plain))
    subjects = [Local.open(name, settings) for name in names]
    thinking = any(subject.chat.mode == "thinking" for subject in subjects)
    planned = []
    for name, subject in zip(names, subjects, strict=True):
        own = options
        # Two modes are compared under one way of answering.
        if thinking and subject.chat.mode != "base":
            own = options | {"generate": True}
        elif thinking and not settings.generate and settings.prompt != "cot":
            own = {key: value for key, value in options.items() if key not in _GENERATION}
        planned.append((name, Local.open(name, Options(**own)), own))
    return planned


def dry_run_study(models: Sequence[str], options: dict[str, Any], *, same_text: bool) -> Costs:
    planned = plan(models, options, same_text=same_text)
    return Costs([cost(local, local.options.build_items()) for _, local, _ in planned])


def study(
    *models: str | Path, out: str | Path | None = None, same_text: bool = False, **options: Any
) -> Comparison:
    """The main job. By default SmolLM2-135M and its Instruct checkpoint, on 12 English triplets.

    With `same_text`, every checkpoint gets the base model's prompt, in place of its own template.
    """
    planned = plan(models, options, same_text=same_text)
    for _, benchmark, _ in planned:
        benchmark.check(benchmark.options.build_items())
        benchmark.sites.select(["resid"])
    identity = {
        "kind": "comparison",
        "study": [
            digest(b.as_templated().identity | b.options.identity(completion=b.completes))
            for _, b, _ in planned
        ],
    }
    with Folder.claim(out, "study", identity) as folder:
        runs = []
        for i, (name, benchmark, own) in enumerate(planned, 1):
            subject = benchmark
            positions = chosen_positions(subject, _POSITIONS) + chosen_positions(subject, None)
            home = folder.path / f"{i}-{slug(subject.name)}"
            runs.append((name, probe(name, out=home, positions=positions, **own), own))
        causal, skipped = _intervene(runs, folder)
        folders = [Folder(result.path) for result in (*(run for _, run, _ in runs), *causal)]
        folder.write_json("comparison.json", comparison(folders, folder) | {"skipped": skipped})
        return Comparison.finish(folder)


def _intervene(
    runs: Sequence[tuple[str, Probing, dict[str, Any]]], folder: Folder
) -> tuple[list[Result], list[str]]:
    """Patch and steer the models that can do the task, and say why not the others."""
    done: list[Result] = []
    skipped = []
    able = []
    sources = [run for _, run, _ in runs if run.contrasts["existence"]["found"]]
    for name, run, own in runs:
        label = run.manifest["name"]
        if not run.metrics["overall"]["competent"]:
            skipped.append(f"{label} was not patched or steered: it shows no competence to move.")
            continue
        own = own | {"triplets": _INTERVENED_TRIPLETS, "samples": 1}
        if run.manifest["mode"] != "thinking" and run.manifest["prompt"] != "cot":
            own = {k: v for k, v in own.items() if k not in ("generate", *_GENERATION)}
            able.append((name, run, own))
        done.append(patch(name, out=folder.path / f"patch-{run.path.name}", **own))
        if not sources:
            skipped.append(f"{label} was not steered: no checkpoint has an `existence` direction.")
        for source in sources:
            # More triplets give another direction, and so another run.
            fitted = digest(source.to_dict()["splits"])[:4]
            home = folder.path / f"steer-{run.path.name}-by-{source.path.name}-{fitted}"
            try:
                done.append(steer(name, out=home, direction=source, **own))
            except Unrelated as error:
                skipped.append(str(error))
    for (name, run, own), (other, donor, _) in combinations(able, 2):
        home = folder.path / f"patch-{donor.path.name}-into-{run.path.name}"
        try:
            done.append(patch(name, out=home, source=other, **own))
        except Unrelated as error:
            skipped.append(str(error))
    return done, skipped
