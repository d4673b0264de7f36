"""What the built-in families share: categorical sentences, filled with the terms of triplets."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from os.path import commonprefix
from typing import Any, ClassVar, Self

from darapti.logic.notations import NATURAL, NOTATIONS
from darapti.logic.propositions import (
    LOGICS,
    TERMS,
    Logic,
    Proposition,
    counter_model,
    predicate_names,
)
from darapti.stimuli.item import Item
from darapti.stimuli.languages import languages
from darapti.stimuli.stock import Draw
from darapti.stimuli.text import Text, fill
from darapti.stimuli.triplets import Triplet


@dataclass(frozen=True)
class Sentence:
    """A proposition over roles, and the spans that end with it, its subject and its predicate."""

    proposition: Proposition
    span: str | None = None
    subject_span: str | None = None
    predicate_span: str | None = None


@dataclass(frozen=True)
class Categorical(Item):
    spans: ClassVar[tuple[str, ...]]
    """Every span that an item of the family may have, in the order of the text."""
    triplet: Triplet

    @classmethod
    @abstractmethod
    def select(cls, name: str) -> list[str]:
        """What a name in --forms stands for in this family: nothing, if it is another's."""

    @classmethod
    @abstractmethod
    def build(cls, names: Sequence[str], draw: Draw) -> Iterable[Self]:
        """A triplet's items, for names that `select` gave."""

    @property
    @abstractmethod
    def pattern(self) -> str:
        """Its name within its triplet: the form, and the term that "There are X" names."""

    @property
    @abstractmethod
    def argument(self) -> Sequence[Sentence]:
        """The premises and then the conclusion."""

    @property
    def terms(self) -> Mapping[str, str]:
        """The words for each role."""
        return self.triplet.terms

    @property
    def stem(self) -> str:
        return f"{self.triplet.id}/{self.triplet.language}/{self.pattern}"

    @property
    def language(self) -> str:
        return self.triplet.language

    @property
    def group(self) -> str:
        return self.triplet.id

    @property
    def mentions(self) -> Mapping[str, Sequence[str]]:
        return {role: [term] for role, term in self.triplet.terms.items()}

    @property
    def factors(self) -> dict[str, Any]:
        form, _, existence = self.pattern.partition("+")
        return {
            "triplet": self.triplet.id,
            "empty": self.triplet.empty,
            "form": form,
            "existence": existence or None,
        }

    @property
    def labels(self) -> Mapping[Logic, bool | None]:
        return _labels(frozenset(s.proposition for s in self.argument[:-1]), self.argument[-1])

    @property
    def states_existence(self) -> bool:
        return any(sentence.span == "existence-premise" for sentence in self.argument)

    def lacks(self, notation: str) -> str | None:
        """Why it cannot be written, with the remedy; or None."""
        written = languages()[self.language]["sentences"]
        if missing := {sentence.proposition.kind for sentence in self.argument} - set(written):
            return f"add the sentence {min(missing)} to {self.language}.toml, as in en.toml"
        return None

    def sentences(self, notation: str = NATURAL) -> Sequence[Text]:
        terms = tuple(self.terms.items())
        return [_write(sentence, terms, self.language, notation) for sentence in self.argument]


@cache
def _labels(premises: frozenset[Proposition], last: Sentence) -> Mapping[Logic, bool | None]:
    return {logic: counter_model(premises, last.proposition, logic) is None for logic in LOGICS}


def triplet_of(row: Mapping[str, Any]) -> Triplet:
    return Triplet(*(row[field] for field in ("triplet", "language", "empty", *TERMS)))


@lru_cache(maxsize=4096)
def _write(
    sentence: Sentence, terms: tuple[tuple[str, str], ...], language: str, notation: str
) -> Text:
    proposition, words = sentence.proposition, dict(terms)
    if notation == NATURAL:
        parts = {
            "subject": _ending(words[proposition.subject], sentence.subject_span),
            "predicate": _ending(words.get(proposition.predicate, ""), sentence.predicate_span),
        }
        text = fill(languages()[language]["sentences"][proposition.kind], parts)
    else:
        text = _formula(sentence, words, notation)
    return text.marked(sentence.span) if sentence.span else text


def _ending(string: str, span: str | None) -> Text:
    return Text(string, {span: len(string)} if span else {})


def _formula(sentence: Sentence, words: Mapping[str, str], notation: str) -> Text:
    proposition, spelt = sentence.proposition, predicate_names(words.values())
    names = {role: spelt[term] for role, term in words.items()}

    def written(**others: str) -> str:
        return NOTATIONS[notation].write(proposition.renamed(names | others).formula)

    # A term ends where the formula last differs from the same with another name in its place.
    text, ends = written(), {}
    for role, span in (
        (proposition.subject, sentence.subject_span),
        (proposition.predicate, sentence.predicate_span),
    ):
        if role and span:
            name = names[role]
            other = "QZ"[name[0].upper() == "Q"] + name + "qz"[name[-1].lower() == "q"]
            ending = commonprefix([text[::-1], written(**{role: other})[::-1]])  # noqa: RUF071
            ends[span] = len(text) - len(ending)
    return Text(text, ends)
