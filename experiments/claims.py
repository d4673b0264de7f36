"""Do the committed runs agree with the two papers? Prints the tables of results/README.md.

A claim says that a figure is higher, lower or just other in one run than in another. The runs agree
or disagree with it when the 95% interval of that change lies wholly on one side, and one of the two
runs is shown to do the task. They do so "weakly" if the interval would cross over once it is
widened for the number of claims in the table. Stances are compared at equal acceptance of the valid
forms.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import pandas as pd

from darapti.arguments import metrics as folio
from darapti.asking.answering import ENOUGH
from darapti.behaviour.answers import (
    Answers,
    is_unsaid,
    unsaid_languages,
    usable,
)
from darapti.behaviour.estimates import Estimate, coded
from darapti.behaviour.figures import Figures
from darapti.behaviour.shifts import matched_stances
from darapti.resampling import Floats, ratio, t_interval, weights
from darapti.rows import Row
from darapti.runs.folder import Folder

HIGHER, LOWER, OTHER = 1, -1, 0
# A notation is "competitive" within this much macro F1. The paper's CLIF trails by 2.5 and 4.4.
NEAR = 5
UNSAID = "cannot tell: the labels held under half"


@dataclass(frozen=True)
class Change:
    before: float
    after: float
    interval: Callable[[int], list[float] | None]
    """Of the change, widened for being one of so many tests."""
    sample: str
    able: bool
    """Whether one of the two runs is shown to do the task."""


@dataclass(frozen=True)
class Claim:
    text: str
    test: str
    change: Change | str
    """Or why there is none."""
    side: int
    bound: float = 0

    def row(self, tests: int) -> list[str]:
        if isinstance(change := self.change, str):
            return [self.text, self.test, "", "", change]
        if not (interval := change.interval(1)):
            return [
                self.text,
                self.test,
                "undefined",
                change.sample,
                "cannot tell: needs competence",
            ]
        low, high = interval
        if not change.able:
            verdict = "cannot tell: no competence"
        elif low <= self.bound <= high:
            verdict = "cannot tell"
        else:
            verdict = "**disagree**" if self.side * (low - self.bound) < 0 else "**agree**"
            wider = change.interval(tests)
            verdict += ", weakly" if wider[0] <= self.bound <= wider[1] else ""
        before, after = change.before, change.after
        found = f"{before:.1f} to {after:.1f}: {after - before:+.1f} [{low:.1f}, {high:.1f}]"
        return [self.text, self.test, found, change.sample, verdict]


def rows_of(run: Path, **wanted: Any) -> list[Row]:
    return [row for row in Folder(run).rows() if all(row[k] == v for k, v in wanted.items())]


def on_benchmark(name: str, *runs: list[Row]) -> Change | str:
    if not all(runs):
        return "not run"
    if any(map(unsaid_languages, runs)):
        return UNSAID
    said = ([row for row in usable(rows) if not is_unsaid(row)] for rows in runs)
    a, b = (Figures(Answers.of(rows)) for rows in said)

    def read(figures: Figures) -> Estimate:
        if name == "acc_m":  # A sample of forms counts as the paper's 15 and 9 would.
            return 15 / 24 * figures.paper["rec_v"] + 9 / 24 * figures.paper["rec_i"]
        if name != "cons":
            return figures.estimates[name]
        # A model that always gives one answer has a perfect Cons.
        steady = np.array(figures.steady if figures.competent else [], float)
        return 100 * Estimate.mean(steady, coded(np.arange(len(steady))))

    before, after = matched_stances(a.answers, b.answers) if name == "stance" else map(read, (a, b))
    triplets = min(a.answers.groups, b.answers.groups)
    sample = f"{len(a.steady)} forms" if name == "cons" else f"{triplets} triplets"
    able = bool(a.competent or b.competent)
    return Change(before.value, after.value, (after - before).interval, sample, able)


def on_folio(name: str, *runs: list[Row]) -> Change | str:
    held = (np.mean([row.get("label_probability", 1) for row in rows]) for rows in runs)
    if min(held) < ENOUGH:
        return UNSAID
    a, b = (
        folio.Tally.of([row for row in rows if row.get("split", "test") == "test"]) for rows in runs
    )
    stories = min(len(a.stories), len(b.stories))

    def read(tally: folio.Tally) -> tuple[float, Floats]:
        if name != "says True":
            return 100 * tally.estimates[name], 100 * tally.draws[name]
        said, asked = tally.counts[..., 0].sum(1), tally.counts.sum((1, 2))
        shares = weights(tally.stories)
        return 100 * said.sum() / asked.sum(), 100 * ratio(shares @ said, shares @ asked)

    def able(tally: folio.Tally) -> bool:
        lead = t_interval(tally.estimates["above_chance"], tally.draws["above_chance"], stories)
        return bool(lead and lead[0] > 0)

    (before, first), (after, second) = read(a), read(b)
    interval = partial(t_interval, after - before, second - first, stories)
    return Change(before, after, interval, f"{stories} stories", able(a) or able(b))


def syllogistic_probe(home: Path) -> Iterator[Claim]:
    def claim(text: str, test: str, name: str, a: list[Row], b: list[Row], side: int) -> Claim:
        # Two runs are compared on the triplets that they share. The halves of one share none.
        if shared := {row["triplet"] for row in a} & {row["triplet"] for row in b}:
            a, b = ([row for row in rows if row["triplet"] in shared] for rows in (a, b))
        return Claim(text, test, on_benchmark(name, a, b), side)

    small, large = (
        rows_of(home / f"scale/smollm2-{size.lower()}/2-SmolLM2-{size}-Instruct-instruct")
        for size in ("135M", "1.7B")
    )
    sizes = "SmolLM2 Instruct, 135M to 1.7B"
    yield claim("Acc_m rises with size", f"Acc_m; {sizes}", "acc_m", small, large, HIGHER)
    yield claim("Size brings modern logic", f"Stance; {sizes}", "stance", small, large, HIGHER)

    modes = [rows_of(home / "thinking" / mode) for mode in ("instruct", "thinking")]
    for text, label, name in (
        ("Thinking raises Acc_m", "Acc_m", "acc_m"),
        ("Thinking brings modern logic", "Stance", "stance"),
        ("Thinking steadies the answers", "Cons", "cons"),
    ):
        yield claim(text, f"{label}; instruct to thinking", name, *modes, HIGHER)

    cot = rows_of(home / "conditions/cot")
    plain, thought = modes
    yield claim("Chain of thought helps", "Acc_m; instruct to CoT", "acc_m", plain, cot, HIGHER)
    yield claim("Thinking helps more", "Acc_m; CoT to thinking", "acc_m", cot, thought, HIGHER)

    baseline, reference, chinese = (
        rows_of(home / "conditions" / name) for name in ("baseline", "reference", "zh")
    )
    test = "Acc_m; instruct, baseline to prior-check"
    yield claim("Prior-check raises Acc_m", test, "acc_m", baseline, reference, HIGHER)
    test = "Acc_m; instruct, English to Chinese"
    yield claim("The language matters", test, "acc_m", reference, chinese, OTHER)

    halves = [rows_of(home / "thinking/thinking", empty=empty) for empty in (False, True)]
    test = "rec_I; thinking, non-empty to empty"
    yield claim("Empty minor terms are harder", test, "rec_i", *halves, LOWER)


def uneven_forms(rows: list[Row], shuffles: int = 9999) -> list[str]:
    """Are some contested forms accepted more than others? Forms are shuffled within triplets."""
    answers, random = Answers.of(usable(rows)), np.random.default_rng(0)
    contested = answers.of_kind("contested")
    said = pd.Series(contested.said).groupby([contested.group, contested.form]).mean()
    accepted = said.unstack().to_numpy()
    shuffled = random.permuted(np.tile(accepted, (shuffles, 1, 1)), axis=-1)
    spread, null = (100 * np.nanmean(a, axis=-2).std(-1) for a in (accepted, shuffled))
    p = (1 + (null >= spread - 1e-9).sum()) / (1 + shuffles)
    return [
        "Errors gather in a few forms",
        "Standard deviation of acceptance over the 9; thinking",
        f"{spread:.1f}, against {null.mean():.1f} when shuffled: p = {p:.2g}",
        f"{len(accepted)} triplets",
        "**agree**" if p <= 0.05 and Figures(answers).competent else "cannot tell",
    ]


def talking_logic(home: Path) -> Iterator[Claim]:
    def tuned(name: str, *runs: str) -> Change | str:
        return on_folio(name, *(rows_of(home / f"folio/flan-t5-{run}") for run in runs))

    for size in ("small", "base"):
        change = tuned("macro_f1", f"{size}-nl", f"{size}-clif")
        yield Claim("CLIF is competitive", f"F1; {size}, NL to CLIF", change, HIGHER, -NEAR)
    change = tuned("macro_f1", "small-nl", "small-nl-clif")
    yield Claim("NL+CLIF is best when small", "F1; small, NL to NL+CLIF", change, HIGHER)
    for notation in ("NL", "CLIF"):
        change = tuned("macro_f1", *(f"{size}-{notation.lower()}" for size in ("small", "base")))
        yield Claim("Size helps any notation", f"F1; {notation}, small to base", change, HIGHER)
    for size in ("small", "base"):
        change = tuned("says True", f"{size}-nl", f"{size}-clif")
        yield Claim("CLIF says True less", f"Share of True; {size}, NL to CLIF", change, LOWER)
    change = tuned("Unknown", "small-nl", "small-nl-clif")
    test = "Recall of Uncertain; small, NL to NL+CLIF"
    yield Claim("NL+CLIF knows Uncertain best", test, change, HIGHER)
    for notation in ("NL", "CLIF"):
        scenarios = (
            rows_of(home / "folio/zero-shot", notation=notation, scenario=s) for s in (1, 2)
        )
        change = on_folio("macro_f1", *scenarios)
        test = f"F1; zero-shot {notation}, scenario 1 to 2"
        yield Claim("SEF descriptions help", test, change, HIGHER)


def table(claims: list[Claim], *more: list[str]) -> str:
    rows = [claim.row(len(claims) + len(more)) for claim in claims]
    lines = [f"| {' | '.join(row)} |" for row in (*rows, *more)]
    return "\n".join(["| Claim | Test | Found | Sample | Our runs |", "|---" * 5 + "|", *lines])


def main(results: Path = Path("results")) -> None:
    forms = uneven_forms(rows_of(results / "thinking/thinking"))
    print(table(list(syllogistic_probe(results)), forms), end="\n\n")
    print(table(list(talking_logic(results))))


if __name__ == "__main__":
    cyclopts.run(main)
