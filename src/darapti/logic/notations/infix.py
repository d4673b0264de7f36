"""First-order logic, and the dialects of it in "Are you Talking Logic to Me?"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from darapti.logic.syntax import BINDING, EQUALS, Atom, Binary, Formula, Not, Quantified


@dataclass(frozen=True)
class Infix:
    symbols: Mapping[str, str]
    """Each connective's text. In a quantifier's, {} stands for the variable."""
    lower_case: bool = True
    brackets: tuple[str, str] = ("(", ")")
    comma: str = ", "
    variable_mark: str = ""
    outer: tuple[str, str] = ("", "")

    def spelling(self, **symbols: str) -> "Infix":
        return replace(self, symbols={**self.symbols, **symbols})

    def write(self, formula: Formula) -> str:
        return self._text(formula, {}).join(self.outer).strip()

    def _text(self, formula: Formula, bound: dict[str, str], bracketed: bool = False) -> str:
        """`bound` has the quantifier of each variable so far, the latest last."""
        if isinstance(formula, Atom):
            text = self._atom(formula, bound)
        elif isinstance(formula, Binary):
            word, left, right = formula.connective, formula.left, formula.right
            text = self._text(left, bound, _needs_brackets(left, word, chain=True))
            text += self.symbols[word]
            text += self._text(right, bound, _needs_brackets(right, word, chain=False))
        elif isinstance(formula, Not):
            text = self.symbols["not"] + self._text(formula.body, bound, _is_infix(formula.body))
        else:
            bound.pop(formula.variable, None)
            bound[formula.variable] = formula.quantifier
            text = self.symbols[formula.quantifier].format(self._cased(formula.variable))
            text += self._text(formula.body, bound, not isinstance(formula.body, Quantified))
        return text.join(self.brackets) if bracketed else text

    def _cased(self, name: str) -> str:
        return name.lower() if self.lower_case else name

    def _atom(self, atom: Atom, bound: Mapping[str, str]) -> str:
        names: Sequence[str] = atom.arguments
        if self.variable_mark:
            names = [self.variable_mark + name if name in bound else name for name in names]
        if atom.predicate == EQUALS:
            return EQUALS.join(map(self._cased, names))
        arguments = self.comma.join(names).join(self.brackets) if names else ""
        return self._cased(atom.predicate + arguments)

    @property
    def grammar(self) -> str:
        def terminals(*texts: str) -> str:
            return " ".join(f'"{text.strip()}"' for text in texts if text.strip())

        def quantifier(word: str) -> str:
            before, variable, _ = self.symbols[word].partition("{}")
            return f"{terminals(before)} {'<name>' * bool(variable)}".strip()

        opening, closing = map(terminals, self.brackets)
        connectives = dict.fromkeys(terminals(self.symbols[word]) for word in reversed(BINDING))
        joined = "<connective> " * any(connectives)
        rules = {
            "statement": [f"{terminals(self.outer[0])} <formula> {terminals(self.outer[1])}"],
            "formula": ["<unit>", f"<unit> {joined}<formula>"],
            "unit": [
                "<atom>",
                f"{terminals(self.symbols['not'])} <unit>",
                "<quantifier> <unit>",
                f"{opening} <formula> {closing}",
            ],
            "quantifier": list(filter(None, map(quantifier, ("forall", "exists")))),
            "connective": list(filter(None, connectives)),
            **self._atom_rules(opening, closing),
        }
        if not any(self.outer):
            del rules["statement"]
        lines = (f"<{name}> ::= {' | '.join(ways)}" for name, ways in rules.items() if ways)
        return "\n".join(" ".join(line.split()) for line in lines)

    def _atom_rules(self, opening: str, closing: str) -> dict[str, list[str]]:
        comma = '","' * ("," in self.comma)
        return {
            "atom": ["<name>", f"<name> {opening} <terms> {closing}", '<term> "=" <term>'],
            "terms": ["<term>", f"<term> {comma} <terms>"],
            "term": ["<name>", *[f'"{self.variable_mark}" <name>'] * bool(self.variable_mark)],
        }


class PlusMinus(Infix):
    """A term is its initial, and a digit for the last quantifier before it."""

    def _atom(self, atom: Atom, bound: Mapping[str, str]) -> str:
        digit = {"forall": 0, "exists": 1, None: 2}[[None, *bound.values()][-1]]
        name = atom.arguments[0] if atom.predicate == EQUALS else atom.predicate
        sole = len(atom.arguments) == 1 and atom.arguments[0] not in bound
        return f"+{name[0]}{digit}" + (f"(+{atom.arguments[0][0]}{digit})" if sole else "")

    def _atom_rules(self, opening: str, closing: str) -> dict[str, list[str]]:
        return {
            "atom": ["<term>", f"<term> {opening} <term> {closing}"],
            "term": ['"+" <initial> <digit>'],
            "digit": ['"0"', '"1"', '"2"'],
        }


def _is_infix(formula: Formula) -> bool:
    return isinstance(formula, Binary) or (
        isinstance(formula, Atom) and formula.predicate == EQUALS
    )


def _needs_brackets(operand: Formula, connective: str, *, chain: bool) -> bool:
    """They are left out only where every textbook agrees on the reading."""
    if not isinstance(operand, Binary):
        return False
    if connective in ("implies", "iff"):
        return operand.connective not in ("and", "or")
    return not (chain and operand.connective == connective != "xor")


def _symbols(*texts: str) -> dict[str, str]:
    words = ("forall", "exists", "not", "and", "or", "xor", "implies", "iff")
    return dict(zip(words, texts, strict=True))


FOL = Infix(_symbols("∀{} ", "∃{} ", "¬", " ∧ ", " ∨ ", " ⊕ ", " → ", " ↔ "), lower_case=False)
CLIF = Infix(
    _symbols("forall {} ", "exists {} ", "not ", " and ", " or ", " xor ", " implies ", " ↔ ")
)
CGIF = Infix(
    _symbols("@every *{} ", "*{} ", "~", *["  "] * 5),
    brackets=("[(", ")]"),
    comma="  ",
    variable_mark="?",
    outer=("[", "]"),
)
CLINGO = Infix(_symbols("forall ", "", "not", " , ", " | ", " ^ ", " -: ", " ↔ "))
MINIFOL = Infix(_symbols("all:{} ", "some:{} ", "~", " & ", " | ", " ^ ", " :- ", " ↔ "))
MINIFOL2 = MINIFOL.spelling(exists="{} ")
MINIFOL3 = MINIFOL.spelling(**{"not": "not"})
MINIFOL4 = MINIFOL.spelling(**{"and": " , "})
TFLPLUS = PlusMinus(_symbols("-", "+", "-", "+", "-", "-", "-", "-"))
