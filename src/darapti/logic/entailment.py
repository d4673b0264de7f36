"""What follows from categorical propositions over any number of terms, decided without a search.

A universal proposition says what else a thing must be, or cannot be. So propositions can hold
together exactly when each thing that they call for can be just what it must be.
"""

from collections.abc import Sequence

from darapti.logic.propositions import Logic, Proposition, terms_of, there_are

_CONTRADICTORY = {"A": "O", "E": "I", "I": "E", "O": "A", "X": "N", "N": "X"}


def follows(premises: Sequence[Proposition], conclusion: Proposition, logic: Logic) -> bool:
    """Traditional logic is modern logic on the assumption that no term is empty."""
    denied = Proposition(_CONTRADICTORY[conclusion.kind], conclusion.subject, conclusion.predicate)
    assumed = map(there_are, terms_of([*premises, conclusion])) if logic == "traditional" else ()
    return not _consistent([*premises, *assumed, denied])


def wider_terms(propositions: Sequence[Proposition], *terms: str) -> set[str]:
    """These terms, and all that a chain of "All" leads to from them."""
    inclusions = [(p.subject, p.predicate) for p in propositions if p.kind == "A"]
    reached = set(terms)
    while more := {wider for term, wider in inclusions if term in reached} - reached:
        reached |= more
    return reached


def _consistent(propositions: Sequence[Proposition]) -> bool:
    barred = [{p.subject, p.predicate or p.subject} for p in propositions if p.kind in "EN"]
    for p in propositions:
        if p.kind in "IOX":
            thing = wider_terms(propositions, p.subject, *([p.predicate] if p.kind == "I" else []))
            if any(terms <= thing for terms in barred) or (p.kind == "O" and p.predicate in thing):
                return False
    return True
