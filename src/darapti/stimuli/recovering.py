"""Which item each row of a table is about, whichever of the items' columns the table kept."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from darapti.errors import UserError
from darapti.logic.forms import FORMS
from darapti.logic.propositions import LOGICS, TERMS
from darapti.rows import Row
from darapti.stimuli.languages import language_code, languages
from darapti.stimuli.names import Name
from darapti.stimuli.own import Own
from darapti.stimuli.own_columns import LAYOUTS, label_column
from darapti.stimuli.own_file import own_items
from darapti.stimuli.syllogisms import pattern_name
from darapti.tables import Record

# Triplets that darapti names, as the packaged ones are, have `e` for empty and `r` for real.
_OUR_TRIPLET = re.compile(r"([er])\d{3,}")
_KEEP_ID = "Keep the `id` column of `darapti items`"


def recover(records: Sequence[Record], source: str) -> list[Row]:
    """Each record's item, as a row. A repeat is a further sample.

    Rows that name no triplet get one from `source`: the nth of each form in a cell go together.
    """
    built_in = list(map(_is_built_in, records))
    if not any(built_in):
        return _own(records)
    if not all(built_in):
        raise records[built_in.index(False)].error(
            f"it names no item of the benchmark. {_KEEP_ID}."
        )
    unnamed, next_sample = Counter[object](), Counter[str]()
    rows, taken = [], set()
    for record in records:
        with record.blamed():
            name, empty = _name(record)
            if not name.triplet:
                unnamed[name, empty] += 1
                name = replace(
                    name, triplet=f"{source}-{'e' if empty else 'r'}{unnamed[name, empty]}"
                )
            row = _row(name, empty, record)
        stem = row["id"]
        row["sample"] = name.sample
        while (stem, row["sample"]) in taken:
            row["sample"] = next_sample[stem] = next_sample[stem] + 1
        taken.add((stem, row["sample"]))
        rows.append(row | {"id": f"{stem}#{row['sample']}"} if row["sample"] else row)
    _require_told_apart(records, rows)
    return rows


def _is_built_in(record: Record) -> bool:
    if record.cells.get("family") == Own.family:
        return False
    if "form" in record.cells and record.cells.keys() & {"empty", "triplet"}:
        return True
    return _id(record) is not None


def _id(record: Record) -> Name | None:
    name = Name.read(record.text("id", ""))
    return name if name and name.language in languages() else None


def _name(record: Record) -> tuple[Name, bool]:
    """By its id, with which its other columns must agree; or else by those."""
    form, _, added = record.text("form", "").partition("+")
    existence = record.text("existence", added).lower()
    reading = record.text("reading", "").lower() or None
    if name := _id(record):
        named_form, _, named_existence = name.pattern.partition("+")
        language = language_code(record.text("language", name.language))
        for column, given, named in (
            ("triplet", record.text("triplet", ""), name.triplet),
            ("language", language, name.language),
            ("form", form, named_form),
            ("existence", existence, named_existence),
            ("reading", reading or "", name.reading or ""),
        ):
            if given and given.lower() != named.lower():
                raise UserError(f"its id and its {column}, {given!r}, are of different items.")
    else:
        language = language_code(record.text("language"))
        pattern = pattern_name(record.text("form").partition("+")[0], existence)
        name = Name(record.text("triplet", ""), language, _spelt(pattern, language), reading)
    ours = _OUR_TRIPLET.fullmatch(name.triplet)
    if not (ours or "empty" in record.cells):
        raise UserError(
            f"nothing says whether the triplet {name.triplet!r} is empty. Keep the `empty` "
            "column, or give the output of `darapti items` as --items."
        )
    return name, ours[1] == "e" if ours and not record.text("empty", "") else record.flag("empty")


@cache
def _lettered(pattern: str, language: str, reading: str | None) -> Row:
    return Name("", language, pattern, reading).row(empty=False)


def _spelt(pattern: str, language: str) -> str:
    row = _lettered(pattern, language, None)
    return pattern_name(row["form"], row["existence"])


def _row(name: Name, empty: bool, record: Record) -> Row:
    """With the table's own sentences, or its terms. Where it has neither, letters stand in."""
    row = _lettered(name.pattern, name.language, name.reading)
    terms = {term: text for term in TERMS if term in row and (text := record.text(term, ""))}
    premises = record.sentences("premises") if "premises" in record.cells else []
    if terms and not premises:
        row = replace(name, triplet="", sample=0).row(empty=empty, terms=terms)
    row = row | terms | {"id": name.triplet + row["id"], "triplet": name.triplet, "empty": empty}
    row["group"] = record.text("group", name.triplet)
    if not _id(record):
        _require_same_item(row, record, premises)
    if len(premises) == len(row["premises"]):
        row |= {"premises": premises, "conclusion": record.text("conclusion", row["conclusion"])}
    if "terms" in row and record.cells.get("terms") and record.text("layout", ""):
        row |= {"terms": record.sentences("terms"), "layout": int(float(record.text("layout")))}
    return row


def _require_same_item(row: Row, record: Record, premises: Sequence[str]) -> None:
    """Without an id, an item with "There are X" passes for the one without, unless this shows."""
    if row["existence"] or row["family"] == "crossed" or "existence" in record.cells:
        return
    shown = [*premises, *str(record.cells.get("prompt") or "").split("\n")]
    labelled = (logic for logic in LOGICS if record.text(logic, "").lower() in ("true", "1"))
    if any(map(_existence_premise(row["language"]).fullmatch, shown)) or not all(
        row[logic] for logic in labelled
    ):
        raise UserError(f"it is not of {row['form']} with no existence premise. {_KEEP_ID}.")


@cache
def _existence_premise(language: str) -> re.Pattern[str]:
    before, _, after = languages()[language]["sentences"]["X"].partition("{subject}")
    return re.compile(f"{re.escape(before)}[^.,:，：]+{re.escape(after)}")


def _require_told_apart(records: Sequence[Record], rows: Sequence[Row]) -> None:
    """Refuse a table in which only the forms that take existence premises repeat."""
    if any("existence" in r.cells or "+" in r.text("form", "") or _id(r) for r in records):
        return
    named = "triplet" in records[0].cells
    counts = Counter(row["form"] for row in rows if not row["reading"])
    takers = [n for form, n in counts.items() if form in FORMS and FORMS[form].group == "contested"]
    others = [n for form, n in counts.items() if form in FORMS and FORMS[form].group == "valid"]
    if others:
        mixed = takers and min(takers) >= 2 * max(others) and (named or len(takers) > 4)
    else:
        mixed = named and "sample" not in records[0].cells and any(row["sample"] for row in rows)
    if mixed:
        raise records[0].error(
            "some forms repeat as they do with existence premises, and no column tells those "
            f"apart. {_KEEP_ID}, or add an `existence` column, blank if there are none."
        )


def _own(records: Sequence[Record]) -> list[Row]:
    names = records[0].cells.keys()
    if not any(all(map(records[0].cells.get, layout)) for layout in LAYOUTS):
        if not (label_column(names, records[0].where) or names & set(LOGICS)):
            raise records[0].error(
                "nothing says which item it is. Keep `id` from `darapti items`, or form, language "
                "and empty. For items of your own, give their table as --items."
            )
        records = [
            replace(r, cells={**r.cells, "argument": f"Item {r.text('id', str(number))}"})
            for number, r in enumerate(records, 1)
        ]
    return [item.to_row() for item in own_items(records, records[0].where)]
