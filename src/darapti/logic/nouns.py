"""Decide which English noun phrases name the same class. In doubt, they do not."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

_PREPOSITION = "of|in|inside|on|at|for|from|to|with|without|by|near|under|over|about"
_AFTER_HEAD = re.compile(rf" (?:{_PREPOSITION}|that|which|who|whose|whom|where) ")
_RELATIVE_VERB = re.compile(r" (?:that|which|who) (is|are|has|have) ")
_OWNER = re.compile(r"(?:[Tt]he )?(.+?)(?:['’]s|(?<=s)['’])(?: (.+))?")
_MUTUAL = re.compile(r"^(friends|enemies|partners|colleagues|neighbou?rs) with ", re.IGNORECASE)
_ENDINGS = {
    "(s|x|z|ch|sh|o)": r"\1es",
    "([^aeiou])y": r"\1ies",
    "([^sxz])": r"\1s",
    "(cal|dwar|el|hal|hoo|lea|loa|scar|thie|wol)f": r"\1ves",
    "(kni|li|wi)fe": r"\1ves",
    "(cact|fung|nucle|radi|stimul|alumn)us": r"\1i",
    "(bacteri|dat|strat)um": r"\1a",
    "(criteri|phenomen|polyhedr)on": r"\1a",
    "(alg|formul|larv)a": r"\1ae",
    "sis": "ses",
    "man": "men",
    "child": "children",
    "person": "people",
    "foot": "feet",
    "tooth": "teeth",
    r"\bgoose": "geese",
    r"\b([ml])ouse": r"\1ice",
    r"\box": "oxen",
}
# These look like plurals, but mostly mean something that the word without the "s" does not.
_NOT_A_PLURAL = re.compile(
    r"news|goods|means|mars|species|peoples|customs|manners|morals|odds|remains|shorts|woods"
    r"|(?:econom|eth|phys|polit)ics|..?s"
)
# "Good" is not "a good", but "Italian" is "an Italian".
_ADJECTIVE_AND_NOUN = re.compile(r"\w\w[^\We]an$", re.IGNORECASE)


def spellings(
    terms: Iterable[str], nouns: Collection[str], singulars: Collection[str]
) -> dict[str, str]:
    """For each term, the one spelling of its class: the first plural, or else the first met.

    `nouns` are the terms that grammar shows to be no adjectives, and `singulars` those that it
    shows to be no plurals.
    """
    first: dict[str, tuple[str, str]] = {}
    keys = {term: first.setdefault(term.casefold(), head_and_tail(term)) for term in terms}
    possible_plurals = set(keys.values()) - {keys[term] for term in singulars}
    singulars_of = defaultdict(set)
    for term, (head, tail) in keys.items():
        if term in nouns or _ADJECTIVE_AND_NOUN.search(head):
            for plural in _plurals(head):
                if (plural, tail) in possible_plurals:
                    singulars_of[plural, tail].add((head, tail))
    # "Bases" beside both "base" and "basis" could belong to either.
    singular = {key: found.pop() for key, found in singulars_of.items() if len(found) == 1}
    classes = {}
    for term, key in keys.items():
        head, tail = singular.get(key, key)
        # Everything is a being, so "mortal beings" says no more than "mortal".
        head = re.sub(r" beings?$", "", head)
        classes[term] = f"{head}s" if _ADJECTIVE_AND_NOUN.search(head) else head, tail
    chosen: dict[tuple[str, str], str] = {}
    for term in sorted(keys, key=lambda term: keys[term] not in singular):
        chosen.setdefault(classes[term], term)
    return {term: chosen[classes[term]] for term in keys}


def ends_in_another_noun(term: str) -> bool:
    """Whether a clause after the term could describe a later noun: "owner of a dog that ..."."""
    _, *complements = _AFTER_HEAD.split(term)
    return bool(complements) and not _is_definite(complements[-1].removeprefix("the "))


def _is_definite(phrase: str) -> bool:
    """Whether it is one particular thing: "Ann" or "this club", but not "children"."""
    words = phrase.split(" ")
    return words[0] == "this" or all(word == "of" or word[:1].isupper() for word in words)


def head_and_tail(term: str) -> tuple[str, str]:
    """The words up to the head noun, which alone changes in the plural, and those after it."""
    if (owned := _OWNER.fullmatch(term)) and owned[2] and _is_definite(owned[1]):
        term = f"{owned[2]} of {owned[1]}"
    noun, of, owner = _MUTUAL.sub(r"\1 of ", term, count=1).partition(" of ")
    name = re.sub(r"^the |['’]s$|(?<=s)['’]$", "", owner)
    if of and _is_definite(name):
        term = f"{noun} of {name}"
    term = _RELATIVE_VERB.sub(
        lambda verb: " that have " if verb[1] in ("has", "have") else " that are ", term.casefold()
    )
    end = found.start() if (found := _AFTER_HEAD.search(term)) else len(term)
    return term[:end], term[end:]


def _plurals(head: str) -> set[str]:
    before, space, noun = head.rpartition(" ")
    forms = {re.sub(f"{ending}$", plural, noun) for ending, plural in _ENDINGS.items()} - {noun}
    return {before + space + form for form in forms if not _NOT_A_PLURAL.fullmatch(form)}
