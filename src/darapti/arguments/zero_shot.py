"""`evaluate --arguments`: zero-shot answers on a file of arguments, in any notations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from darapti.api.passes import scored_fields
from darapti.api.replies import (
    require_some_answer,
    shard_size,
)
from darapti.api.respondent import Questions, Respondent, encoded
from darapti.arguments import prompts
from darapti.arguments.files import LABELS, names_file, read_problems
from darapti.arguments.problem import Problem
from darapti.arguments.replies import read_label
from darapti.arguments.rows import Batch, content_digest, described, timed
from darapti.asking.edits import active
from darapti.asking.subject import Subject
from darapti.engine.scoring import Query, score
from darapti.errors import UserError, require_choice, require_positive
from darapti.lists import listed
from darapti.logic.notations import NATURAL
from darapti.logic.sef import CATEGORIES, RULES
from darapti.options import Options
from darapti.progress import progress
from darapti.results.labelling import Labelling
from darapti.runs.folder import Folder, Row
from darapti.stimuli.languages import language_code
from darapti.stimuli.options import OF_THE_BENCHMARK

_REPLY_TOKENS = 500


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

    respondent = Respondent.find(model, settings, reply_tokens=_REPLY_TOKENS)
    subject = respondent.subject
    conditions, left_out = _conditions(
        problems, settings.notations, list(map(int, chosen)), sef, respondent.mode
    )
    for question in (question for c in conditions for question in c.questions.values()):
        respondent.require_plain(question)
    identity: Row = {
        "kind": "arguments",
        "arguments": content_digest(every),
        "sef": sef,
        "system": settings.system,
        "seed": settings.seed,
        "prompts": [prompts.preamble(NATURAL, category) for category in CATEGORIES],
    }
    facts = {"file": Path(arguments).name if names_file(arguments) else None}
    if subject:
        _require_fit(subject, conditions, generates=respondent.generates)
        identity, facts = identity | {"labels": _labels(subject)}, facts | subject.facts
    with Folder.claim(out, respondent.name, identity | respondent.identity, facts) as folder:
        known = folder.read_json("arguments.json") if folder.has("arguments.json") else {}
        reasons = dict.fromkeys([*known.get("left_out", ()), *left_out])
        folder.write_json("arguments.json", {"left_out": list(reasons)})
        try:
            _complete(folder, problems, conditions, sef, respondent)
        finally:
            respondent.unload()
        if not subject:
            require_some_answer(folder.rows(), respondent.server)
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
    respondent: Respondent,
) -> None:
    """One condition at a time, so that each has its own time."""
    done = {row["id"] for row in folder.rows()}
    todo = [{c.id(p): p for p in c.questions if c.id(p) not in done} for c in conditions]
    needed = {problem for ids in todo for problem in ids.values()}
    facts = described([problem for problem in problems if problem.id in needed], rule)
    with progress(folder.manifest["name"], sum(map(len, todo))) as bar:
        for condition, ids in zip(conditions, todo, strict=True):
            asked = {"notation": condition.notation, "scenario": condition.scenario}
            questions = [(id, condition.questions[problem]) for id, problem in ids.items()]
            for batch in _ask(respondent, questions):
                folder.append({"id": id, **facts[ids[id]], **asked} | batch[id] for id in batch)
                bar.update(len(batch))


def _labels(subject: Subject) -> dict[str, list[str]]:
    return prompts.labels(cued=subject.chat.mode == "base")


def _require_fit(subject: Subject, conditions: Sequence[_Condition], *, generates: bool) -> None:
    """Fail now, if at all, rather than after a folder is made or weights are fetched."""
    subject.hardware(generates=generates).require_fit(subject.checkpoint)
    for condition in conditions:
        problem = max(condition.questions, key=lambda p: len(condition.questions[p].encode()))
        longest = condition.id(problem), condition.questions[problem]
        encoded(subject, [longest], subject.spell(_labels(subject)))


def _ask(respondent: Respondent, questions: Questions) -> Iterator[Batch]:
    job = partial(_answers, respondent)
    if subject := respondent.subject:
        return subject.map(job, sorted(questions, key=itemgetter(1)), shard_size(subject))
    return job(questions)


def _answers(respondent: Respondent, questions: Questions) -> Iterator[Batch]:
    if subject := respondent.subject:
        subject.model(generates=respondent.generates).packs(1)  # Not timed.
        if not respondent.generates:
            return timed(_scored(subject, questions))
    return timed({id: row} for id, row in respondent.replies(questions, read_label))


def _scored(subject: Subject, questions: Questions) -> Iterator[Batch]:
    labels, size = subject.spell(_labels(subject)), shard_size(subject)
    for start in range(0, len(questions), size):
        by_id = encoded(subject, questions[start : start + size], labels)
        found = score(subject.model(), [Query(prompt.tokens, labels) for prompt in by_id.values()])
        yield {
            id: {"prompt": prompt.text, "prompt_tokens": len(prompt.tokens)}
            | scored_fields(log_probs, LABELS)
            for (id, prompt), log_probs in zip(by_id.items(), found.log_probs.tolist(), strict=True)
        }
