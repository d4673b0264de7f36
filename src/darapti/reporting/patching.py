"""What a patching run shows."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from statistics import fmean

from darapti.causal.effects import DIRECTIONS, LEAST_GAP, LEAST_STEP
from darapti.causal.records import COMMON_SUFFIX, Cell, Effect, PatchingMetrics
from darapti.reporting import methods, patch_charts
from darapti.reporting.patch_charts import COLUMNS
from darapti.reporting.sections import (
    UNTESTED,
    Chart,
    Data,
    Overview,
    Section,
    Table,
    counted,
    estimate,
    filled,
    listing,
    number,
)
from darapti.reporting.support import FEW_LABELS, caveats, planted, unsupported

_DIFFERENCES = {
    "existence": "the existence premise",
    "crossed": "which term is said to exist",
    "control": "form, contested against control",
    "valid": "form, valid against contested",
    "emptiness": "whether the minor term is empty",
    "reading": "the logic that the prompt names",
}
_STATUSES = {
    "used": "patched",
    "unaligned": "unequal lengths",
    "off_labels": "answer words under a half",
    "no_thinking": "no thinking",
    "no_gap": f"gap under {LEAST_GAP}",
}
_MOST_CARRIERS, _MOST_HEADS = 6, 4
# The share of the gap that a head or other component must close, to be named.
_LEAST_HEAD = 0.05


def has_own_pairs(manifest: Data) -> bool:
    return manifest["pairs"] not in (None, *_DIFFERENCES)


def section(manifest: Data, metrics: PatchingMetrics) -> Section:
    title = manifest["name"].replace("patch", "Patching", 1)
    parts: list[Table | Chart] = [_pairs_table(manifest, metrics)]
    set_aside = caveats(manifest, metrics, "pair")
    if refusal := unsupported(title, metrics):
        finding, overview = [refusal], Overview(f"{title} has no finding.", cautions=[FEW_LABELS])
    elif not metrics["cells"]:
        basis = [_basis(manifest, metrics), *set_aside]
        finding = [f"{title} has nothing to explain.", *basis]
        overview = Overview(finding[0], cautions=basis)
    else:
        doubts = _doubts(manifest, metrics)
        finding = [f"{title}: {_where(manifest, metrics)}.", *doubts, _basis(manifest, metrics)]
        if named := heads(metrics):
            shares = [
                f"{_head(c)} at `{COLUMNS.get(c['column'], c['column'])}` ({_effect(c)})"
                for c in named
            ]
            finding.insert(1, f"The heads that close most of the gap are {listing(shares)}.")
        finding += set_aside
        overview = _overview(title, manifest, metrics, [*planted(manifest), *doubts, *set_aside])
        parts = [*_parts(manifest, metrics), *parts]
    described = methods.patching(manifest, metrics)
    return Section(title, [" ".join(finding)], parts, overview=overview, methods=described)


def _overview(
    title: str, manifest: Data, metrics: PatchingMetrics, cautions: Sequence[str]
) -> Overview:
    if manifest["source"]:
        what = "the difference between them"
    elif column := manifest.get("paired_by"):
        what = f"the effect of `{column}`"
    elif has_own_pairs(manifest):
        what = "the difference within your pairs"
    elif manifest["pairs"] in (None, "existence", "crossed"):
        what = "the effect of stating that a term exists (existential import)"
    else:
        what = f"the effect of {_DIFFERENCES[manifest['pairs']]}"
    where = place(manifest, metrics)
    found = f"finds {what} mainly in {where}" if where else f"singles out no place for {what}"
    together = metrics["together"]
    row = {
        "Checkpoint": manifest["name"].removeprefix("patch "),
        "Pairs patched": f"{metrics['used']:,} of {metrics['pairs']:,}",
        "With opposite verdicts": metrics["opposite_verdicts"],
        "Where": where or UNTESTED,
        "Top cells together": _effect(together["sufficiency"])
        if heads(metrics) and "sufficiency" in together
        else UNTESTED,
    }
    key = {"Top cells together": "share of the gap, held out"}
    return Overview(f"{title} {found}.", filled([row]), key, cautions, "patching")


def heads(metrics: PatchingMetrics) -> list[Cell]:
    """The top cells that are heads and close some of the gap, each head once, the best first."""
    top: dict[tuple[int, int | None], Cell] = {}
    for name in metrics["top"]:
        own = [cell for cell in metrics["cells"] if cell["cell"] == name]
        if own[0]["head"] is not None and fmean(cell["effect"] for cell in own) >= _LEAST_HEAD:
            top.setdefault((own[0]["layer"], own[0]["head"]), own[0])
    return list(top.values())


def _head(cell: Cell) -> str:
    return f"L{cell['layer']}H{cell['head']}"


def place(manifest: Data, metrics: PatchingMetrics) -> str | None:
    """In a few words. None if nothing stands out."""
    if not (metrics.get("supported", True) and metrics["cells"]):
        return None
    if found := heads(metrics)[:_MOST_HEADS]:
        return f"head{'s' if len(found) > 1 else ''} {listing(list(map(_head, found)))}"
    if manifest["source"] and (changed := metrics.get("changed_blocks")) and not metrics["rise"]:
        return _stretches("block", changed)
    if rise := metrics["rise"]:
        where = "" if rise["column"] == "all" else " at the answer token"
        if manifest["source"] or not metrics.get("carriers"):
            return _stretches("block", range(rise["first"], rise["last"] + 1)) + where
    if carriers := metrics.get("carriers"):
        places = [f"{_stretches('layer', c['layers'])} at `{c['column']}`" for c in carriers]
        return listing(places if len(places) < 4 else [*places[:2], "elsewhere"])
    own = [cell for cell in metrics["cells"] if cell["cell"] == metrics["top"][0]]
    is_component = "resid" not in own[0]["kind"]
    return (
        _cell(own[0]) if is_component and fmean(c["effect"] for c in own) >= _LEAST_HEAD else None
    )


def _stretches(noun: str, numbers: Sequence[int]) -> str:
    """Such as "blocks 1 to 3 and 7"."""
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda e: e[1] - e[0])]
    named = (f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"{noun}{'s' if len(numbers) > 1 else ''} {' and '.join(named)}"


def _where(manifest: Data, metrics: PatchingMetrics) -> str:
    rise, changed = metrics["rise"], metrics.get("changed_blocks")
    rising = rise and _stretches("block", range(rise["first"], rise["last"] + 1))
    if manifest["source"] and changed:
        text = f"the checkpoints differ in {_stretches('block', changed)}"
        if len(changed) < len({cell["layer"] for cell in metrics["cells"]}):
            text += f" (each of the others moves under {LEAST_STEP:.0%} of the gap)"
        if not rise:
            return f"{text}, and after the last block that was patched"
        return f"{text}, and nine tenths of the gap arise in {rising}"
    if carriers := metrics.get("carriers"):
        places = "; ".join(
            f"at `{carrier['column']}` in {_stretches('layer', carrier['layers'])}"
            for carrier in carriers[:_MOST_CARRIERS]
        )
        more = len(carriers) - _MOST_CARRIERS
        others = f"; and at {counted(more, 'other token')}" if more > 0 else ""
        return f"the residual stream carries most of the difference {places}{others}"
    if rise:
        where = "" if rise["column"] == "all" else " at the answer token"
        return f"the difference enters the residual stream{where} in {rising}"
    cells = [cell for cell in metrics["cells"] if cell["cell"] == metrics["top"][0]]
    effects = " and ".join(f"{_effect(cell)} in {DIRECTIONS[cell['direction']]}" for cell in cells)
    text = f"the top cell is {_cell(cells[0])}, whose share of the gap is {effects}"
    is_expected = "resid" in cells[0]["kind"] and cells[0]["column"] in ("answer", COMMON_SUFFIX)
    return f"{text}, as is expected of the residual stream" if is_expected else text


def _doubts(manifest: Data, metrics: PatchingMetrics) -> list[str]:
    sentences = []
    if 2 * (opposite := metrics["opposite_verdicts"] or 0) < metrics["used"]:
        some = f"Only {counted(opposite, 'pair')}" if opposite else "No pair"
        sentences.append(
            f"{some} got opposite verdicts, so this explains a margin, and not an answer."
        )
    of_existence = manifest["pairs"] in (None, "existence", "crossed") and not manifest["source"]
    if of_existence and (lower := metrics.get("source_lower")):
        sentences.append(
            f"In {counted(lower, 'pair')} the needed premise gets the lower margin, so that gap is "
            "not import."
        )
    if count := metrics.get("patches_off_labels"):
        sentences.append(
            f"Left out: {count:,} of the patches, which took the answer words under half of the "
            "probability."
        )
    return sentences


def _basis(manifest: Data, metrics: PatchingMetrics) -> str:
    if manifest["source"]:
        pairs = f"{counted(metrics['pairs'], 'prompt')} that both checkpoints read"
    elif column := manifest.get("paired_by"):
        pairs = f"{counted(metrics['pairs'], 'pair')} of your items that differ in `{column}`"
    elif has_own_pairs(manifest):
        pairs = f"your {counted(metrics['pairs'], 'pair')}"
    else:
        difference = _DIFFERENCES[manifest["pairs"] or "existence"]
        pairs = f"{counted(metrics['pairs'], 'pair')} that differ in {difference}"
    reasons = {
        f"had a gap under {LEAST_GAP} between the margins": metrics["no_gap"],
        "had unequal lengths": metrics["unaligned"],
    }
    aside = " and ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)
    if metrics["used"] == metrics["pairs"]:
        return f"This is on {pairs}."
    return f"Of {pairs}, {metrics['used']:,} could be patched" + (f"; {aside}." if aside else ".")


def _effect(entry: Effect) -> str:
    return estimate(entry["effect"], entry["interval"], 2)


def _cell(entry: Cell) -> str:
    head = "" if entry["head"] is None else f" head {entry['head']}"
    column = COLUMNS.get(entry["column"], entry["column"])
    return f"layer {entry['layer']} {entry['kind']}{head} at {column}"


def _parts(manifest: Data, metrics: PatchingMetrics) -> list[Table | Chart]:
    cells, attribution, along = metrics["cells"], metrics["attribution"], metrics["along"]
    tried, named = [*attribution, *cells], heads(metrics)
    screened = manifest["method"] == "screen"
    caption = (
        "The share of the gap between the two margins that each patch closes. Denoising patches "
        "the source into the base, and noising the base into the source."
    )
    if screened:
        caption += " Grey cells were screened out, and not patched."
    if named:
        caption += " Boxes mark the top heads. L3H5 is head 5 of layer 3, both counted from 0."
    parts: list[Table | Chart] = [
        Chart("patching", caption, partial(patch_charts.maps, cells, tried, named))
    ]
    parts.append(_top_table(metrics, screened=screened))
    if screened:
        caption = "Attribution patching, a first-order estimate that only screens."
        parts.append(Chart("attribution", caption, partial(patch_charts.maps, attribution, tried)))
    if along:
        caption = "Patching along the direction alone, beside the whole activation."
        parts.append(Chart("along", caption, partial(patch_charts.along, cells, along)))
    return parts


def _top_table(metrics: PatchingMetrics, *, screened: bool) -> Table:
    attributed = {
        (cell["direction"], cell["cell"]): cell["effect"] for cell in metrics["attribution"]
    }

    def line(name: str, entry: Effect) -> Data:
        return {
            "Cell": name,
            "Direction": DIRECTIONS[entry["direction"]],
            "Effect": _effect(entry),
            "Raw": number(entry["raw"], 2),
            "Pairs": entry["pairs"],
            "Attribution": number(attributed.get((entry["direction"], entry["cell"])), 2),
        }

    top = metrics["top"]
    lines = [line(_cell(e), e) for name in top for e in metrics["cells"] if e["cell"] == name]
    lines += [line(f"all together ({name})", e) for name, e in metrics["together"].items()]
    caption = (
        "The top cells on half of the groups, here over all pairs; and together, on the other "
        "half. Raw effects are changes of the margin. Brackets are 95% intervals over groups."
    )
    if any(re.match(r"\d+\|resid", cell) for cell in top):
        caption += " Late residual cells always carry the gap, so they pick out no component."
    if metrics["agreement"] is not None:
        over = ", over the screened cells alone" if screened else ""
        caption += (
            f" Attribution correlates {number(metrics['agreement'], 2)} with exact patching{over}."
        )
    return Table("top-cells", caption, lines)


def _pairs_table(manifest: Data, metrics: PatchingMetrics) -> Table:
    caption = "Your prompts." if manifest["source"] else "Your pairs."
    if column := manifest.get("paired_by"):
        among = "of its group" if manifest["within_groups"] else "of any group"
        caption += (
            f" Each source has `{column}` true. Its base is the item {among} with `{column}` false "
            "that is closest in its character n-grams. No item is taken twice."
        )
    supported = metrics.get("supported", True)
    lines = [
        {
            "Source": pair["source"],
            "Base": pair["base"],
            "Source margin": number(pair["source_margin"] if said else None, 2),
            "Base margin": number(pair["base_margin"] if said else None, 2),
            "Outcome": _STATUSES[pair["status"] if supported else "off_labels"],
        }
        for pair in metrics.get("pair_list", ())
        for said in [supported and pair["status"] != "off_labels"]
    ]
    return Table("pairs", caption, lines)
