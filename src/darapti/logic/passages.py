"""Part the text of an argument, in any language or in formulas, into premises and conclusion."""

import re

from darapti.errors import UserError

_SYMBOL = re.compile(r"[∀∃¬∧∨⊕→↔⊢⟶⟷⇒⇔]|[-=]>|<-|end_of_list\.")
# These show formulas only where there is no prose.
_SIGN = re.compile(
    r"\w\(\w|[\w)] ?(?:[&|]+|[!=]?=) ?[-~!(\w]|(?:^|[;\s])[-~]+[\w(]\w*\s*(?:[;.]|$)"
)
_WORD = r"\b(?!(?:all|forall|exists?|some|not|and|x?or|implies|iff|so|therefore)\b)[^\W\d]{2,}"
_PROSE = re.compile(rf"\b(?:are|is) |[。，]|{_WORD} {_WORD}[ .]", re.IGNORECASE)
# Prover9 ends a formula with a full stop, and NLTK puts one after a quantifier's variables.
_FORMULA_END = re.compile(
    r"(?P<kept>(?:\b(?:all|forall|exists?|some) +|[∀∃] ?)(?:[a-z]\d*,? +)*\w+ ?\.)"
    r"|[;\n]|\.(?=\s*$|\s(?![\w ]+[,)]))|(?=[∴⊢])|(?<=\)),? (?=(?:so|therefore)\b)"
)
_FORMULA_MARKER = re.compile(r"[∴⊢]|(?:so|therefore|hence|thus)[, ]|conclusion ?:", re.IGNORECASE)
_PROVER9_LIST = re.compile(r"formulas\((\w+)\)\.(.*?)end_of_list\.", re.DOTALL)

_SO = (
    r"(?:therefore|hence|thus(?! far)|so(?! (?:many|much|few|far|long|that|called)\b)|consequently"
    r"|ergo|accordingly|as a (?:result|consequence)|as such(?=,)|in conclusion"
    r"|for (?:this|that) reason"
    r"|(?:from (?:this|these),? )?(?:it|this) (?:\w+ly |must |then )?(?:follows?|means|implies)"
    r"(?: \w+ly| from this)? that|(?:from (?:this|these),? )?(?:(?:we|one) (?:can |may |must )?"
    r"(?:conclude|infer|deduce)|it (?:can|may|must) be (?:concluded|inferred|deduced)) that"
    r"|the (?:\w+ )?conclusion is that)(?![\w-])"
)
_SO_CJK = "所以|因此|因而|由此可[见知得]|故此|したがって|従って|ゆえに|故に|よって|だから"
_MARKER = re.compile(
    rf"(?:(?:{_SO}|∴|{_SO_CJK})[,，、:：]? ?|(?:conclusion|结论|結論) ?[:：] ?|(?-i:C): )+", re.I
)
_HEADING = r"(?:(?:major |minor )?premises?|[大小]?前提) ?[\d一二三四五]* ?[:：]|P\d+[:)]"
_NUMBER = re.compile(rf"(?:(?:{_HEADING}|\(?\d+\)|\d+\.(?!\d)|\d+、|[-*•] |and,? ) ?)+", re.I)
_OPENER = r"(?:all|no|some|there are)\b"
_ANY_OPENER = (
    rf"(?:{_OPENER}|(?:every|each|none|not|one|an?|certain|at least|there|it is"
    r"|(?:every|any|no|some)thing)\b)"
)
_SENTENCE_END = re.compile(
    r"[;；\n]|(?<=[。！？])(?![”」）])|(?-i:(?<=[a-z]{3}\.)(?=[A-Z]))"
    r"|(?:(?<=[.!?])|(?<=[.!?][\"”]))"
    r"(?<!\bMr\.)(?<!\bMs\.)(?<!\bDr\.)(?<!\bSt\.)(?<!\bMt\.)(?<!\bMrs\.)(?<!\.\w\.) "
    rf"|(?<!major)(?<!minor),? (?={_HEADING}|conclusion ?:|∴)"
    rf"|(?<!from this)(?<!from these)(?:(?:,? and|,) (?={_SO},? ))"
    rf"| (?=\(\d\) {_OPENER})"
    rf"|(?<! is)(?<! are)(?<!from this,)(?<!from these,) (?={_SO},? {_ANY_OPENER})"
    rf"|[，、,](?={_SO_CJK}|结论[:：])",
    re.IGNORECASE,
)
# A comma or "and" ends a clause only where another begins: terms may contain both.
_JOINT = re.compile(rf"(?:,? and|,) (?={_OPENER})|，(?=所有|有些|没有|存在)", re.IGNORECASE)
_WEAK_JOINT = re.compile(rf"(?:,? and|,) (?={_ANY_OPENER}|(?-i:[A-Z]\w+) is )", re.IGNORECASE)
_CLAUSE = re.compile(r"(?<! that)(?<! which)(?<! who) (?:is|are|exists?)(?:n['’]t)? ", re.I)
_GOVERNS = re.compile(
    r"\b(?:if|unless|either|when|because|since|(?:case|true|false) that)\b|如果", re.IGNORECASE
)
_BECAUSE = re.compile(r",? because |, since ", re.IGNORECASE)
_TOO_SHORT = "An argument needs at least one premise and a conclusion"


def is_formal(text: str) -> bool:
    return bool(_SYMBOL.search(text) or (_SIGN.search(text) and not _PROSE.search(text)))


def part(text: str) -> tuple[tuple[str, ...], str]:
    """The premises and the conclusion, without their numbers and markers.

    The conclusion is the last sentence that is marked as one, or else the last sentence.
    """
    if is_formal(text):
        *premises, conclusion = formulas(text)
        return tuple(premises), conclusion
    premises, conclusion = _sentences(re.sub(r"[^\S\n]+", " ", text))
    clauses = [clause for premise in premises for clause in _clauses(premise)]
    if text.lstrip()[:1].isupper():
        *clauses, conclusion = (s[0].upper() + s[1:] for s in (*clauses, conclusion))
    return tuple(clauses), conclusion


def unmarked(sentence: str) -> str:
    """Without a number or a heading, or a word such as "Therefore"."""
    return _without(_MARKER, _without(_NUMBER, sentence.strip()))


def is_marked(sentence: str) -> bool:
    return bool(_MARKER.match(sentence))


def _without(opening: re.Pattern[str], text: str) -> str:
    return text[found.end() :] if (found := opening.match(text)) else text


def _sentences(text: str) -> tuple[list[str], str]:
    sentences: list[str] = []
    marker = ""
    for piece in _SENTENCE_END.split(text):
        sentence = _without(_NUMBER, piece.strip())
        if re.search(r"\w", _without(_MARKER, sentence)):
            sentences.append(marker + sentence)
            marker = ""
        elif is_marked(sentence):
            marker = "∴ "
    marked = [i for i, sentence in enumerate(sentences) if is_marked(sentence)]
    if len(sentences) == 1 and not marked:
        conclusion, *reasons = _BECAUSE.split(sentences[0], maxsplit=1)
        sentences = [*reasons, conclusion] if reasons else _clauses(conclusion)
    if len(sentences) < 2 or marker:
        raise UserError(f"{_TOO_SHORT}.")
    conclusion = unmarked(sentences.pop(marked[-1] if marked else -1))
    if not conclusion:
        raise UserError(f"{_TOO_SHORT}.")
    return sentences, conclusion


def _clauses(sentence: str) -> list[str]:
    """A sentence stays whole if a word such as "if" may reach over its clauses."""
    if _GOVERNS.search(sentence):
        return [sentence]
    # "And one" or ", a" may lie inside a term, so it takes a second verb to split there.
    return [
        clause.strip()
        for piece in _JOINT.split(sentence)
        for clause in (_WEAK_JOINT.split(piece) if len(_CLAUSE.findall(piece)) > 1 else [piece])
        if clause.strip()
    ]


def formulas(text: str) -> list[str]:
    """The premises and then the conclusion: the marked formula, or Prover9's goal, or the last."""
    if lists := _PROVER9_LIST.findall(re.sub("%.*", "", text)):
        return _prover9(re.sub("%.*", "", text), lists)
    parted = _FORMULA_END.sub(lambda end: end["kept"] or "\n", text)
    pieces = [piece.strip() for piece in parted.split("\n") if piece.strip()]
    marked = [piece for piece in pieces if _FORMULA_MARKER.match(piece)]
    if len(marked) > 1:
        raise UserError("More than one formula is marked as the conclusion. Keep one.")
    if len(pieces) < 2 and not marked:
        raise UserError(f"{_TOO_SHORT}, a line each.")
    last = [_without(_FORMULA_MARKER, piece).strip() for piece in marked]
    return [*(piece for piece in pieces if piece not in marked), *last]


def _prover9(text: str, lists: list[tuple[str, str]]) -> list[str]:
    if rest := _PROVER9_LIST.sub("", text).split():
        raise UserError(f"Cannot read {rest[0][:40]!r}. Keep only Prover9's lists of formulas.")
    stated: list[str] = []
    goals: list[str] = []
    for name, body in lists:
        if name not in ("assumptions", "sos", "usable", "goals"):
            raise UserError(f"Prover9's list {name!r} is not read. Remove it.")
        found = (" ".join(formula.partition("#")[0].split()) for formula in body.split("."))
        (goals if name == "goals" else stated).extend(f"{formula}." for formula in found if formula)
    if len(goals) != 1:
        raise UserError(f"The input has {len(goals)} goals. Give one.")
    return [*stated, *goals]
