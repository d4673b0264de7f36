"""Read one English sentence as a categorical proposition."""

import re
from collections.abc import Callable
from typing import NamedTuple

from darapti.logic.english import clauses, words
from darapti.logic.english.clauses import COPULA, Clause, Number
from darapti.logic.nouns import ends_in_another_noun
from darapti.logic.propositions import Proposition

_FRAME = re.compile(
    r"(?:it is (?:also )?(?:the case|true|a fact|known|certain)|it must be (?:the case|true)"
    r"|we (?:also )?know|(?P<denies>it is (?:also )?(?:not the case|not true|false))) that "
    r"|(?:furthermore|moreover|additionally|in addition|also|however|but|yet|in fact),? ",
    re.I,
)
_PARAPHRASES = {
    r"^(not )?everything ": r"\1every thing ",
    r"^anything (?=that |which )": "every thing ",
    r"^whatever (?=is )": "every thing that ",
    r"^(no|some)thing ": r"\1 thing ",
    r"^(there (?:is|exists) (?:no|some))thing ": r"\1 thing ",
    r"^if (?:some|any)thing (.+?),? (?:then |(?<=, ))it ": r"every thing that \1 ",
    r"^each and every ": "every ",
    # "Every single parent" may speak of single parents.
    r"^((?:not )?every) single (?!(?:parent|mother|father|(?:wo)?man|adult|bed|room)\b)": r"\1 ",
    r"^not (?:a single|one) ": "no ",
    r"^there (is|are)(?: not|n['’]t) (?:a single|one|any) ": r"there \1 no ",
    r"^(?:at least some|a portion(?= of )) ": "some ",
    r"^(?!not |no |some |all |every )(.+) do(?: not|n['’]t) exist$": r"there are no \1",
    r"^(?:(no|some) )?(?!not |all |every )(.+) exist$": r"there are \1 \2",
}
_QUANTIFIER = re.compile(
    r"(?:(?P<A>all|any|(?:every|each)(?: one(?= of ))?)|(?P<E>no|none(?= of ))"
    r"|(?P<I>some|(?:a )?certain|(?:at least )?one)|(?P<O>not all|not every(?: one(?= of ))?))"
    r"(?P<of> of)?(?: the)? ",
    re.I,
)
_THERE = re.compile(
    r"there (?:(?P<M>may be)|(?:are|exist)(?: (?:(?P<no>no)|some))?"
    r"|(?P<one>is|exists) (?:(?P<none>no)|a certain|an?|some|(?:at least )?one)) (?P<term>.+)",
    re.I,
)
_RELATIVE = re.compile(r" (?:that|which|who)(?= )", re.I)
_NAME = re.compile(r"(?:[^\W\d][\w.-]*)(?: [A-Z][\w.-]*){0,3}(?= )")
# Words that would make a sentence say something other than its quantifier and verb do.
_NEVER_FIRST = frozenset().union(
    *(words.QUANTIFIERS, words.PRONOUNS - {"this", "my", "our", "your"}, words.HEDGES),
    ["not", "and", "or", "nor"],
)
_NEVER_LAST = frozenset().union(
    *(words.HEDGES, words.NEGATIONS, words.CONNECTIVES, words.listed("do does can don't to"))
)
_NEVER_INSIDE = words.SUBORDINATORS | words.MODALS | {"exist", "exists", "existing", "existent"}


class Sentence(NamedTuple):
    proposition: Proposition
    nouns: tuple[str, ...]
    """The terms that the grammar shows to be no adjectives."""
    singulars: tuple[str, ...]


def read_sentence(text: str, is_known: Callable[[str], bool]) -> Sentence | None:
    """`is_known` tells whether the rest of the argument has a term."""
    denied = False
    while frame := _FRAME.match(text):
        denied, text = denied != bool(frame["denies"]), text[frame.end() :]
    # "It is false that any owl is shy" denies more than "All owls are shy".
    if denied and re.match(r"(?i)any|(?:a )?certain |one |if ", text):
        return None
    for wording, plainer in _PARAPHRASES.items():
        text = re.sub(wording, plainer, text, flags=re.I)
    text = " ".join(text.split())
    # "All X are Y" and its like take any phrase as a term, even one with "or" or "is" in it.
    plain = bool(re.match(r"(?i)there are |(?:all|no|some) .*(?<! that)(?<! which) are", text))
    if there := _THERE.fullmatch(text):
        sentence = _existential(there, is_known)
    elif start := _QUANTIFIER.match(text):
        sentence = _quantified(start, text[start.end() :], plain, is_known)
    else:
        sentence = _singular(text, is_known)
    if not sentence or not all(_is_term(term, plain) for term in sentence.proposition.terms):
        return None
    if not denied:
        return sentence
    stated = sentence.proposition
    return None if stated.kind == "M" else sentence._replace(proposition=stated.contradictory)


def _is_term(term: str, plain: bool) -> bool:
    if len(term) == 1:
        return term.isalnum()
    tokens = term.lower().split(" ")
    if not term or tokens[0] in _NEVER_FIRST or re.match(r"(?i)the (?!.*['’])|at \w+st ", term):
        return False
    if len(tokens) > 1 and tokens[-1] in _NEVER_LAST:
        return False
    if re.search(r"[,:] (?:all|no|some|which|who) |[?!]|[^\w.)\"”'’+%]$", term, re.I):
        return False
    # A capital shows a name, as in "May" or "Will".
    inside = {token for token in term.split(" ") if not token.istitle()}
    banned = _NEVER_INSIDE if plain else _NEVER_INSIDE | {"or", "either", "neither", "nor"}
    return banned.isdisjoint(map(str.lower, inside))


def _existential(there: re.Match[str], is_known: Callable[[str], bool]) -> Sentence | None:
    """Read "There are X that are Y" as "Some X are Y", unless "X that are Y" is itself a term."""
    term, singular = there["term"], bool(there["one"])
    kind = "M" if there["M"] else "N" if there["no"] or there["none"] else "X"
    if COPULA.search(term):
        return None
    if kind != "M" and not is_known(term) and (some := _opened(term, singular)):
        stated = some.proposition
        return some._replace(proposition=stated if kind == "X" else stated.contradictory)
    return Sentence(Proposition(kind, term), (term,), (term,) if singular else ())


def _opened(term: str, singular: bool) -> Sentence | None:
    *pieces, rest = _RELATIVE.split(term)
    # In "things that are X that are Y", the first clause belongs to the subject.
    is_things = bool(re.match("(?i)things? (?:that|which) ", term))
    if len(pieces) != 1 + is_things or ends_in_another_noun(pieces[-1]):
        return None
    clause = clauses.with_copula(f"_{rest}", plain=False)
    clause = clause or clauses.of_verb("_", rest.strip(), singular=singular)
    if not clause or clause.subject != "_" or not _is_term(clause.predicate, plain=False):
        return None
    return _sentence("O" if clause.negated else "I", clause._replace(subject=" that".join(pieces)))


def _quantified(
    start: re.Match[str], rest: str, plain: bool, is_known: Callable[[str], bool]
) -> Sentence | None:
    kind = next(kind for kind in "AEIO" if start[kind])
    quantifier = start[kind].lower()
    number: Number = "either"
    if quantifier.endswith(("every", "each", "one")) and quantifier != "none":
        number = "singular"
    elif quantifier.endswith("all"):
        number = "plural"
    if COPULA.search(rest):
        clause = clauses.with_copula(rest, plain=plain)
    else:
        clause = clauses.with_verb(rest, number, is_known)
    # "All A are not B" has two readings, and "No A are not B" is as often a slip as it is meant.
    if not clause or (clause.negated and kind != "I"):
        return None
    # "One hundred dogs are ..." is not about a "hundred dog".
    if quantifier.endswith("one") and number == "singular" and not clause.singular:
        return None
    return _sentence("O" if clause.negated else kind, clause, partitive=bool(start["of"]))


def _singular(text: str, is_known: Callable[[str], bool]) -> Sentence | None:
    """Of one individual: "Socrates is a man"."""
    if not (name := _NAME.match(text)):
        return None
    if name[0].lower().partition(" ")[0] in words.FUNCTION_WORDS - words.MODALS:
        return None
    rest = text[name.end() + 1 :]
    verb = rest.partition(" ")[0].lower()
    clause = None
    if COPULA.search(text):
        clause = clauses.with_copula(text, plain=False)
    elif verb.startswith(("can", "doesn")):
        # "Owls can fly" is about no individual, and "Socrates can fly" looks the same.
        if verb.startswith("doesn") or not words.is_plural(name[0]):
            clause = clauses.of_verb(name[0], rest, singular=True)
    elif words.ends_in_s(verb):
        clause = clauses.of_verb(name[0], rest, singular=True)
        if clause and " " in rest and not words.is_verb(verb) and not is_known(clause.predicate):
            return None
    if not clause or not clause.singular or clause.subject != name[0]:
        return None
    nouns = (clause.predicate,) if clause.is_noun else ()
    stated = Proposition("is not" if clause.negated else "is", name[0], clause.predicate)
    return Sentence(stated, nouns, (clause.predicate,))


def _sentence(kind: str, clause: Clause, *, partitive: bool = False) -> Sentence:
    subject, predicate = clause.subject, clause.predicate
    nouns = (subject, predicate) if clause.is_noun else (subject,)
    singulars = (predicate,) if partitive else (predicate, subject)
    stated = Proposition(kind, subject, predicate)
    return Sentence(stated, nouns, singulars if clause.singular else ())
