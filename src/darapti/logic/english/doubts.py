"""Whether an argument fails only because terms that may be related were read as unrelated.

What follows from unrelated terms follows from related ones too, so only `Unknown` is in doubt.
"""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import permutations

from darapti.errors import UserError
from darapti.logic.english import words
from darapti.logic.nouns import head_and_tail, plurals
from darapti.logic.propositions import LOGICS, Logic, Proposition, outcome

_EMPTY_WORDS = frozenset().union(
    *(words.ARTICLES, words.RELATIVES, words.PREPOSITIONS, words.CONNECTIVES, words.NEGATIONS),
    words.listed("is are has have do does can this also s thing things being beings"),
)
_EVERYTHING = re.compile(r"(?:thing|being|object|item|individual)s?|entit(?:y|ies)", re.I)
_OPPOSITE = re.compile(r"(?:un|non|in|im|il|ir|dis)(\w{3,})|(\w{3,})less")
_LETTER = re.compile(r"\w\d*")
_SYNONYMS = tuple(
    map(words.listed, ("person people human humans", "man men male males", "woman women female"))
)
_REMEDY = "If they are one class, spell them alike; if not, use letters for them, or formulas."


def assumptions(premises: Sequence[Proposition], conclusion: Proposition) -> list[str]:
    """What the outcome rests on that the words leave open. A graver doubt raises UserError."""
    logics = [logic for logic in LOGICS if outcome(premises, conclusion, logic) == "Unknown"]
    if not logics:
        return []
    propositions = [*premises, conclusion]
    uses = Counter(term for proposition in propositions for term in proposition.terms)
    _require_distinct_names({p.name for p in propositions if p.name}, list(uses))
    together = {frozenset(p.terms) for p in propositions}
    links = _links(list(uses), together)
    if links and _matter(links, premises, conclusion, logics):
        link = next((k for k in links if _matter([k], premises, conclusion, logics)), links[0])
        raise _refusal(link.subject, link.predicate)
    loose = [term for term, count in uses.items() if count == 1 and not _LETTER.fullmatch(term)]
    new = [term for term in loose if term in conclusion.terms]
    # A term that is used once may be another word for a second such term. That is likely if the
    # two share a word, or if one is a syllogism's fourth term and stands in its conclusion.
    pairs = []
    if len(loose) == 2 and frozenset(loose) not in together and _overlap(*loose):
        pairs = [(loose[0], loose[1])]
    elif len(premises) == 2 and len(uses) > 3:
        pairs = [(old, term) for old in loose if old not in new for term in new]
    merged = [link for pair in pairs for link in _equal(*pair)]
    if pairs and _matter([*links, *merged], premises, conclusion, logics):
        matter = (pair for pair in pairs if _matter(_equal(*pair), premises, conclusion, logics))
        raise _refusal(*next(matter, pairs[0]))
    if named := (loose if len(uses) > 3 else new):
        return [f"no other term means the same as {' or '.join(map(repr, named[:4]))}"]
    return []


def _refusal(first: str, second: str) -> UserError:
    return UserError(
        f"The outcome may depend on how {first[:80]!r} and {second[:80]!r} are related. {_REMEDY}"
    )


def _matter(
    links: Sequence[Proposition],
    premises: Sequence[Proposition],
    conclusion: Proposition,
    logics: Sequence[Logic],
) -> bool:
    return any(outcome([*premises, *links], conclusion, logic) != "Unknown" for logic in logics)


def _equal(first: str, second: str) -> list[Proposition]:
    return [Proposition("A", first, second), Proposition("A", second, first)]


def _require_distinct_names(names: set[str], terms: list[str]) -> None:
    for name in sorted(names):
        for other in (*sorted(names - {name}), *terms):
            if _within(_content(name), _content(other), roughly=other in names):
                raise _refusal(name, other)


def _links(terms: list[str], together: set[frozenset[str]]) -> list[Proposition]:
    """Inclusions that say at least as much as the terms' words may.

    Two terms that one sentence sets side by side are meant to differ, though the longer may lie
    within the shorter. Any others may be one class.
    """
    links = []
    for short, long in permutations(terms, 2):
        if _EVERYTHING.fullmatch(short):
            if frozenset((short, long)) not in together or short.lower().startswith("thing"):
                links.append(Proposition("A", long, short))
            continue
        inner, outer = _content(short), _content(long)
        meant_to_differ = frozenset((short, long)) in together
        if _within(inner, _opposites(long), roughly=False) or (
            _is_compound(long) and _overlap(short, long)
        ):
            raise _refusal(long, short)
        if _within(inner, outer, roughly=not meant_to_differ) or "".join(inner) == "".join(outer):
            if _is_object(short, long):
                raise _refusal(long, short)
            links += [Proposition("A", long, short)] if meant_to_differ else _equal(long, short)
    return links


def _is_compound(term: str) -> bool:
    return not (words.CONNECTIVES | words.NEGATIONS).isdisjoint(re.findall(r"\w+", term.lower()))


def _is_object(short: str, long: str) -> bool:
    """As "mice" is in "things that eat mice": no inclusion says what that implies."""
    if short.startswith("things that ") or len(_content(short)) == len(_content(long)):
        return False
    return _within(_content(short), _content(head_and_tail(long)[1]), roughly=False)


@lru_cache(maxsize=4096)
def _content(term: str) -> tuple[str, ...]:
    """The words that carry its meaning. A capital "A" is a letter, and "Bs" are B."""
    tokens = re.findall(r"\w+", re.sub(r"\b([A-Z])s\b", r"\1", term))
    kept = [token for token in tokens if token == "A" or token.lower() not in _EMPTY_WORDS]
    return tuple(token.casefold() for token in kept or tokens)


@lru_cache(maxsize=4096)
def _opposites(term: str) -> tuple[str, ...]:
    """Its words with "mortal" for "immortal" and "wing" for "wingless", if it has such a one."""
    bare = tuple(_OPPOSITE.sub(r"\1\2", w) if _OPPOSITE.fullmatch(w) else w for w in _content(term))
    return tuple(word for word in bare if word not in _content(term))


def _within(inner: Sequence[str], outer: Sequence[str], *, roughly: bool) -> bool:
    return bool(inner) and all(any(_akin(a, b, roughly) for b in outer) for a in inner)


def _overlap(first: str, second: str) -> bool:
    return any(_akin(a, b, True) for a in _content(first) for b in _content(second))


def _akin(first: str, second: str, roughly: bool) -> bool:
    """Forms of one word; or `roughly`, a word derived from another or mistyped."""
    if first == second or (roughly and any(first in s and second in s for s in _SYNONYMS)):
        return True
    if first[0] != second[0] or not (first + second).isalpha():
        return False
    short, long = sorted((_stem(first), _stem(second)), key=len)
    if short == long or first in plurals(second) or second in plurals(first):
        return True
    if not roughly or len(short) < 4:
        return False
    return long.startswith(short) or SequenceMatcher(None, short, long).ratio() >= 0.8


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(?:ings?|ed|ers?|es|s|e)$|(?<=\w{2})s$", "", word)
    return re.sub(r"(?<=\w\w)(\w)\1$", r"\1", re.sub("y$", "i", stem))
