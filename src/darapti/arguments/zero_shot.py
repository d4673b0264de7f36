"""`evaluate --arguments`: zero-shot answers on a file of arguments, in any notations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from darapti.arguments import prompts
from darapti.arguments.files import names_file, read_problems
from darapti.arguments.problem import Problem
from darapti.arguments.replies import read_label
from darapti.arguments.rows import content_digest, described, timed
from darapti.asking.backend import Backend, open_backend
from darapti.asking.edits import active
from darapti.asking.questions import Question, Task, spread
from darapti.errors import UserError, require_choice, require_positive
from darapti.lists import listed
from darapti.logic.notations import NATURAL
from darapti.logic.sef import CATEGORIES, RULES
from darapti.options import Options
from darapti.rows import Row
from darapti.runs.answers import claim, require_some_answer
from darapti.runs.folder import Folder
from darapti.runs.resuming import complete
from darapti.runs.settings import held_run
from darapti.stimuli.languages import language_code
from darapti.stimuli.options import OF_THE_BENCHMARK
from darapti.stimuli.text import Text

_REPLY_TOKENS = 500


@dataclass(frozen=True)
class _Condition:
    notation: str
    scenario: int
    questions: dict[str, Question]
    """By problem."""


@contextmanager
def evaluate_arguments(
    model: str | Path,
    arguments: str | Path,
    options: Options,
    out: str | Path | None,
    *,
    scenarios: str | int | Sequence[int] = 1,
    sef: str = RULES[0],
    limit: int | None = None,
) -> Iterator[Folder]:
    """Gives the run's folder, still claimed. Further notations, scenarios or rows extend a run."""
    fixed = (*OF_THE_BENCHMARK, "samples", "force_answer", "examples")
    options.require_defaults(fixed, "to --arguments")
    if active():
        raise UserError("An edit applies to items alone. Leave `intervene`, or use --items.")
    require_choice("SEF rule", sef, RULES)
    require_positive(limit=limit)
    chosen = listed(str(scenarios).strip("[]()"), "scenarios")
    for scenario in chosen:
        require_choice("scenario", scenario, list(map(str, prompts.SCENARIOS)))
    every = read_problems(arguments, language_code(options.languages or "en"))
    problems = every[:limit]
    conditions, left_out = _conditions(problems, options.notations, list(map(int, chosen)), sef)
    questions = [question for c in conditions for question in c.questions.values()]
    words, lead_in = {"en": prompts.labels()}, {"en": prompts.LEAD_IN}
    task = Task(read_label, words, lead_in, spread(questions), _REPLY_TOKENS)
    backend = open_backend(model, options, task)
    backend.check(questions)
    backend.resume(held_run(out))
    labels = backend.identity.get("labels")
    identity = {
        **({"labels": labels["en"]} if labels else {}),
        "kind": "arguments",
        "arguments": _held_digest(out, questions) or content_digest(every),
        "sef": sef,
        "prompts": [prompts.preamble(NATURAL, category) for category in CATEGORIES],
    }
    facts = {"file": Path(arguments).name if names_file(arguments) else None}
    with claim(backend, out, identity, facts) as folder:
        known = folder.read_json("arguments.json") if folder.has("arguments.json") else {}
        reasons = dict.fromkeys([*known.get("left_out", ()), *left_out])
        folder.write_json("arguments.json", {"left_out": list(reasons)})
        _complete(folder, problems, conditions, sef, backend)
        require_some_answer(folder)
        yield folder


def _held_digest(out: str | Path | None, questions: Sequence[Question]) -> str | None:
    """A format 1 digest covers formulas as they were read then, so its prompts must tell."""
    if not out or (manifest := held_run(out)).get("format") != 1:
        return None
    prompts = {row["id"]: row.get("prompt", "") for row in Folder(Path(out)).rows()}
    same = [q.text.string in prompts[q.id] for q in questions if q.id in prompts]
    return manifest.get("arguments") if same and all(same) else None


def _conditions(
    problems: Sequence[Problem],
    notations: Sequence[str],
    scenarios: Sequence[int],
    rule: str,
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
                    id = f"{problem.id}/{notation}/S{scenario}"
                    text = Text(prompts.question(problem, notation, category), {})
                    questions[problem.id] = Question(id, text, cue=f"\n{prompts.CUE}")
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
    backend: Backend,
) -> None:
    def work(todo: list[tuple[_Condition, str]]) -> Iterator[list[Row]]:
        """One condition at a time, so that each has its own time."""
        needed = {problem for _, problem in todo}
        facts = described([problem for problem in problems if problem.id in needed], rule)
        backend.load()  # Not timed.
        for condition in conditions:
            asked = {"notation": condition.notation, "scenario": condition.scenario}
            own = {c.questions[p].id: p for c, p in todo if c is condition}
            questions = [condition.questions[problem] for problem in own.values()]
            questions.sort(key=lambda question: question.text.string)  # Alike ones share a tree.
            for batch in timed(map(dict, backend.ask(questions))):
                yield [{"id": id, **facts[own[id]], **asked, **batch[id]} for id in batch]

    wanted = {q.id: (c, problem) for c in conditions for problem, q in c.questions.items()}
    complete(folder, wanted, work, backend.name)
