"""Which swaps go on from the validation items: the simplest of those that do about as well."""

from collections.abc import Iterable, Sequence

from darapti.causal.interchange.candidates import EARLY, Candidate, Method
from darapti.causal.interchange.outcomes import Outcome

_FINALISTS = 3
# Scores that differ by this share count as alike, or by twice as much in a sweep of few trials.
# A band must do better than a single layer by that larger share.
_ALIKE = 0.05
_PRICE_OF_DOUBLE_RANK = 0.03
# DAS looks only where the whole activation turns at least this percentage of the verdicts.
_CARRIES = 20


def bands(layers: Sequence[int]) -> list[tuple[int, int]]:
    """Runs of about a fifth of the layers, which overlap by half."""
    width = max(2, len(layers) // 5)
    starts = range(0, len(layers) - width + 1, width // 2)
    return [(layers[start], layers[start + width - 1]) for start in starts]


def ranked(outcomes: Iterable[Outcome], method: Method) -> list[Outcome]:
    own = (outcome for outcome in outcomes if outcome.candidate.method == method)
    return sorted(own, key=_merit, reverse=True)


def _merit(outcome: Outcome) -> float:
    candidate = outcome.candidate
    band = 2 * _ALIKE if len(candidate.layers) > 1 else 0
    price = band + _PRICE_OF_DOUBLE_RANK * (candidate.rank.bit_length() - 1)
    return outcome.score - price * abs(outcome.score)


def _earliest(outcomes: Iterable[Outcome], tolerance: float) -> list[Outcome]:
    """The lowest few of the probe's swaps that do about as well as its best.

    A swap works at every layer from where a variable is written to where it is read, so the best
    of those is a matter of chance. The first say where the variable comes from.
    """
    best, *others = ranked(outcomes, "probe")
    floor = _merit(best) - tolerance * abs(best.score)
    alike = [best, *(outcome for outcome in others if _merit(outcome) > floor)]
    return sorted(alike, key=lambda o: (len(o.candidate.layers) > 1, o.candidate.layer))[
        :_FINALISTS
    ]


def winner(outcomes: Iterable[Outcome]) -> Outcome:
    """Not simply the lowest, where the variable is half written and new schemas often fail."""
    return ranked(_earliest(outcomes, _ALIKE), "probe")[0]


def finalists(swept: Sequence[Outcome]) -> list[Candidate]:
    best = ranked(swept, "probe")
    band = [outcome for outcome in best if len(outcome.candidate.layers) > 1][:1]
    chosen = [*_earliest(swept, 2 * _ALIKE), *best[:2], *band]
    return list(dict.fromkeys(outcome.candidate for outcome in chosen))


def passages(patches: Sequence[Outcome]) -> dict[str, int]:
    """For each position through which the variable passes, a layer at which it does."""
    turned: dict[str, dict[int, float]] = {}
    for outcome in patches:
        percent = (outcome.rescued.percent + outcome.removed.percent) / 2
        turned.setdefault(outcome.candidate.position, {})[outcome.candidate.layer] = percent
    layers = {}
    for position, percents in turned.items():
        if (most := max(percents.values())) >= _CARRIES:
            plateau = [layer for layer, percent in percents.items() if percent >= 0.9 * most]
            # A premise holds its words from the start. Other tokens must first be told.
            layers[position] = max(plateau) if position == EARLY else min(plateau)
    return layers
