"""The classes of English words that the reader goes by."""

import re

from darapti.logic.nouns import PREPOSITION, third_person


def listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = listed("a an the")
RELATIVES = listed("that which who whose whom where")
PREPOSITIONS = frozenset(PREPOSITION.split("|")) | listed("as than into among between through")
CONNECTIVES = listed("and or nor either neither both")
NEGATIONS = listed("not no non never cannot without")
QUANTIFIERS = listed(
    "all every each any some no none most many much few fewer several more less half other others "
    "another one two three four five six seven eight nine ten only just almost nearly"
)
PRONOUNS = listed(
    "i me we us you he him she her it they them this these those there here what my our your his "
    "its their itself themselves himself herself everyone everybody anyone anybody someone "
    "somebody nobody everything anything something nothing whoever whatever such"
)
HEDGES = listed(
    "always never sometimes often usually rarely seldom generally typically mostly probably "
    "possibly perhaps maybe necessarily certainly definitely hardly also too either still"
)
SUBORDINATORS = listed(
    "if unless but except only because since although though whereas while whenever then so "
    "therefore thus hence consequently however whether"
)
MODALS = listed("may might must shall should will would could ought was were did had be been")
FUNCTION_WORDS = frozenset().union(
    *(ARTICLES, RELATIVES, PREPOSITIONS, CONNECTIVES, NEGATIONS, QUANTIFIERS, PRONOUNS, HEDGES),
    *(SUBORDINATORS, MODALS, ["is", "are"]),
)
# Another verb is read where the sentence or the rest of the argument shows that it is one.
_VERBS = listed(
    "absorb admire attend bark believe belong bite bloom break breathe build burn buzz carry catch "
    "cause chase climb come conduct contain cook cost crawl cry dance die dig dissolve dive do "
    "dream drink drive eat emit enjoy exercise expand fear feed feel fight float fly gallop get "
    "give glow go graze grow hate hibernate hide hoot hop howl hunt hurt jump know laugh lay learn "
    "lie like live love make melt meow migrate move need orbit own paint pass pay play produce "
    "purr read reason require ride roar run rust see sell shine sing sink sleep smell smile smoke "
    "speak sting study swim take talk taste teach think travel understand use vote walk want "
    "wear win work write"
)
_BASES = {third_person(verb): verb for verb in (*_VERBS, "have")}
_IRREGULAR_PLURAL = re.compile(r"(?:men|children|people|feet|teeth|geese|^[ml]ice|cattle|fungi)$")


def is_verb(word: str) -> bool:
    """Whether it is one of the common verbs."""
    return third_person(word) in _BASES


def base_form(verb: str) -> str:
    """`fly` for `flies`."""
    guess = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=x)es$|(?<=[^s])s$", "", re.sub("ies$", "y", verb))
    return _BASES.get(verb, guess if third_person(guess) == verb else verb)


def ends_in_s(word: str) -> bool:
    """As a plural noun or a singular verb does."""
    return bool(re.search(r"[^su'’]s$", word))


def is_plural(word: str) -> bool:
    return ends_in_s(word) or bool(_IRREGULAR_PLURAL.search(word))
