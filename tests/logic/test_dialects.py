import re
from pathlib import Path
from random import Random

import pytest
from formulas import random_formula

from darapti import UserError, check
from darapti.arguments.problem import Problem
from darapti.logic.dialects import same_outcomes
from darapti.logic.notations import NOTATIONS
from darapti.logic.parsing import parse
from darapti.logic.prover import equivalent
from darapti.logic.syntax import Atom, Binary, Not, Quantified, free_names
from darapti.logic.tokens import FormulaError

ASCII = {"and": "&", "or": "|", "implies": "->", "iff": "<->"}
WORDS = {word: word for word in ASCII}
# How tightly each connective binds, and on which side it may repeat without brackets.
NLTK = {"and": (4, "left"), "or": (3, "left"), "implies": (2, "left"), "iff": (1, "left")}
PROVER9 = {"and": (4, "right"), "or": (3, "right"), "implies": (1, None), "iff": (1, None)}
DIALECTS = {
    "nltk": (NLTK, ASCII, "-", "{} {}."),
    "nltk spaced": (NLTK, ASCII, "!", "{} {}. "),
    "nltk words": (NLTK, WORDS, "not ", "{} {}."),
    "prover9": (PROVER9, ASCII, "-", "{} {} "),
}


def written(formula, dialect, least=0):
    """With only the brackets that the dialect needs."""
    binding, spelling, negation, quantifier = DIALECTS[dialect]
    match formula:
        case Atom(predicate, arguments):
            return f"{predicate}({','.join(arguments)})" if arguments else predicate
        case Not(body):
            return negation + written(body, dialect, 5)
        case Quantified(word, variable, body):
            return quantifier.format(word.removeprefix("for"), variable) + written(body, dialect, 5)
        case Binary("xor", left, right):
            return written(Not(Binary("iff", left, right)), dialect, least)
        case Binary(word, left, right):
            level, side = binding[word]
            left = written(left, dialect, level + (side != "left"))
            text = f"{left} {spelling[word]} {written(right, dialect, level + (side != 'right'))}"
            return f"({text})" if level < least else text


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_formula_of_nltk_or_prover9_keeps_its_meaning_or_is_refused(dialect):
    draw, read = Random(0), 0
    for _ in range(150):
        formula = random_formula(draw, 4)
        text = written(formula, dialect)
        try:
            parsed = parse(text)
        except FormulaError as error:
            assert re.search("chain of arrows|scope", str(error)), text
            continue
        read += 1
        assert parsed.formula == formula or equivalent(parsed.formula, formula), text
    assert read >= 100


@pytest.mark.parametrize("name", NOTATIONS)
def test_an_argument_in_any_notation_keeps_its_outcome_or_is_refused(name):
    draw, read = Random(1), 0
    for _ in range(100):
        formulas = [random_formula(draw, 2) for _ in range(3)]
        try:
            found = Problem.of("\n".join(map(NOTATIONS[name].write, formulas))).formulas
        except UserError:
            continue
        read += 1
        assert same_outcomes(found, formulas), found
    assert read >= {"FOL": 100, "CLIF": 90}.get(name, 0)


def test_a_bracket_lost_or_gained_keeps_the_meaning_or_is_refused():
    draw, read = Random(2), 0
    for _ in range(150):
        formula = random_formula(draw, 3)
        text = NOTATIONS["FOL"].write(formula)
        if not (brackets := [at for at, character in enumerate(text) if character == ")"]):
            continue
        at = draw.choice(brackets)
        text = text[:at] + draw.choice(["", "))"]) + text[at + 1 :]
        try:
            parsed = parse(text)
        except FormulaError:
            continue
        read += 1
        assert free_names(parsed.formula) <= {"a", "b"} and equivalent(parsed.formula, formula), (
            text
        )
    assert 20 < read < 140


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ("exists x. (Owl(x) & Shy(x)); Shy(pip)", "Unknown"),
        ("all x. Shy(x); Shy(pip)", "True"),
        ("all x y.(Likes(x,y) -> Knows(y,x)); Likes(a,b); -Knows(b,a)", "False"),
        ("exists x.Owl(x) -> Rain; Owl(pip); Rain", "True"),
        ("all x (man(x) -> mortal(x)). man(plato). mortal(plato).", "True"),
        ("-man(x) | mortal(x). man(plato). mortal(plato).", "True"),
        ("all x (god(x) -> old(x)); god(zeus); old(zeus)", "True"),
        ("p & q; p", "True"),
        ("p <- q; q; p", "True"),
    ],
)
def test_nltk_and_prover9_are_read(text, outcome):
    assert check(text).outcomes["modern"] == outcome


def test_an_input_file_of_prover9():
    Path("owls.in").write_text(
        "formulas(goals).\n shy(pip).\nend_of_list.\n% Owls. All of them.\n"
        "formulas(assumptions).\n owl(u) ->\n shy(u) # label(rule).\n owl(pip).\nend_of_list.\n"
    )
    assert [row["modern"] for row in check("owls.in").rows] == ["True"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("∀x(Ox → Sx); Op; Sp", "predicate of x"),
        ("Op; ∃x O(x)", "O of p"),
        ("∀x A(x) → B(x); B(a)", "scope of x"),
        ("∀x. A(x) → B(a); B(a)", "scope of x"),
        ("all x. A(x) -> B(x); B(a)", "scope of x"),
        ("∀x, A(x); A(a)", "cannot be a predicate"),
        ("A(x) → B(x); B(a)", "no quantifier binds x"),
        ("A(a) ∨ B(a)) ∧ C(a); C(a)", "closes nothing"),
        ("¬(A(a) ∨ B(a); B(a)", "never closed"),
        ("p -> q -> r; r", "chain of arrows"),
        ("P → Q, P ⊢ Q", "comma"),
        ("owl(a) ^ shy(a); shy(a)", "∧ or ⊕"),
        ("Likes(ann bob); Likes(ann, bob)", "expected ','"),
        ("notowl(a); owl(a)", "negation of 'owl'"),
        ("all x (god(x) -> old(x)); god(zeus); old(pip)", "'zeus' for a variable"),
        ("p -> $F; -p", "more than a name"),
        ("Or(p, q); ¬p; q", "cannot be a predicate"),
        ("all x Even(x+x); Even(a)", "function"),
        ("-a = b; a != b", "negates a name"),
        ("p; p -> q |- q", "found '|-'"),
    ],
)
def test_what_has_two_readings_is_refused(text, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        check(text)


def test_a_variable_of_cgif_outside_its_scope_is_refused():
    with pytest.raises(FormulaError, match="scope"):
        NOTATIONS["ISO-CGIF"].read("[[*x] (Owl ?x)] (Shy ?x)")
