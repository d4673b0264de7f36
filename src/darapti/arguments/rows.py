"""What a run records of a problem."""

import time
from collections.abc import Iterable, Iterator, Sequence

from darapti.arguments.problem import Problem, proved
from darapti.logic.propositions import LOGICS
from darapti.rows import Row, digest

Batch = dict[str, Row]
"""Rows by their ids."""


def content_digest(problems: Iterable[Problem]) -> str:
    """The same for a file however it is saved."""
    return digest(
        [
            [p.id, p.story, p.label, p.content, p.words, [s.text.split() for s in p.statements]]
            for p in problems
        ]
    )


def described(problems: Sequence[Problem], rule: str) -> dict[str, Row]:
    """For each id: its labels, and whether its formulas support the one that the file gives."""
    found = {}
    for problem, outcomes in proved(problems):
        assumed = [outcomes[logic] for logic in ([problem.logic] if problem.logic else LOGICS)]
        found[problem.id] = {
            "problem": problem.id,
            "story": problem.story,
            "label": problem.label,
            **outcomes,
            "supported": any(map(problem.is_borne_out, assumed)),
            "two_valued": problem.two_valued,
            "sef": problem.category(rule),
            "content": problem.content,
        }
    return found


def timed(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Each row gets its share of the time since the batch before."""
    start = time.perf_counter()
    for batch in batches:
        seconds = (time.perf_counter() - start) / len(batch)
        yield {id: row | {"seconds": seconds} for id, row in batch.items()}
        start = time.perf_counter()
