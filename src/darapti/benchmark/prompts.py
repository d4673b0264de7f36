"""The text that asks for a verdict, and where in it each role lies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from darapti.benchmark.items import Item
from darapti.benchmark.languages import languages
from darapti.errors import UserError, require_choice
from darapti.logic.propositions import TERMS, Proposition

PROMPTS = ("baseline", "prior-check", "cot")
PREMISES = ("major-premise", "minor-premise", "existence-premise")
ROLES = (*PREMISES, *(f"{term}-term" for term in TERMS), "conclusion")
_FIELDS = ("argument", "premises", "conclusion", *TERMS)
_FIELD = re.compile(r"\{(\w+)\}")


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


@dataclass(frozen=True)
class Prompt:
    """Fixed wording stands before the argument, where a prefix tree shares it between items."""

    name: str = "baseline"
    wording: int = 0
    template: str | None = None
    """A user's own text, in place of the packaged question."""

    def __post_init__(self) -> None:
        require_choice("prompt", self.name, PROMPTS)
        wordings = range(len(languages()["en"]["prompt"]["wordings"]))
        require_choice("wording", str(self.wording), [str(i) for i in wordings])
        if self.template is not None:
            fields = set(_FIELD.findall(self.template))
            for field in fields:
                require_choice("template field", field, _FIELDS)
            if "argument" not in fields and not {"premises", "conclusion"} <= fields:
                raise UserError("A template needs {argument}, or {premises} and {conclusion}.")

    def question(self, item: Item, *, completion: bool = False) -> Text:
        """A user's turn; or with `completion`, a text for a base model to continue."""
        language = languages()[item.triplet.language]
        words = language["prompt"]
        terms = {term: Text(text, {}) for term, text in item.triplet.terms.items()}

        def sentence(proposition: Proposition, role: str) -> Text:
            parts = {"subject": proposition.subject, "predicate": proposition.predicate}
            fields = {k: terms[t].marked(f"{t}-term") for k, t in parts.items() if t}
            return _fill(language["sentences"][proposition.kind], fields).marked(role)

        premises, *others = map(sentence, item.form.premises(item.existence), PREMISES)
        for premise in others:
            premises += "\n" + premise
        fields = {"premises": premises, "conclusion": sentence(item.form.conclusion, "conclusion")}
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
