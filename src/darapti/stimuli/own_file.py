"""Read a user's table of items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from darapti.errors import UserError
from darapti.logic import labelling, passages
from darapti.logic.propositions import LOGICS
from darapti.progress import note_once
from darapti.stimuli.families import FAMILIES
from darapti.stimuli.languages import language_code
from darapti.stimuli.own import FIELDS, Own, Wording
from darapti.stimuli.own_columns import (
    LAYOUTS,
    as_flag,
    label_column,
    read_factor,
    read_label,
    text_columns,
)
from darapti.stimuli.text import read_marks
from darapti.tables import Record, column_name, column_names, read_table

LONGEST = 100_000
_LONGEST_PROVED = 5_000
# What a run adds to an item's row.
_OF_A_RUN = (
    "prompt", "verdict", "status", "margin", "label_probability", "log_probs", "reply", "finished",
    "tokens", "thought", "forced", "error", "item", "condition", "stage", "split",
    "prompt_tokens",
)  # fmt: skip
Columns = str | Mapping[str, str] | None


def read_items(path: str | Path, columns: Columns = None, codes: Sequence[str] = ()) -> list[Own]:
    """`codes` choose among the file's languages, or say which its one language is."""
    return own_items(read_table(path, *LAYOUTS, columns=columns), path, columns, codes)


def own_items(
    records: Sequence[Record], path: str | Path, columns: Columns = None, codes: Sequence[str] = ()
) -> list[Own]:
    names = list(dict.fromkeys(name for record in records for name in record.cells))
    label = label_column(names, path)
    layouts = {code: text_columns(names, code) for code in codes or ["en"]}
    if "language" in names:
        layouts = {"en": text_columns(names, None)}
    elif len({str(layout) for layout in layouts.values()}) < len(layouts):
        raise UserError(f"{path} has no column 'language'. Add one, or name one in --languages.")
    read = {name for parts, whole in layouts.values() for name in (*parts, *whole)}
    factors = _factors(records, [name for name in names if name not in read], columns)

    items, groups = [], dict[frozenset[str], str]()
    for number, (record, own_factors) in enumerate(zip(records, factors, strict=True), 1):
        id = record.text("id", "") or record.text("example_id", str(number))
        group = record.text("group", "")
        for code, layout in layouts.items():
            with record.blamed():
                wording = _wording(record, *layout)
            group = group or groups.setdefault(_stated(wording), id)
            language = _language(record, codes[0] if len(codes) == 1 else code)
            name = f"{id}/{code}" if len(layouts) > 1 else id
            item = Own(name, language, group, wording, read_label(record, label))
            items.append(replace(item, proved=_proved(wording, record), columns=own_factors))
    items = [item for item in _renamed(items) if not codes or item.language in codes]
    if not items:
        raise UserError(f"{path} has no rows in {', '.join(codes)}. Change --languages.")
    return items


def read_examples(
    path: str | Path, columns: Columns = None, codes: Sequence[str] = ()
) -> list[tuple[Own, bool, str | None]]:
    """Each item with its label, and its `reply` if it has one.

    `columns` and `codes` are those of the items that are asked, and apply where they can.
    """
    items = None
    with suppress(UserError):
        items = read_items(path, columns, codes if len(codes) == 1 else ())
    examples = []
    for item in items or read_items(path):
        agreed = item.proved[0] if item.proved[0] == item.proved[1] else None
        if (label := agreed if item.label is None else item.label) is None:
            raise UserError(f"{path}: the example {item.id} needs a label, valid or invalid.")
        reply = str(item.columns.get("file_reply") or "").strip()
        examples.append((item, label, reply or None))
    return examples


def _wording(record: Record, parted: Sequence[str], whole: Sequence[str]) -> Wording:
    if sum(len(record.lines(column)) for column in (*parted, *whole)) > LONGEST:
        raise UserError(f"the argument passes the limit of {LONGEST:,} characters.")
    argument = "\n".join(record.sentences(whole[0])) if whole else ""
    lines = [line for column in parted[:-1] for line in _premises(record, column)]
    lines += [" ".join(record.sentences(column)) for column in parted[-1:]]
    if len(lines) > 1 and lines[-1]:
        # A table that `items` wrote has an argument both whole and in parts.
        parts = tuple(read_marks(line).string for line in lines)
        shown = read_marks(argument).string.casefold()
        is_whole = all(part.casefold() in shown for part in parts)
    elif argument:
        parts, is_whole = (read_marks(argument).string,), True
        with suppress(UserError):  # What cannot be parted is all conclusion.
            premises, conclusion = passages.part(parts[0])
            parts = (*premises, conclusion)
    else:
        blank = (parted[0] if lines[-1] else parted[-1]) if parted else whole[0]
        raise UserError(f"'{blank}' is blank. Fill it in or remove the row.")
    marked = argument if is_whole else "\n".join(lines)
    kept = record.lines("marked") if record.cells.get("family") == Own.family else ""
    return Wording(parts, kept if read_marks(kept).string == marked else marked, is_whole)


def _stated(wording: Wording) -> frozenset[str]:
    """The premises, whatever their order, letter case and full stops; or else the one sentence."""
    return frozenset(part.casefold().rstrip(".。") for part in wording.parts[:-1] or wording.parts)


def _premises(record: Record, column: str) -> list[str]:
    """A cell of one line is parted into sentences, if that changes nothing but its white space."""
    lines = record.sentences(column)
    with suppress(UserError):
        parted = passages.part(f"{lines[0]}\n∴ P")[0] if len(lines) == 1 else ()
        plain = "".join(read_marks(premise).string for premise in parted)
        if parted and "".join(plain.split()) == "".join(read_marks(lines[0]).string.split()):
            return list(parted)
    return lines


def _language(record: Record, default: str) -> str:
    given = record.text("language", default)
    with suppress(UserError):
        return language_code(given)
    note_once(f"There is no file for the language {given[:40]!r}, so the question is in English.")
    return "en"


def _factors(
    records: Sequence[Record], names: Sequence[str], columns: Columns
) -> list[dict[str, Any]]:
    """Each row's other columns. One whose name is taken gets `file_` before it."""
    unread = {"id", "group", "label"}
    if all(str(record.cells.get("family")) in FAMILIES for record in records):
        unread |= {*FIELDS, "prompt"}
    sources = {name: name for name in names if name not in unread}
    # A label that --columns renames can still be a contrast under its own name.
    if theirs := column_names(columns).get("label"):
        sources[column_name(theirs)] = "label"
    factors: list[dict[str, Any]] = [{} for _ in records]
    for name, source in sources.items():
        while name in (*FIELDS, *_OF_A_RUN) or (name in sources and sources[name] != source):
            name = f"file_{name}"
        cells = [record.cells.get(source) for record in records]
        for row, value in zip(
            factors, cells if source == "reply" else read_factor(cells), strict=True
        ):
            row[name] = value
    return factors


def _proved(wording: Wording, record: Record) -> tuple[bool | None, ...]:
    """The prover's labels; or where it has none, the file's for each logic."""
    *premises, conclusion = wording.parts
    short = premises and len(wording.marked) <= _LONGEST_PROVED
    if short and (proved := labelling.labels(premises, conclusion)):
        return tuple(proved[logic] for logic in LOGICS)
    return tuple(as_flag(record.cells.get(logic)) for logic in LOGICS)


def _renamed(items: Sequence[Own]) -> list[Own]:
    """The second item with the id `7` becomes `7~2`."""
    taken, counts, renamed = {item.name for item in items}, Counter[str](), []
    for item in items:
        counts[item.name] += 1
        if counts[item.name] > 1:
            while (name := f"{item.name}~{counts[item.name]}") in taken:
                counts[item.name] += 1
            item = replace(item, name=name)
        renamed.append(item)
    if len(taken) < len(items):
        note_once("Some ids repeat, so the later ones end in ~2, ~3 and so on.")
    return renamed
