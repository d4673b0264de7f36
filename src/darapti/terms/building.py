"""`terms build`: have models write and vet triplets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from darapti.asking import questions as asking
from darapti.asking.backend import Backend, open_backend
from darapti.asking.replies import Reading
from darapti.asking.thinking import split_reply
from darapti.errors import UserError, require_positive
from darapti.files import write_whole
from darapti.lists import listed
from darapti.logic.propositions import TERMS
from darapti.options import Options
from darapti.rows import Row, digest
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.stimuli.languages import language_code
from darapti.stimuli.text import Text
from darapti.tables import delimited_text
from darapti.terms import pipeline
from darapti.terms.pipeline import Candidate, Question

_REPLY_TOKENS = 200
_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Construction:
    path: Path
    candidates: list[Row]
    """Each with its `terms` by language, its `verdicts`, and the stage it was `rejected` at."""

    def __fspath__(self) -> str:
        """A construction goes wherever the name of its terms file does."""
        return str(self.path / "terms.csv")

    def to_dict(self) -> Row:
        kept = [candidate for candidate in self.candidates if not candidate["rejected"]]
        return {
            "tried": len(self.candidates),
            "accepted": len(kept),
            "accepted_empty": sum(candidate["empty"] for candidate in kept),
            "rejected": Counter(filter(None, (c["rejected"] for c in self.candidates))),
            "terms": self.__fspath__() if kept else None,
        }

    def __str__(self) -> str:
        found = self.to_dict()
        stages = ", ".join(f"{count} at {stage}" for stage, count in found["rejected"].items())
        lines = [
            f"Accepted {found['accepted']} of {found['tried']} triplets, {found['accepted_empty']} "
            f"of them empty.{f' Rejected: {stages}.' * bool(stages)}",
            f"Verdicts and reasons: {self.path / 'candidates.json'}",
        ]
        labelled = f"Terms, model-written and model-labelled: {found['terms']}"
        return "\n".join(lines + [labelled] * bool(found["terms"]))


def build_terms(
    model: str | Path,
    *,
    out: str | Path | None = None,
    triplets: int = 8,
    languages: str = "en",
    validators: str | Sequence[str] = (),
    panel: int = 3,
    rounds: int = 3,
    **options: Any,
) -> Construction:
    """Try for `triplets`, non-empty and empty in turn. Asking for more extends a run.

    The `panel`'s seats go to the `validators` in turn, or else all to the model itself.
    """
    require_positive(triplets=triplets, panel=panel, rounds=rounds)
    codes = sorted({language_code(name) for name in listed(languages, "languages")})
    names = listed(validators) or [str(model)]
    seats = [names[seat % len(names)] for seat in range(max(panel, len(names)))]
    voices = {name: _voice(name, options) for name in dict.fromkeys([str(model), *names])}
    writer, judges = voices[str(model)], [voices[name] for name in seats]
    identity = {
        "kind": "terms",
        "generator": _identity(writer),
        "validators": [_identity(judge) for judge in judges],
        "rounds": rounds,
        "languages": codes,
        "seed": writer.options.seed,
        "prompts": digest(pipeline.PROMPTS),
    }
    with Folder.claim(out, f"terms {writer.name}", identity) as folder:
        # A smaller request leaves the run whole.
        before = folder.read_json("candidates.json") if folder.has("candidates.json") else {}
        count = max(triplets, len(before.get("candidates", ())))
        candidates = [Candidate(i, len(seats), rounds, codes) for i in range(count)]
        replies = {row["id"]: _answer(row) for row in folder.rows()}

        def ask(questions: list[Question]) -> dict[str, str]:
            for voice in voices.values():
                own = [
                    q for q in questions if voice is (writer if q.seat is None else judges[q.seat])
                ]
                if todo := [question for question in own if question.id not in replies]:
                    for other in (other for other in voices.values() if other is not voice):
                        other.unload()
                    replies.update(_record(folder, voice, todo))
            return replies

        try:
            pipeline.run(candidates, ask)
        finally:
            for voice in voices.values():
                voice.unload()
        return _write(folder, candidates, codes, ", ".join(dict.fromkeys(j.name for j in judges)))


def _identity(voice: Backend) -> Row:
    identity = voice.identity
    voice.unload()
    return {key: identity[key] for key in identity if key not in ("system", "seed", "labels")}


def _answer(row: Row) -> str:
    """What follows any thinking. Of a reply that was cut off, only the whole lines."""
    text = split_reply(row["reply"])[1] or ""
    return text if row["finished"] else text.rpartition("\n")[0]


def _record(folder: Folder, voice: Backend, questions: Sequence[Question]) -> dict[str, str]:
    found, errors = {}, []

    def work(todo: list[asking.Question]) -> Iterator[list[Row]]:
        for id, row in (pair for answered in voice.ask(todo) for pair in answered):
            if row["status"] == "error":
                errors.append(row["error"])
                continue
            del row["verdict"]
            found[id] = _answer(row)
            yield [{"id": id, "model": voice.name, **row}]

    wanted = {q.id: asking.Question(q.id, Text(q.text, {})) for q in questions}
    complete(folder, wanted, work, voice.name, unit="reply")
    if errors:
        raise UserError(
            f"{len(errors)} requests failed ({errors[0]}). Run the same command to retry."
        )
    return found


def _write(folder: Folder, candidates: list[Candidate], codes: list[str], by: str) -> Construction:
    rows, used = [], set[tuple[str, str]]()
    for candidate in (candidate for candidate in candidates if not candidate.rejected):
        terms = {(code, term.casefold()) for code in codes for term in candidate.terms[code]}
        if terms & used:
            candidate.rejected = "duplicate"
            continue
        used |= terms
        rows += [
            {"triplet": candidate.id, "language": code, "empty": candidate.empty}
            | dict(zip(TERMS, candidate.terms[code], strict=True))
            | {"domain": candidate.domain, "topic": candidate.topic}
            | {"labels": f"model-labelled by {by}"}
            for code in codes
        ]
    kept = ("topic", "terms", "rejected", "verdicts")
    found = [{"id": c.id, "empty": c.empty, **{k: asdict(c)[k] for k in kept}} for c in candidates]
    folder.write_json("candidates.json", {"candidates": found})
    if rows:
        write_whole(folder.path / "terms.csv", "\ufeff" + delimited_text(rows))
    return Construction(folder.path, found)


def _unread(reply: str, *, finished: bool, language: str) -> Reading:
    return Reading(None, "ok" if finished else "truncated")


def _voice(name: str, given: dict[str, Any]) -> Backend:
    given = {"temperature": _TEMPERATURE} | {k: v for k, v in given.items() if v is not None}
    trial = asking.Question("trial", Text("Name a kind of animal.", {}))
    task = asking.Task(_unread, trials=[trial], reply_tokens=_REPLY_TOKENS)
    voice = open_backend(name, Options(**given, generate=True), task)
    if voice.completes:
        raise UserError(f"{name} is a base model, and this takes one that follows instructions.")
    return voice
