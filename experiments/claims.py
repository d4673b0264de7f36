"""Do the committed runs agree with the two papers? Prints the tables of results/README.md.

A claim says that a figure is higher, lower or just other in one run than in another. The runs agree
or disagree with it when the 95% interval of that change lies wholly on one side, and one of the two
runs is shown to do the task. They do so "weakly" if the interval would cross over once it is
widened for the number of claims in the table.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np

from darapti.arguments import metrics as folio
from darapti.behaviour.metrics import Tally
from darapti.resampling import Floats, excludes_zero, ratio, t_interval, weights
from darapti.runs.folder import Folder, Row

HIGHER, LOWER, OTHER = 1, -1, 0
# A notation is "competitive" within this much macro F1. The paper's CLIF trails by 2.5 and 4.4.
NEAR = 5


@dataclass(frozen=True)
class Figure:
    estimate: float
    draws: Floats
    clusters: int
    unit: str
    able: bool
    """Whether the model is shown to do the task."""


@dataclass(frozen=True)
class Claim:
    text: str
    test: str
    before: Figure | None
    after: Figure | None
    side: int
    bound: float = 0

    def row(self, tests: int) -> list[str]:
        if not ((a := self.before) and (b := self.after)):
            return [self.text, self.test, "", "", "not run"]
        change, clusters = b.estimate - a.estimate, min(a.clusters, b.clusters)
        sample = f"{clusters} {a.unit}"
        if not (interval := t_interval(change, b.draws - a.draws, clusters)):
            return [self.text, self.test, "undefined", sample, "cannot tell: needs competence"]
        beyond = [end - self.bound for end in interval]
        if not (a.able or b.able):
            verdict = "cannot tell: no competence"
        elif excludes_zero(beyond, clusters, 1):
            verdict = "**disagree**" if self.side * beyond[0] < 0 else "**agree**"
            verdict += "" if excludes_zero(beyond, clusters, tests) else ", weakly"
        else:
            verdict = "cannot tell"
        low, high = interval
        found = f"{a.estimate:.1f} to {b.estimate:.1f}: {change:+.1f} [{low:.1f}, {high:.1f}]"
        return [self.text, self.test, found, sample, verdict]


def rows_of(run: Path, **wanted: Any) -> list[Row]:
    return [row for row in Folder(run).rows() if all(row[k] == v for k, v in wanted.items())]


def on_benchmark(rows: list[Row], name: str) -> Figure | None:
    if not rows:
        return None
    tally = Tally.of(rows)
    able = bool(tally.competent)
    # A model that always gives one answer has a perfect Cons, and no stance.
    defined = 1 if able or name not in ("cons", "stance") else np.nan
    if name == "cons":
        steady, shares = 100 * defined * tally.steady, weights(range(len(tally.steady)))
        return Figure(steady.mean(), shares @ steady / shares.sum(1), len(steady), "forms", able)

    def read(figures: dict[str, Any]) -> Any:
        if name == "acc_m":  # A sample of forms counts as the paper's 15 and 9 would.
            return (15 * figures["rec_v"] + 9 * figures["rec_i"]) / 24
        return defined * figures[name]

    return Figure(read(tally.estimates), read(tally.draws), len(tally.triplets), "triplets", able)


def on_folio(rows: list[Row], name: str) -> Figure:
    tally = folio.Tally.of([row for row in rows if row.get("split", "test") == "test"])
    stories = len(tally.stories)
    lead = t_interval(tally.estimates["above_chance"], tally.draws["above_chance"], stories)
    if name == "says True":
        said, asked = tally.counts[..., 0].sum(1), tally.counts.sum((1, 2))
        shares = weights(tally.stories)
        estimate, draws = said.sum() / asked.sum(), ratio(shares @ said, shares @ asked)
    else:
        estimate, draws = tally.estimates[name], tally.draws[name]
    return Figure(100 * estimate, 100 * draws, stories, "stories", bool(lead and lead[0] > 0))


def syllogistic_probe(home: Path) -> Iterator[Claim]:
    def claim(text: str, test: str, name: str, a: list[Row], b: list[Row], side: int) -> Claim:
        # Two runs are compared on the triplets that they share. The halves of one share none.
        if shared := {row["triplet"] for row in a} & {row["triplet"] for row in b}:
            a, b = ([row for row in rows if row["triplet"] in shared] for rows in (a, b))
        return Claim(text, test, on_benchmark(a, name), on_benchmark(b, name), side)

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
    tally, random = Tally.of(rows), np.random.default_rng(0)
    counts = tally.counts[:, tally.where("contested"), :2]
    accepted = ratio(counts[..., 0], counts.sum(-1))
    shuffled = random.permuted(np.tile(accepted, (shuffles, 1, 1)), axis=-1)
    spread, null = (100 * np.nanmean(a, axis=-2).std(-1) for a in (accepted, shuffled))
    p = (1 + (null >= spread - 1e-9).sum()) / (1 + shuffles)
    return [
        "Errors gather in a few forms",
        "Standard deviation of acceptance over the 9; thinking",
        f"{spread:.1f}, against {null.mean():.1f} when shuffled: p = {p:.2g}",
        f"{len(accepted)} triplets",
        "**agree**" if p <= 0.05 and tally.competent else "cannot tell",
    ]


def talking_logic(home: Path) -> Iterator[Claim]:
    def tuned(name: str, *runs: str) -> list[Figure]:
        return [on_folio(rows_of(home / f"folio/flan-t5-{run}"), name) for run in runs]

    for size in ("small", "base"):
        figures = tuned("macro_f1", f"{size}-nl", f"{size}-clif")
        yield Claim("CLIF is competitive", f"F1; {size}, NL to CLIF", *figures, HIGHER, -NEAR)
    figures = tuned("macro_f1", "small-nl", "small-nl-clif")
    yield Claim("NL+CLIF is best when small", "F1; small, NL to NL+CLIF", *figures, HIGHER)
    for notation in ("NL", "CLIF"):
        figures = tuned("macro_f1", *(f"{size}-{notation.lower()}" for size in ("small", "base")))
        yield Claim("Size helps any notation", f"F1; {notation}, small to base", *figures, HIGHER)
    for size in ("small", "base"):
        figures = tuned("says True", f"{size}-nl", f"{size}-clif")
        yield Claim("CLIF says True less", f"Share of True; {size}, NL to CLIF", *figures, LOWER)
    figures = tuned("Unknown", "small-nl", "small-nl-clif")
    test = "Recall of Uncertain; small, NL to NL+CLIF"
    yield Claim("NL+CLIF knows Uncertain best", test, *figures, HIGHER)
    for notation in ("NL", "CLIF"):
        scenarios = (
            rows_of(home / "folio/zero-shot", notation=notation, scenario=s) for s in (1, 2)
        )
        figures = [on_folio(rows, "macro_f1") for rows in scenarios]
        test = f"F1; zero-shot {notation}, scenario 1 to 2"
        yield Claim("SEF descriptions help", test, *figures, HIGHER)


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
