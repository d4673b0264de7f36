"""The text that asks for a verdict, and where in it each role lies."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from os.path import commonprefix

from darapti.errors import UserError, require_choice
from darapti.logic.notations import NATURAL, NOTATIONS, components, losses
from darapti.logic.propositions import LOGICS, TERMS, Proposition, predicate_names, terms_of
from darapti.stimuli.items import Item, Pattern, pattern_name
from darapti.stimuli.languages import languages
from darapti.stimuli.triplets import Triplet

PROMPTS = ("baseline", "prior-check", "cot")
PREMISES = ("major-premise", "minor-premise", "existence-premise")
ROLES = (*PREMISES, *(f"{term}-term" for term in TERMS), "conclusion")
_FIELDS = ("argument", "premises", "conclusion", *TERMS)
_FIELD = re.compile(r"\{(\w+)\}")
# How the open model families spell their control tokens.
_CONTROL = re.compile(
    r"<[|｜][^<>\s]{1,40}>|</s>|</?think>|<(?:start|end)_of_turn>|<eos>|\[/?INST\]"
)


def require_plain(text: str, control: re.Pattern[str] = _CONTROL) -> None:
    """A tokenizer would read such text as the token itself, which could end the turn."""
    if token := control.search(text):
        raise UserError(
            f"A term, argument or template spells {token[0]}, a control token. Reword it."
        )


@dataclass(frozen=True)
class Text:
    """A string, with the offset just past the last mention of each role."""

    string: str
    ends: Mapping[str, int]

    def __add__(self, other: "Text | str") -> "Text":
        other = Text(other, {}) if isinstance(other, str) else other
        shifted = {role: len(self.string) + end for role, end in other.ends.items()}
        return Text(self.string + other.string, {**self.ends, **shifted})

    def __radd__(self, other: str) -> "Text":
        return Text(other, {}) + self

    def marked(self, role: str) -> "Text":
        return Text(self.string, {**self.ends, role: len(self.string)})


def _fill(template: str, fields: Mapping[str, Text]) -> Text:
    """Substitute in one pass, so that braces inside a term stay text."""
    text = Text("", {})
    for i, piece in enumerate(_FIELD.split(template)):
        text += fields[piece] if i % 2 else piece
    return text


@lru_cache(maxsize=1024)
def _sentence(triplet: Triplet, proposition: Proposition, notation: str) -> Text:
    if notation == NATURAL:
        parts = {"subject": proposition.subject, "predicate": proposition.predicate}
        terms = {k: Text(triplet.terms[t], {}).marked(f"{t}-term") for k, t in parts.items() if t}
        return _fill(languages()[triplet.language]["sentences"][proposition.kind], terms)
    spelt = predicate_names(triplet.terms.values())
    names = {role: spelt[term] for role, term in triplet.terms.items()}

    def written(**others: str) -> str:
        return NOTATIONS[notation].write(proposition.renamed(names | others).formula)

    # A term ends where the formula last differs from the same with another name in its place.
    text, ends = written(), {}
    for role in terms_of([proposition]):
        name = names[role]
        other = "QZ"[name[0].upper() == "Q"] + name + "qz"[name[-1].lower() == "q"]
        ending = commonprefix([text[::-1], written(**{role: other})[::-1]])  # noqa: RUF071
        ends[f"{role}-term"] = len(text) - len(ending)
    return Text(text, ends)


def _lines(texts: Iterable[Text]) -> Text:
    joined, *others = texts
    for text in others:
        joined += "\n" + text
    return joined


@dataclass(frozen=True)
class Prompt:
    """Fixed wording stands before the argument, where a prefix tree shares it between items."""

    name: str = "baseline"
    wording: int = 0
    template: str | None = None
    """A user's own text, in place of the packaged question."""
    notation: str = NATURAL

    def __post_init__(self) -> None:
        require_choice("prompt", self.name, PROMPTS)
        wordings = range(len(languages()["en"]["prompt"]["wordings"]))
        require_choice("wording", str(self.wording), [str(i) for i in wordings])
        components(self.notation)
        if self.template is not None:
            fields = set(_FIELD.findall(self.template))
            for field in fields:
                require_choice("template field", field, _FIELDS)
            if "argument" not in fields and not {"premises", "conclusion"} <= fields:
                raise UserError("A template needs {argument}, or {premises} and {conclusion}.")

    def _sides(self, item: Item) -> dict[str, Text]:
        """A combination gives each side in one notation and then in the next."""
        sides = {
            "premises": list(zip(item.form.premises(item.existence), PREMISES, strict=False)),
            "conclusion": [(item.form.conclusion, "conclusion")],
        }
        return {
            side: _lines(
                _sentence(item.triplet, proposition, notation).marked(role)
                for notation in components(self.notation)
                for proposition, role in sentences
            )
            for side, sentences in sides.items()
        }

    def require_distinct(self, triplets: Iterable[Triplet], patterns: Sequence[Pattern]) -> None:
        """Refuse a notation that gives one text to items whose labels differ."""
        for triplet in triplets if losses(self.notation) else ():
            seen: dict[tuple[str, ...], Pattern] = {}
            for form, term in patterns:
                text = tuple(
                    side.string for side in self._sides(Item(triplet, form, term)).values()
                )
                first, its = seen.setdefault(text, (form, term))
                if any(form.is_valid(x, term) != first.is_valid(x, its) for x in LOGICS):
                    raise UserError(
                        f"{self.notation} writes {pattern_name(str(first), its)} and "
                        f"{pattern_name(str(form), term)} alike for the triplet {triplet.id}, "
                        f"though their labels differ: it loses {losses(self.notation)}. Use "
                        "another notation, or terms from `darapti terms letters`."
                    )

    def question(self, item: Item, *, completion: bool = False) -> Text:
        """A user's turn; or with `completion`, a text for a base model to continue."""
        language = languages()[item.triplet.language]
        words = language["prompt"]
        terms = {term: Text(text, {}) for term, text in item.triplet.terms.items()}

        fields = self._sides(item)
        fields |= {**terms, "argument": _fill(words["argument"], fields)}

        reading = language["readings"][item.reading] if item.reading else ""
        if self.template is None:
            manner = words["step_by_step" if self.name == "cot" else "one_word"]
            template = f"{words['wordings'][self.wording]}{reading}{manner}\n\n{{argument}}"
        else:
            template = f"{reading}\n{self.template}".strip()
        if self.name == "prior-check":
            template = words["prior_check"] + template
        if self.name == "cot":
            template += "\n" + words["trigger"]
        elif completion and not template.endswith(words["answer"]):
            template += "\n" + words["answer"]
        return _fill(template, fields)


def labels(language: str, *, completion: bool) -> dict[str, list[str]]:
    """The strings that are scored for each verdict."""
    data = languages()[language]["labels"]
    space = data["space"] if completion else ""
    return {verdict: [space + word for word in data[verdict]] for verdict in ("valid", "invalid")}


def answer_cue(language: str) -> str:
    return languages()[language]["prompt"]["answer"]
