"""What a patching run shows."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from darapti.causal.effects import DIRECTIONS, LEAST_GAP, LEAST_STEP
from darapti.causal.records import COMMON_SUFFIX, Cell, Effect, PatchingMetrics
from darapti.reporting import drawing
from darapti.reporting.drawing import COLOURS, floats, layer_axis, legend_below, panels
from darapti.reporting.sections import Chart, Data, Section, Table, counted, estimate, number
from darapti.reporting.support import caveats, unsupported

_COLUMNS = {COMMON_SUFFIX: "common suffix", "all": "all tokens"}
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
_MOST_CARRIERS = 6


def has_own_pairs(manifest: Data) -> bool:
    return manifest["pairs"] not in (None, *_DIFFERENCES)


def section(manifest: Data, metrics: PatchingMetrics) -> Section:
    title = manifest["name"].replace("patch", "Patching", 1)
    pairs = _pairs_table(manifest, metrics)
    if refusal := unsupported(title, metrics):
        return Section(title, [refusal], [pairs])
    basis = [_basis(manifest, metrics), *caveats(manifest, metrics, "pair")]
    if not metrics["cells"]:
        return Section(title, [" ".join([f"{title} has nothing to explain.", *basis])], [pairs])
    finding = [f"{title}: {_where(manifest, metrics)}.", *_doubts(manifest, metrics), *basis]
    return Section(title, [" ".join(finding)], [*_parts(manifest, metrics), pairs])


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
            f"In {lower} the needed premise gets the lower margin, so that gap is not import."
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
    column = _COLUMNS.get(entry["column"], entry["column"])
    return f"layer {entry['layer']} {entry['kind']}{head} at {column}"


def _parts(manifest: Data, metrics: PatchingMetrics) -> list[Table | Chart]:
    cells, attribution, along = metrics["cells"], metrics["attribution"], metrics["along"]
    columns = list(dict.fromkeys(cell["column"] for cell in (*attribution, *cells)))
    screened = manifest["method"] == "screen"
    caption = (
        "The share of the gap between the two margins that each patch closes. Denoising patches "
        "the source into the base, and noising the base into the source."
    )
    if screened:
        caption += " Grey cells were screened out."
    parts: list[Table | Chart] = [Chart("patching", caption, partial(_maps, cells, columns))]
    parts.append(_top_table(metrics, screened=screened))
    if screened:
        caption = "Attribution patching, a first-order estimate that only screens."
        parts.append(Chart("attribution", caption, partial(_maps, attribution, columns)))
    if along:
        caption = "Patching along the direction alone, beside the whole activation."
        parts.append(Chart("along", caption, partial(_along, cells, along)))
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


def _maps(cells: list[Cell], columns: list[str]) -> Figure:
    """Columns are in the order of the text."""
    if all(re.fullmatch(r"-\d+", column) for column in columns):
        columns = sorted(columns, key=int)
    table, grids = pd.DataFrame(cells), {}
    for kind, of_kind in table.groupby("kind", sort=False):
        for direction, word in DIRECTIONS.items():
            part = of_kind[of_kind.direction == direction]
            if len(part) and part["head"].notna().any():
                column = part.column[part.effect.abs().idxmax()]
                part = part[part.column == column].astype({"head": int})
                title = f"heads at {_COLUMNS.get(column, column)}, {word}"
                grids[title] = part.pivot_table("effect", "head", "layer")
            elif len(part):
                grid = part.pivot_table("effect", "column", "layer")
                ordered = grid.loc[sorted(grid.index, key=columns.index)]
                grids[f"{kind}, {word}"] = ordered.rename(index=_COLUMNS)
    height = 1.3 + 0.2 * min(24, max(map(len, grids.values())))
    figure, axes = panels(len(grids), columns=2, height=height)
    most = float(np.clip(table.effect.abs().max(), 0.05, 1))
    for ax, (title, grid) in zip(axes, grids.items(), strict=True):
        image = drawing.layer_map(ax, grid, -most, most)
        ax.set_title(title)
    figure.colorbar(image, ax=axes, label="share of the gap", aspect=10 * len(grids) ** 0.5)
    return figure


def _along(cells: list[Cell], along: list[Cell]) -> Figure:
    whole, only = pd.DataFrame(cells), pd.DataFrame(along)
    best = only.loc[only.effect.abs().idxmax()]
    figure, axes = panels(2, sharey=True)
    for ax, (direction, word) in zip(axes, DIRECTIONS.items(), strict=True):
        for table, label, colour in ((whole, "whole", COLOURS[0]), (only, "direction", COLOURS[1])):
            same = (table.kind == best.kind) & (table.column == best.column)
            part = table[same & (table.direction == direction)].sort_values("layer")
            ax.plot(part.layer, part.effect, ".-", color=colour, label=label)
            bounds = floats([interval or [None, None] for interval in part.interval]).reshape(-1, 2)
            ax.fill_between(part.layer, *bounds.T, color=colour, alpha=0.2, lw=0)
        column = _COLUMNS.get(best.column, best.column)
        ax.set(title=f"{best.kind} at {column}, {word}", ylabel="share of the gap")
        layer_axis(ax)
    legend_below(figure)
    return figure
