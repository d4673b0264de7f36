"""`check`: what follows, under each logic, in one argument or a file of them."""

import math
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from darapti.arguments import remarks
from darapti.arguments.files import names_file, read_problems
from darapti.arguments.problem import Problem, proved
from darapti.arguments.remarks import Remark
from darapti.errors import UserError
from darapti.logic.arguments import Judgement, judge_english, judge_formulas
from darapti.logic.passages import is_formal
from darapti.logic.propositions import LOGICS
from darapti.logic.prover import SECONDS
from darapti.logic.sef import CATEGORIES, RULES
from darapti.tables import require_ending, write_table


@dataclass(frozen=True)
class Judgements:
    rows: list[dict[str, Any]]
    """For each argument: its id, label, outcome under each logic, and SEF categories."""
    failures: list[Remark]
    repairs: list[Remark]

    def to_dict(self) -> dict[str, Any]:
        read = [row for row in self.rows if row["modern"]]
        labelled = [row for row in read if row["label"]]
        return {
            "arguments": len(self.rows),
            "read": len(read),
            "labelled": len(labelled),
            "outcomes": {logic: Counter(row[logic] for row in read) for logic in LOGICS},
            "agree": {logic: sum(r[logic] == r["label"] for r in labelled) for logic in LOGICS},
            "changed": [row["id"] for row in read if _changes(row)],
            "sef": {
                rule: {c: sum(row[f"sef_{rule}"] == c for row in self.rows) for c in CATEGORIES}
                for rule in RULES
            },
            **asdict(self),
        }

    def __str__(self) -> str:
        def counts(found: dict[str, int]) -> str:
            return ", ".join(f"{count:,} {name}" for name, count in found.items())

        found = self.to_dict()
        lines = [f"Read {found['read']:,} of {found['arguments']:,} arguments."]
        for logic in LOGICS:
            agree, labelled = found["agree"][logic], found["labelled"]
            share = f" {agree:,} of {labelled:,} labels agree ({agree / (labelled or 1):.1%})."
            outcomes = counts(dict(sorted(found["outcomes"][logic].items())))
            lines.append(f"{logic.capitalize()} logic: {outcomes}.{share * bool(labelled)}")
        lines += [f"SEF as {rule}: {counts(found['sef'][rule])}." for rule in RULES]
        if changed := found["changed"]:
            lines.append(
                f"Rows that change under modern logic ({len(changed):,}): {', '.join(changed)}"
            )
        lines += remarks.listing("Not read", self.failures)
        return "\n".join(lines + remarks.listing("Repaired", self.repairs))


def _changes(row: dict[str, Any]) -> bool:
    outcomes = {row[logic] for logic in LOGICS}
    return len(outcomes) > 1 and "Timeout" not in outcomes


def check(
    text: str | Path, *, timeout: float = SECONDS, out: str | Path | None = None
) -> Judgement | Judgements:
    """A `Judgement` of an argument in English or in formulas, or `Judgements` of a file of them.

    `timeout` is the prover's seconds for an argument under a logic. `out` is a table to write.
    """
    if not 0 < timeout < math.inf:
        raise UserError(f"timeout must be above 0, not {timeout}.")
    if names_file(text):
        return _check_file(Path(text), min(timeout, 1e6), Path(out) if out else None)
    if out:
        raise UserError("--out applies to a file of arguments. Use --json for one.")
    return _check_one(str(text), min(timeout, 1e6))


def _check_one(text: str, timeout: float) -> Judgement:
    if not is_formal(text):
        return judge_english(text)
    problem = Problem.of(text)
    *premises, conclusion = problem.formulas
    repairs = list(map(str, remarks.repairs("", problem.statements)))
    return replace(judge_formulas(premises, conclusion, timeout), repairs=repairs)


def _check_file(path: Path, timeout: float, out: Path | None) -> Judgements:
    if out:
        require_ending(out)
    problems = read_problems(path)
    failures = [remark for p in problems for remark in remarks.failures(p.where, p.statements)]
    if not any(problem.readable for problem in problems):
        raise UserError(f"No argument could be read. {failures[0]}")
    rows = [
        {
            "id": problem.id,
            "label": problem.label,
            **outcomes,
            **{f"sef_{rule}": problem.category(rule) for rule in RULES},
            "failure": " ".join(map(str, remarks.failures("", problem.statements))) or None,
        }
        for problem, outcomes in proved(problems, timeout)
    ]
    if out:
        write_table(out, rows)
    repairs = [remark for p in problems for remark in remarks.repairs(p.where, p.statements)]
    return Judgements(rows, failures, repairs)
