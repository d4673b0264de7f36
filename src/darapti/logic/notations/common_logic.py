"""CLIF and CGIF as ISO/IEC 24707 (Common Logic) defines them, written and read back.

Neither has "exclusive or", which is written as a negated equivalence. So that the two stay apart,
an equivalence that really was negated is wrapped in a conjunction of one.
"""

import re
from functools import lru_cache, reduce
from typing import Any

from darapti.logic.parsing import Parsed
from darapti.logic.syntax import EQUALS, Atom, Binary, Formula, Not, Quantified, depth
from darapti.logic.tokens import FormulaError, require_depth, require_length

CLIF_GRAMMAR = """\
<sentence> ::= "(" <term> <terms> ")" | "(" <term> ")" | "(" "=" <term> <term> ")" | "(" "not" \
<sentence> ")" | "(" <connective> <sentences> ")" | "(" <quantifier> "(" <term> ")" <sentence> ")"
<sentences> ::= <sentence> | <sentence> <sentences>
<connective> ::= "and" | "or" | "if" | "iff"
<quantifier> ::= "forall" | "exists"
<terms> ::= <term> | <term> <terms>
<term> ::= <name> | <string>"""
CGIF_GRAMMAR = """\
<graph> ::= <node> | <node> <graph>
<node> ::= <relation> | "[:" <arc> <arc> "]" | "~[" <graph> "]" | "[" <graph> "]" | "[" \
<quantifier> <graph> "]" | <boolean>
<quantifier> ::= "[@every" "*" <term> "]" | "[" "*" <term> "]"
<boolean> ::= "[If:" <graph> "[Then:" <graph> "]" "]" | "[Either:" "[Or:" <graph> "]" "[Or:" \
<graph> "]" "]" | "[Equiv:" "[Iff:" <graph> "]" "[Iff:" <graph> "]" "]"
<relation> ::= "(" <term> ")" | "(" <term> <arcs> ")"
<arcs> ::= <arc> | <arc> <arcs>
<arc> ::= <term> | "?" <term>
<term> ::= <name> | <string>"""

_CLIF_WORDS = {"and": "and", "or": "or", "implies": "if", "iff": "iff"}
_CGIF_FORMS = {
    "or": "[Either: [Or: {}] [Or: {}]]",
    "implies": "[If: {} [Then: {}]]",
    "iff": "[Equiv: [Iff: {}] [Iff: {}]]",
    "xor": "~[[Equiv: [Iff: {}] [Iff: {}]]]",
}
_RESERVED = {*_CLIF_WORDS.values(), "not", "forall", "exists"}
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)+"|\w[^\s()\[\]":]*|\S')


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and name not in _RESERVED:
        return name
    return '"' + re.sub(r'(["\\])', r"\\\1", name) + '"'


def _is(connective: str, formula: Formula) -> bool:
    return isinstance(formula, Binary) and formula.connective == connective


def write_clif(formula: Formula) -> str:
    match formula:
        case Atom(predicate, arguments):
            head = EQUALS if predicate == EQUALS else _name(predicate)
            return f"({' '.join([head, *map(_name, arguments)])})"
        case Not(body):
            return ("(not (and {}))" if _is("iff", body) else "(not {})").format(write_clif(body))
        case Quantified(quantifier, variable, body):
            return f"({quantifier} ({_name(variable)}) {write_clif(body)})"
        case Binary("xor", left, right):
            return f"(not {write_clif(Binary('iff', left, right))})"
        case Binary(connective, left, right):
            return f"({_CLIF_WORDS[connective]} {write_clif(left)} {write_clif(right)})"


def write_cgif(formula: Formula, bound: frozenset[str] = frozenset()) -> str:
    def enclosed(part: Formula, when: str) -> str:
        return ("[{}]" if _is(when, part) else "{}").format(write_cgif(part, bound))

    match formula:
        case Atom(predicate, arguments):
            arcs = "".join(f" {'?' * (name in bound)}{_name(name)}" for name in arguments)
            return f"[:{arcs}]" if predicate == EQUALS else f"({_name(predicate)}{arcs})"
        case Not(body):
            return f"~[{enclosed(body, 'iff')}]"
        case Quantified(quantifier, variable, body):
            concept = f"[{'@every ' * (quantifier == 'forall')}*{_name(variable)}]"
            return f"[{concept} {write_cgif(body, bound | {variable})}]"
        case Binary("and", left, right):
            return f"{write_cgif(left, bound)} {enclosed(right, 'and')}"
        case Binary(connective, left, right):
            return _CGIF_FORMS[connective].format(write_cgif(left, bound), write_cgif(right, bound))


class _Group(list[Any]):
    """What a pair of brackets holds, after the opening one: tokens and other groups."""

    position = 1

    def error(self, language: str) -> FormulaError:
        return FormulaError(f"this is not {language} of a kind that darapti reads.", self.position)


def _groups(text: str) -> _Group:
    require_length(text)
    stack = [_Group()]
    for token in _TOKEN.finditer(text):
        position = token.start() + 1
        if token[0] in ("(", "["):
            require_depth(len(stack) // 3, position)
            group = _Group([token[0]])
            group.position = position
            stack[-1].append(group)
            stack.append(group)
        elif token[0] not in (")", "]"):
            stack[-1].append(token[0])
        elif len(stack) == 1 or stack.pop()[0] + token[0] not in ("()", "[]"):
            raise FormulaError(f"{token[0]!r} closes nothing.", position)
    if len(stack) > 1:
        raise FormulaError("this bracket is never closed.", stack[-1].position)
    return stack[0]


def _names(tokens: list[Any], error: FormulaError) -> tuple[str, ...]:
    if not all(isinstance(token, str) and re.match(r'\w|".', token) for token in tokens):
        raise error
    return tuple(re.sub(r"\\(.)", r"\1", t[1:-1]) if t[0] == '"' else t for t in tokens)


def _joined(connective: Any, formulas: list[Formula]) -> Formula:
    return reduce(lambda left, right: Binary(connective, left, right), formulas)


def _checked(formula: Formula) -> Parsed:
    require_depth(depth(formula), 1)
    return Parsed(formula)


def read_clif(text: str) -> Parsed:
    top = _groups(text)
    if len(top) != 1:
        raise top.error("one CLIF sentence")
    return _checked(_sentence(top[0], top))


def _sentence(group: Any, parent: _Group) -> Formula:
    error = (group if isinstance(group, _Group) else parent).error("CLIF")
    match group:
        case ["(", "not", ["(", "iff", left, right]]:
            return Binary("xor", _sentence(left, group), _sentence(right, group))
        case ["(", "not", body]:
            return Not(_sentence(body, group))
        case ["(", "forall" | "exists" as quantifier, ["(", *variables], body]:
            formula = _sentence(body, group)
            for variable in reversed(_names(variables, error)):
                formula = Quantified(quantifier, variable, formula)
            return formula
        case ["(", "if" | "iff" as word, left, right]:
            sides = [_sentence(left, group), _sentence(right, group)]
            return _joined("implies" if word == "if" else word, sides)
        case ["(", "and" | "or" as word, *sentences] if sentences:
            return _joined(word, [_sentence(sentence, group) for sentence in sentences])
        case ["(", "=", left, right]:
            return Atom(EQUALS, _names([left, right], error))
        case ["(", str(head), *rest] if head not in _RESERVED:
            return _atom(_names([head, *rest], error), error)
    raise error


def _atom(names: tuple[str, ...], error: FormulaError) -> Atom:
    if not names or names[0] == EQUALS:
        raise error
    return Atom(names[0], names[1:])


def read_cgif(text: str) -> Parsed:
    top = _groups(text)
    parsed = _checked(_graph(top, top))
    marks = (_TOKEN.findall(graph).count("?") for graph in (text, write_cgif(parsed.formula)))
    if len(set(marks)) > 1:
        raise FormulaError("a ? must mark each use of a variable, within its scope.", 1)
    return parsed


def _graph(nodes: list[Any], parent: _Group) -> Formula:
    """Quantifiers come first, and reach over the rest."""
    error = parent.error("CGIF")
    quantifiers: list[tuple[Any, str]] = []
    for node in nodes:
        match node:
            case ["[", "*", name] | ["[", "@", "every", "*", name]:
                (variable,) = _names([name], error)
                quantifiers.insert(0, ("exists" if len(node) == 3 else "forall", variable))
            case _:
                break
    conjuncts = []
    rest = iter(nodes[len(quantifiers) :])
    for node in rest:
        negated = node == "~"
        if not isinstance(group := next(rest, None) if negated else node, _Group):
            raise error
        conjuncts.append(_node(group, negated))
    if not conjuncts:
        raise error
    formula = _joined("and", conjuncts)
    # In one context, the universal quantifiers take in the existential ones.
    for quantifier, variable in sorted(quantifiers, key=lambda q: q[0] == "forall"):
        formula = Quantified(quantifier, variable, formula)
    return formula


def _node(group: _Group, negated: bool) -> Formula:
    error = group.error("CGIF")
    formula: Formula
    match group:
        case ["[", ["[", "Equiv", ":", ["[", "Iff", ":", *p], ["[", "Iff", ":", *q]]] if negated:
            return Binary("xor", _graph(p, group), _graph(q, group))
        case ["[", "Equiv", ":", ["[", "Iff", ":", *p], ["[", "Iff", ":", *q]]:
            formula = Binary("iff", _graph(p, group), _graph(q, group))
        case ["[", "Either", ":", ["[", "Or", ":", *p], ["[", "Or", ":", *q]]:
            formula = Binary("or", _graph(p, group), _graph(q, group))
        # A concept declared right inside "If" would reach into "Then", which the tree cannot hold.
        case ["[", "If", ":", ["[", "*" | "@", *_], *_]:
            raise error
        case ["[", "If", ":", *p, ["[", "Then", ":", *q]]:
            formula = Binary("implies", _graph(p, group), _graph(q, group))
        case ["[", ":", *arcs] if len(names := [arc for arc in arcs if arc != "?"]) == 2:
            formula = Atom(EQUALS, _names(names, error))
        case ["(", *arcs]:
            formula = _atom(_names([arc for arc in arcs if arc != "?"], error), error)
        case _:
            formula = _graph(group[1:], group)
    return Not(formula) if negated else formula
