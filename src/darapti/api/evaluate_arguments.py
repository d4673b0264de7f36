"""`evaluate --arguments`: zero-shot answers on a file of arguments, in any notations."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from darapti.api.evaluate import Benchmark
from darapti.api.passes import scored_fields
from darapti.api.replies import (
    Request,
    answers,
    connect,
    require_some_answer,
    served_answers,
    shard_size,
)
from darapti.benchmark.languages import language_code
from darapti.benchmark.prompts import Text, require_plain
from darapti.engine.chat import Encoded
from darapti.engine.edits import active
from darapti.engine.names import ModelName
from darapti.engine.scoring import Query, score
from darapti.engine.subject import Subject
from darapti.errors import UserError, require_choice, require_positive
from darapti.logic.notations import NATURAL
from darapti.logic.sef import CATEGORIES, RULES
from darapti.options import OF_THE_BENCHMARK, Options, listed
from darapti.problems import prompts
from darapti.problems.files import LABELS, names_file, read_problems
from darapti.problems.problem import Problem
from darapti.problems.replies import read_label
from darapti.problems.rows import content_digest, described
from darapti.progress import progress
from darapti.results import Labelling
from darapti.runs.folder import Folder, Row

_REPLY_TOKENS = 500
Questions = Sequence[tuple[str, str]]
"""Each with its id before it."""
Batch = dict[str, Row]
Ask = Callable[[Questions], Iterator[Batch]]


@dataclass(frozen=True)
class _Condition:
    notation: str
    scenario: int
    questions: dict[str, str]
    """By problem."""

    def id(self, problem: str) -> str:
        return f"{problem}/{self.notation}/S{self.scenario}"


def evaluate_arguments(
    model: str | Path,
    *,
    arguments: str | Path,
    out: str | Path | None,
    scenarios: str | int | Sequence[int] = 1,
    sef: str = RULES[0],
    limit: int | None = None,
    languages: str | None = None,
    **options: Any,
) -> Labelling:
    """Further notations, scenarios or rows extend a run."""
    settings = Options(**options)
    settings.require_defaults((*OF_THE_BENCHMARK, "samples", "force_answer"), "to --arguments")
    if active():
        raise UserError("An edit applies to the benchmark alone. Leave `intervene` first.")
    require_choice("SEF rule", sef, RULES)
    require_positive(limit=limit)
    chosen = listed(str(scenarios).strip("[]()"), "scenarios")
    for scenario in chosen:
        require_choice("scenario", scenario, list(map(str, prompts.SCENARIOS)))
    language = language_code(languages or "en")
    every = read_problems(arguments, language)
    problems = every[:limit]

    subject = None if settings.server else Subject.find(model, settings)
    mode = subject.chat.mode if subject else ModelName.parse(model, served=True).mode
    if mode in ("instruct", "base") and (settings.generate or settings.server):
        settings = replace(settings, max_tokens=settings.max_tokens or _REPLY_TOKENS)
    conditions, left_out = _conditions(
        problems, settings.notations, list(map(int, chosen)), sef, mode
    )
    for question in (question for c in conditions for question in c.questions.values()):
        (subject.chat.require_plain if subject else require_plain)(question)
    identity = {
        "kind": "arguments",
        "arguments": content_digest(every),
        "sef": sef,
        "system": settings.system,
        "seed": settings.seed,
        "prompts": [prompts.preamble(NATURAL, category) for category in CATEGORIES],
    }
    facts = {"file": Path(arguments).name if names_file(arguments) else None}
    if subject:
        local = _Local(Benchmark(subject, settings))
        local.check(conditions)
        name, ask = subject.name, local.ask
        identity, facts = identity | local.identity, facts | subject.facts
    else:
        server = connect(model, settings)
        name, identity = server.name, identity | server.identity
        ask = partial(_served, server, settings)
    with Folder.claim(out, name, identity, facts) as folder:
        known = folder.read_json("arguments.json") if folder.has("arguments.json") else {}
        reasons = dict.fromkeys([*known.get("left_out", ()), *left_out])
        folder.write_json("arguments.json", {"left_out": list(reasons)})
        try:
            _complete(folder, problems, conditions, sef, ask)
        finally:
            if subject:
                subject.unload()
        if not subject:
            require_some_answer(folder.rows(), server)
        return Labelling(folder.path).redraw()


def _conditions(
    problems: Sequence[Problem],
    notations: Sequence[str],
    scenarios: Sequence[int],
    rule: str,
    mode: str | None,
) -> tuple[list[_Condition], list[str]]:
    """With why any problem cannot be asked in one of them."""
    conditions, left_out = [], []
    for notation in notations:
        for scenario in scenarios:
            questions = {}
            for problem in problems:
                try:
                    category = problem.category(rule) if scenario == 2 else None
                    if scenario == 2 and not category:
                        _ = problem.formulas
                    questions[problem.id] = prompts.question(
                        problem, notation, category, completion=mode == "base"
                    )
                except UserError as error:
                    cause = error
                    row = f"{notation}, scenario {scenario}, row {problem.id}"
                    left_out.append(str(error).replace(problem.where, row))
            if not questions:
                raise UserError(f"Nothing can be asked in {notation}, scenario {scenario}. {cause}")
            conditions.append(_Condition(notation, scenario, questions))
    return conditions, left_out


def _complete(
    folder: Folder,
    problems: Sequence[Problem],
    conditions: Sequence[_Condition],
    rule: str,
    ask: Ask,
) -> None:
    """One condition at a time, so that each has its own time."""
    done = {row["id"] for row in folder.rows()}
    todo = [{c.id(p): p for p in c.questions if c.id(p) not in done} for c in conditions]
    needed = {problem for ids in todo for problem in ids.values()}
    facts = described([problem for problem in problems if problem.id in needed], rule)
    with progress(folder.manifest["name"], sum(map(len, todo))) as bar:
        for condition, ids in zip(conditions, todo, strict=True):
            asked = {"notation": condition.notation, "scenario": condition.scenario}
            for batch in ask([(id, condition.questions[problem]) for id, problem in ids.items()]):
                folder.append({"id": id, **facts[ids[id]], **asked} | batch[id] for id in batch)
                bar.update(len(batch))


def _served(server: Any, options: Options, questions: Questions) -> Iterator[Batch]:
    requests = [Request(id, "en", question) for id, question in questions]
    return _timed({id: row} for id, row in served_answers(server, options, requests, read_label))


def _timed(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each row gets its share of the time since the batch before."""
    start = time.perf_counter()
    for batch in batches:
        seconds = (time.perf_counter() - start) / len(batch)
        yield {id: row | {"seconds": seconds} for id, row in batch.items()}
        start = time.perf_counter()


@dataclass(frozen=True)
class _Local:
    benchmark: Benchmark

    @property
    def _strings(self) -> dict[str, list[str]]:
        return prompts.labels(cued=self.benchmark.subject.chat.mode == "base")

    @property
    def identity(self) -> Row:
        benchmark = self.benchmark
        own = benchmark.subject.identity(generates=benchmark.generates)
        return {**own, "labels": self._strings, "generation": benchmark.generation}

    def check(self, conditions: Sequence[_Condition]) -> None:
        """Fail now, if at all, rather than after a folder is made or weights are fetched."""
        subject = self.benchmark.subject
        subject.hardware(generates=self.benchmark.generates).require_fit(subject.checkpoint)
        for condition in conditions:
            problem = max(condition.questions, key=lambda p: len(condition.questions[p].encode()))
            self._encoded([(condition.id(problem), condition.questions[problem])])

    def _encoded(self, questions: Questions) -> dict[str, Encoded]:
        subject = self.benchmark.subject
        prompts = subject.chat.encode(
            [subject.chat.render(Text(text, {})) for _, text in questions]
        )
        encoded = dict(zip(dict(questions), prompts, strict=True))
        labels = subject.spell(self._strings)
        for id, prompt in encoded.items():
            subject.require_context(id, len(prompt.tokens), labels)
        return encoded

    def ask(self, questions: Questions) -> Iterator[Batch]:
        subject = self.benchmark.subject
        return subject.map(self._job, sorted(questions, key=itemgetter(1)), shard_size(subject))

    def _job(self, questions: Questions) -> Iterator[Batch]:
        self.benchmark.subject.model(generates=self.benchmark.generates).packs(1)  # Not timed.
        return _timed((self._generated if self.benchmark.generates else self._scored)(questions))

    def _scored(self, questions: Questions) -> Iterator[Batch]:
        subject = self.benchmark.subject
        labels, size = subject.spell(self._strings), shard_size(subject)
        for start in range(0, len(questions), size):
            encoded = self._encoded(questions[start : start + size])
            found = score(subject.model(), [Query(p.tokens, labels) for p in encoded.values()])
            pairs = zip(encoded.items(), found.log_probs.tolist(), strict=True)
            yield {
                id: {"prompt": prompt.text, "prompt_tokens": len(prompt.tokens)}
                | scored_fields(log_probs, LABELS)
                for (id, prompt), log_probs in pairs
            }

    def _generated(self, questions: Questions) -> Iterator[Batch]:
        encoded = self._encoded(questions)
        requests = [Request(id, "en", prompt.text, prompt.tokens) for id, prompt in encoded.items()]
        longest = max(len(request.tokens) for request in requests)
        subject, options = self.benchmark.subject, self.benchmark.options
        for i, fields in answers(subject, options, requests, longest, (), read_label):
            yield {requests[i].id: fields | {"prompt_tokens": len(requests[i].tokens)}}
