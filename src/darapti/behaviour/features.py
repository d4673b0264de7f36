"""What can be seen in an argument without reasoning about it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from darapti.logic.propositions import Proposition, counter_model

_QUANTIFIERS = {"A": '"All"', "E": '"No"', "I": '"Some ... are"', "O": '"Some ... are not"'}
# Wetherick and Gilhooly's order, from the sentence that claims least about what exists.
_CAUTION = {"E": 2, "I": 1, "O": 1, "A": 0}


@dataclass(frozen=True)
class Argument:
    premises: tuple[Proposition, ...]
    conclusion: Proposition
    traditional: bool
    modern: bool
    empty: bool
    """Whether the minor term of its triplet is."""

    @cached_property
    def features(self) -> tuple[bool, ...]:
        return tuple(bool(feature.holds(self)) for feature in FEATURES)

    @cached_property
    def relations(self) -> list[Proposition]:
        """The premises that relate two terms."""
        return [premise for premise in self.premises if premise.predicate]

    @cached_property
    def named(self) -> set[str]:
        """The terms that a premise says there are, may be, or are none of."""
        return {premise.subject for premise in self.premises if not premise.predicate}

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(premise.kind for premise in self.premises)

    def count(self, kinds: str) -> int:
        return sum(self._counts[kind] for kind in kinds)

    def concludes(self, kinds: str) -> bool:
        return self.conclusion.kind in kinds

    @cached_property
    def same_quantity(self) -> bool:
        return self.concludes("IO") == bool(self.count("IO"))

    @cached_property
    def same_quality(self) -> bool:
        return self.concludes("EO") == bool(self.count("EO"))

    @cached_property
    def matches(self) -> bool:
        """Whether the conclusion has the quantifier of a most cautious premise."""
        kinds = {premise.kind for premise in self.relations} & _CAUTION.keys()
        most = max((_CAUTION[kind] for kind in kinds), default=0)
        return self.conclusion.kind in kinds and _CAUTION[self.conclusion.kind] == most

    @cached_property
    def _steps(self) -> list[tuple[str, str]]:
        return [(premise.subject, premise.predicate) for premise in self.relations]

    def _linked_to(self, term: str) -> set[str]:
        return _reached({term}, [*self._steps, *((b, a) for a, b in self._steps)])

    @cached_property
    def terms_linked(self) -> bool:
        return self.conclusion.predicate in self._linked_to(self.conclusion.subject)

    @cached_property
    def named_linked_to_subject(self) -> bool:
        return bool(self.named and self.named & self._linked_to(self.conclusion.subject))

    @cached_property
    def named_linked_to_predicate(self) -> bool:
        return bool(self.named and self.named & self._linked_to(self.conclusion.predicate))

    @cached_property
    def named_reaches_predicate(self) -> bool:
        return self.conclusion.predicate in _reached(self.named, self._steps)

    def begins(self, terms: set[str], kinds: str = "AEIO") -> bool:
        """Whether one of the terms is the subject of such a premise."""
        return any(p.subject in terms and p.kind in kinds for p in self.relations)

    @cached_property
    def weakened(self) -> bool:
        """Whether it concludes "Some" where "All" or "No" would follow."""
        stronger = {"I": "A", "O": "E"}.get(self.conclusion.kind)
        terms = self.conclusion.subject, self.conclusion.predicate
        return stronger is not None and _follows(self.relations, Proposition(stronger, *terms))

    @cached_property
    def follows_if_converted(self) -> bool:
        converses = [Proposition(p.kind, p.predicate, p.subject) for p in self.relations]
        return self.terms_linked and _follows([*self.relations, *converses], self.conclusion)


def _follows(premises: list[Proposition], conclusion: Proposition) -> bool:
    return _follows_traditionally(frozenset(premises), conclusion)


@lru_cache(maxsize=4096)
def _follows_traditionally(premises: frozenset[Proposition], conclusion: Proposition) -> bool:
    return counter_model(premises, conclusion, "traditional") is None


def _reached(start: set[str], steps: list[tuple[str, str]]) -> set[str]:
    reached = set(start)
    while new := {after for before, after in steps if before in reached} - reached:
        reached |= new
    return reached


@dataclass(frozen=True)
class Feature:
    text: str
    """In it, `[is|is not]` gives the words for when it holds and for when it does not."""
    holds: Callable[[Argument], object]
    takes_logic: bool = False

    def words(self, true: bool) -> str:
        return re.sub(r"\[(.*)\|(.*)]", r"\1" if true else r"\2", self.text)


def _by_quantifier(kind: str, words: str) -> tuple[Feature, Feature]:
    return (
        Feature(f"[a|no] premise says {words}", lambda a: a.count(kind)),
        Feature(f"the conclusion [says|does not say] {words}", lambda a: a.concludes(kind)),
    )


# Where two features fit equally well, the earlier one is taken.
FEATURES = (
    Feature("[a|no] premise is negative", lambda a: a.count("EO")),
    Feature('[a|no] premise has "Some"', lambda a: a.count("IO")),
    Feature("the conclusion is [negative|affirmative]", lambda a: a.concludes("EO")),
    Feature('the conclusion [has|lacks] "Some"', lambda a: a.concludes("IO")),
    Feature('[a|no] premise says "There are X"', lambda a: a.count("X")),
    Feature("[a|no] premise speaks of what there is", lambda a: a.named),
    *(feature for pair in _QUANTIFIERS.items() for feature in _by_quantifier(*pair)),
    Feature("[two or more|fewer than two] premises are negative", lambda a: a.count("EO") > 1),
    Feature("[exactly|not exactly] one premise is negative", lambda a: a.count("EO") == 1),
    Feature(
        'the conclusion and the premises [agree|differ] in having "Some"', lambda a: a.same_quantity
    ),
    Feature(
        "the conclusion and the premises [agree|differ] in being negative", lambda a: a.same_quality
    ),
    Feature("[a|no] premise has the conclusion's quantifier", lambda a: a.count(a.conclusion.kind)),
    Feature("the premises [link|do not link] the conclusion's two terms", lambda a: a.terms_linked),
    Feature(
        "the conclusion's subject begins [a|no] premise", lambda a: a.begins({a.conclusion.subject})
    ),
    Feature(
        "the conclusion's predicate begins [a|no] premise",
        lambda a: a.begins({a.conclusion.predicate}),
    ),
    Feature(
        "[an|no] existence premise names the conclusion's subject",
        lambda a: a.conclusion.subject in a.named,
    ),
    Feature(
        "[an|no] existence premise names the conclusion's predicate",
        lambda a: a.conclusion.predicate in a.named,
    ),
    Feature(
        '[an|no] existence premise names the subject of an "All"', lambda a: a.begins(a.named, "A")
    ),
    Feature(
        "[an|no] existence premise is linked to the conclusion's subject",
        lambda a: a.named_linked_to_subject,
    ),
    Feature(
        "[an|no] existence premise is linked to the conclusion's predicate",
        lambda a: a.named_linked_to_predicate,
    ),
    Feature(
        "[an|no] existence premise leads to the conclusion's predicate",
        lambda a: a.named_reaches_predicate,
    ),
    Feature("there [is only|is more than] one premise", lambda a: len(a.premises) == 1),
    Feature("there are [more than|at most] two premises", lambda a: len(a.premises) > 2),
    Feature("there are [more than|at most] three premises", lambda a: len(a.premises) > 3),
    Feature("there are [more than|at most] seven premises", lambda a: len(a.premises) > 7),
    Feature("the minor term [is|is not] empty", lambda a: a.empty),
    Feature("modern logic [accepts|rejects] it", lambda a: a.modern, takes_logic=True),
    Feature("traditional logic [accepts|rejects] it", lambda a: a.traditional, takes_logic=True),
    Feature("[a|no] stronger conclusion follows", lambda a: a.weakened, takes_logic=True),
)
