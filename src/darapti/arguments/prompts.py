"""The zero-shot prompts, rebuilt from the description in "Are you Talking Logic to Me?"."""

from functools import cache

from darapti.arguments.problem import Problem, statements
from darapti.logic.notations import NATURAL, NOTATIONS, components

WORDS = {"True": "True", "False": "False", "Unknown": "Uncertain"}
"""What a model says for each label."""
SCENARIOS = (1, 2)
CUE = "Answer:"
LEAD_IN = "True, False or Uncertain? The conclusion is"

_TASK = (
    "You are an expert in logic. Take the premises as given, and decide whether the conclusion is "
    "True (it follows from them), False (its negation follows) or Uncertain (neither follows)."
)
# For each SEF category: what it means, and an argument of that kind in words and in formulas.
_CATEGORIES = {
    "hypothetical": (
        "it contains an implication",
        ("Every oak is a tree.", "∀x (Oak(x) → Tree(x))"),
        ("Every tree is a plant.", "∀x (Tree(x) → Plant(x))"),
        ("Every plant is an oak.", "∀x (Plant(x) → Oak(x))"),
    ),
    "disjunctive": (
        "it contains a disjunction",
        ("The lamp is on or it is broken.", "On(lamp) ∨ Broken(lamp)"),
        ("The lamp is not on.", "¬On(lamp)"),
        ("The lamp is broken.", "Broken(lamp)"),
    ),
    "categorical": (
        "it has exactly two premises, and neither an implication nor a disjunction",
        ("The Nile is a river.", "River(nile)"),
        ("The Nile is not in Europe.", "¬In(nile, europe)"),
        ("The Nile is in Europe.", "In(nile, europe)"),
    ),
    "complex": (
        "it is not hypothetical, disjunctive or categorical",
        ("Io is a moon.", "Moon(io)"),
        ("Io orbits Jupiter.", "Orbits(io, jupiter)"),
        ("Jupiter is a planet.", "Planet(jupiter)"),
        ("Something orbits Jupiter.", "∃x Orbits(x, jupiter)"),
    ),
}


def _argument(problem: Problem, notation: str) -> str:
    return "Premises:\n{}\nConclusion:\n{}".format(*problem.written(notation))


@cache
def preamble(notation: str, category: str | None) -> str:
    """All that stands before the argument, where a prefix tree shares it."""
    paragraphs = [_TASK]
    for name in components(notation):
        if name != NATURAL:
            paragraphs.append(f"The grammar of {name}, in BNF:\n{NOTATIONS[name].grammar}")
    if category:
        meaning, *lines = _CATEGORIES[category]
        words, formulas = zip(*lines, strict=True)
        example = Problem("", "", ("\n".join(words[:-1]), words[-1]), statements(formulas))
        paragraphs.append(
            f"The argument is {category}: {meaning}. Here is another of that kind.\n"
            + _argument(example, notation)
        )
    return "\n\n".join([*paragraphs, "Answer True, False or Uncertain for this argument."])


def question(problem: Problem, notation: str, category: str | None) -> str:
    """Scenario 2 gives a `category`."""
    return f"{preamble(notation, category)}\n{_argument(problem, notation)}"


def labels() -> dict[str, list[str]]:
    """The strings that are scored for each label."""
    return {label: [word, word.lower()] for label, word in WORDS.items()}
