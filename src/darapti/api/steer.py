"""`steer`: add, remove and erase a direction on held-out items."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from darapti.api.probe import probe
from darapti.causal.doses import TEST_DOSE
from darapti.causal.steering import ORDINARY_TEXT, Conditions
from darapti.causal.trials import Bench, held_out
from darapti.errors import UserError, require_choice
from darapti.lists import listed
from darapti.options import Options
from darapti.probing.directions import Direction
from darapti.probing.places import Place
from darapti.probing.probed import Probed, load_direction
from darapti.progress import note, progress
from darapti.results.base import Result
from darapti.results.causal import Steering
from darapti.runs.folder import Folder, Row, digest, plain
from darapti.stimuli.families import SPANS
from darapti.stimuli.item import Item

_SHARD = 8
# Positions that every item has.
_POSITIONS = [
    name for name in ("prompt", "answer", *SPANS) if name not in ("all", "existence-premise")
]


def steer(
    model: str | Path,
    *,
    out: str | Path | None = None,
    direction: str | Path | Result | None = None,
    contrast: str = "existence",
    site: str | None = None,
    position: str | None = None,
    doses: str | Sequence[float] = (0.5, 1, 2, 4),
    random: int = 39,
    thinking: str = "replay",
    traces: str | Path | None = None,
    **options: Any,
) -> Steering:
    """Steer with the mean difference from `direction`, a probed run of this or a related model.

    Without one, the model is probed first. Each dose, in gaps between the class means, is both
    added and removed. `traces` is a run of replies to replay in place of generating.
    """
    sizes = _read_doses(doses)
    if position:
        require_choice("position", position, _POSITIONS)
    if random < 0:
        raise UserError(f"random must be 0 or more, not {random}.")
    bench = Bench.of(model, Options(**options), thinking, traces)
    subject = bench.subject
    if direction is None:
        options.pop("triplets", None)
        direction = probe(model, contrasts=[contrast], traces=traces, **options)
    probed = Folder(Path(direction))
    chosen = _direction(probed, contrast, site and subject.sites[site].name, position)
    at = position or (chosen.position if chosen.position in _POSITIONS else "prompt")
    items = bench.options.items_of(held_out(bench.options, probed))
    available = bench.available(items)
    items = [item for item in items if item.id in available]
    chosen.require_related(bench.basis(), subject.name)
    eraser = _eraser(probed, chosen)
    conditions = Conditions.of(
        subject.sites[chosen.site],
        chosen.vector,
        sizes,
        random=random,
        seed=bench.options.seed,
        eraser=eraser,
    )
    identity = {
        "kind": "steering",
        **bench.identity(),
        "direction": digest(plain(chosen.vector)),
        "contrast": contrast,
        "found": chosen.found,
        "site": chosen.site,
        "position": at,
        "doses": sizes,
        "random": random,
        "erases": eraser is not None,
    }
    facts = subject.facts | {"source_name": probed.manifest["name"], "target_name": subject.name}
    with Folder.claim(out, f"steer {subject.name}", identity, facts) as folder:
        try:
            _complete(folder, bench, conditions, items, at)
        finally:
            subject.unload()
        return Steering.finish(folder)


def _complete(
    folder: Folder, bench: Bench, conditions: Conditions, items: Sequence[Item], at: str
) -> None:
    traces = bench.traces(folder, items)
    held = {row["id"] for row in folder.rows()}
    if "ordinary-text" not in held:
        divergences = bench.subject.call(partial(_divergences, bench, conditions, at))
        folder.append([{"id": "ordinary-text", "kl": divergences}])
    todo = [(item, traces.get(item.id)) for item in items if item.id not in held]
    with progress(f"Steering {bench.subject.name}", len(todo)) as bar:
        for row in bench.subject.map(partial(_rows, bench, conditions, at), todo, _SHARD):
            folder.append([row])
            bar.update()


def _divergences(bench: Bench, conditions: Conditions, at: str) -> Row:
    texts = [bench.subject.chat.plain_tokens(text) for text in ORDINARY_TEXT]
    return {
        name: plain(conditions.divergence(bench.model, texts, name, everywhere=at == "prompt"))
        for name in conditions.names[1:]
        if not name.startswith("random")
    }


def _rows(
    bench: Bench, conditions: Conditions, at: str, traced: Sequence[tuple[Item, str | None]]
) -> Iterator[Row]:
    for item, trace in traced:
        trial = bench.trial(item, trace)
        variants = conditions.variants(trial.query, trial.prompt.tokens_at(at))
        margins = bench.start(trial)[1](variants, [conditions.edit], conditions.site.layer)
        named = plain(dict(zip(conditions.names, margins, strict=True)))
        yield {**item.to_row(), "prompt": trial.prompt.text, "margins": named}


def _read_doses(doses: str | Sequence[float]) -> list[float]:
    try:
        sizes = {abs(float(dose)) for dose in (listed(doses) if isinstance(doses, str) else doses)}
    except ValueError:
        sizes = {math.nan}
    if not all(map(math.isfinite, sizes)):
        raise UserError(f"doses must be numbers, such as 0.5,1,2, not {doses!r}.")
    return sorted(sign * size for size in (sizes | {TEST_DOSE}) - {0} for sign in (-1, 1))


def _direction(probed: Folder, contrast: str, site: str | None, position: str | None) -> Direction:
    """At the place that did best on the choosing triplets, among those that fit the request."""
    load_direction(probed.path, contrast)
    curves = probed.read_json("probes.json")["contrasts"][contrast]["curves"]
    curves = [curve for curve in curves if site in (None, curve["site"])]
    if not curves:
        raise UserError(f"{probed.path} has no direction at {site}. Probe that site.")
    best = max(
        curves,
        key=lambda c: (c["position"] == position, c["position"] in _POSITIONS, c["choose"]),
    )
    place = {field: best[field] for field in ("site", "position", "head")}
    return load_direction(probed.path, contrast, **place)


def _eraser(probed: Folder, direction: Direction) -> Callable[[torch.Tensor], torch.Tensor] | None:
    """LEACE (Belrose et al., 2023), fitted on the examples that the direction was."""
    place = Place(direction.site, direction.position)
    try:
        activations, labels = Probed.open(probed.path, direction.contrast).training(place)
    except UserError as reason:
        note(f"Erasure is left out: {reason}.")
        return None
    with warnings.catch_warnings(action="ignore"):  # It uses a part of torch that is deprecated.
        from concept_erasure import LeaceEraser
    return LeaceEraser.fit(torch.from_numpy(activations), torch.from_numpy(labels))
