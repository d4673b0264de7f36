"""The prover's labels for a user's argument."""

from collections.abc import Sequence
from functools import lru_cache

from darapti.errors import UserError
from darapti.logic import dialects, english, passages
from darapti.logic.arguments import VALID
from darapti.logic.parsing import parse
from darapti.logic.propositions import LOGICS, Outcome, outcome
from darapti.logic.prover import prove_both
from darapti.logic.syntax import EQUALS, Atom, Formula, respelt

_SECONDS = 2.0


def labels(premises: Sequence[str], conclusion: str) -> dict[str, bool | None] | None:
    """Whether the conclusion follows under each logic; None unless the argument is surely read.

    Traditional logic gives no label where a premise says that a term is empty.
    """
    text = "\n".join([*premises, f"∴ {conclusion}"])
    try:
        if passages.is_formal(text):
            texts = passages.formulas(text)
            prover9 = dialects.is_prover9(texts)
            formulas = [parse(formula, prover9).formula for formula in texts]
            dialects.require_one_reading(formulas, prover9=prover9)
            outcomes = _proved(_shape(formulas))
            return {logic: VALID[outcomes[logic]] for logic in LOGICS}
        argument = english.read_argument(text)
        # In a syllogism, a fourth term is as often a synonym as a fallacy.
        if argument.assumptions and len(argument.premises) == 2:
            return None
    except UserError:
        return None
    stated, concluded = argument.premises, argument.conclusion
    found: dict[str, bool | None] = {
        logic: VALID[outcome(stated, concluded, logic)] for logic in LOGICS
    }
    return found | {"traditional": None} if any(p.kind == "N" for p in stated) else found


def _shape(formulas: Sequence[Formula]) -> tuple[Formula, ...]:
    """With predicates numbered, so that arguments of one form are proved once."""
    numbers = {EQUALS: EQUALS}

    def numbered(atom: Atom) -> Atom:
        return Atom(numbers.setdefault(atom.predicate, str(len(numbers))), atom.arguments)

    return tuple(respelt(formula, numbered) for formula in formulas)


@lru_cache(maxsize=4096)
def _proved(formulas: tuple[Formula, ...]) -> dict[str, Outcome]:
    return prove_both(formulas[:-1], formulas[-1], _SECONDS)
