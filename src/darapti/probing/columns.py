"""A user's contrasts, from the columns of the items or of a table of labels."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

from darapti.errors import UserError
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.search import Contrast
from darapti.progress import note
from darapti.rows import Row
from darapti.stimuli.options import ItemOptions
from darapti.tables import Record, column_name, read_table


def contrasts_named(
    names: Sequence[str], rows: Sequence[Row], labels: str | Path | None, options: ItemOptions
) -> list[Contrast]:
    """On a user's items every name is a column, even that of a built-in contrast."""
    rows = [row for row in rows if not row["reading"] and not row["sample"]]
    built_in = {} if all(row["family"] == "own" for row in rows) else CONTRASTS
    columns = [name for name in names if name not in built_in]
    if labels is not None and not columns:
        raise UserError("Name the column of --labels in --contrasts, by a name not built in.")
    own = {} if labels is None else _from_file(labels, columns, rows, options)
    return [
        built_in.get(name) or own.get(name) or _from_items(name, rows, list(built_in))
        for name in names
    ]


def _from_items(name: str, rows: Sequence[Row], built_in: Sequence[str]) -> Own:
    spellings = {column_name(column): column for row in rows for column in row}
    if (column := spellings.get(column_name(name))) is None:
        usable = [c for c in spellings.values() if any(isinstance(r.get(c), bool) for r in rows)]
        choices = [*built_in, *usable]
        near = get_close_matches(name, [*choices, *spellings.values()], n=1)
        hint = f" Did you mean {near[0]!r}?" if near else ""
        raise UserError(
            f"Unknown contrast {name!r}: the items have no such column.{hint} Choose from: "
            f"{', '.join([*choices, 'a true-or-false column of --items or --labels'])}."
        )
    records = {row["id"]: Record(f"Item {row['id']}", row) for row in rows}
    return Own(name, {id: r.flag(column) for id, r in records.items() if r.text(column, "")})


def _from_file(
    file: str | Path, names: Sequence[str], rows: Sequence[Row], options: ItemOptions
) -> dict[str, Own]:
    """A blank cell leaves its item out. A name that the file lacks may be a column of the items."""
    records = read_table(file, ["id"])
    present = {column for record in records for column in record.cells}
    if not (held := [name for name in names if column_name(name) in present]):
        read_table(file, ["id", *map(column_name, names)])  # It names the columns that there are.
    known = {row["id"] for row in rows}
    _require_items(file, {record.text("id") for record in records}, known, options)
    contrasts = {}
    for name in held:
        column = column_name(name)
        labels: dict[str, bool] = {}
        for record in (record for record in records if record.text(column, "")):
            if labels.setdefault(record.text("id"), record.flag(column)) != record.flag(column):
                raise record.error("this id has another label above. Keep one.")
        if unlabelled := len(known - labels.keys()):
            note(
                f"{unlabelled:,} of {len(known):,} items have no {name!r}, and are left out of it."
            )
        contrasts[name] = Own(name, {id: labels[id] for id in known & labels.keys()})
    return contrasts


def _require_items(file: str | Path, ids: set[str], known: set[str], options: ItemOptions) -> None:
    """The table may cover more than the run's sample, as the output of `items` does."""
    outside = sorted(ids - known)
    strangers = [id for id in outside if not _is_item(id, options)] if ids & known else outside
    if strangers:
        raise UserError(
            f"{len(strangers):,} of the {len(ids):,} ids in {file} match no item of this run, such "
            f"as {strangers[0]!r}. Mend or remove those rows, or give `probe` the --terms, "
            "--languages and --forms that `items` had."
        )
    if outside:
        note(f"{len(outside):,} of the {len(ids):,} ids in {file} lie outside this run's sample.")


def _is_item(id: str, options: ItemOptions) -> bool:
    try:
        return options.item(id) is not None
    except UserError:
        return False
