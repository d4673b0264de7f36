"""Answer-set programs that clingo runs, whose answer sets are a formula's classical models.

Every predicate is chosen freely over the things that are named, and each clause of the formula is
a constraint. The programs of several formulas, put together, have an answer set exactly when the
formulas can be true together. That holds where no ∃ lies inside a ∀ and there is no identity.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from darapti.errors import UserError
from darapti.logic.syntax import EQUALS, Atom, Binary, Formula, Not, Quantified, atoms, free_names

MOST_CLAUSES = 256
GRAMMAR = """\
<program> ::= <rule> "." | <rule> "." <program>
<rule> ::= <atom> | ":-" <body> | "{" <atom> "}" | "{" <atom> "}" ":-" <body>
<body> ::= <literal> | <literal> "," <body>
<literal> ::= <atom> | "not" <atom>
<atom> ::= <name> | <name> "(" <terms> ")"
<terms> ::= <term> | <term> "," <terms>
<term> ::= <atom> | <string>"""

Clause = tuple[tuple[bool, str, tuple[str, ...]], ...]
"""Literals of which one must hold: whether each is positive, its predicate and its terms."""


def write_asp(formula: Formula) -> str:
    signature = dict.fromkeys((atom.predicate, len(atom.arguments)) for atom in atoms(formula))
    if (EQUALS, 2) in signature:
        raise UserError("ASP cannot say that two names stand for one thing.")
    constants = {name: _constant(name) for name in sorted(free_names(formula))}
    walk = _Clauses(hashlib.sha256(repr(formula).encode()).hexdigest()[:10])
    clauses = walk.of(formula, True, constants, universal=False)
    rules = [f"thing({name})" for name in [*constants.values(), *walk.witnesses] or ["something"]]
    for clause in dict.fromkeys(clauses):
        variables = dict.fromkeys(t for _, _, terms in clause for t in terms if t[0] == "X")
        body = [f"thing({variable})" for variable in variables]
        body += ["not " * positive + _atom(name, terms) for positive, name, terms in clause]
        rules.append(f":- {', '.join(body)}")
    for name, arity in signature:
        terms = tuple(f"X{i + 1}" for i in range(arity))
        things = ", ".join(f"thing({term})" for term in terms)
        rules.append(f"{{{_atom(name, terms)}}}" + f" :- {things}" * bool(arity))
    return ". ".join(rules) + "."


def _constant(name: str) -> str:
    plain = re.fullmatch(r"[a-z]\w*", name, re.ASCII) and name != "not"
    return name if plain else json.dumps(name, ensure_ascii=False)


@lru_cache(maxsize=1024)
def _atom(predicate: str, terms: tuple[str, ...]) -> str:
    """`Owl` becomes `owl`. Any other kind of name is quoted, so that no two names meet."""
    name = predicate[0].lower() + predicate[1:]
    if not re.fullmatch(r"[A-Z]\w*", predicate, re.ASCII) or name in ("thing", "not", "holds"):
        name, terms = "holds", (json.dumps(predicate, ensure_ascii=False), *terms)
    return f"{name}({', '.join(terms)})" if terms else name


@dataclass
class _Clauses:
    tag: str
    """Keeps this formula's witnesses apart from another's."""
    witnesses: list[str] = field(default_factory=list)
    variables: int = 0

    def of(
        self, formula: Formula, positive: bool, terms: Mapping[str, str], *, universal: bool
    ) -> list[Clause]:
        """The clauses of the formula, or unless `positive` of its negation."""
        match formula:
            case Atom(predicate, arguments):
                return [((positive, predicate, tuple(terms[name] for name in arguments)),)]
            case Not(body):
                return self.of(body, not positive, terms, universal=universal)
            case Quantified(quantifier, variable, body):
                if is_universal := (quantifier == "forall") == positive:
                    self.variables += 1
                    term = f"X{self.variables}"
                elif universal:
                    raise UserError("ASP cannot say this: a ∃ lies inside a ∀.")
                else:
                    term = f'witness("{self.tag}", {len(self.witnesses) + 1})'
                    self.witnesses.append(term)
                return self.of(body, positive, {**terms, variable: term}, universal=is_universal)
            case Binary("iff" | "xor" as connective, p, q):
                q = q if (connective == "iff") == positive else Not(q)
                both = Binary("and", Binary("implies", p, q), Binary("implies", q, p))
                return self.of(both, True, terms, universal=universal)
            case Binary(connective, p, q):
                left = self.of(p, positive != (connective == "implies"), terms, universal=universal)
                right = self.of(q, positive, terms, universal=universal)
                conjoined = (connective == "and") == positive
                if (len(left) + len(right) if conjoined else len(left) * len(right)) > MOST_CLAUSES:
                    raise UserError(f"In ASP this passes the limit of {MOST_CLAUSES} constraints.")
                return left + right if conjoined else [a + b for a in left for b in right]
