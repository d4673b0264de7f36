"""What the prover makes of an argument's text, or of a file's arguments and their labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TypedDict

from darapti.arguments import remarks
from darapti.arguments.problem import Problem, proved
from darapti.arguments.remarks import Remark
from darapti.errors import UserError
from darapti.logic.arguments import Judgement, judge_english, judge_formulas
from darapti.logic.passages import is_formal
from darapti.logic.propositions import LOGICS, Outcome
from darapti.logic.sef import CATEGORIES


class Checked(TypedDict):
    id: str
    label: str | None
    traditional: Outcome | None
    modern: Outcome | None
    sef_defined: str | None
    sef_published: str | None
    failure: str | None


@dataclass(frozen=True)
class Judgements:
    rows: list[Checked]
    failures: list[Remark]
    repairs: list[Remark]
    agree: dict[str, int]
    """For each logic, how many labels its outcomes bear out."""
    two_valued: bool
    """Whether the label False means "does not follow", and not "its negation follows"."""

    @property
    def _read(self) -> list[Checked]:
        return [row for row in self.rows if row["modern"]]

    @property
    def _labelled(self) -> int:
        return sum(bool(row["label"]) for row in self._read)

    @property
    def _outcomes(self) -> dict[str, dict[str, int]]:
        counts = {logic: Counter(str(row[logic]) for row in self._read) for logic in LOGICS}
        return {logic: dict(sorted(counts[logic].items())) for logic in LOGICS}

    @property
    def _changed(self) -> list[str]:
        pairs = ((row["id"], {row[logic] for logic in LOGICS}) for row in self._read)
        return [id for id, outcomes in pairs if len(outcomes) > 1 and "Timeout" not in outcomes]

    @property
    def _sef(self) -> dict[str, dict[str, int]]:
        counts = {
            "defined": Counter(row["sef_defined"] for row in self.rows),
            "published": Counter(row["sef_published"] for row in self.rows),
        }
        return {rule: {name: counts[rule][name] for name in CATEGORIES} for rule in counts}

    def to_dict(self) -> dict[str, object]:
        return {
            "arguments": len(self.rows),
            "read": len(self._read),
            "labelled": self._labelled,
            "outcomes": self._outcomes,
            "changed": self._changed,
            "sef": self._sef,
            **asdict(self),
        }

    def __str__(self) -> str:
        lines = [f"Read {len(self._read):,} of {len(self.rows):,} arguments."]
        if self.two_valued:
            lines.append('The labels have two values, so false means "does not follow".')
        for logic, outcomes in self._outcomes.items():
            line = f"{logic.capitalize()} logic: {_listed(outcomes)}."
            if labelled := self._labelled:
                agree = self.agree[logic]
                line += f" {agree:,} of {labelled:,} labels agree ({agree / labelled:.1%})."
            lines.append(line)
        lines += [f"SEF as {rule}: {_listed(counts)}." for rule, counts in self._sef.items()]
        if changed := self._changed:
            lines.append(
                f"Rows that change under modern logic ({len(changed):,}): {', '.join(changed)}"
            )
        lines += remarks.listing("Not read", self.failures)
        return "\n".join(lines + remarks.listing("Repaired", self.repairs))


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def judge_text(text: str, seconds: float) -> Judgement:
    if not is_formal(text):
        return judge_english(text)
    problem = Problem.of(text)
    *premises, conclusion = problem.formulas
    repairs = list(map(str, remarks.repairs("", problem.statements)))
    return replace(judge_formulas(premises, conclusion, seconds), repairs=repairs)


def judge_problems(problems: Sequence[Problem], seconds: float) -> Judgements:
    failures = [remark for p in problems for remark in remarks.failures(p.where, p.statements)]
    if not any(problem.readable for problem in problems):
        raise UserError(f"No argument could be read. {failures[0]}")
    rows = [
        Checked(
            id=problem.id,
            label=problem.label,
            traditional=outcomes["traditional"],
            modern=outcomes["modern"],
            sef_defined=problem.category("defined"),
            sef_published=problem.category("published"),
            failure=" ".join(map(str, remarks.failures("", problem.statements))) or None,
        )
        for problem, outcomes in proved(problems, seconds)
    ]
    pairs = list(zip(problems, rows, strict=True))
    return Judgements(
        rows,
        failures,
        repairs=[remark for p in problems for remark in remarks.repairs(p.where, p.statements)],
        agree={logic: sum(p.is_borne_out(row[logic]) for p, row in pairs) for logic in LOGICS},
        two_valued=problems[0].two_valued,
    )
