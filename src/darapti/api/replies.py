"""Rows of generated replies, from a local model or a server."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from darapti.api.passes import scored_fields
from darapti.asking.chat import opens_thinking
from darapti.asking.replies import read_reply
from darapti.asking.subject import Subject
from darapti.asking.thinking import split_reply
from darapti.asking.traces import closing
from darapti.engine.generation import Generator, Reply
from darapti.engine.model import Edit
from darapti.engine.names import ModelName
from darapti.engine.sampling import Sampling
from darapti.engine.scoring import Query, score
from darapti.errors import UserError
from darapti.options import Options
from darapti.runs.folder import Row
from darapti.stimuli.item import Item

if TYPE_CHECKING:
    from darapti.asking.server import Server

# Room in the context for closing the thinking, the cue and a label.
_FORCING_TOKENS = 32


Reader = Callable[..., Any]
"""From a reply, whether it `finished` and its `language`, to a verdict and a status."""


def reply_fields(reply: str, read: Reader, language: str, *, finished: bool) -> Row:
    reading = read(reply, finished=finished, language=language)
    return {"reply": reply, "finished": finished, **asdict(reading)}


def sampling_for(subject: Subject, options: Options) -> Sampling:
    config = subject.checkpoint.generation_config
    advised = Sampling.advised(config, thinking=subject.chat.mode == "thinking")
    sampling = replace(advised, **options.sampling)  # type: ignore[arg-type]
    if sampling.temperature == 0 and options.samples > 1:
        raise UserError("Greedy samples would all be the same. Set --temperature above 0.")
    return sampling


def shard_size(subject: Subject) -> int:
    """Replies for a Ray worker at a time: enough to fill its rows."""
    return 64 * subject.batch_scale


def _stream(options: Options, id: str) -> Random:
    """The same for an item in every run and under every edit, so that replies are paired."""
    return Random(f"{options.seed}/{id}")


@dataclass(frozen=True)
class Request:
    id: str
    language: str
    prompt: str
    tokens: tuple[int, ...] = ()
    """A server makes its own."""


def generated(subject: Subject, options: Options, items: Sequence[Item]) -> Iterator[Row]:
    def requests() -> Iterator[Request]:
        for item in items:
            (prompt,) = subject.encode([item])
            tokens = subject.query(item, prompt).tokens
            yield Request(item.id, item.language, prompt.text, tokens)

    for i, fields in answers(subject, options, requests(), subject.longest(items), subject.edits):
        yield items[i].to_row() | fields


def answers(
    subject: Subject,
    options: Options,
    requests: Iterable[Request],
    longest: int,
    edits: Sequence[Edit],
    read: Reader = read_reply,
) -> Iterator[tuple[int, Row]]:
    """Each request's index and reply, as it finishes. `longest` is a prompt's tokens."""
    model, tokenizer = subject.model(generates=True), subject.chat.tokenizer
    ends = subject.checkpoint.generation_config.eos_token_id
    stops = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {None}
    budget = options.budget(subject.chat.mode)
    room = subject.checkpoint.context - _FORCING_TOKENS * options.force_answer
    open_requests: dict[int, Request] = {}

    def replies() -> Iterator[Reply]:
        for index, request in enumerate(requests):
            open_requests[index] = request
            left = max(1, min(budget, room - len(request.tokens)))
            yield Reply(index, request.tokens, left, _stream(options, request.id))

    generator = Generator(model, sampling_for(subject, options), stops, edits)
    for reply in generator(replies(), min(room, longest + budget)):
        request = open_requests.pop(reply.id)
        text = tokenizer.decode(reply.tokens, clean_up_tokenization_spaces=False)
        text = "<think>\n" * opens_thinking(request.prompt) + text
        row = {
            "prompt": request.prompt,
            **reply_fields(text, read, request.language, finished=reply.finished),
        }
        if options.force_answer and row["status"] == "truncated":
            cue = subject.chat.tokens(closing(text, request.language))
            labels = subject.labels(request.language, cued=True)
            query = Query((*reply.prompt, *reply.tokens, *cue), labels)
            (log_probs,) = score(model, [query], edits=edits).log_probs.tolist()
            row |= {**scored_fields(log_probs), "forced": True}
        yield reply.id, row | {"tokens": len(reply.tokens)}


def connect(model: str | Path, options: Options) -> "Server":
    from darapti.asking.server import Server

    name = ModelName.parse(model, served=True)
    url, budget = str(options.server).rstrip("/"), options.budget(name.mode)
    return Server(
        url, name.name, name.mode, budget, options.sampling, options.system, options.api_key_env
    )


def require_some_answer(rows: Sequence[Row], server: "Server") -> None:
    if all(row["status"] == "error" for row in rows):
        raise UserError(
            f"Every request to {server.url} failed ({rows[-1]['error']}). Check the server, then "
            "run the same command to retry."
        )


def served(server: "Server", options: Options, items: Sequence[Item]) -> Iterator[Row]:
    by_id, completion = {item.id: item for item in items}, server.mode == "base"
    requests = [
        Request(i.id, i.language, options.asking.question(i, completion=completion).string)
        for i in items
    ]
    for id, fields in served_answers(server, options, requests):
        yield by_id[id].to_row() | fields


def served_answers(
    server: "Server", options: Options, requests: Sequence[Request], read: Reader = read_reply
) -> Iterator[tuple[str, Row]]:
    by_id = {request.id: request for request in requests}
    asked = ((r.id, r.prompt, _stream(options, r.id).getrandbits(31)) for r in requests)
    for id, answer in server.ask_all(asked, options.concurrency):
        row = {"prompt": by_id[id].prompt, "tokens": answer.tokens}
        if answer.error:
            yield id, row | {"reply": "", "verdict": None, "status": "error", "error": answer.error}
            continue
        thinking, rest = split_reply(answer.text)
        thought = bool(answer.thought or thinking or rest is None or "</think>" in answer.text)
        if server.mode == "instruct" and (answer.thought or thinking):
            raise UserError(f"{server.model} thinks, although :instruct was asked. Drop the mode.")
        if server.mode == "thinking" and answer.finished and not thought:
            raise UserError(
                f"{server.model} sent no thinking, although :thinking was asked. Drop the mode if "
                "the server hides it."
            )
        yield (
            id,
            row | reply_fields(answer.text, read, by_id[id].language, finished=answer.finished),
        )
