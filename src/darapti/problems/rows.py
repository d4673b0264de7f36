"""What a run records of a problem."""

from collections.abc import Iterable, Sequence
from typing import Any

from darapti.logic.propositions import LOGICS
from darapti.problems.problem import Problem, proved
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
    for problem, outcomes in proved(problems):
        assumed = [outcomes[logic] for logic in ([problem.logic] if problem.logic else LOGICS)]
        found[problem.id] = {
            "problem": problem.id,
            "story": problem.story,
            "label": problem.label,
            **outcomes,
            "supported": problem.label is not None and problem.label in assumed,
            "sef": problem.category(rule),
            "content": problem.content,
        }
    return found
