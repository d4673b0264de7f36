"""`probe`: directions and their controls, by layer and position."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from darapti.asking.local import Local
from darapti.asking.questions import concluded
from darapti.asking.traces import STEPS, up_to_answer
from darapti.errors import UserError, require_choice
from darapti.files import write_whole
from darapti.lists import listed
from darapti.options import Options
from darapti.probing.analysis import Analysis
from darapti.probing.contrasts import CONTRASTS, Design, examples
from darapti.probing.search import Place, cannot_tell
from darapti.results.probing import Probing
from darapti.runs.answers import claim, items_identity
from darapti.runs.capture import Capture, chosen_positions, lens_key
from darapti.runs.folder import Folder, Row
from darapti.runs.traces import Traces
from darapti.stimuli.item import Item
from darapti.tables import column_name, read_table

TRIPLETS = 16
USUAL = ("existence", "needs-import", "paper")


def probe(
    model: str | Path,
    *,
    out: str | Path | None = None,
    contrasts: str | Sequence[str] | None = None,
    sites: str | Sequence[str] = "resid",
    positions: str | Sequence[str] | None = None,
    labels: str | Path | None = None,
    traces: str | Path | None = None,
    **options: Any,
) -> Probing:
    """Evaluate a model, keep its activations, and search them for each contrast's direction.

    `labels` is a table of item ids; a contrast that is not built in names one of its columns.
    `traces` is a run of replies, as from a server, to replay in place of generating.
    """
    settings = Options(**options)
    source = Traces.at(traces) if traces else None
    if source:
        settings = source.as_asked(options)
    elif settings.server:
        raise UserError("A server gives no activations. Evaluate there, then probe with --traces.")
    elif settings.triplets is None:
        settings = replace(settings, triplets=TRIPLETS)
    subject = Local.open(model, settings)
    subject.check(settings.build_items())
    usual = (*USUAL, "verdict") if subject.reasons else USUAL
    names = listed(usual if contrasts is None else contrasts, "contrasts")
    own = _own_labels(labels, names)
    chosen, at = subject.sites.select(listed(sites, "sites")), chosen_positions(subject, positions)
    origin = source.identity(subject) if source else {}
    with claim(subject, out, items_identity(subject) | origin) as folder:
        items = settings.build_items(readings="stance" in names)
        if source:
            items = _copy_traces(source, folder, items)
        capture = Capture(folder, subject, chosen, at)
        capture.answer(items)
        wanted = {item.id for item in items}
        rows = [row for row in folder.rows() if row["id"] in wanted]
        rows = [row for row in rows if concluded(row) or not subject.reasons]
        results: Row = {
            "contrasts": {name: cannot_tell("no reply gave a verdict") for name in names}
        }
        if rows:
            results = _analyse(subject, folder, capture, rows, names, own)
        settled = {"dtype": subject.hardware().dtype, "sites": [site.name for site in chosen]}
        folder.write_json("probes.json", {**results, **settled, "positions": at})
        return Probing.finish(folder)


def _analyse(
    subject: Local,
    folder: Folder,
    capture: Capture,
    rows: Sequence[Row],
    names: Sequence[str],
    own: dict[str, dict[str, float]],
) -> Row:
    table = examples(rows)
    designs = [Design.of(name, table, own.get(name)) for name in names]
    subject.unload()

    readout = load_file(folder.path / "readout.safetensors")
    places = [Place(site.name, at) for site in capture.sites for at in capture.positions]
    steps = [step for step in STEPS if step in capture.positions] if subject.reasons else []
    analysis = Analysis(
        table,
        capture.store,
        capture.store,
        places,
        subject.options.seed,
        readout["answer"],
        {step: {row["id"]: _text_so_far(row, step) for row in rows} for step in steps},
    )
    results = analysis.run(designs)
    origin = {"model": subject.checkpoint.name, "revision": subject.checkpoint.revision}
    tensors = {name: np.ascontiguousarray(v) for name, v in analysis.directions.items()}
    content = save({**tensors, "basis": readout["basis"]}, origin)
    write_whole(folder.path / "directions.safetensors", content)
    splits = table.drop_duplicates("triplet").groupby("split").triplet.agg(list).to_dict()
    return {"contrasts": results, "lens": _lens(capture, table, places), "splits": splits}


def _text_so_far(row: Row, step: str) -> str:
    trace = up_to_answer(row["reply"], row["language"])
    return row["prompt"] + trace.string[: trace.ends.get(step, 0)]


def _lens(capture: Capture, table: Any, places: Sequence[Place]) -> list[Row]:
    """For each layer, the mean logit-lens margin of each kind of item."""
    table = table[table.reading == ""]
    found = []
    for place in places:
        if place.key.endswith("resid_post|answer"):
            margins = capture.store.read(lens_key(place.layer), table.id.tolist())
            means = table.assign(margin=margins).groupby("kind").margin.mean()
            found.append({"layer": place.layer, **means.to_dict()})
    return found


def _own_labels(file: str | Path | None, names: Sequence[str]) -> dict[str, dict[str, float]]:
    """A column holds true or false; an item that is blank or absent is left out."""
    columns = {name: column_name(name) for name in names if name not in CONTRASTS}
    if file is None:
        for name in columns:
            require_choice("contrast", name, CONTRASTS)
        return {}
    if not columns:
        raise UserError("Name the column of --labels in --contrasts, by a name not built in.")
    records = read_table(file, ["id", *columns.values()])
    labels: dict[str, dict[str, float]] = {name: {} for name in columns}
    for name, column in columns.items():
        for record in (record for record in records if record.text(column, "")):
            label = float(record.flag(column))
            if labels[name].setdefault(record.text("id"), label) != label:
                raise record.error("this id has another label above. Keep one.")
    return labels


def _copy_traces(source: Traces, folder: Folder, items: Sequence[Item]) -> list[Item]:
    rows, held = source.rows(items), {row["id"] for row in folder.rows()}
    folder.append(row for row in rows if row["id"] not in held)
    return [Item.from_row(row) for row in rows]
