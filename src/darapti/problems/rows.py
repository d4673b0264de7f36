"""What a run records of a problem."""

from collections.abc import Iterable, Sequence
from typing import Any

from darapti.logic.propositions import LOGICS
from darapti.problems.problem import Problem
from darapti.progress import progress
from darapti.runs.folder import digest


def content_digest(problems: Iterable[Problem]) -> str:
    """The same for a file however it is saved."""
    return digest(
        [
            [p.id, p.story, p.label, p.content, p.words, [s.text.split() for s in p.statements]]
            for p in problems
        ]
    )


def described(problems: Sequence[Problem], rule: str) -> dict[str, dict[str, Any]]:
    """For each id: its labels, and whether its formulas support the one that the file gives."""
    found = {}
    with progress("Proving", len(problems), "argument") as bar:
        for problem in problems:
            outcomes = problem.outcomes() if problem.readable else {}
            assumed = [problem.logic] if problem.logic else LOGICS
            supported = any(outcomes.get(logic, "") == problem.label for logic in assumed)
            found[problem.id] = {
                "problem": problem.id,
                "story": problem.story,
                "label": problem.label,
                **{str(logic): outcomes.get(logic) for logic in LOGICS},
                "supported": supported,
                "sef": problem.category(rule),
                "content": problem.content,
            }
            bar.update()
    return found
