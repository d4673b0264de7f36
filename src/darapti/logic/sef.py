"""The categories of the Syllogism Evaluation Framework. Both rules read the formulas' text."""

import re

CATEGORIES = ("categorical", "hypothetical", "disjunctive", "complex")
RULES = ("defined", "published")


def sef(premises: str, conclusion: str, rule: str = "defined") -> str:
    """`premises` has one formula a line.

    `defined` follows the paper's text. `published` gives its tables: it counts blank lines, and
    looks for words of quantity anywhere, even inside a name.
    """
    text = f"{premises} {conclusion}"
    if re.search("[∨⊕]", text):
        return "disjunctive"
    if rule == "published":
        if text.count("\n") >= 3:
            return "complex"
        quantity = re.search("all|any|some|no|few|most|several", text.lower())
        return "categorical" if quantity else "hypothetical"
    if "→" in text:
        return "hypothetical"
    count = sum(bool(line.strip()) for line in premises.split("\n"))
    return "categorical" if count == 2 else "complex"
