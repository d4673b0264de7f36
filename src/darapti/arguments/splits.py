"""Splits for fine-tuning that depend on the file alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from darapti.arguments.problem import Problem
from darapti.errors import UserError
from darapti.rows import digest


def split(problems: Sequence[Problem], shares: Mapping[str, int], rule: str) -> dict[str, str]:
    """Each problem's split. A story stays whole, and labels and SEF categories are kept in step.

    Stories are dealt out largest first, each to the split that most lacks what it holds.
    """
    stories: dict[str, Counter[str | None]] = defaultdict(Counter)
    for problem in problems:
        stories[problem.story].update([problem.label, problem.category(rule)])
    totals = sum(stories.values(), Counter[str | None]())
    held: dict[str, Counter[str | None]] = {name: Counter() for name in shares}
    homes = {}
    for story in sorted(stories, key=lambda story: (-stories[story].total(), digest(story))):
        counts = stories[story]
        fullness = {
            name: sum(n * (held[name][key] + n / 2) / totals[key] for key, n in counts.items())
            / share
            for name, share in shares.items()
        }
        homes[story] = min(fullness, key=fullness.__getitem__)
        held[homes[story]] += counts
    if not all(held.values()):
        raise UserError(f"{len(stories)} stories are too few to split. Add some.")
    return {problem.id: homes[problem.story] for problem in problems}
