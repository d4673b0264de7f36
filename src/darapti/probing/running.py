"""Carry out a plan in a run's folder: ask and read, analyse, and save."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from darapti.asking.questions import concluded
from darapti.asking.traces import STEPS, up_to_answer
from darapti.errors import UserError
from darapti.probing import stored
from darapti.probing.analysis import Analysis, cannot_tell, sharing_alpha
from darapti.probing.contrasts import CONTRASTS, Own
from darapti.probing.examples import SPLIT_NAMES, argument_of, examples
from darapti.probing.places import Place
from darapti.probing.plan import Plan
from darapti.probing.probed import saved_examples
from darapti.probing.records import HEADLINE, ContrastResult, Probes
from darapti.probing.search import Settings, Store
from darapti.progress import note
from darapti.resampling import Floats
from darapti.rows import Row, plain
from darapti.runs.capture import Capture, lens_key
from darapti.runs.folder import Folder

_RIVALS = (CONTRASTS["validity"], CONTRASTS["emptiness"])


def carry_out(plan: Plan, folder: Folder) -> None:
    """An analysis of another request is set aside first. One of this request is left as it is."""
    shown = stored.read_probes(folder) if folder.has(stored.PROBES) else None
    if shown and shown.get("asked") != plain(plan.request):
        note(f"The earlier analysis is kept in {folder.keep_analysis()}.")
    capture = _capture(plan, folder)
    readout = capture.readout()
    plan.local.unload()
    if not _is_analysed(folder):
        folder.begin()
        _analyse(plan, folder, capture.store, readout)


def _is_analysed(folder: Folder) -> bool:
    try:
        with stored.opened_directions(folder):
            return folder.has(stored.PROBES)
    except UserError:
        return False


def _capture(plan: Plan, folder: Folder) -> Capture:
    if plan.traces:
        held = {row["id"] for row in folder.rows()}
        traces = plan.traces.rows(plan.items, plan.local.chat.template)
        folder.append(row for row in traces if row["id"] not in held)

    def at(positions: Sequence[str]) -> Capture:
        return Capture(folder, plan.local, plan.sites, list(dict.fromkeys(positions)))

    usual, headline = plan.usual_positions, CONTRASTS[HEADLINE]
    crossed = plan.positions(headline) if headline in plan.contrasts else []
    stored.keep_unanswered(folder, [item.to_row() for item in plan.unanswered])
    if plan.local.reasons or plan.prompts_only:
        at(usual).answer(plan.items)
        if plan.unanswered:
            at(crossed).read(plan.unanswered)
    else:
        ordered = sorted(plan.items, key=lambda item: item.family == "crossed")
        for is_crossed, items in groupby(ordered, lambda item: item.family == "crossed"):
            if is_crossed:
                at([*crossed, *usual]).answer(list(items), plan.unanswered)
            else:
                at(usual).answer(list(items))
    return at(usual)


def _analyse(plan: Plan, folder: Folder, store: Store, readout: dict[str, Floats]) -> None:
    local, wanted = plan.local, {item.id for item in plan.items}
    rows = [row for row in folder.rows() if row["id"] in wanted]
    rows = [row for row in rows if concluded(row) or not local.reasons]
    answered = {row["id"] for row in rows}
    every = rows + [item.to_row() for item in plan.unanswered if item.id not in answered]
    table = examples(every) if every else None
    steps = [step for step in STEPS if step in plan.usual_positions] if local.reasons else []
    settings = Settings(
        seed=local.options.seed,
        estimators=plan.estimators,
        texts={step: {row["id"]: _text_so_far(row, step) for row in rows} for step in steps},
        rivals=_RIVALS,
        answer_direction=readout["answer"],
    )
    analysis = Analysis(store, sharing_alpha(settings, plan.contrasts))
    results: dict[str, ContrastResult] = {}
    for contrast in plan.contrasts:
        name, positions = contrast.name, plan.positions(contrast)
        places = [Place(site.name, at) for site in plan.sites for at in positions]
        reads_prompts = bool(contrast.positions and plan.unanswered)
        if not positions:
            results[name] = cannot_tell(
                "reading it in the thinking takes replies to --forms crossed"
            )
        elif not (plan.items or reads_prompts):
            results[name] = cannot_tell("the run has none of the items that it needs. See --forms")
        elif table is None or not (rows or reads_prompts):
            results[name] = cannot_tell("no reply gave a verdict")
        else:
            usable = table if reads_prompts else table[table.id.isin(answered)]
            results[name] = analysis.run(contrast, usable, places)
        if isinstance(contrast, Own):
            results[name]["own"] = True
    stored.write_directions(
        folder,
        analysis.directions | {"basis": readout["basis"]},
        {"model": local.checkpoint.name, "revision": local.checkpoint.revision},
        {name: saved_examples(given, every) for name, given in analysis.examples.items()},
    )
    probes = Probes(
        contrasts=results,
        dtype=local.hardware().dtype,
        sites=[site.name for site in plan.sites],
        positions=list(dict.fromkeys(at for c in plan.contrasts for at in plan.positions(c))),
        layers=len(local.sites.blocks),
        asked=plan.request,
        analysis=1 + len(list(folder.path.glob("analyses/[0-9]*"))),
        lens=_lens(plan, store, rows),
        splits={} if table is None else _splits(table),
    )
    folder.write_json(stored.PROBES, dict(probes))


def _splits(table: Any) -> dict[str, list[str]]:
    triplets = table[table.family != "own"].drop_duplicates("triplet")
    return triplets.groupby("split").triplet.agg(list).rename(SPLIT_NAMES).to_dict()


def _text_so_far(row: Row, step: str) -> str:
    trace = up_to_answer(row["reply"], row["language"])
    return f"{argument_of(row)}\n{trace.string[: trace.ends.get(step, 0)]}"


def _lens(plan: Plan, store: Store, rows: Sequence[Row]) -> list[dict[str, float]]:
    """For each layer, the mean logit-lens margin of each kind of syllogism."""
    rows = [row for row in rows if row["family"] == "syllogism" and not row["reading"]]
    if not rows or "answer" not in plan.usual_positions:
        return []
    table, lens = examples(rows), []
    for site in (site for site in plan.sites if site.name.endswith("resid_post")):
        margins = store.read(lens_key(site.layer), table.id.tolist())
        means = table.assign(margin=margins).groupby("kind").margin.mean()
        lens.append({"layer": site.layer, **means.to_dict()})
    return lens
