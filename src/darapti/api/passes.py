"""Run items through a model in forward passes, keeping their scores, activations or both."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from safetensors.torch import save

from darapti.asking.chat import Encoded, continuation
from darapti.asking.subject import Subject
from darapti.asking.traces import STEPS, up_to_answer
from darapti.engine.readout import answer_direction, basis, lens_margins
from darapti.engine.scoring import Query, Scores, score
from darapti.engine.sites import Site
from darapti.errors import UserError
from darapti.files import write_whole
from darapti.progress import progress
from darapti.runs.activations import Activations, Array, key
from darapti.runs.folder import Folder, Row
from darapti.stimuli.item import Item

_CHUNK = 192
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


def scored_fields(
    log_probs: Sequence[float], verdicts: Sequence[str] = ("valid", "invalid")
) -> Row:
    """A tie, which half precision makes common, is no verdict."""
    named = dict(zip(verdicts, log_probs, strict=True))
    best, *tied = (verdict for verdict in verdicts if named[verdict] == max(log_probs))
    return {
        "verdict": None if tied else best,
        "status": "unclear" if tied else "ok",
        **({"margin": log_probs[0] - log_probs[1]} if len(named) == 2 else {"log_probs": named}),
        "label_probability": sum(map(math.exp, log_probs)),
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
    job = _Pass(subject, *((capture.sites, capture.positions, capture.random) if capture else ()))
    most = 8 if replies else _CHUNK * subject.batch_scale
    if capture:
        most = max(1, min(most, _CHUNK_BYTES // capture.item_bytes))
        if not capture.random and not folder.has("readout.safetensors"):
            content = subject.call(partial(_readout, subject, folder.manifest["languages"]))
            write_whole(folder.path / "readout.safetensors", content)
    chunks = [
        _Chunk(
            chunk,
            frozenset().union(*(lacking.get(item.id, ()) for item in chunk)),
            [replies[item.id] for item in chunk] if replies else None,
        )
        for chunk in _chunks(todo, most)
    ]
    with progress(subject.name + " (random weights)" * job.random, len(todo)) as bar:
        for rows, tensors in subject.map(job, chunks, 1):
            if capture and tensors:
                capture.store.write([row["id"] for row in rows], tensors)
            if unscored:
                folder.append(row for row in rows if row["id"] in unscored)
            bar.update(len(rows))


@dataclass(frozen=True)
class _Chunk:
    items: Sequence[Item]
    keys: frozenset[str]
    """Of the activations to keep."""
    replies: Sequence[str] | None


@dataclass(frozen=True)
class _Pass:
    subject: Subject
    sites: Sequence[Site] = ()
    positions: Sequence[str] = ()
    random: bool = False

    def __call__(self, chunks: Sequence[_Chunk]) -> Iterator[tuple[list[Row], dict[str, Array]]]:
        subject = self.subject
        for chunk in chunks:
            prompts = subject.encode(chunk.items)
            queries = [
                replayed(subject, item, prompt, chunk.replies[i], self.positions)
                if chunk.replies
                else subject.query(item, prompt, self.positions)
                for i, (item, prompt) in enumerate(zip(chunk.items, prompts, strict=True))
            ]
            model = subject.model(random=self.random)
            scores = score(model, queries, sites=self.sites, edits=subject.edits)
            found = zip(chunk.items, prompts, scores.log_probs.tolist(), strict=True)
            rows = [item.to_row() | {"prompt": p.text} | scored_fields(s) for item, p, s in found]
            yield rows, self._tensors(chunk, scores)

    def _tensors(self, chunk: _Chunk, scores: Scores) -> dict[str, Array]:
        subject, tensors = self.subject, {}
        languages = [item.language for item in chunk.items]
        for site, tensor in scores.activations.items():
            for i, position in enumerate(self.positions):
                if (name := key(site.name, position)) not in chunk.keys:
                    continue
                tensors[name] = tensor[:, i]
                if name.endswith("resid_post|answer") and not self.random:
                    lenses = {
                        code: lens_margins(subject.model(), tensor[:, i], subject.labels(code))
                        for code in set(languages)
                    }
                    margins = [lenses[code][row] for row, code in enumerate(languages)]
                    tensors[lens_key(site.layer)] = torch.stack(margins)
        return {name: tensor.float().numpy() for name, tensor in tensors.items()}


def _chunks(items: Sequence[Item], most: int) -> Iterator[Sequence[Item]]:
    """Cut between triplets where possible, since a triplet's items share most of their tokens."""
    start = 0
    while start < len(items):
        stop = min(start + most, len(items))
        cuts = (
            at
            for at in range(stop, start, -1)
            if at == len(items)
            or (items[at].group, items[at].language)
            != (items[at - 1].group, items[at - 1].language)
        )
        stop = next(cuts, stop)
        yield items[start:stop]
        start = stop


def replayed(
    subject: Subject, item: Item, prompt: Encoded, reply: str, positions: Sequence[str] = ()
) -> Query:
    """The prompt and then the saved reasoning, as far as the last position that is read."""
    reply = continuation(prompt.text, reply)
    (trace,) = subject.chat.encode([up_to_answer(reply, item.language)])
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


def _readout(subject: Subject, languages: Sequence[str]) -> bytes:
    model = subject.model()
    answers = [answer_direction(model, subject.labels(code)) for code in languages]
    return save({"basis": basis(model), "answer": torch.stack(answers).mean(0)})
