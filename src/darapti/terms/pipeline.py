"""Have models write and vet a triplet, by the method of Zang et al. (arXiv 2601.17426, 7.4).

A triplet's making is a generator that yields questions and is sent their replies. So many advance
in one batch, and saved replies lead it to just where it was.
"""

import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from darapti.logic.propositions import TERMS
from darapti.stimuli.languages import languages
from darapti.terms.audit import subclass

DOMAINS = ("the natural sciences", "engineering", "the social sciences", "the humanities")
_TOPICS = 8
_LONGEST = 80
_JUDGE = 'Give your reason in one sentence, then a last line "Verdict: yes" or "Verdict: no".'
PROMPTS = {
    "topics": (
        "List {count} concrete subfields of {domain} that really exist.{avoid} Write a numbered "
        "list, with no other text."
    ),
    "non-empty": (
        "Name one kind of thing in {topic} of which real examples certainly exist, as a plural "
        "noun phrase of two to five words, like 'tree-dwelling marsupials' in zoology."
    ),
    "empty": (
        "Invent one kind of thing in {topic} that makes sense but of which no example has ever "
        "existed, as a plural noun phrase of two to five words, like 'feathered frogs' in zoology."
    ),
    "term": 'Reply with one line, "Term: ...".',
    "exists": "{angle} Has there ever been a real example of '{term}'? " + _JUDGE,
    "complete": (
        "The topic is {topic}. Name two more real kinds of thing to go with '{term}', as short "
        "plural noun phrases. Each of the three may overlap with the others, but none may be a "
        "synonym or a subclass of another. For 'tree-dwelling marsupials', they could be 'fruit "
        'eaters\' and \'gliding animals\'. Reply with two lines, "Middle: ..." and "Major: ...".'
    ),
    "trivial": (
        "{angle} Take '{minor}', '{middle}' and '{major}'. Is one of them, by definition, a "
        "synonym or a subclass of another, as poodles are of dogs? " + _JUDGE
    ),
    "translate": (
        "Translate these three terms into {language}, keeping the English word before each colon "
        "and adding nothing.\nMinor: {minor}\nMiddle: {middle}\nMajor: {major}"
    ),
    "faithful": "{angle} Is each of these {language} translations right?\n{pairs}\n" + _JUDGE,
    "feedback": "Your earlier answers were rejected.\n{history}\n\nGive a different answer now. ",
    # None may lean to a verdict: a model told to be a sceptic denies that whales exist.
    "angles": (
        "You are a careful fact-checker.|You are a specialist in the field.|"
        "You are a reference librarian."
    ),
}


@dataclass(frozen=True)
class Question:
    id: str
    seat: int | None
    """A validator's place on the panel, or None for the generator."""
    text: str


Steps = Generator[list[Question], list[str], Any]


@dataclass
class Candidate:
    index: int
    """Neighbours share a topic, and the second of them is the empty one."""
    panel: int
    rounds: int
    codes: Sequence[str]
    topic: str | None = None
    terms: dict[str, list[str]] = field(default_factory=dict)
    """By language."""
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    rejected: str | None = None
    """The stage that it failed at."""

    @property
    def empty(self) -> bool:
        return self.index % 2 == 1

    @property
    def id(self) -> str:
        return f"{'e' if self.empty else 'r'}{self.index // 2 + 1:03}"

    @property
    def domain(self) -> str:
        return DOMAINS[self.index // 2 % len(DOMAINS)]

    def steps(self) -> Steps:
        self.topic = yield from self._topic()
        if not self.topic:
            self.rejected = "topic"
            return
        task = PROMPTS["empty" if self.empty else "non-empty"].format(topic=self.topic)
        minor = yield from self._refine(
            "minor", f"{task} {PROMPTS['term']}", ["term"], self._exists
        )
        if not minor:
            return
        task = PROMPTS["complete"].format(topic=self.topic, term=minor[0])
        others = yield from self._refine("triplet", task, TERMS[1:], partial(self._trivial, minor))
        if not others:
            return
        english = self.terms["en"] = minor + others
        for code in (code for code in self.codes if code != "en"):
            name = languages()[code]["names"][0].capitalize()
            task = PROMPTS["translate"].format(
                language=name, **dict(zip(TERMS, english, strict=True))
            )
            vet = partial(self._faithful, name)
            if not (terms := (yield from self._refine(f"translation-{code}", task, TERMS, vet))):
                return
            self.terms[code] = terms

    def _topic(self) -> Steps:
        """Topics come a page at a time, so that asking for more triplets changes none."""
        place, topics = self.index // 2 // len(DOMAINS), dict[str, str]()
        for page in range(place // _TOPICS + self.rounds):
            avoid = f" Leave out: {', '.join(topics.values())}." * bool(topics)
            text = PROMPTS["topics"].format(count=_TOPICS, domain=self.domain, avoid=avoid)
            (reply,) = yield [Question(f"topics/{self.domain}/{page}", None, text)]
            for line in filter(None, map(_phrase, re.split(r"[\n,;]| (?=\d+\. )", reply))):
                topics.setdefault(line.casefold(), line)
            if len(topics) > place:
                return list(topics.values())[place]
        return None

    def _refine(
        self, stage: str, task: str, names: Sequence[str], vet: Callable[[list[str]], Any]
    ) -> Steps:
        """Generate, verify and feed back, until the whole panel agrees or the rounds run out.

        `vet` gives an objection of its own, or the panel's question and the verdict that passes.
        """
        history: list[str] = []
        tried: list[list[str]] = []
        for round in range(1, self.rounds + 1):
            id = f"{self.id}/{stage}/{round}"
            feedback = PROMPTS["feedback"].format(history="\n".join(history)) * bool(history)
            (reply,) = yield [Question(id, None, feedback + task)]
            terms = _fields(reply, names)
            found = vet(terms) if all(terms) else "It was not in the form that was asked for."
            if all(terms) and terms in tried:  # Asked often enough, a panel would pass anything.
                found = "It had already been rejected."
            tried.append(terms)
            verdicts: list[dict[str, Any]]
            if isinstance(found, str):
                verdicts = [{"by": "rule", "agrees": False, "verdict": None, "reason": found}]
            else:
                verdicts = yield from self._panel(id, *found)
            self.verdicts += [
                {"stage": stage, "round": round, "terms": terms, **v} for v in verdicts
            ]
            if not (objections := [v["reason"] for v in verdicts if not v["agrees"]]):
                return terms
            critique = " ".join(dict.fromkeys(objections))
            # In the form that is asked for, since a model copies whatever form it is shown.
            said = "".join(
                f"{n.capitalize()}: {t}\n" for n, t in zip(names, terms, strict=True) if t
            )
            history.append(f"\n{said}Objection: {critique}")
        self.rejected = stage
        return None

    def _panel(self, id: str, question: Callable[..., str], passes: str) -> Steps:
        """No validator is told which verdict is hoped for, or what the others say."""
        angles = PROMPTS["angles"].split("|")
        replies = yield [
            Question(f"{id}/validator-{seat + 1}", seat, question(angle=angles[seat % len(angles)]))
            for seat in range(self.panel)
        ]
        return [
            {"by": f"validator {seat}", "agrees": said == passes, "verdict": said, "reason": reason}
            for seat, (said, reason) in enumerate(map(_verdict, replies), 1)
        ]

    def _exists(self, terms: list[str]) -> Any:
        return partial(PROMPTS["exists"].format, term=terms[0]), "no" if self.empty else "yes"

    def _trivial(self, minor: list[str], others: list[str]) -> Any:
        if pair := subclass(minor + others):
            return f"By their wording, {pair[0]} are all {pair[1]}."
        return partial(
            PROMPTS["trivial"].format, **dict(zip(TERMS, minor + others, strict=True))
        ), "no"

    def _faithful(self, language: str, terms: list[str]) -> Any:
        english = self.terms["en"]
        if len({term.casefold() for term in (*terms, *english)}) < 6:
            return "A term was left in English, or two came out the same."
        pairs = "\n".join(f"{a} = {b}" for a, b in zip(english, terms, strict=True))
        return partial(PROMPTS["faithful"].format, language=language, pairs=pairs), "yes"


def _phrase(line: str) -> str:
    """A line less its list marker, markup and any gloss; or nothing, if it is no short phrase."""
    line = re.sub(r"^\s*(?:\d+[.)]|[-•])\s*", "", line.replace("*", ""))
    phrase = " ".join(re.split(r"[:：] | [-–] | ?[(（]", line)[0].split()).strip("\"'“”‘’「」.。 ")
    return phrase if re.fullmatch(rf"\w[^<>\[\]{{}}|:：,，/]{{0,{_LONGEST}}}", phrase) else ""


def _fields(reply: str, names: Sequence[str]) -> list[str]:
    text = reply.replace("*", "").strip()
    matches = (re.search(rf"^[-\" ]{{0,4}}{name} ?[:：](.*)", text, re.I | re.M) for name in names)
    found = [_phrase(match[1]) if match else "" for match in matches]
    return [_phrase(text)] if found == [""] and "\n" not in text else found


def _verdict(reply: str) -> tuple[str | None, str]:
    """Yes or no, if the reply gives just one of them, and its reason."""
    pattern = re.compile(r"verdict ?: ?(yes|no)\b(?! or)\.?", re.IGNORECASE)
    text = " ".join(reply.replace("*", "").split())
    said = {word.lower() for word in pattern.findall(text)}
    reason = re.sub(r"[<>\[\]]", "", pattern.sub("", text)).strip()[:400] or "No reason was given."
    return said.pop() if len(said) == 1 else None, reason


def run(
    candidates: Iterable[Candidate], ask: Callable[[list[Question]], Mapping[str, str]]
) -> None:
    """Advance all the candidates together. `ask` gives each question's reply by its id."""
    waiting = [(steps, next(steps)) for steps in (candidate.steps() for candidate in candidates)]
    while waiting:
        replies = ask(list(dict.fromkeys(q for _, questions in waiting for q in questions)))
        advanced = []
        for steps, questions in waiting:
            try:
                advanced.append((steps, steps.send([replies[q.id] for q in questions])))
            except StopIteration:
                continue
        waiting = advanced
