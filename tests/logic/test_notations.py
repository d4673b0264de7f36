import re
from random import Random

import clingo
import lark
import pytest
from formulas import ODD, PLAIN, mutated, random_formula

from darapti import UserError
from darapti.logic.notations import NOTATIONS, notation_name
from darapti.logic.parsing import parse
from darapti.logic.prover import prove
from darapti.logic.syntax import DEEPEST, Not
from darapti.logic.tokens import LONGEST, FormulaError

READABLE = [name for name, notation in NOTATIONS.items() if notation.read]


def written(text, name="FOL"):
    return NOTATIONS[name].write(parse(text).formula)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("FOL", "∀x (Has(x, flu) → Has(x, influenza))"),
        ("CLIF", "forall x (has(x, flu) implies has(x, influenza))"),
        ("CLINGO", "forall (has(x, flu) -: has(x, influenza))"),
        ("CGIF", "[@every *x [(has[(?x flu)] has[(?x influenza)])]]"),
        ("MINIFOL2", "all:x (has(x, flu) :- has(x, influenza))"),
        ("TFLPLUS", "-(+H0-+H0)"),
    ],
)
def test_table_2_of_the_paper(name, expected):
    assert written("∀x (Has(x, flu) → Has(x, influenza))", name).split() == expected.split()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("MINIFOL", "some:x (owl(x) & ~tame(x)) | red(kite)"),
        ("MINIFOL2", "x (owl(x) & ~tame(x)) | red(kite)"),
        ("MINIFOL3", "some:x (owl(x) & nottame(x)) | red(kite)"),
        ("MINIFOL4", "some:x (owl(x) , ~tame(x)) | red(kite)"),
        ("TFLPLUS", "+(+O1+-+T1)-+R1(+k1)"),
        ("ISO-CLIF", "(or (exists (x) (and (Owl x) (not (Tame x)))) (Red kite))"),
        ("ISO-CGIF", "[Either: [Or: [[*x] (Owl ?x) ~[(Tame ?x)]]] [Or: (Red kite)]]"),
    ],
)
def test_the_other_notations(name, expected):
    assert written("∃x (Owl(x) ∧ ¬Tame(x)) ∨ Red(kite)", name) == expected


@pytest.mark.parametrize("name", NOTATIONS)
def test_a_notation_is_marked_if_it_loses_meaning(name):
    texts = {written(text, name) for text in ("Polish(ann)", "POLISH(ann)")}
    assert (len(texts) == 1) == bool(NOTATIONS[name].loses)


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize("names", [PLAIN, ODD], ids=["plain", "odd"])
def test_a_faithful_notation_reads_back_to_the_same_tree(name, names):
    draw, notation = Random(0), NOTATIONS[name]
    for _ in range(500):
        formula = random_formula(draw, draw.randint(0, 6), names)
        parsed = notation.read(notation.write(formula))
        assert (parsed.formula, parsed.repairs) == (formula, ())


def earley(grammar):
    rules = re.sub(r"<(\w+)>", lambda name: name[1], grammar).replace(" ::=", ":")
    given = 'name: /\\w[\\w.\'+-]*/\ninitial: /\\w/\nstring: /"[^"]*"/\n%ignore " "'
    return lark.Lark(f"{rules}\n{given}", start=rules.partition(":")[0], lexer="dynamic_complete")


@pytest.mark.parametrize("name", NOTATIONS)
def test_the_output_obeys_the_grammar(name):
    draw, notation, parser = Random(1), NOTATIONS[name], earley(NOTATIONS[name].grammar)
    obeyed = 0
    for i in range(30):
        try:
            text = notation.write(random_formula(draw, 3 - (name == "ASP"), (PLAIN, ODD)[i % 2]))
        except UserError:
            continue
        obeyed += bool(parser.parse(text))
        with pytest.raises(lark.LarkError):
            parser.parse(text + ")")
    assert obeyed >= 15


def test_clingo_runs_asp_and_agrees_with_the_prover():
    def satisfiable(*formulas):
        control = clingo.Control(logger=lambda code, message: pytest.fail(message))
        control.add("base", [], "\n".join(map(NOTATIONS["ASP"].write, formulas)))
        control.ground([("base", [])])
        return control.solve().satisfiable

    draw, seen = Random(2), []
    outcomes = {(1, 0): "True", (0, 1): "False", (1, 1): "Unknown", (0, 0): "Inconsistent"}
    odd = ODD | {"predicates": ODD["predicates"][:-1]}
    for i in range(300):
        *premises, conclusion = (random_formula(draw, 2, (PLAIN, odd)[i % 2]) for _ in range(5))
        try:
            found = tuple(satisfiable(*premises, case) for case in (conclusion, Not(conclusion)))
        except UserError:
            continue
        seen.append(outcomes[found])
        assert seen[-1] == prove(premises, conclusion, "modern")
    assert min(map(seen.count, outcomes.values())) >= 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("∀x ∃y Likes(x, y)", "∃ lies inside"),
        ("a=b", "two names"),
        (" ⊕ ".join("ABCDEFGHIJKL"), "limit"),
    ],
)
def test_asp_refuses_what_it_cannot_say(text, cause):
    with pytest.raises(UserError, match=cause):
        written(text, "ASP")


@pytest.mark.parametrize(
    ("text", "expected", "repair"),
    [
        ("∀x (A(x) → (B(x) ⊕ C(x))", "∀x (A(x) → (B(x) ⊕ C(x)))", "balanced the brackets"),
        ("A(a) ∨ B(a))", "A(a) ∨ B(a)", "balanced the brackets"),
        ("∀x A(x) ∧ B(x)", "∀x (A(x) ∧ B(x))", "widened the scope of x"),
        ("A(a) ^ B(a)", "A(a) ∧ B(a)", "read '^' as ∧"),
        ("A(a), B(a)", "A(a) ∧ B(a)", "read ',' as ∧"),
        ("A(a) ⟷ B(a)", "A(a) ↔ B(a)", "read '⟷' as ↔"),
        ("a->b", "a → b", "read '->' as →"),
        ("not A(a)", "¬A(a)", "read 'not' as ¬"),
        ("a <- b", "b → a", "read '<-' as ←"),
        ("A(a).", "A(a)", "dropped the full stop"),
        ("∃x∃yLikes(x,y) ∧ a≠b", "∃x ∃y (Likes(x, y)) ∧ ¬(a=b)", None),
        ("A → B → C ∧ ¬D ∨ E", "A → (B → (C ∧ ¬D) ∨ E)", None),
    ],
)
def test_each_repair_is_reported(text, expected, repair):
    assert (written(text), parse(text).repairs) == (expected, (repair,) if repair else ())


@pytest.mark.parametrize(
    ("text", "position"), [("", 1), ("A(a) ∧", 7), ("A(a) B(a)", 6), ("A(f(a))", 4), ("∃(A(x))", 2)]
)
def test_an_error_has_its_position(text, position):
    with pytest.raises(FormulaError, match=f"at character {position},"):
        parse(text)


@pytest.mark.parametrize("name", NOTATIONS)
def test_the_deepest_formula_is_written_and_read(name):
    for text in ("¬" * (DEEPEST - 1) + "A", " → ".join(["A"] * DEEPEST), "∀x " * 99 + "A(x)"):
        notation, formula = NOTATIONS[name], parse(text).formula
        text = notation.write(formula)
        assert notation.read(text).formula == formula if notation.read else text


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize(
    "unit", ["(", "¬", "~[", "(not ", "A ∧ ", "A → ", "∀x ", "(A) ", "a ", '"\\']
)
def test_input_past_a_limit_is_refused(name, unit):
    for count in (LONGEST // len(unit) - 1, LONGEST + 1):
        with pytest.raises(FormulaError):
            NOTATIONS[name].read(unit * count + "A")


@pytest.mark.parametrize("name", READABLE)
def test_any_text_gives_a_formula_or_a_clear_error(name):
    draw, notation, read = Random(3), NOTATIONS[name], 0
    for _ in range(3000):
        text = notation.write(random_formula(draw, 3, ODD))
        try:
            formula = notation.read(mutated(draw, text, '()[]¬∧∀=,.:"?*~ x\0\n')).formula
        except FormulaError as error:
            assert error.position >= 1
            continue
        read += 1
        assert notation.read(notation.write(formula)).formula == formula
    assert 50 < read < 2950


def test_names_of_notations():
    assert notation_name("nl + clif + tfl+") == "NL+CLIF+TFLPLUS"
    assert notation_name("minifol1") == "MINIFOL"
    with pytest.raises(UserError, match="Did you mean 'CLINGO'"):
        notation_name("clngo")
