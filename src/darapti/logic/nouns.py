"""Decide which English noun phrases name the same class. In doubt, they do not."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

PREPOSITION = "of|in|inside|on|at|for|from|to|with|without|by|near|under|over|about"
_AFTER_HEAD = re.compile(rf" (?:{PREPOSITION}|that|which|who|whose|whom|where) ")
_RELATIVE_VERB = re.compile(r" (?:that|which|who) ([a-z]+)\b")
_OWNER = re.compile(r"(?:[Tt]he )?(.+?)(?:['’]s|(?<=s)['’])(?: (.+))?")
# Ann's friend is a friend of Ann, but Ann's portrait need not be a portrait of Ann.
_RELATION = re.compile(
    r"(?:\w+ )?(?:friend|enem(?:y|ie)|all(?:y|ie)|partner|colleague|neighbou?r|acquaintance|client"
    r"|customer|member|pupil|student|teacher|employee|resident|relative|cousin|brother|sister|son"
    r"|daughter|classmate|parent|child(?:ren)?)s?",
    re.IGNORECASE,
)
_THINGS_THAT_ARE = re.compile(r"(?i:things? (?:that|which) (?:is|are)) (?:(an?) )?(.+)")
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
# What is human is a human, but what is good or Cuban need not be a good or a Cuban.
_ADJECTIVE_AND_NOUN = re.compile(r"^(?:human|mortal|immortal)$")


def spellings(
    terms: Iterable[str], nouns: Collection[str], singulars: Collection[str]
) -> dict[str, str]:
    """For each term, the one spelling of its class: the first plural, or else the first met.

    `nouns` are the terms that grammar shows to be no adjectives, and `singulars` those that it
    shows to be no plurals.
    """
    first: dict[str, tuple[str, str]] = {}
    keys, countable = {}, set()
    for term in terms:
        things = _THINGS_THAT_ARE.fullmatch(term)
        core = things[2] if things else term
        keys[term] = first.setdefault(core.casefold(), head_and_tail(core))
        if things[1] if things else term in nouns:
            countable.add(term)
    possible_plurals = set(keys.values()) - {keys[term] for term in singulars}
    singulars_of = defaultdict(set)
    for term, (head, tail) in keys.items():
        if term in countable or _ADJECTIVE_AND_NOUN.search(head):
            for plural in plurals(head):
                if (plural, tail) in possible_plurals:
                    singulars_of[plural, tail].add((head, tail))
    # "Bases" beside both "base" and "basis" could belong to either.
    singular = {key: found.pop() for key, found in singulars_of.items() if len(found) == 1}
    classes = {}
    for term, key in keys.items():
        head, tail = singular.get(key, key)
        # Everything is a being, so "mortal beings" says no more than "mortal".
        head = re.sub(r" (?:being|thing)s?$", "", head)
        head = re.sub("^thing$", "things", head)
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


@lru_cache(maxsize=4096)
def head_and_tail(term: str) -> tuple[str, str]:
    """The words up to the head noun, which alone changes in the plural, and those after it."""
    owned = _OWNER.fullmatch(term)
    if owned and _RELATION.fullmatch(owned[2] or "") and _is_definite(owned[1]):
        term = f"{owned[2]} of {owned[1]}"
    noun, of, owner = _MUTUAL.sub(r"\1 of ", term, count=1).partition(" of ")
    name = owner.removeprefix("the ")
    if _RELATION.fullmatch(noun):
        name = re.sub(r"['’]s$|(?<=s)['’]$", "", name)
    if of and _is_definite(name):
        term = f"{noun} of {name}"
    term = _RELATIVE_VERB.sub(lambda verb: f" that {third_person(verb[1])}", term.casefold())
    end = found.start() if (found := _AFTER_HEAD.search(term)) else len(term)
    return term[:end], term[end:]


def third_person(verb: str) -> str:
    """`flies` for `fly`, and for `flies`."""
    if verb in ("is", "are", "has", "have", "can", "cannot"):
        return {"are": "is", "have": "has"}.get(verb, verb)
    if re.search("[^s]s$", verb):
        return verb
    if re.search("[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return f"{verb}es" if re.search("(?:s|x|z|ch|sh|[^o]o)$", verb) else f"{verb}s"


@lru_cache(maxsize=4096)
def plurals(head: str) -> set[str]:
    before, space, noun = head.rpartition(" ")
    forms = {re.sub(f"{ending}$", plural, noun) for ending, plural in _ENDINGS.items()} - {noun}
    return {before + space + form for form in forms if not _NOT_A_PLURAL.fullmatch(form)}
