"""Where runs of one model come to different answers: on what, and how the runs differ."""

import textwrap
from collections.abc import Sequence

from darapti.reporting.checkpoints import Checkpoint, main_contrast
from darapti.reporting.sections import UNTESTED, Data, Section, Table, listing, some

_SETTINGS = """prompt wording template system examples template_options answers notation languages
forms terms items prefill generation dtype precision seed edits traces replies server"""


def _answers(checkpoint: Checkpoint) -> dict[str, str]:
    return {
        "competence": checkpoint.task,
        "the logic or rule": checkpoint.logic.partition(" (")[0],  # Less its percentage.
        "what is represented": checkpoint.represented,
        "what is used": checkpoint.used,
    }


def _settings(checkpoint: Checkpoint) -> Data:
    manifest, probes = checkpoint.manifest, checkpoint.probes
    own = {key.replace("_", " "): manifest.get(key) or None for key in _SETTINGS.split()}
    if isinstance(prefill := own["prefill"], dict):
        own["prefill"] = sorted(set(filter(None, prefill.values()))) or None
    return own | {
        "triplets": checkpoint.overall.get("triplets"),
        "dtype of activations": probes.get("dtype"),
        "probed sites": probes.get("sites"),
        "probed tokens": probes.get("positions"),
        "darapti's version": manifest.get("packages", {}).get("darapti"),
    }


def _disputes(
    everyone: Sequence[Checkpoint],
) -> list[tuple[list[Checkpoint], list[str], list[str]]]:
    """For each model whose runs disagree: the runs, on what, and the settings that differ."""
    by_model: dict[tuple[str, str | None], list[Checkpoint]] = {}
    for run in everyone:
        model = run.manifest.get("revision") or run.manifest["name"], run.manifest.get("mode")
        by_model.setdefault(model, []).append(run)
    disputes = []
    for runs in by_model.values():
        answers, settings = list(map(_answers, runs)), list(map(_settings, runs))
        disputed = [key for key in answers[0] if len({a[key] for a in answers} - {UNTESTED}) > 1]
        if disputed:
            differing = [key for key in settings[0] if len({str(s[key]) for s in settings}) > 1]
            disputes.append((runs, disputed, differing))
    return disputes


def cautions(everyone: Sequence[Checkpoint]) -> list[str]:
    if not (disputes := _disputes(everyone)):
        return []
    models = some([runs[0].manifest["name"] for runs, _, _ in disputes], "models")
    settings = list(dict.fromkeys(key for _, _, differing in disputes for key in differing))
    named = settings if len(settings) < 6 else [*settings[:4], "more"]
    return [f"Runs of {models} disagree; they differ in {listing(named) or 'no recorded setting'}."]


def section(runs: Sequence[Data], causal: Sequence[Data]) -> Section | None:
    contrast = main_contrast(runs)
    findings, rows = [], []
    for own, disputed, differing in _disputes([Checkpoint.of(r, contrast, causal) for r in runs]):
        findings.append(
            f"The {len(own)} runs of {own[0].manifest['name']} disagree on {listing(disputed)}. "
            f"They differ in {listing(differing) or 'no recorded setting'}."
        )
        rows += [
            {"Setting": key, "Run": run.name, "Value": _shown(_settings(run)[key])}
            for key in differing
            for run in own
        ]
    table = Table("settings-compared", "The settings in which runs of one model differ.", rows)
    return Section("Where runs of one model disagree", findings, [table]) if findings else None


def _shown(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key} {entry}" for key, entry in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value)) if len(value) < 8 else f"{len(value)}, from {value[0]}"
    return "default" if value is None else textwrap.shorten(str(value), 160)
