"""Teach twins whose thinking is known, run `trace` on each, and write a table of what it says.

Every step resumes. The traces are the twins' own, on terms that they were not taught.
"""

import csv
from pathlib import Path

import cyclopts

import darapti
from darapti.training.thinkers import EMPTY, FORMS, MEMBERS, TWINS, Twin


def named(name, traces):
    """The traces that have a deciding sentence; those in which it is named; and another is."""
    follows = {"decided": traces.kind.notna(), "logic": traces.kind == "needs import"}
    decides = follows.get(name, traces.kind.isna())
    right = decides & traces.sentence.isin([EMPTY, MEMBERS])
    wrong = traces.sentence.notna() & ~right
    return {"to_name": decides.sum(), "named": right.sum(), "misnamed": wrong.sum()}


def met(name, row):
    if name == "fixed":
        return row["cause"] == "fixed" and row["empty"] == row["members"] == "nothing"
    thought = "import" if name == "logic" else "readiness"
    found = row["named"] >= 0.9 * row["to_name"] and row["emptiness"]
    return bool(found) and row["empty"] == row["members"] == thought


def main(
    twins: tuple[str, ...] = tuple(TWINS),
    triplets: int = 30,
    steps: int = Twin.steps,
    out: Path = Path("runs/thinking-twins"),
) -> None:
    rows = []
    for name in twins:
        twin = Twin(name, steps).teach(out / "models" / name)
        options = {"terms": twin / "terms.csv", "forms": FORMS, "triplets": triplets}
        run = darapti.trace(twin, out=out / name, **options)
        row = {"twin": name, "truth": TWINS[name], "traces": len(run.traces)}
        row |= named(name, run.traces) | {key: run.metrics[key] for key in ("cause", "emptiness")}
        row |= {thought["name"]: thought["moves"] for thought in run.metrics["thoughts"]}
        rows.append(row | {"met": met(name, row)})
        print(f"{name}: {TWINS[name]}: {'met' if rows[-1]['met'] else 'MISSED'}")
    with (out / "twins.csv").open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    print(f"Table: {out / 'twins.csv'}")


if __name__ == "__main__":
    cyclopts.run(main)
