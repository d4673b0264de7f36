"""Find where a clause's subject ends, and what the clause says of it."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from darapti.logic.english import words
from darapti.logic.english.words import FUNCTION_WORDS

Number = Literal["singular", "plural", "either"]

_NOT_RELATIVE = "(?<! that)(?<! which)(?<! who)"
_NOT = r"( not|n['’]t)"
_ARE, COPULA = (re.compile(rf"{_NOT_RELATIVE} ({v}){_NOT}? ", re.I) for v in ("are", "is|are"))
_AUXILIARY = re.compile(
    rf"{_NOT_RELATIVE}(?<!not)(?<!n['’]t)(?<! can) "
    r"(?=(?:has|have|do|does|can|cannot|do(?:es)?n['’]t)\b)",
    re.I,
)
_NEGATED = re.compile(rf"(?:do(?:es)?{_NOT}|(?P<can>cannot|can['’]t)) (?P<rest>.+)", re.I)
# These reach out of a verb's phrase, so that it would not say one thing of each individual.
_NOT_AFTER_A_VERB = frozenset().union(
    *(words.CONNECTIVES, words.NEGATIONS, words.HEDGES, words.SUBORDINATORS, words.MODALS),
    *(words.PRONOUNS, words.RELATIVES, words.listed("is are together same different alike")),
    words.listed("all every each any some none most many few several other others another"),
)


class Clause(NamedTuple):
    subject: str
    predicate: str
    """A term. For a verb it is "things that fly"."""
    negated: bool
    singular: bool
    is_noun: bool = False
    """Whether the grammar shows that the predicate is no adjective."""


def with_copula(text: str, *, plain: bool) -> Clause | None:
    """A `plain` clause has "are", and its terms may hold "is"."""
    parts = (_ARE if plain else COPULA).split(text)
    if len(parts) != 4:
        return None
    subject, verb, negated, predicate = parts
    predicate = re.sub(r"(?i)^also ", "", predicate)
    singular, is_noun = verb.lower() == "is", False
    if singular:
        # Outside text in capitals, a capital "A" is a letter: "A rated".
        if article := re.match("AN? " if verb == "IS" else "an? ", predicate):
            predicate = predicate[article.end() :]
        is_noun = bool(article or re.search(r"['’]s? ", predicate))
    predicate = re.sub(r"(?i)^something (?=that |which )", "thing ", predicate)
    return Clause(subject, predicate, bool(negated), singular, is_noun)


def with_verb(text: str, number: Number, is_known: Callable[[str], bool]) -> Clause | None:
    """It is None unless the verb can be in one place alone.

    `is_known` tells whether the rest of the argument has a term.
    """
    if len(parts := _AUXILIARY.split(text)) == 2:
        return of_verb(*parts, singular=_is_singular(parts[1], number))
    tokens = text.split(" ")
    certain: list[Clause] = []
    likely: list[Clause] = []
    possible: list[Clause] = []
    for at in range(1, len(tokens) if len(parts) == 1 else 0):
        last, verb = tokens[at - 1].lower(), tokens[at].lower()
        singular = words.ends_in_s(verb)
        if number == ("plural" if singular else "singular") or not verb.isalpha():
            continue
        clause = of_verb(" ".join(tokens[:at]), " ".join(tokens[at:]), singular=singular)
        if not clause or (at > 1 and last in FUNCTION_WORDS):
            continue
        agrees = singular != words.is_plural(last)
        evidence = is_known(clause.subject) + is_known(clause.predicate) + words.is_verb(verb)
        if evidence + agrees >= 2:
            (certain if evidence >= 2 else likely).append(clause)
        elif agrees and ((len(tokens) == 2 and number != "either") or not singular):
            possible.append(clause)
    best = certain or likely or possible
    return best[0] if len(best) == 1 else None


def of_verb(subject: str, phrase: str, *, singular: bool) -> Clause | None:
    if negated := _NEGATED.fullmatch(phrase):
        phrase = f"can {negated['rest']}" if negated["can"] else negated["rest"]
    verb, *rest = phrase.split(" ")
    verb = verb.lower()
    unlikely = verb in FUNCTION_WORDS or re.search(r"\w{3}ing$|\w{3}ly$|\W", verb)
    if verb in ("do", "does") or (unlikely and not words.is_verb(verb)):
        return None
    if not _NOT_AFTER_A_VERB.isdisjoint(map(str.lower, rest)) or "," in phrase:
        return None
    predicate = " ".join(["things that", words.base_form(verb), *rest])
    return Clause(subject, predicate, bool(negated), singular)


def _is_singular(phrase: str, number: Number) -> bool:
    if phrase.lower().startswith("can"):
        return number == "singular"
    return phrase.lower().startswith(("has", "does"))
