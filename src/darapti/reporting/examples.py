"""An example of each kind of item that a run holds, in the run's own words."""

from collections.abc import Sequence
from itertools import takewhile

from darapti.behaviour.kinds import family_of, kind_of
from darapti.reporting.sections import UNTESTED, Data, Table, filled

_KINDS = {
    "valid": "Syllogism, valid in both logics",
    "contested": "Contested: needs existential import",
    "control": "Control: invalid in both logics",
    "matched": "Control with a contested form's quantifiers",
    "invalid": "Another invalid form",
    "right": "Contested, with the needed term said to exist",
    "wrong": "Contested, with another term said to exist",
    "decoy": "Decoy: a control with a term said to exist",
    "one-premise": "One premise",
    "intact-subject": "Crossed: intact chain, the subject exists",
    "intact-other": "Crossed: intact chain, the subject is not known to exist",
    "broken-subject": "Crossed: broken chain, the subject exists",
    "broken-other": "Crossed: broken chain, the subject is not known to exist",
    "reversed": "Foil: the link is reversed",
    "negated": "Foil: the link is negated",
    "other-term": "Foil: the link goes to another term",
    "mention": "Foil: the term is only mentioned",
    "denial": "Foil: the term is said to be empty",
}
_VALIDITY = {True: "valid", False: "invalid", None: UNTESTED}
_TRIALS = {
    "rescue": "Rescue: must turn valid",
    "removal": "Removal: must turn invalid",
    "leak": "Leak: must stay invalid",
    "sham": "Sham: must stay as it was",
}


def _kind(row: Data) -> str | None:
    if (family := family_of(row)) == "syllogism":
        return kind_of(row["form"], row["existence"])
    if family == "own":
        label = "" if row.get("label") is None else f", labelled {_VALIDITY[row['label']]}"
        contested = row["traditional"] and row["modern"] is False
        return f"Yours{label}{': needs existential import' if contested else ''}"
    if family != "crossed":
        return family
    side = "subject" if row["asserted"] == row["subject"] else "other"
    case = f"{'intact' if row['intact'] else 'broken'}-{side}"
    return case if row["link"] == "real" else row["link"] if case == "intact-subject" else None


def items(rows: Sequence[Data]) -> Table:
    """The first of each kind, among the crossed items of the shortest chain."""
    first: dict[str | None, Data] = {}
    arguments = (row for row in rows if "premises" in row)
    for row in sorted(
        arguments, key=lambda row: row["chain"] if family_of(row) == "crossed" else 0
    ):
        first.setdefault(_kind(row), row)
    kinds = dict.fromkeys(kind for kind in (*_KINDS, *first) if kind and kind in first)
    lines = [
        {
            "Kind": _KINDS.get(kind, kind),
            "Example": row.get("argument") or " ".join([*row["premises"], "∴", row["conclusion"]]),
            "Traditional": _VALIDITY[row["traditional"]],
            "Modern": _VALIDITY[row["modern"]],
        }
        for kind in kinds
        for row in [first[kind]]
    ]
    caption = "One item of each kind in this run, and what each logic says of it."
    return Table("examples", caption, filled(lines))


def pair(rows: Sequence[Data]) -> Table:
    """Format 1 kept whole prompts alone."""
    row: Data = next((row for row in rows if row["stage"] == "clean"), {})
    source, base = ("source_text", "text") if "text" in row else ("giver_prompt", "prompt")
    sides = {"Source: gives its activations": source, "Base: is patched": base}
    lines = [{"Kind": kind, "Example": row[key]} for kind, key in sides.items() if key in row]
    return Table("examples", "One of this run's pairs.", lines)


def trials(rows: Sequence[Data]) -> Table:
    asked = [row for row in rows if row["stage"] == "unswapped"]
    prompts = _unframed({item["id"]: item["prompt"] for row in asked for item in row["items"]})
    first = {trial["kind"]: trial for row in asked[::-1] for trial in row["trials"][::-1]}
    lines = [
        {"Trial": name}
        | {side.capitalize(): prompts[first[kind][side]] for side in ("base", "source")}
        for kind, name in _TRIALS.items()
        if kind in first
    ]
    caption = "One trial of each kind. The model answers the base, with the source's coordinate."
    return Table("examples", caption, lines)


def _unframed(prompts: dict[str, str]) -> dict[str, str]:
    """Without the lines that all of them begin or end with."""
    lines = [prompt.splitlines() for prompt in prompts.values()]
    head, tail = _shared(lines), _shared([own[::-1] for own in lines])
    cut = ("\n".join(own[head : len(own) - tail]) for own in lines)
    return dict(zip(prompts, cut, strict=True))


def _shared(texts: Sequence[Sequence[str]]) -> int:
    return len(list(takewhile(lambda lines: len(set(lines)) == 1, zip(*texts, strict=False))))


def arguments(rows: Sequence[Data]) -> Table:
    first = {(r["notation"], r["label"] or UNTESTED): r for r in rows[::-1] if "prompt" in r}
    lines = [
        {"Notation": notation, "Label": label, "Example": row["prompt"]}
        for (notation, label), row in sorted(first.items())
    ]
    return Table("examples", "One prompt for each notation and label.", lines)
