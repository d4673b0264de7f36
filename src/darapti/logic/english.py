"""Read a categorical argument written in English."""

import re
from typing import NamedTuple

from darapti.errors import UserError
from darapti.logic.nouns import ends_in_another_noun, spellings
from darapti.logic.propositions import Proposition, terms_of

LONGEST = 10_000

_OPENER = r"(?:all|no|some|there are)\b"
_ANY_OPENER = rf"(?:{_OPENER}|(?:every|each|none|not|one|an?|certain|at least|there)\b)"
_MARKER = r"(?:(?:therefore|so|hence|thus)\b|conclusion ?:|∴)"
_ANY_MARKER = rf"(?:{_MARKER}|(?:consequently|ergo|it follows that)\b)"
# A comma or "and" ends a sentence only where another begins: terms may contain both.
_JOINT = r"(?:,? and|,) (?={0}|{1})| (?={1},? {0})"
_BOUNDARY = re.compile(r"[;\n]|[.!?](?= |$)|" + _JOINT.format(_OPENER, _MARKER), re.I | re.M)
_WEAK_BOUNDARY = re.compile(_JOINT.format(_ANY_OPENER, _ANY_MARKER), re.I)
_LABEL = re.compile(r"(?:(?:major |minor )?premises? ?\d? ?:|\(?\d+\)|\d+$|[-*•]|and\b) ?", re.I)
_CONCLUDES = re.compile(rf"(?:{_ANY_MARKER},? ?)+", re.I)

_QUANTIFIER = re.compile(
    r"(?:(?P<A>all|(?:every|each)(?: one(?= of ))?)|(?P<E>no|none(?= of ))"
    r"|(?P<I>some|(?:a )?certain|(?:at least )?one)|(?P<O>not all|not every(?: one(?= of ))?))"
    r"(?P<of> of)?(?: the)? ",
    re.I,
)
_VERB = r"(?<! that)(?<! which)(?<! who) ({0})( not|n['’]t)? "
_ARE, _COPULA = (re.compile(_VERB.format(verb), re.I) for verb in ("are", "is|are"))
_CLAUSE = re.compile(rf"{_COPULA.pattern}|\bthere exists? ", re.I)
_RELATIVE = re.compile(r" (?:that|which|who) (is|are)( not|n['’]t)? ", re.I)
_EXISTS = re.compile(
    r"there (?:(?:are|exist)(?: some)?|(?P<one>is|exists) (?:a certain|an?|some|(?:at least )?one))"
    r" (?P<term>.+)",
    re.I,
)
_NOT_A_TERM = re.compile(r"(?:no|not|all|some|never|only)\b|$", re.I)
# Words that would make a sentence say something other than its quantifier and copula do.
_NOT_CATEGORICAL = re.compile(
    r"^(?:the (?!.*['’])|(?:every|each|any|most|many|few|none|one|them|us|you|it"
    r"|and|both|half|other|nothing|always|sometimes|often|usually)(?: |$))"
    r"|\b(?:if|unless|or|either|neither|nor|but|except|only|because)(?: |$)",
    re.I,
)
_COMPOUND = re.compile(
    r"\b(?:either|neither|both|not|non|that are)[ -]| (?:or|nor|and(?: also)?|but) "
)


class _Sentence(NamedTuple):
    proposition: Proposition
    nouns: tuple[str, ...]
    singulars: tuple[str, ...]


def read_syllogism(text: str) -> tuple[list[Proposition], Proposition]:
    """An argument of at most three terms. A fourth is as often a synonym as a fallacy."""
    premises, conclusion = read_argument(text)
    if len(terms := terms_of([conclusion, *premises])) > 3:
        raise UserError(
            f"The argument has {len(terms)} terms ({', '.join(terms[:6])}); a syllogism has 3. "
            "Spell each term the same way every time, or write formulas."
        )
    for term in terms:
        pieces = _COMPOUND.split(term.casefold())
        if inner := next((t for t in terms if t != term and t.casefold() in pieces), None):
            raise UserError(f"The term {term[:80]!r} is built from {inner[:80]!r}. Write formulas.")
    return premises, conclusion


def read_argument(text: str) -> tuple[list[Proposition], Proposition]:
    """The premises and the conclusion: the marked sentence, or else the last one.

    Terms that name the same class come back in one spelling.
    """
    premises, conclusion = split_argument(text)
    sentences = [_read_sentence(sentence) for sentence in (*premises, conclusion)]
    *stated, concluded = _respell(_open_relative_clauses(sentences))
    return stated, concluded


def split_argument(text: str) -> tuple[list[str], str]:
    """The sentences of the premises, and that of the conclusion, without numbers or markers."""
    if len(text) > LONGEST:
        raise UserError(f"The argument has {len(text):,} characters; the limit is {LONGEST:,}.")
    sentences: list[str] = []
    marked: set[int] = set()
    for piece in _BOUNDARY.split(re.sub(r"[^\S\n]+", " ", text)):
        # "And one" or ", a" may lie inside a term, so it takes a second verb to split there.
        for clause in _WEAK_BOUNDARY.split(piece) if len(_CLAUSE.findall(piece)) > 1 else [piece]:
            sentence = clause.strip()
            if label := _LABEL.match(sentence):
                sentence = sentence[label.end() :]
            if marker := _CONCLUDES.match(sentence):
                marked.add(len(sentences))
                sentence = sentence[marker.end() :]
            if sentence:
                sentences.append(sentence)
    if len(sentences) < 2 or len(sentences) in marked:
        raise UserError("An argument needs at least one premise and a conclusion.")
    if len(marked) > 1:
        raise UserError("More than one sentence is marked as the conclusion. Keep one.")
    conclusion = sentences.pop(marked.pop() if marked else -1)
    return sentences, conclusion


def _read_sentence(sentence: str) -> _Sentence:
    found = None
    # "All X are Y" and its like take any phrase as a term, even one with "or" or "is" in it.
    plain = re.match(_OPENER, sentence, re.I) and _ARE.search(sentence)
    if exists := _EXISTS.fullmatch(sentence):
        term = exists["term"]
        if plain or not _COPULA.search(term):
            found = _Sentence(Proposition("X", term), (term,), (term,) if exists["one"] else ())
    elif start := _QUANTIFIER.match(sentence):
        parts = (_ARE if plain else _COPULA).split(sentence[start.end() :])
        kind = next(kind for kind in "AEIO" if start[kind])
        # "One hundred dogs are ..." is not about a "hundred dog".
        needs_is = start[0].lower().endswith("one ")
        if len(parts) == 4 and not (needs_is and parts[1].lower() == "are"):
            found = _join(kind, parts, partitive=bool(start["of"]))
    if found is None or not _has_terms(found, strict=not plain):
        raise UserError(
            f"Cannot read {sentence[:80]!r}. Write each sentence as 'All X are Y', 'No X are Y', "
            "'Some X are Y', 'Some X are not Y' or 'There are X'."
        )
    return found


def _join(kind: str, parts: list[str], *, partitive: bool = False) -> _Sentence | None:
    subject, verb, negated, predicate = parts
    # "All A are not B" has two readings, and "No A are not B" is as often a slip as it is meant.
    if negated and kind != "I":
        return None
    predicate = re.sub(r"(?i)^also ", "", predicate)
    nouns, singulars = [subject], []
    if verb.lower() == "is":
        # Outside text in capitals, a capital "A" is a letter: "A rated".
        if article := re.match("AN? " if verb == "IS" else "an? ", predicate):
            predicate = predicate[article.end() :]
        if article or re.search(r"['’]s? ", predicate):
            nouns.append(predicate)
        singulars = [predicate] if partitive else [predicate, subject]
    proposition = Proposition("O" if negated else kind, subject, predicate)
    return _Sentence(proposition, tuple(nouns), tuple(singulars))


def _terms(sentence: _Sentence) -> list[str]:
    stated = sentence.proposition
    return [stated.subject] if stated.kind == "X" else [stated.subject, stated.predicate]


def _has_terms(sentence: _Sentence, *, strict: bool) -> bool:
    return not any(
        _NOT_A_TERM.match(term) or (strict and _NOT_CATEGORICAL.search(term))
        for term in _terms(sentence)
    )


def _spellings(sentences: list[_Sentence]) -> dict[str, str]:
    return spellings(
        (term for sentence in sentences for term in _terms(sentence)),
        nouns={term for sentence in sentences for term in sentence.nouns},
        singulars={term for sentence in sentences for term in sentence.singulars},
    )


def _open_relative_clauses(sentences: list[_Sentence]) -> list[_Sentence]:
    """Read "There are X that are Y" as "Some X are Y", unless "X that are Y" is itself a term."""
    spelling = _spellings(sentences)
    used = {spelling[term] for s in sentences if s.proposition.kind != "X" for term in _terms(s)}
    result = []
    for sentence in sentences:
        term, opened = sentence.proposition.subject, None
        parts = _RELATIVE.split(term)
        if spelling[term] not in used and len(parts) == 4 and not ends_in_another_noun(parts[0]):
            opened = _join("I", parts)
        result.append(opened if opened and _has_terms(opened, strict=True) else sentence)
    return result


def _respell(sentences: list[_Sentence]) -> list[Proposition]:
    spelling = _spellings(sentences)
    return [Proposition(s.proposition.kind, *(spelling[t] for t in _terms(s))) for s in sentences]
