"""Read an argument's sentences in the light of each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from darapti.errors import UserError
from darapti.logic import passages
from darapti.logic.english.doubts import assumptions
from darapti.logic.english.sentences import Sentence, read_sentence
from darapti.logic.nouns import spellings
from darapti.logic.propositions import Proposition, predicate_names, terms_of
from darapti.logic.syntax import Formula

LONGEST = 10_000


@dataclass(frozen=True)
class Argument:
    """Terms that name one class have one spelling."""

    premises: tuple[Proposition, ...]
    conclusion: Proposition

    @cached_property
    def assumptions(self) -> list[str]:
        """What the outcome rests on. It raises UserError if the outcome is in doubt."""
        return assumptions(self.premises, self.conclusion)

    @property
    def formulas(self) -> list[Formula]:
        propositions = [*self.premises, self.conclusion]
        predicates = predicate_names(terms_of(propositions))
        names = predicate_names(p.name for p in propositions if p.name)
        # No constant may look like a variable.
        constants = {n: c[0].lower() + (c[1:] if len(c) > 1 else "_") for n, c in names.items()}
        renamed = (proposition.renamed(predicates) for proposition in propositions)
        return [(replace(p, subject=constants[p.name]) if p.name else p).formula for p in renamed]


def read_argument(text: str) -> Argument:
    _require_length(len(text))
    return read(*passages.part(text))


def read(premises: Sequence[str], conclusion: str) -> Argument:
    """From one sentence each."""
    _require_length(sum(map(len, (*premises, conclusion))))
    if any(map(passages.is_marked, premises)):
        raise UserError("More than one sentence is marked as the conclusion. Keep one.")
    texts = [" ".join(text.split()).rstrip(".!") for text in (*premises, conclusion.rstrip("?"))]
    sentences = [read_sentence(text, lambda term: False) for text in texts]
    # The others' terms show where a verb begins, and whether a relative clause is part of a term.
    for at in (*range(len(texts)), *reversed(range(len(texts)))):
        if not sentences[at] or texts[at].lower().count("there "):
            others = [s for i, s in enumerate(sentences) if s and i != at]
            sentences[at] = read_sentence(texts[at], _known_to(others))
    for at, (text, sentence) in enumerate(zip(texts, sentences, strict=True)):
        if not sentence or (sentence.proposition.kind == "M" and at == len(premises)):
            raise UserError(
                f"Cannot read {text[:80]!r}. Write each sentence as 'All X are Y', 'No X are Y', "
                "'Some X are Y', 'Some X are not Y', 'There are X' or 'Ann is a Y'."
            )
    found = list(filter(None, sentences))
    spelling = _spellings(found)
    names: dict[str, str] = {}
    *stated, concluded = (
        replace(p, subject=names.setdefault(p.name.casefold(), p.name)) if p.name else p
        for p in (sentence.proposition.renamed(spelling) for sentence in found)
    )
    return Argument(tuple(stated), concluded)


def _require_length(length: int) -> None:
    if length > LONGEST:
        raise UserError(f"The argument has {length:,} characters; the limit is {LONGEST:,}.")


def _spellings(sentences: Sequence[Sentence], *more: str) -> dict[str, str]:
    return spellings(
        (*terms_of(sentence.proposition for sentence in sentences), *more),
        nouns={*more, *(term for sentence in sentences for term in sentence.nouns)},
        singulars={term for sentence in sentences for term in sentence.singulars},
    )


def _known_to(sentences: Sequence[Sentence]) -> Callable[[str], bool]:
    def is_known(term: str) -> bool:
        spelling = _spellings(sentences, term)
        used = terms_of(s.proposition for s in sentences if s.proposition.predicate)
        return spelling[term] in (spelling[other] for other in used)

    return is_known
