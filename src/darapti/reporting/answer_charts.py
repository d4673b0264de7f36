"""The figures of one run's answers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from darapti.behaviour.kinds import CASES, KINDS, kind_of
from darapti.reporting.drawing import (
    COLOURS,
    GREY,
    coloured,
    floats,
    inches,
    legend_below,
    panels,
    wrapped,
)
from darapti.reporting.sections import Data, number
from darapti.resampling import ratio
from darapti.stimuli.crossed import FOILS, LINKS
from darapti.stimuli.syllogisms import pattern_name, select_patterns

# In inches. The map of forms would be pages long in one column of a paper.
_TWO_COLUMNS = 6.75
_SOURCES = {
    "logic": ("a logic", COLOURS[0]),
    "heuristic": ("a heuristic", COLOURS[4]),
    "constant": ("one answer to all", GREY),
    "learned": ("a learned rule", COLOURS[1]),
    "mixed": ("a learned rule that uses a logic", COLOURS[3]),
    "own": ("your rule", COLOURS[2]),
}


def _errors(values: list[float], intervals: list[list[float] | None]) -> np.ndarray:
    return np.asarray(abs(floats([bounds or [None, None] for bounds in intervals]).T - values))


def _shade(ax: Axes, shares: np.ndarray) -> None:
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (y, x), share in np.ndenumerate(shares):
        colour = "white" if share > 55 else "black"
        style: Data = {"ha": "center", "va": "center", "color": colour, "size": "small"}
        ax.text(x, y, number(share, 0), in_layout=False, **style)
    ax.spines[:].set_visible(False)


def _effects(ax: Axes, summaries: Data) -> None:
    for i, (name, colour) in enumerate(coloured(list(summaries)).items()):
        if effects := summaries[name]["import_effects"]:
            values = [entry["effect"] for entry in effects.values()]
            errors = _errors(values, [entry["interval"] for entry in effects.values()])
            places = [
                FOILS.index(foil) + 0.7 * ((i + 0.5) / len(summaries) - 0.5) for foil in effects
            ]
            ax.errorbar(values, places, xerr=errors, fmt="o", color=colour, capsize=3, label=name)
    for place, logic in ((0, "traditional"), (100, "modern")):
        ax.axvline(place, color=GREY, ls="--", lw=1)
        ax.text(place, 1.01, logic, transform=ax.get_xaxis_transform(), ha="center", color=GREY)
    ax.set_yticks(range(len(FOILS)), FOILS)
    ax.set(xlabel="import effect (points)", ylabel="foil", ylim=(len(FOILS) - 0.5, -0.5))


def import_effects(summaries: Data) -> Figure:
    figure, (ax,) = panels(1, height=2.6 + 0.45 * len(summaries))
    _effects(ax, summaries)
    legend_below(figure, 2)
    return figure


def import_effect(summary: Data) -> Figure:
    figure, (left, right) = panels(2, height=3.2)
    _effects(left, {"": summary})
    accepted = summary["accept_crossed"]
    _shade(right, floats([[accepted.get(f"{link}/{case}") for case in CASES] for link in LINKS]))
    right.add_patch(Rectangle((-0.5, -0.5), 1, 1, fill=False, ec=COLOURS[1], lw=2.5, clip_on=False))
    right.set_yticks(range(len(LINKS)), LINKS)
    sides = [
        f"{chain} chain,\n{side}"
        for chain in ("intact", "broken")
        for side in ("subject's side", "other side")
    ]
    right.set_xticks(range(len(CASES)), sides, size="small")
    right.set(
        title="accepted (%)", ylabel="link", xlabel="the chain, and the side of the asserted term"
    )
    return figure


def percentages(shares: Data) -> Figure:
    figure, (ax,) = panels(1, height=0.8 + 0.3 * len(shares))
    values = [share["percent"] for share in shares.values()]
    errors = _errors(values, [share["interval"] for share in shares.values()])
    places = range(len(shares))
    ax.errorbar(values, places, xerr=errors, fmt="o", color=COLOURS[0], capsize=3, clip_on=False)
    ax.set_yticks(places, [wrapped(f"{name} ({s['items']:,})") for name, s in shares.items()])
    ax.set(xlabel="percent of verdicts", xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    return figure


def ranking(rules: list[Data]) -> Figure:
    names = [wrapped(rule["name"]) for rule in rules]
    pitch = max(0.26, *(0.15 * len(name.splitlines()) for name in names))
    figure, (ax,) = panels(1, height=1.1 + pitch * len(rules))
    for source, (label, colour) in _SOURCES.items():
        if places := [i for i, rule in enumerate(rules) if rule["source"] == source]:
            values = [rules[i]["agreement"] for i in places]
            errors = _errors(values, [rules[i]["interval"] for i in places])
            ax.barh(places, values, 0.7, xerr=errors, color=colour, label=label)
    for place, rule in enumerate(rules):
        ax.text(1, place, number(rule["agreement"], 0), va="center", color="white", weight="bold")
    ax.set_yticks(range(len(rules)), names, size="small")
    ax.set(xlabel="verdicts predicted (%)", xlim=(0, 100), ylim=(len(rules) - 0.5, -0.5))
    legend_below(figure)
    return figure


def _within(strip: dict[str, list[str]], most: int) -> list[dict[str, list[str]]]:
    """The strip, or if it is too long, each of its groups in even lengths."""
    if sum(map(len, strip.values())) <= most:
        return [strip]
    return [
        {kind: part.tolist()}
        for kind, group in strip.items()
        for part in np.array_split(group, -(-len(group) // most))
    ]


def forms_map(cells: Data) -> Figure:
    asked = {pattern for summary in cells.values() for pattern in summary["forms"]}
    by_kind: dict[str, list[str]] = {kind: [] for kind in KINDS}
    for form, term in select_patterns(["all"]):
        if (pattern := pattern_name(str(form), term)) in asked:
            by_kind[kind_of(str(form), term)].append(pattern)
    lines = [("valid", "contested"), ("control", "matched"), ("right", "wrong"), ("decoy",)]
    strips = [{kind: by_kind[kind] for kind in line if by_kind[kind]} for line in lines]
    strips += [{"invalid": by_kind["invalid"]}]
    strips += [{"one-premise": sorted(asked.difference(*by_kind.values()))}]
    room = max(inches(10), _TWO_COLUMNS)
    most = round(3.3 * room)
    strips = [part for strip in strips for part in _within(strip, most)]
    strips = [strip for strip in strips if any(strip.values())]
    figure, axes = panels(max(1, len(strips)), columns=1, height=1.15 + 0.24 * len(cells))
    figure.set_figwidth(room)
    width = max((sum(map(len, strip.values())) for strip in strips), default=0)
    for ax, strip in zip(axes, strips, strict=False):
        patterns = [pattern for group in strip.values() for pattern in group]
        counts = np.array(
            [[s["forms"].get(p, [0, 0, 0]) for p in patterns] for s in cells.values()]
        )
        _shade(ax, 100 * ratio(counts[..., 0], counts[..., :2].sum(-1)))
        start = -0.5
        for kind, group in strip.items():
            short = (KINDS | {"matched": "same mood", "one-premise": "one premise"})[kind]
            ax.text(
                start + 0.1,
                -0.65,
                f"{short} ✓" if kind in ("valid", "right") else short,
                va="bottom",
            )
            ax.axvline(start, color="black", linewidth=1.5)
            start += len(group)
        ax.set_xticks(range(len(patterns)), patterns, rotation=50, ha="right", size="small")
        ax.set_yticks(range(len(cells)), cells)
        ax.set_xlim(-0.5, max(width, most // 2) - 0.5)
    return figure
