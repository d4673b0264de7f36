"""Run items through a model in forward passes, keeping their scores, activations or both."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from safetensors.torch import save

from darapti.benchmark.items import Item
from darapti.benchmark.traces import STEPS, up_to_answer
from darapti.engine import readout
from darapti.engine.chat import Encoded, continuation
from darapti.engine.scoring import Query, Scores, score
from darapti.engine.sites import Site
from darapti.engine.subject import Subject
from darapti.errors import UserError
from darapti.progress import progress
from darapti.runs.activations import Activations, Array, key
from darapti.runs.folder import Folder, Row, write_whole

_CHUNK = 96
_CHUNK_BYTES = 1 << 29


@dataclass(frozen=True)
class Capture:
    store: Activations
    sites: Sequence[Site]
    positions: Sequence[str]
    random: bool = False

    @classmethod
    def of(
        cls,
        folder: Folder,
        subject: Subject,
        sites: Sequence[Site],
        positions: Sequence[str],
        *,
        random: bool = False,
    ) -> "Capture":
        name = subject.hardware().dtype + "-random" * random
        return cls(Activations(folder.path / "activations" / name), sites, positions, random)

    @property
    def item_bytes(self) -> int:
        return 4 * len(self.positions) * sum(math.prod(site.shape) for site in self.sites)

    def require_room(self, items: int) -> None:
        self.store.require_room(self.item_bytes * items)

    def lacking(self, items: Sequence[Item]) -> dict[str, frozenset[str]]:
        keys = frozenset(key(site.name, at) for site in self.sites for at in self.positions)
        return {item.id: lack for item in items if (lack := self.store.lacks(item.id, keys))}


def scored_fields(log_probs: Sequence[float]) -> Row:
    """A tie, which half precision makes common, is no verdict."""
    valid, invalid = log_probs
    verdict = None if valid == invalid else "valid" if valid > invalid else "invalid"
    return {
        "verdict": verdict,
        "status": "ok" if verdict else "unclear",
        "margin": valid - invalid,
        "label_probability": math.exp(valid) + math.exp(invalid),
    }


def run_passes(
    subject: Subject,
    folder: Folder,
    items: Sequence[Item],
    *,
    unscored: frozenset[str] = frozenset(),
    capture: Capture | None = None,
    replies: Mapping[str, str] | None = None,
) -> None:
    """Append rows for the `unscored` ids and store what `capture` lacks, after any `replies`."""
    lacking = capture.lacking(items) if capture else {}
    todo = [item for item in items if item.id in unscored or item.id in lacking]
    if not todo:
        return
    if capture:
        capture.require_room(len(lacking))
    sites, positions = (capture.sites, capture.positions) if capture else ((), ())
    random = bool(capture and capture.random)
    model = subject.model(random=random)
    most = 8 if replies else _CHUNK * model.pass_tokens // 2048
    if capture:
        most = max(1, min(most, _CHUNK_BYTES // capture.item_bytes))
        if not random and not folder.has("readout.safetensors"):
            _save_readout(subject, folder)
    with progress(subject.name + " (random weights)" * random, len(todo)) as bar:
        for chunk in _chunks(todo, most):
            prompts = subject.encode(chunk)
            queries = [
                replayed(subject, item, prompt, replies[item.id], positions)
                if replies
                else subject.query(item, prompt, positions)
                for item, prompt in zip(chunk, prompts, strict=True)
            ]
            scores = score(model, queries, sites=sites, edits=subject.edits)
            if capture and (wanted := frozenset().union(*(lacking.get(i.id, ()) for i in chunk))):
                tensors = _tensors(subject, capture, chunk, scores, wanted)
                capture.store.write([item.id for item in chunk], tensors)
            if unscored:
                folder.append(
                    {**item.to_row(), "prompt": prompt.text, **scored_fields(pair)}
                    for item, prompt, pair in zip(
                        chunk, prompts, scores.log_probs.tolist(), strict=True
                    )
                    if item.id in unscored
                )
            bar.update(len(chunk))


def _chunks(items: Sequence[Item], most: int) -> Iterator[Sequence[Item]]:
    """Cut between triplets where possible, since a triplet's items share most of their tokens."""
    start = 0
    while start < len(items):
        stop = min(start + most, len(items))
        cuts = (
            at
            for at in range(stop, start, -1)
            if at == len(items) or items[at].triplet != items[at - 1].triplet
        )
        stop = next(cuts, stop)
        yield items[start:stop]
        start = stop


def replayed(
    subject: Subject, item: Item, prompt: Encoded, reply: str, positions: Sequence[str] = ()
) -> Query:
    """The prompt and then the saved reasoning, as far as the last position that is read."""
    reply = continuation(prompt.text, reply)
    (trace,) = subject.chat.encode([up_to_answer(reply, item.triplet.language)])
    at = prompt.positions | {STEPS[0]: len(prompt.tokens) - 1}
    at |= {step: len(prompt.tokens) + index for step, index in trace.positions.items()}
    read = tuple(at.get(position) for position in positions)
    tokens = subject.query(item, prompt).tokens + trace.tokens
    tokens = tokens[: max(filter(None, read), default=len(tokens)) + 1]
    if len(tokens) > subject.checkpoint.context:
        raise UserError(f"The trace of {item.id} is past the model's context. Lower --max-tokens.")
    return Query(tokens, (), read)


def lens_key(layer: int) -> str:
    return key(f"blocks.{layer}.lens", "answer")


def _tensors(
    subject: Subject, capture: Capture, items: Sequence[Item], scores: Scores, keys: frozenset[str]
) -> dict[str, Array]:
    tensors: dict[str, Any] = {}
    languages = [item.triplet.language for item in items]
    for site, tensor in scores.activations.items():
        for i, position in enumerate(capture.positions):
            if (name := key(site.name, position)) not in keys:
                continue
            tensors[name] = tensor[:, i]
            if name.endswith("resid_post|answer") and not capture.random:
                lenses = {
                    code: readout.lens_margins(subject.model(), tensor[:, i], subject.labels(code))
                    for code in set(languages)
                }
                margins = [lenses[code][row] for row, code in enumerate(languages)]
                tensors[lens_key(site.layer)] = torch.stack(margins)
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


def _save_readout(subject: Subject, folder: Folder) -> None:
    model = subject.model()
    answers = [
        readout.answer_direction(model, subject.labels(code))
        for code in folder.manifest["languages"]
    ]
    tensors = {"basis": readout.basis(model), "answer": torch.stack(answers).mean(0)}
    write_whole(folder.path / "readout.safetensors", save(tensors))
